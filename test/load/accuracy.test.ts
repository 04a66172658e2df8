// @module-tag slow
// Real drivers against servers whose behaviour is known. A busy machine can only make things slower,
// so times are bounded tightly from below and loosely, if at all, from above.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { detectCaveats } from '../../src/harness/caveats.ts';
import { METRIC_READERS } from '../../src/harness/record-step.ts';
import { ECHO, handleToolCalls, openEnvironment } from '../support/environment.ts';
import { createStdioMock, createTextResult, startHttpMock } from '../support/mock.ts';
import { waitUntil } from '../support/processes.ts';

const LONG = { durationMs: 60_000 };
const readMetric = (step, name) => METRIC_READERS[name](step.total, step);
const readMetricMs = (step, name) => readMetric(step, name).value / 1000;

/** A mock that delays each call by `delayMs(count)`, and records the actual delays. */
async function startDelayingMock(delayMs) {
  const delaysMs = [];
  const inFlightCounts = [];
  const onMessage = handleToolCalls(async (_, { answer, count }) => {
    inFlightCounts.push(count - delaysMs.length);
    const startMs = performance.now();
    await sleep(delayMs(count));
    delaysMs.push(performance.now() - startMs);
    answer();
  });
  return {
    ...(await startHttpMock({ onMessage })),
    inFlightCounts,
    getQuantileMs: (quantile) =>
      delaysMs.toSorted((a, b) => a - b)[Math.ceil(quantile * delaysMs.length) - 1],
  };
}

test('a fixed delay gives that latency, and the rate that follows from it', async () => {
  const mock = await startDelayingMock(() => 50);
  const step = await (await openEnvironment(mock)).run({ clients: 4, durationMs: 700 });
  expect(step.total).toMatchObject({
    sent: mock.counts['tools/call'],
    ok: mock.counts['tools/call'],
    unfinished: 0,
  });
  expect(readMetricMs(step, 'p50')).toBeGreaterThanOrEqual(mock.getQuantileMs(0.5));
  expect(Math.max(...mock.inFlightCounts)).toBe(4);
  // Little's law: a closed loop keeps at most its clients in flight, which also bounds latency from above.
  const inFlight = (step.total.rate * step.total.histograms.latency.mean) / 1e9;
  expect(inFlight).toBeLessThan(4.02);
  expect(step.total.rate).toBeGreaterThanOrEqual(step.total.ok / (step.outcomes[0].elapsedUs / 1e6));
});

test('a bimodal delay shows each mode at its percentile', async () => {
  const mock = await startDelayingMock((count) => (count % 5 === 0 ? 200 : 2));
  const step = await (await openEnvironment(mock)).run({ clients: 5, maxCalls: 10, ...LONG });
  expect(readMetricMs(step, 'p50')).toBeLessThan(mock.getQuantileMs(0.9));
  expect(readMetricMs(step, 'p90')).toBeGreaterThanOrEqual(mock.getQuantileMs(0.9));
  expect(readMetric(step, 'p99').caveats).toEqual(['few-samples']);
});

test('every kind of failure is counted as the server counts it, and none enters latency', async () => {
  const faults = Object.entries({
    'http-error': ({ response }) => response.writeHead(500).end(),
    connection: ({ response }) => response.destroy(),
    'rpc-error': ({ fail }) => fail(-32603, 'broken'),
    'tool-error': ({ reply }) => reply({ ...createTextResult('no'), isError: true }),
    'wrong-reply': ({ reply }) => reply(createTextResult('something else')),
  });
  const failed = {};
  const onMessage = handleToolCalls((_, context) => {
    const [kind, fault] = (context.count <= 200 && faults[context.count % 10]) || [];
    if (!fault) return sleep(11).then(context.answer);
    failed[kind] = (failed[kind] ?? 0) + 1;
    fault(context);
  });
  const mock = await startHttpMock({ onMessage });
  const { total } = await (await openEnvironment(mock, { workers: 3 })).run({
    clients: 10,
    maxCalls: 20,
    ...LONG,
  });
  expect(mock.counts.initialize).toBe(10);
  // After the step, the liveness probe sends three calls on each client whose connection was reset.
  expect(mock.counts['tools/call']).toBeOneOf(Array.from({ length: 10 }, (_, index) => 203 + 3 * index));
  expect(total).toMatchObject({ sent: 200, ok: 100, unfinished: 0 });
  expect(total.failed).toEqual(failed);
  expect(total.histograms.latency.totalCount).toBe(100);
  expect(total.histograms.latency.minNonZeroValue).toBeGreaterThan(9e6);
});

test('replies that a server swaps between clients are caught, although their ids match', async () => {
  const waiting = new Map();
  const onMessage = handleToolCalls(({ id, params }, { reply }) => {
    const other = waiting.get(id);
    if (!other) return waiting.set(id, { text: params.arguments.text, reply });
    other.reply(createTextResult(params.arguments.text));
    reply(createTextResult(other.text));
  });
  const { total } = await (await openEnvironment(await startHttpMock({ onMessage }))).run({
    clients: 2,
    maxCalls: 5,
    ...LONG,
  });
  expect(total).toMatchObject({ ok: 0, failed: { 'wrong-reply': 10 } });
});

