// Times default runs, and prints their wall time, the error of the first time left, and the width of their intervals.
// --against CLI also times another build's dist/src/cli/main.js, so that the ratio does not depend on the machine.
// --only PATTERN selects rows by name. The Python row needs MCP_BENCH_TEST_PYTHON. Needs an idle machine.
import { parseArgs } from 'node:util';
import { execaNode } from 'execa';
import { median } from 'simple-statistics';
import { ENTRY_POINTS } from '../src/common/entry-points.ts';
import { resolvePackagePath } from '../src/common/package.ts';
import { joinCommand } from '../src/common/shell.ts';
import { formatNumber } from '../src/common/units.ts';
import { readResult } from '../src/results/read.ts';
import type { Result } from '../src/results/schema.ts';
import { CLI, createTempPath, toArguments } from './peers/harness.ts';
import { SDK_FLAGS } from './prove-gate/trial.ts';

const url = 'http://127.0.0.1:{port}/mcp';
const python = process.env.MCP_BENCH_TEST_PYTHON;
const pythonServer = resolvePackagePath('test/third-party/python_sdk_server.py');
const RUNS: Record<string, string[] | undefined> = {
  '`--transport all`': ['--transport', 'all'],
  '`--scenario quick`': ['--transport', 'all', '--scenario', 'quick'],
  'A Python SDK server': python
    ? toArguments({
        url,
        start: joinCommand([python, pythonServer, 'stateful', '{port}']),
        tool: 'build_report',
        args: '{"step_count":0,"step_ms":0}',
      })
    : undefined,
  'A 3 s tool': toArguments({
    url,
    start: joinCommand([...CLI, 'serve', '--transport', 'http-json', '--with', 'bare', '--port', '{port}']),
    tool: 'wait',
    args: '{"ms":3000}',
  }),
  '`ab` on an SDK HTTP server': ['ab', ...SDK_FLAGS],
};

async function timeRun(cliPath: string, args: string[]) {
  const out = createTempPath();
  const startMs = performance.now();
  const running = execaNode(cliPath, [...args, '--out', out], { reject: false, ipc: false });
  let estimate: { atMs: number; remainingMs: number } | undefined;
  for await (const line of running.iterable({ from: 'stderr' })) {
    const [, minutes, seconds] = /(\d+):(\d+) left/.exec(line) ?? [];
    if (minutes)
      estimate ??= { atMs: performance.now(), remainingMs: 1000 * (60 * Number(minutes) + Number(seconds)) };
  }
  const { exitCode } = await running;
  const endMs = performance.now();
  const estimateError = estimate ? estimate.remainingMs / (endMs - estimate.atMs) - 1 : Number.NaN;
  return { exitCode, seconds: (endMs - startMs) / 1000, estimateError, result: await readResult(out) };
}

/** The median half-width over targets and steps. */
function formatWidth({ comparisons = [] }: Result, metricName: string): string {
  const rows = comparisons.filter(({ measure, name, high }) => `${measure}.${name}` === metricName && high);
  return rows.length > 0
    ? `±${formatNumber(100 * median(rows.map(({ ratio, high = 0 }) => high / ratio - 1)), 2)}%`
    : '';
}

const { against, only = '' } = parseArgs({
  options: { against: { type: 'string' }, only: { type: 'string' } },
}).values;
console.log(
  '| Run | Time | Other build | Exit code | Rounds | Error of the first time left | p50 ratios | Rate ratios |',
);
console.log(`|${' --- |'.repeat(8)}`);
for (const [name, args] of Object.entries(RUNS)) {
  if (!args || !new RegExp(only).test(name)) continue;
  const { exitCode, seconds, estimateError, result } = await timeRun(ENTRY_POINTS.cli, args);
  const other = against && `${Math.round((await timeRun(against, args)).seconds)} s`;
  const widths = ['latency.p50', 'throughput.rate'].map((metricName) => formatWidth(result, metricName));
  const cells = [
    name,
    `${Math.round(seconds)} s`,
    other,
    exitCode,
    result.plan.rounds,
    `${Math.round(100 * estimateError)}%`,
    ...widths,
  ];
  console.log(`| ${cells.join(' | ')} |`);
}
