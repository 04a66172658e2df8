// Times each command at a typical size and at ten times it, and prints the table that docs/performance.md holds.
// Needs GNU time and an idle machine.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MAX_TIMELINE_INTERVALS } from '../src/common/limits.ts';
import { resolvePackagePath } from '../src/common/package.ts';
import { joinCommand } from '../src/common/shell.ts';
import { formatNumber } from '../src/common/units.ts';
import { toFlagName } from '../src/config/flags.ts';
import { readResult } from '../src/results/read.ts';
import type { Calls } from '../src/results/schema.ts';
import { buildScriptCommand, CLI, type CliFlags, createTempPath, startCommand } from './peers/harness.ts';

const HOUR_MS = 3_600_000;
const referenceResult = await readResult(resolvePackagePath('results/reference'));

const formatNullServer = (toolCount: number) =>
  joinCommand(['env', `OTHER_TOOLS=${toolCount - 1}`, ...buildScriptCommand('null-server', 'stdio')]);
const createStdioTarget = (toolCount: number) => ({ command: formatNullServer(toolCount), tool: 'echo' });
const buildCliArgv = (...args: string[]) => [...CLI, ...args, '--out', createTempPath()];
const buildCompareArgv = (path: string) => buildCliArgv('compare', path, path, '--allow-inconclusive');
const HTTP_TARGET = { transport: 'http-json', protocol: '2025-11-25' };
const SHORT_RUN = { rounds: 1, warmup: '100ms', duration: '200ms' };

const createList = <T>(length: number, createItem: (index: number) => T) =>
  Array.from({ length }, (_, index) => createItem(index));

function writeFile(extension: string, content: string): string {
  const path = `${createTempPath()}.${extension}`;
  writeFileSync(path, content);
  return path;
}

/** Flows of `stepCount` calls of `echo`, of which the first has `captureCount` captures. */
function createFlowOptions({ flowCount = 1, stepCount = 2, captureCount = 1 }): CliFlags {
  const capture = Object.fromEntries(createList(captureCount, (index) => [`id${index}`, '$.id']));
  const steps = createList(stepCount, (index) => ({
    tool: 'echo',
    label: `step-${index}`,
    ...(index === 0 ? { args: { text: '{"id":"{{unique}}"}' }, capture } : { args: { text: '{{var:id0}}' } }),
  }));
  const scenario = { workload: { flows: createList(flowCount, () => ({ steps })) } };
  return { command: formatNullServer(1), scenario: writeFile('yaml', JSON.stringify(scenario)) };
}

function writeCsv(rowCount: number): string {
  return writeFile('csv', `text\n${createList(rowCount, (index) => `"invoice ${index}, paid"\n`).join('')}`);
}

/** The reference run, with each metric's rounds repeated up to `rounds`. */
function writeResult(rounds: number): string {
  const metrics = referenceResult.metrics.map((metric) => ({
    ...metric,
    rounds: Array.from({ length: rounds }, (_, round) => metric.rounds[round % metric.rounds.length]),
  }));
  return writeFile('json', JSON.stringify({ ...referenceResult, metrics }));
}

/** The reference run, with `count` timelines of the largest length. */
function writeTimelineResult(count: number): string {
  const values = createList(MAX_TIMELINE_INTERVALS, (index) => 1000 + index);
  const columns = { ok: values, failed: values.map(() => 0), p50: values, p99: values, max: values };
  const timelines = createList(count, (round) => {
    const { target, measure, params } = referenceResult.calls[round % referenceResult.calls.length] as Calls;
    return { target, measure, params, round, intervalUs: 250_000, elapsedUs: 30e6, ...columns };
  });
  return writeFile('json', JSON.stringify({ ...referenceResult, timelines }));
}

/** Copies of the reference run, an hour apart. */
function writeHistory(count: number): string {
  const directory = createTempPath();
  for (let i = 0; i < count; i++) {
    const startedAt = new Date(Date.parse(referenceResult.startedAt) + i * HOUR_MS).toISOString();
    const runDirectory = join(directory, String(i));
    mkdirSync(runDirectory, { recursive: true });
    writeFileSync(join(runDirectory, 'result.json'), JSON.stringify({ ...referenceResult, startedAt }));
  }
  return directory;
}

function buildLibraryArgv(body: string): string[] {
  const code = `import * as bench from ${JSON.stringify(resolvePackagePath('dist/src/index.js'))}; ${body}`;
  return [process.execPath, '--input-type=module', '--eval', code];
}

function buildLibraryRenderArgv(rounds: number): string[] {
  return buildLibraryArgv(`const result = await bench.readResult(${JSON.stringify(writeResult(rounds))});
    bench.compare(result, result);
    await bench.render([result], { out: ${JSON.stringify(createTempPath())} });`);
}

