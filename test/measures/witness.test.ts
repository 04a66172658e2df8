// @module-tag slow
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { createTextResult, startHttpMock } from '../support/mock.ts';
import { runMeasure } from './run-measure.ts';

const OPTIONS = { witness: true, clients: '4', tool: 'echo' };
const isAutocannon = (request) => request.headers['user-agent'] === undefined;

test("the SDK accepts autocannon's calls in both eras, and legacy SSE is left out", async () => {
  const { findMetric, getFindingMessages } = await runMeasure('throughput', {
    ...OPTIONS,
    transport: 'http-stream,sse',
  });
  expect(findMetric('witnessRate', { target: 'http-stream@2025', clients: 4 }).samples).toBeGreaterThan(0);
  expect(findMetric('witnessRate', { target: 'http-stream@2026', clients: 4 }).samples).toBeGreaterThan(0);
  expect(findMetric('witnessRate', { target: 'sse' })).toBeUndefined();
  expect(getFindingMessages('not-measured')).toMatch(/legacy SSE/);
});

test('a server that is slower for autocannon shows as a gap', async () => {
  const witnessSessions = new Set();
  const { url, sessions } = await startHttpMock({
    async onMessage({ method }, { answer, request }) {
      if (isAutocannon(request)) witnessSessions.add(request.headers['mcp-session-id']);
      if (method === 'tools/call') await sleep(isAutocannon(request) ? 101 : 5);
      await answer();
    },
  });
  // Long enough that a stall of a busy machine cannot bring the driver's rate down to autocannon's.
  const { findMetric, getFindingMessages } = await runMeasure('throughput', {
    ...OPTIONS,
    url,
    duration: '1s',
  });
  // Four clients, each with a call every 100 ms. One client alone would stay under 10.
  expect(findMetric('witnessRate').value).toBeLessThan(40);
  expect(findMetric('witnessRate').value).toBeGreaterThan(10);
  expect(findMetric('witnessRate').caveats).toEqual(['witness-gap']);
  expect(getFindingMessages('witness-gap')).toMatch(/below the driver's/);
  expect(witnessSessions.size).toBe(4);
  expect(sessions.size).toBe(0);
});

test('wrong replies do not count for autocannon either', async () => {
  const { url } = await startHttpMock({
    onMessage: (_, { answer, reply, request }) =>
      isAutocannon(request) ? reply(createTextResult('other')) : answer(),
  });
  const { findMetric, getFindingMessages } = await runMeasure('throughput', { ...OPTIONS, url });
  expect(findMetric('witnessRate')).toBeUndefined();
  expect(getFindingMessages('not-measured')).toMatch(/no call succeeded/);
});
