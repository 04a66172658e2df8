// @module-tag slow
// Automatic durations, rounds and grouping, on real servers. None of these needs idle cores.
import { expect, test } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { run } from '../../src/index.ts';
import { HAS_PROCFS } from '../../src/process/procfs.ts';
import { createStartableHttpMock, createStdioMock } from '../support/mock.ts';
import { createTempDirectory, createTempFile } from '../support/temp-files.ts';

const runEcho = (options) =>
  run({ tool: 'echo', args: { text: 'a' }, measure: 'latency', out: createTempDirectory(), ...options });
const createServer = (delayMs) =>
  createStartableHttpMock({
    onMessage: `({ method }, { answer, count }) => method === 'tools/call' ? setTimeout(answer, ${delayMs}) : answer()`,
  });
const findMetric = ({ metrics }, name, clients = 1) =>
  metrics.find((metric) => metric.name === name && metric.params.clients === clients);
const listKinds = ({ findings }) => findings.map(({ kind }) => kind);

test.concurrent('a pause every 5 s fails a limit on max, and shows in stallRatio, the timelines and the live view', async () => {
  const server = createServer('12 + Math.max(0, 900 - (performance.now() % 5000))');
  const updates = [];
  const { result, outcome } = await runEcho({
    ...server,
    rounds: 1,
    threshold: 'latency.max<500ms',
    onProgress: (progress) => updates.push(progress),
  });
  expect(outcome.exitCode).toBe(1);
  expect(findMetric(result, 'stallRatio').value).toBeGreaterThan(0.1);
  const [timeline] = result.timelines;
  expect(timeline.elapsedUs).toBeGreaterThanOrEqual(15e6);
  expect(timeline.max.filter((valueUs) => valueUs > 500_000).length).toBeGreaterThanOrEqual(2);
  expect(updates.filter(({ live }) => live?.rate > 0 && live.p50Us > 10_000).length).toBeGreaterThan(5);
  const shares = updates.map(({ doneShare }) => doneShare);
  expect(shares).toEqual(shares.toSorted((a, b) => a - b));
  expect(new Set(shares).size).toBeGreaterThan(5);
});

test.concurrent('a step grows until its threshold can be shown, but a given duration is obeyed', async () => {
  const server = createServer(600);
  const options = { ...server, threshold: 'latency.p90<5s', rounds: 1 };
  const [automatic, short] = await Promise.all([runEcho(options), runEcho({ ...options, duration: '1s' })]);
  expect(automatic.outcome.exitCode, automatic.outcome.reasons.join()).toBe(0);
  expect(automatic.result.calls[0].ok).toBeGreaterThanOrEqual(29);
  expect(short.outcome).toMatchObject({
    exitCode: 3,
    reasons: [expect.stringContaining('at least 29 calls')],
  });
});

test.concurrent('a threshold that the budget cannot settle is unjudged, without spending the budget', async () => {
  const server = createServer(200);
  const { result, outcome } = await runEcho({ ...server, threshold: 'latency.p999<5s', maxTime: '6s' });
  expect(outcome).toMatchObject({ exitCode: 3, reasons: [expect.stringContaining('2,995 calls')] });
  expect(result.calls[0].sent).toBeLessThan(35);
});

test.concurrent.for([
  ['parallel', [1, 8, 64]],
  ['serial', [1]],
])('the concurrency of a slow %s tool is probed', async ([kind, expectedClients]) => {
  const serialDelay =
    '(globalThis.freeAtMs = Math.max(globalThis.freeAtMs ?? 0, performance.now()) + 1000) - performance.now()';
  const server = createServer(kind === 'serial' ? serialDelay : 1000);
  const { result, outcome } = await runEcho({
    ...server,
    measure: 'throughput',
    timeout: '4s',
    duration: '100ms',
    rounds: 1,
  });
  expect(outcome.exitCode, outcome.reasons.join()).toBe(0);
  expect(result.calls.map(({ params }) => params.clients)).toEqual(expectedClients);
  expect(listKinds(result).includes('step-skipped')).toBe(kind === 'serial');
  expect(findMetric(result, 'rate', expectedClients.at(-1)).value).toBeGreaterThan(
    0.4 * expectedClients.at(-1),
  );
});

test.concurrent('a latency that grows with the calls served is reported, and passes no threshold', async () => {
  const server = createServer('3 * count');
  const { result, outcome } = await runEcho({
    ...server,
    warmup: '0ms',
    duration: '7s',
    rounds: 1,
    threshold: 'latency.p50<10s',
  });
  expect(findMetric(result, 'p50').caveats).toContain('latency-growth');
  expect(outcome.exitCode).toBe(3);
});

test.runIf(HAS_PROCFS)('servers that cannot run side by side are measured one after the other', async () => {
  const lockName = JSON.stringify(`\0${createTempFile('lock', '')}`);
  const { command } = createStdioMock({
    onStart: `() => process.getBuiltinModule('node:net').createServer().listen(${lockName}).unref()`,
  });
  const { result, outcome } = await runEcho({
    command: [command, command],
    label: ['a', 'b'],
    warmup: '50ms',
    duration: '100ms',
    rounds: 1,
  });
  expect(outcome.exitCode, outcome.reasons.join()).toBe(0);
  expect(listKinds(result)).toContain('not-interleaved');
  expect(result.comparisons).toContainEqual(
    expect.objectContaining({ target: 'b', baseline: 'a', name: 'p50' }),
  );
});

test('the baseline is the first target, or the one that a name or a transport selects', async () => {
  const getBaseline = async (baseline) => (await buildPlan({ baseline })).baseline;
  expect(await getBaseline()).toBe('stdio@2025-11-25');
  expect(await getBaseline('sse')).toBe('sse@2025-11-25');
  await expect(getBaseline('stdio')).rejects.toThrow(/several targets.*stdio@2026-07-28/);
  await expect(getBaseline('sse@2025-11-2')).rejects.toThrow(/no target.*sse@2025-11-25/);
});