type Job = [sizeUnit: string, typicalSize: number, buildArgv: (size: number) => string[]];

const STDIO_TARGET = createStdioTarget(1);

/** Each runs through the CLI and through the library. */
const RUN_JOBS: [sizeUnit: string, typicalSize: number, buildOptions: (size: number) => CliFlags][] = [
  ['clients', 100, (clients) => ({ ...HTTP_TARGET, measure: 'throughput', clients })],
  ['rounds', 3, (rounds) => ({ ...HTTP_TARGET, rounds })],
  ['seconds a step', 2, (seconds) => ({ ...STDIO_TARGET, duration: `${seconds}s` })],
  ['tools listed', 1000, createStdioTarget],
  ['KiB a call', 300, (kib) => ({ ...HTTP_TARGET, tool: 'echo', args: `{"text":"{{text:${kib * 1024}}}"}` })],
  ['steps in a flow', 10, (stepCount) => createFlowOptions({ stepCount })],
  ['flows of 5 steps', 10, (flowCount) => createFlowOptions({ flowCount, stepCount: 5 })],
  ['captures', 10, (captureCount) => createFlowOptions({ captureCount })],
  [
    'CSV rows',
    10_000,
    (rowCount) => ({
      ...STDIO_TARGET,
      argsFile: writeCsv(rowCount),
      measure: 'latency,throughput',
      warmup: 'auto',
    }),
  ],
  [
    'rates in a list',
    5,
    (count) => ({
      ...STDIO_TARGET,
      rate: createList(count, (index) => 200 + index).join(),
      duration: '50ms',
    }),
  ],
  ['calls/s at the end of a ramp', 1000, (rate) => ({ ...STDIO_TARGET, rate: `0..${rate}`, duration: '1s' })],
  [
    'steps in a ramp of flows',
    10,
    (stepCount) => ({ ...createFlowOptions({ stepCount }), rate: '50..100', duration: '1s' }),
  ],
  [
    'ms of logged calls',
    300,
    (durationMs) => ({ ...STDIO_TARGET, duration: `${durationMs}ms`, callLog: createTempPath() }),
  ],
  ['tools in a catalog sweep', 100, (catalogTools) => ({ ...HTTP_TARGET, measure: 'catalog', catalogTools })],
];

function listRunJobs(buildArgv: (options: CliFlags) => string[]): Job[] {
  return RUN_JOBS.map(([sizeUnit, typicalSize, buildOptions]) => [
    sizeUnit,
    typicalSize,
    (size) => buildArgv({ ...SHORT_RUN, measure: 'latency', ...buildOptions(size), out: createTempPath() }),
  ]);
}

const JOBS_BY_COMMAND: Record<string, Job[]> = {
  '`run`': listRunJobs((options) => [
    ...CLI,
    ...Object.entries(options).flatMap(([key, value]) => [toFlagName(key), String(value)]),
  ]),
  '`doctor`': [['tools listed', 1000, (count) => [...CLI, 'doctor', '--command', formatNullServer(count)]]],
  '`report`': [['rounds', 10, (rounds) => buildCliArgv('report', writeResult(rounds))]],
  '`compare`': [
    ['rounds', 10, (rounds) => buildCompareArgv(writeResult(rounds))],
    ['timelines', 300, (count) => buildCompareArgv(writeTimelineResult(count))],
  ],
  '`history`': [['stored results', 30, (count) => buildCliArgv('history', writeHistory(count))]],
  'Library `run`': listRunJobs((options) =>
    buildLibraryArgv(`process.exitCode = (await bench.run(${JSON.stringify(options)})).outcome.exitCode;`),
  ),
  'Library `readResult`, `compare`, `render`': [['rounds', 10, buildLibraryRenderArgv]],
};

/** The time that a command takes, and the peak memory of its largest process. */
async function measureCost(argv: string[]): Promise<string> {
  const file = createTempPath();
  await startCommand(['time', '--format', '%e %M', '--output', file, ...argv]).output;
  const [seconds = 0, kib = 0] = readFileSync(file, 'utf8').split(' ').map(Number);
  return `${formatNumber(seconds, 2)} s, ${formatNumber(kib / 1024)} MiB`;
}

const jobPattern = new RegExp(process.argv[2] ?? '');
console.log('| Command | Usual size | At that size | At ten times it |\n| --- | --- | --- | --- |');
for (const [command, jobs] of Object.entries(JOBS_BY_COMMAND)) {
  for (const [sizeUnit, typicalSize, buildArgv] of jobs) {
    if (!jobPattern.test(`${command} ${sizeUnit}`)) continue;
    const costs = await Array.fromAsync([typicalSize, 10 * typicalSize].map(buildArgv), measureCost);
    console.log(`| ${command} | ${formatNumber(typicalSize)} ${sizeUnit} | ${costs.join(' | ')} |`);
  }
}
