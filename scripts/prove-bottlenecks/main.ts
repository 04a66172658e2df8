// Plants each cause in a server, with seeded parameters, and checks what a default run says about it.
// --seed N changes the parameters, and --only PATTERN selects rows. The Python rows need MCP_BENCH_TEST_PYTHON.
// Exits 1 if under 9 in 10 causes are found, or if a server is accused of a fault that it does not have.
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { resolvePackagePath } from '../../src/common/package.ts';
import { joinCommand } from '../../src/common/shell.ts';
import { run } from '../../src/index.ts';
import { listBottlenecks } from '../../src/report/sections/bottlenecks.ts';
import { createRandom } from '../../src/stats/random.ts';
import { createTempPath } from '../peers/harness.ts';

type Range = [min: number, max: number];

/** `count` is the size of the pool, the seconds between stalls, or the growth in hundredths of a millisecond a call. */
const CAUSES: Record<string, { timeMs: Range; count?: Range }> = {
  'cpu-bound': { timeMs: [2, 30] },
  'blocked-event-loop': { timeMs: [8, 60] },
  'concurrency-limit': { timeMs: [40, 100], count: [2, 7] },
  'periodic-stall': { timeMs: [150, 500], count: [2, 5] },
  'process-per-call': { timeMs: [5, 50] },
  'latency-growth': { timeMs: [5, 20], count: [3, 10] },
  healthy: { timeMs: [10, 100] },
};
const MIN_FOUND_RATIO = 0.9;

const { seed = '1', only = '' } = parseArgs({
  options: { seed: { type: 'string' }, only: { type: 'string' } },
}).values;
const python = process.env.MCP_BENCH_TEST_PYTHON;
const COMMANDS = {
  Node: [process.execPath, join(import.meta.dirname, 'server.js')],
  ...(python && { Python: [python, resolvePackagePath('scripts/prove-bottlenecks/server.py')] }),
};
const random = createRandom(Number(seed));
const drawInteger = ([min, max]: Range) => min + Math.floor(random() * (max - min + 1));
const trials = Object.entries(CAUSES).flatMap(([cause, { timeMs, count }]) =>
  Object.entries(COMMANDS).flatMap(([language, command]) =>
    ['stdio', 'HTTP'].map((transport) => {
      const args = [cause, String(drawInteger(timeMs)), String(drawInteger(count ?? [1, 1]))];
      const line = joinCommand([...command, transport === 'stdio' ? 'stdio' : '{port}', ...args]);
      const server =
        transport === 'stdio' ? { command: line } : { url: 'http://127.0.0.1:{port}/mcp', start: line };
      return { name: `${args.join(' ')}, ${language}, ${transport}`, cause, server };
    }),
  ),
);

const counts = { planted: 0, found: 0, false: 0 };
for (const { name, cause, server } of trials.filter(({ name }) => new RegExp(only).test(name))) {
  const options = { tool: 'work', measure: 'latency,throughput', rounds: 2, out: createTempPath() };
  const findings = listBottlenecks((await run({ ...server, ...options })).result);
  const isFound = findings.some(({ kind }) => kind === cause);
  // 64 clients can fill a core of any server, so `cpu-bound`, which is no warning, may be true beside the cause.
  const falseFindings = findings.filter(({ kind, severity }) => kind !== cause && severity === 'warning');
  counts.planted += Number(cause !== 'healthy');
  counts.found += Number(isFound);
  counts.false += falseFindings.length;
  const isRight = (isFound || cause === 'healthy') && falseFindings.length === 0;
  console.log(`${isRight ? 'ok   ' : 'WRONG'} ${name}`);
  for (const line of new Set(findings.map(({ kind, message }) => `      ${kind}: ${message}`)))
    console.log(line);
}
console.log(
  `Found ${counts.found} of ${counts.planted} planted causes, with ${counts.false} false warning(s).`,
);
process.exitCode = counts.found >= MIN_FOUND_RATIO * counts.planted && counts.false === 0 ? 0 : 1;