test('a percentile among timed-out calls reads at least the timeout', async () => {
  const mock = await startHttpMock({
    onMessage: handleToolCalls((_, { answer, count }) => count % 20 === 0 || answer()),
  });
  const step = await (await openEnvironment(mock, { timeoutMs: 1500 })).run({
    clients: 2,
    inFlight: 20,
    maxCalls: 1,
    ...LONG,
  });
  expect(step.total).toMatchObject({ ok: 38, failed: { timeout: 2 } });
  expect(readMetric(step, 'p99')).toMatchObject({
    value: 1_500_000,
    caveats: expect.arrayContaining(['at-least']),
  });
  expect(readMetric(step, 'p90').caveats).not.toContain('at-least');
});

test('a server that stalls once shows the stall in the p99 of an open loop, which a closed loop hides', async () => {
  const onMessage = (message, { answer, count }) => {
    if (message.method === 'tools/call' && count % 300 === 20)
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
    answer();
  };
  const mock = createStdioMock({ onMessage });
  const environment = await openEnvironment(mock);
  const closed = await environment.run({ clients: 1, maxCalls: 300, ...LONG });
  const open = await environment.run({ clients: 1, rate: 300, durationMs: 1000 });
  await environment.close();
  expect(mock.counts()['tools/call']).toBe(600);
  expect(closed.total.histograms.latency.maxValue).toBeGreaterThan(490e6);
  expect(readMetricMs(closed, 'p99')).toBeLessThan(490);
  expect(readMetricMs(open, 'p99')).toBeGreaterThan(400);
  expect(open.total.histograms.lag.totalCount).toBe(300);
});

test('workers split a rate exactly, and a rate that cannot be sent is driver-limited', async () => {
  const mock = await startHttpMock();
  const environment = await openEnvironment(mock, { workers: 2 });
  const step = await environment.run({ clients: 3, rate: 202, durationMs: 500 });
  expect(step.outcomes.map(({ callStatsList }) => callStatsList[0].sent)).toEqual([67, 34]);
  expect(mock.counts['tools/call']).toBe(101);
  const flood = await environment.run({ clients: 2, rate: 20_000_000, durationMs: 5, maxInFlight: 1 });
  expect(flood.total.ok + flood.total.failed.shed).toBe(100_000);
  expect(detectCaveats(flood).map(({ kind }) => kind)).toContain('driver-limited');
});

test('a client sends nothing during the Retry-After delay of a 429', async () => {
  const onMessage = handleToolCalls((_, { response }) =>
    response.writeHead(429, { 'retry-after': '60' }).end(),
  );
  const { total } = await (await openEnvironment(await startHttpMock({ onMessage }))).run({
    clients: 2,
    durationMs: 400,
  });
  expect(total).toMatchObject({ sent: 2, failed: { throttled: 2 } });
});

test('an interruption leaves calls in flight unfinished, and closes the sessions', async () => {
  const mock = await startHttpMock({
    onMessage: handleToolCalls((_, { answer, count }) => count > 7 || answer()),
  });
  const environment = await openEnvironment(mock);
  const running = environment.run({ clients: 3, ...LONG });
  await waitUntil(() => expect(mock.counts['tools/call']).toBe(10));
  environment.interrupt();
  expect((await running).total).toMatchObject({ sent: 10, ok: 7, unfinished: 3 });
  await environment.close();
  expect(mock.sessions.size).toBe(0);
});

test('churn opens a session for every few calls, and times each from its opening to its first response', async () => {
  const mock = await startHttpMock({
    onMessage: ({ method }, { answer }) => sleep(method === 'initialize' ? 31 : 0).then(answer),
  });
  const { total } = await (await openEnvironment(mock)).run({
    clients: 1,
    maxCalls: 12,
    workload: { ...ECHO, callsPerSession: 3 },
    ...LONG,
  });
  expect([mock.counts.initialize, mock.sessions.size, total.histograms.connect.totalCount]).toEqual([
    4, 1, 3,
  ]);
  expect(total.histograms.connect.minNonZeroValue).toBeGreaterThan(30e6);
});

test('a response that matches the response template except for a stale unique value is a wrong-reply', async () => {
  let first;
  const onMessage = handleToolCalls(({ params }, { reply, count }) => {
    first ??= params.arguments.text;
    reply(createTextResult(count % 4 === 0 ? first : params.arguments.text));
  });
  const { total } = await (await openEnvironment(await startHttpMock({ onMessage }))).run({
    clients: 1,
    maxCalls: 20,
    ...LONG,
  });
  expect(total).toMatchObject({ ok: 15, failed: { 'wrong-reply': 5 } });
});

test('a slow server with no backlog achieves the rate that it was offered', async () => {
  const step = await (await openEnvironment(await startDelayingMock(() => 1000))).run({
    clients: 1,
    rate: 40,
    durationMs: 1000,
  });
  expect(step.total.rate).toBeGreaterThan(28);
  expect(step.total.rate).toBeLessThanOrEqual(40);
});
