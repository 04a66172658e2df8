// Runs a documented example as a real process, shortened, and throws unless it does its job.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { judgeRun } from '../../src/analysis/outcome.ts';
import { resolvePackagePath } from '../../src/common/package.ts';
import type { Plan } from '../../src/harness/plan.ts';
import { readResult } from '../../src/results/read.ts';
import type { PlannedCommand } from './plan-command.ts';
import { SHORT_RUN_OPTIONS } from './short-run.ts';

const CLI = resolvePackagePath('dist/src/cli/main.js');
const PROCESS_OPTIONS = { reject: false, timeout: 120_000, stdin: 'ignore' } as const;
const MAX_TARGET_COUNT = 2;

/** Only servers that this script or the run itself starts may get load: `serverUrl`, or a URL with `{port}`. */
export function isRunnable({ name, options, plan }: PlannedCommand, serverUrl: string): boolean {
  const isOwnUrl = (url: string) => url === serverUrl || url.startsWith('http://127.0.0.1:{port}/');
  if (name === 'proxy') return ((options.upstream ?? []) as string[]).every(isOwnUrl);
  if (!plan) return name !== 'worker' && name !== 'install';
  // No flag shortens the search of `capacity` to a few seconds.
  const isLong = plan.targets.length > MAX_TARGET_COUNT || plan.measures.includes('capacity');
  if (plan.broker || isLong) return false;
  return plan.targets.every((target) =>
    target.kind === 'reference'
      ? !target.implementation && !target.bridge
      : !target.isRemote && (!('url' in target.endpoint) || isOwnUrl(target.endpoint.url)),
  );
}

/** A later flag replaces an earlier one, so these override the example's own. */
function listShorteningFlags({ measures }: Plan, { measure }: PlannedCommand['options']): string[] {
  return [
    // The default measures start dozens of processes, and have tests of their own.
    ...(measure ? [] : ['--measure=latency']),
    ...Object.entries(SHORT_RUN_OPTIONS).map(([key, value]) => `--${key}=${value}`),
    ...(measures.includes('soak') ? ['--soak-duration=1s'] : []),
  ];
}

/** Whether a short run on a busy machine meets a threshold or passes a gate is not the example's concern. */
async function runMeasurement({ name, args, options }: PlannedCommand, plan: Plan): Promise<void> {
  const outputDirectory = mkdtempSync('out-');
  const flags = [...listShorteningFlags(plan, options), `--out=${outputDirectory}`];
  const { exitCode, stderr } = await execa(process.execPath, [CLI, ...args, ...flags], PROCESS_OPTIONS);
  assert.ok(exitCode === 0 || exitCode === 1 || exitCode === 3, `The exit code is ${exitCode}.\n${stderr}`);
  const result = await readResult(outputDirectory).catch(() =>
    assert.fail(`No result was written.\n${stderr}`),
  );
  const { errors, failingSteps } = judgeRun(result);
  assert.deepEqual([result.status, errors, failingSteps], ['complete', [], []]);
  assert.ok(result.metrics.length > 0, 'The result has no metrics.');
  const pageName = name === 'ab' ? 'comparison.html' : 'report.html';
  assert.ok(existsSync(join(outputDirectory, pageName)), `${pageName} was not written.\n${stderr}`);
}

/** For `serve` and `proxy`, which print a URL and then run until they are stopped. */
async function runListener(args: string[]): Promise<void> {
  const child = execa(process.execPath, [CLI, ...args, '--port=0'], PROCESS_OPTIONS);
  await Promise.race([once(child.stdout, 'data'), child]);
  child.kill();
  const { stdout, stderr } = await child;
  assert.match(stdout, /^http:/, `No URL was printed.\n${stderr}`);
}

export async function runCommand(command: PlannedCommand): Promise<void> {
  const { name, args, options, plan } = command;
  if (plan && (name === 'run' || name === 'ab')) return runMeasurement(command, plan);
  if (name === 'serve' || (name === 'proxy' && !options.list)) return runListener(args);
  const { exitCode, stdout, stderr } = await execa(process.execPath, [CLI, ...args], PROCESS_OPTIONS);
  // The stored results have too few rounds for a decision.
  const isUndecided = name === 'compare' && stdout.includes('Inconclusive');
  assert.ok(exitCode === 0 || isUndecided, `The exit code is ${exitCode}.\n${stdout}\n${stderr}`);
}

/** The example sets its own exit code from the gate, so only stderr shows that it threw. */
export async function runLibraryExample(code: string): Promise<void> {
  const source = code.replace("'mcp-transport-bench'", `'${import.meta.resolve('./short-run.js')}'`);
  const { stderr, timedOut } = await execa(
    process.execPath,
    ['--input-type=module', '--eval', source],
    PROCESS_OPTIONS,
  );
  assert.ok(!timedOut && !stderr, stderr);
}
