import { expect, test } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { generateSchedule } from '../../src/load/schedule.ts';
import { executeRun } from '../support/execute.ts';
import { startHttpMock } from '../support/mock.ts';
import { EXACT_OPTIONS, findCalls, UNMEASURED_COUNT } from './support.ts';

/** Fails every call after the first `successCount` measured ones. */
async function startFailingServer(successCount) {
  let callCount = 0;
  const { url } = await startHttpMock({
    onMessage: ({ method }, { answer, reply }) =>
      method === 'tools/call' && ++callCount > successCount + UNMEASURED_COUNT
        ? reply({ content: [], isError: true })
        : answer(),
  });
  const threshold = ['latency.failureRate<50%', 'latency.p50<10s'];
  return {
    options: { ...EXACT_OPTIONS, url, tool: 'echo', args: { text: 'hi' }, threshold },
    getCallCount: () => callCount - UNMEASURED_COUNT,
  };
}

test('the rate of a ramp rises linearly', () => {
  const counts = [0, 0, 0, 0];
  for (const dueMs of generateSchedule(30_000, 4000, 1, 10_000)) counts[Math.floor(dueMs / 1000)]++;
  for (const [index, expected] of [15_000, 25_000, 35_000, 45_000].entries())
    expect(counts[index] / expected).toBeCloseTo(1, 1);
});

test('a list runs a step at each rate, and can stop at the first that fails', async () => {
  const { options, getCallCount } = await startFailingServer(40);
  const { result, getFindings } = await executeRun({
    ...options,
    rate: '100,50,200,400',
    stopOnFailure: true,
  });
  expect(result.calls.map(({ params, sent, ok }) => [params.rate, sent, ok])).toEqual([
    [50, 10, 10],
    [100, 20, 20],
    [200, 40, 10],
  ]);
  expect(getCallCount()).toBe(70);
  expect(getFindings('objective-failed')[0].message).toContain('at 200 calls/s: failureRate was 75%');
  expect(result.timelines.map(({ objectiveFailedAtUs }) => objectiveFailedAtUs)).toEqual([
    undefined,
    undefined,
    0,
  ]);
});

test('a ramp fails a threshold that only its high rates miss, and marks where', {
  tags: 'slow',
}, async () => {
  // The 450th call of 800 is due at three quarters of the time, at 300 calls/s.
  const { options, getCallCount } = await startFailingServer(450);
  const { result, exitCode } = await executeRun({ ...options, rate: '0..400', duration: '4s' });
  expect(findCalls(result)).toMatchObject({ sent: 800, ok: 450 });
  expect(getCallCount()).toBe(800);
  const [{ objectiveFailedAtUs, offeredRate }] = result.timelines;
  expect(Math.abs(objectiveFailedAtUs - 3e6)).toBeLessThanOrEqual(2e5);
  expect(offeredRate[0]).toBe(12.5);
  expect(exitCode).toBe(1);
});

test('a ramp that stops early finishes its calls in flight', { tags: 'slow' }, async () => {
  const { options, getCallCount } = await startFailingServer(20);
  const { result } = await executeRun({
    ...options,
    rate: '20..60',
    duration: '10s',
    stopOnFailure: true,
    workers: 2,
  });
  expect(findCalls(result)).toMatchObject({ sent: getCallCount(), ok: 20, unfinished: 0 });
  expect(getCallCount()).toBeLessThan(300);
});

test.each([
  [{ rate: '80..5' }, 'a rising range'],
  [{ rate: '5...80' }, 'a rising range'],
  [{ rate: '1,000' }, '"000" is not'],
  [{ rate: '5..80,100' }, 'not both'],
  [{ rate: 5, stopOnFailure: true }, 'needs a list or a ramp'],
  [{ rate: '5,10', measure: 'soak' }, 'only the latency measure'],
  [{ rate: Array.from({ length: 101 }, (_, index) => index + 1) }, 'over the limit of 100'],
])('invalid rates are rejected, case %#', (options, message) =>
  expect(buildPlan(options)).rejects.toThrow(message),
);

test('a ramp stops without waiting for calls that have already missed the objective', {
  tags: 'slow',
}, async () => {
  const options = {
    ...EXACT_OPTIONS,
    transport: 'stdio',
    protocol: '2025-11-25',
    tool: 'wait',
    args: { ms: 3000 },
  };
  const { result, exitCode } = await executeRun({
    ...options,
    rate: '50..150',
    duration: '3s',
    stopOnFailure: true,
    threshold: 'latency.p50<10ms',
  });
  // The first response comes after the whole ramp, which has 300 calls.
  expect(findCalls(result).sent).toBeLessThan(250);
  expect(exitCode).toBe(1);
});

test('no default objective stops a list before the thresholds of the user are tested', async () => {
  const { url } = await startHttpMock({ onMessage: (_, { answer }) => setTimeout(answer, 70) });
  const load = { rate: '20,40', stopOnFailure: true, threshold: 'latency.failureRate<50%', duration: '1s' };
  const { result } = await executeRun({ ...EXACT_OPTIONS, url, tool: 'echo', args: { text: 'hi' }, ...load });
  expect(result.calls.map(({ params }) => params.rate)).toEqual([20, 40]);
});
