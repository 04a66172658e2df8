// @module-tag slow
import { expect, test } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { buildForwardingContent } from '../../src/report/sections/bridges.ts';
import { createTextResult, startHttpMock } from '../support/mock.ts';
import { runMeasure } from './run-measure.ts';

/** A server whose `wait` sends two progress events and runs for 400 ms. */
async function startServer({ sendsProgress, honoursCancellation }) {
  const timers = new Map();
  const { url } = await startHttpMock({
    stream: true,
    onMessage({ id, method, params }, { answer, reply, send }) {
      if (method === 'notifications/cancelled' && honoursCancellation)
        clearTimeout(timers.get(params.requestId));
      if (method !== 'tools/call') return answer();
      const progressToken = params._meta?.progressToken;
      for (const progress of sendsProgress && progressToken ? [1, 2] : [])
        send({ jsonrpc: '2.0', method: 'notifications/progress', params: { progressToken, progress } });
      timers.set(
        id,
        setTimeout(() => reply(createTextResult('done')), 400),
      );
    },
  });
  return url;
}

test("a user's gateway is judged against the baseline", async () => {
  const url = [
    await startServer({ sendsProgress: true, honoursCancellation: true }),
    await startServer({ sendsProgress: false, honoursCancellation: false }),
  ];
  const options = { url, label: ['direct', 'gateway'], baseline: 'direct', tool: 'wait', args: '{"ms":1}' };
  expect((await buildPlan(options)).measures).toContain('forwarding');
  const { result, findMetric } = await runMeasure('forwarding', options);
  // Silence does not show that the server stopped.
  expect(findMetric('abortedRatio', { target: 'direct' })).toBeUndefined();
  expect(buildForwardingContent(result).blocks[0].rows.map((row) => row.map(({ text }) => text))).toEqual([
    ['direct', '2 events', 'no result arrived'],
    ['gateway', 'lost', 'lost'],
  ]);
});

test('calls no tool unless one is named, and cancels no call that is too short', async () => {
  const { url, counts } = await startHttpMock();
  expect((await runMeasure('forwarding', { url })).getFindingMessages('not-measured')).toContain(
    'no tool was named',
  );
  expect(counts['tools/call']).toBeUndefined();
  const { findMetric, getFindingMessages } = await runMeasure('forwarding', {
    url,
    tool: 'echo',
    args: '{"text":"a"}',
  });
  expect(getFindingMessages('not-measured')).toContain('Cancellation was not tested');
  expect(findMetric('unansweredRatio')).toBeUndefined();
});

test('the log shows a server that ignores a cancellation by disconnection', async () => {
  const options = { transport: 'http-stream', protocol: '2026-07-28', with: 'bare' };
  const { result } = await runMeasure('forwarding', options);
  const rows = result.metrics.filter(({ name }) => name === 'abortedRatio');
  expect(Object.fromEntries(rows.map(({ target, value }) => [target, value]))).toEqual({
    'http-stream@2026-07-28': 1,
    'http-stream@2026-07-28+bare': 0,
  });
});
