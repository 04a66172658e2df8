import { mkdtempDisposable, readFile } from 'node:fs/promises';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { execaNode } from 'execa';
import type { Comparison } from '../../src/analysis/compare.ts';
import { COMPARISON_FILE } from '../../src/analysis/history.ts';
import { ENTRY_POINTS } from '../../src/common/entry-points.ts';
import { joinCommand } from '../../src/common/shell.ts';
import { startProcess } from '../../src/process/group.ts';
import type { Result } from '../../src/results/schema.ts';
import { RESULT_FILE } from '../../src/results/write.ts';

export interface TrialOptions {
  seed: number;
  /** The candidate's work, as a multiple of the base's. */
  workFactor?: number;
  hasCpuLoad?: boolean;
  tolerance?: string;
  /** Both builds are the reference server on Streamable HTTP, and every setting has its default. */
  usesSdk?: boolean;
}

const BASE_BYTES = 200_000;

// The work server needs no warm-up and has no timers, so short steps keep many trials affordable.
// biome-ignore format: a flag and its value to a line
const WORK_FLAGS = [
  '--protocol', '2025-11-25',
  '--tool', 'work',
  '--clients', '1',
  '--warmup', '50ms',
  '--duration', '250ms',
];
const SDK_COMMAND = joinCommand([
  process.execPath,
  ENTRY_POINTS.cli,
  'serve',
  '--transport',
  'http-stream',
  '--port',
  '{port}',
]);
// biome-ignore format: a flag and its value to a line
export const SDK_FLAGS = [
  '--base', SDK_COMMAND,
  '--candidate', SDK_COMMAND,
  '--url', 'http://127.0.0.1:{port}/mcp',
  '--tool', 'echo',
  '--args', '{"text":"{{unique}}"}',
];

function buildServerCommand(workFactor: number): string {
  const sizeBytes = Math.round(BASE_BYTES * workFactor);
  return joinCommand([process.execPath, join(import.meta.dirname, 'server.js'), String(sizeBytes)]);
}

/** Runs the CLI, and returns one of the JSON files that it wrote. */
async function runCli<T>(args: string[], fileName: string, { seed, hasCpuLoad }: TrialOptions): Promise<T> {
  await using cleanup = new AsyncDisposableStack();
  const { path: out } = cleanup.use(await mkdtempDisposable(join(tmpdir(), 'prove-gate-')));
  // One process per core, or the scheduler would move the benchmark to an idle core.
  for (let core = 0; hasCpuLoad && core < availableParallelism(); core++) {
    const loadArgs = [join(import.meta.dirname, 'cpu-load.js'), String(1000 * seed + core)];
    cleanup.adopt(startProcess({ command: process.execPath, args: loadArgs, env: {} }), (child) =>
      child.kill(),
    );
  }
  const allArgs = [...args, '--seed', String(seed), '--out', out];
  const { exitCode, all } = await execaNode(ENTRY_POINTS.cli, allArgs, {
    reject: false,
    all: true,
    ipc: false,
  });
  if (exitCode !== 0 && exitCode !== 1) throw new Error(`${args[0]} exited with ${exitCode}:\n${all}`);
  return JSON.parse(await readFile(join(out, fileName), 'utf8'));
}

/** Runs `ab` once, with its default metrics and automatic rounds. */
export function runGateTrial(options: TrialOptions): Promise<Comparison> {
  const { workFactor = 1, tolerance = '10%', usesSdk } = options;
  const builds = ['--base', buildServerCommand(1), '--candidate', buildServerCommand(workFactor)];
  const flags = usesSdk ? SDK_FLAGS : [...builds, ...WORK_FLAGS];
  return runCli(['ab', ...flags, '--tolerance', tolerance, '--allow-inconclusive'], COMPARISON_FILE, options);
}

/** Runs `run` once on two identical targets, with automatic rounds. */
export function runIdenticalTargets(seed: number): Promise<Result> {
  const targets = ['a', 'b'].flatMap((label) => ['--command', buildServerCommand(1), '--label', label]);
  return runCli(['run', ...targets, ...WORK_FLAGS, '--measure', 'latency'], RESULT_FILE, { seed });
}
