// @module-tag slow
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { startHttpMock } from '../support/mock.ts';
import { runMeasure } from './run-measure.ts';

test('a stream delivers every event on time, and JSON mode drops them all', async () => {
  const { result, findMetric } = await runMeasure('streaming', {
    transport: 'http-json,http-stream',
    protocol: '2025-11-25',
  });
  const jsonMetrics = result.metrics.filter(({ target }) => target.startsWith('http-json'));
  expect(jsonMetrics).toMatchObject([{ name: 'droppedShare', value: 1 }]);

  const target = 'http-stream';
  expect(findMetric('droppedShare', { target }).value).toBe(0);
  const [{ points }] = result.series;
  expect(points.map(([event]) => event)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
  // Events are 20 ms apart, less the millisecond by which a timer may be early.
  for (const [event, arrivalUs] of points) expect(arrivalUs).toBeGreaterThan(event * 19_000);
  // A delay counts from the event's own stamp, not from the call.
  expect(findMetric('eventDelayP50', { target }).samples).toBe(
    findMetric('droppedShare', { target }).samples,
  );
  expect(findMetric('eventDelayP50', { target }).value).toBeLessThan(points[2][1]);
  expect(findMetric('eventDelayP99', { target }).caveats).toContain('few-samples');
  expect(findMetric('eventRate', { target }).samples % 500).toBe(0);
});

test("a user's tool shows the timing of its own events, or a finding when it has none", async () => {
  const { url } = await startHttpMock({
    stream: true,
    async onMessage({ params }, { answer, send }) {
      const progressToken = params?._meta?.progressToken;
      for (const progress of progressToken === undefined ? [] : [1, 2, 3]) {
        if (params.name === 'echo')
          await sleep(41).then(() =>
            send({ jsonrpc: '2.0', method: 'notifications/progress', params: { progressToken, progress } }),
          );
      }
      await answer();
    },
  });
  const { result, findMetric } = await runMeasure('streaming', { url, tool: 'echo' });
  expect(result.metrics.map(({ name }) => name).sort()).toEqual(['eventRate', 'firstEvent']);
  const lastEventUs = result.series[0].points[2][1];
  expect(findMetric('firstEvent').value).toBeGreaterThan(40_000);
  expect(findMetric('firstEvent').value).toBeLessThan(lastEventUs);
  // Three events a call, at most 25 a second. Counting calls would give a third of that.
  expect(findMetric('eventRate').value).toBeLessThan(25);
  expect(findMetric('eventRate').samples).toBe(3 * result.calls[0].ok);

  const withoutEvents = await runMeasure('streaming', { url, tool: 'wait', args: '{"ms":5}' });
  expect(withoutEvents.result.metrics).toEqual([]);
  expect(withoutEvents.getFindingMessages('not-measured')).toMatch(/not applicable/);
});
