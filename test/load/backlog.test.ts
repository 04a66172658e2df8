import { expect, test } from 'vitest';
import { hasGrowingBacklog } from '../../src/load/backlog.ts';
import { generateSchedule } from '../../src/load/schedule.ts';
import { createRandom } from '../../src/stats/random.ts';
import { readStoredResult, runCli } from '../support/cli.ts';
import { createStdioMock } from '../support/mock.ts';
import { createTempDirectory } from '../support/temp-files.ts';

const random = createRandom(1);

/** Simulated servers: each maps the due times of calls to their completion times. */
const simulatePool = (workerCount, serviceMs) => (dueTimesMs) => {
  const freeAtMs = Array(workerCount).fill(0);
  return dueTimesMs.map((dueAtMs, index) => {
    freeAtMs[index % workerCount] = Math.max(freeAtMs[index % workerCount], dueAtMs) + serviceMs;
    return freeAtMs[index % workerCount];
  });
};
const simulateConcurrent = (drawLatencyMs) => (dueTimesMs) =>
  dueTimesMs.map((dueAtMs) => dueAtMs + drawLatencyMs());

/** The fraction of 200 steps, each of 50 calls at 100 calls/s, in which a backlog is detected. */
function measureDetectionRatio(simulate) {
  const detections = Array.from({ length: 200 }, (_, seed) => {
    const dueTimesMs = [...generateSchedule(100, 500, seed)];
    const calls = simulate(dueTimesMs).map((doneAtMs, index) => ({ dueAtMs: dueTimesMs[index], doneAtMs }));
    return hasGrowingBacklog(calls, 500);
  });
  return detections.filter(Boolean).length / detections.length;
}

test.each([
  ['one worker at 120% load', simulatePool(1, 12)],
  ['one worker at 300% load', simulatePool(1, 30)],
  ['four workers at 130% load', simulatePool(4, 52)],
])('a backlog is detected with %s', (_, simulate) => {
  expect(measureDetectionRatio(simulate)).toBeGreaterThan(0.95);
});

test.each([
  ['one worker at 80% load', simulatePool(1, 8)],
  ['four workers at 80% load', simulatePool(4, 32)],
  ['a latency of 3 s', simulateConcurrent(() => 3000 + 30 * random())],
  ['latencies spread over 400 ms', simulateConcurrent(() => 400 * random())],
  ['one call in 20 taking 2 s', simulateConcurrent(() => (random() < 0.05 ? 2000 : 200))],
])('no backlog is detected with %s', (_, simulate) => {
  expect(measureDetectionRatio(simulate)).toBeLessThan(0.03);
});

async function runAtRate(onMessage) {
  const out = createTempDirectory();
  const { exitCode, stdout } = await runCli([
    ...['--command', createStdioMock({ onMessage }).command, '--out', out, '--args', '{"text":"a"}'],
    ...'--tool echo --rate 100 --rounds 1 --warmup 0ms --threshold latency.p99<9s'.split(' '),
  ]);
  return {
    exitCode,
    stdout,
    achievedRate: readStoredResult(out).metrics.find(({ name }) => name === 'achievedRate').value,
  };
}

test('a server that serves half of --rate fails its latency threshold', { tags: 'slow' }, async () => {
  const { exitCode, stdout, achievedRate } = await runAtRate((_, { answer }) => {
    globalThis.queue = Promise.resolve(globalThis.queue)
      .then(() => new Promise((resolve) => setTimeout(resolve, 20)))
      .then(answer);
  });
  expect(exitCode, stdout).toBe(1);
  expect(achievedRate).toBeLessThan(55);
  expect(stdout.replace(/\s+/g, ' ')).toMatch(/Only [\d.]+ calls\/s were served/);
});

test('a server with a few slow calls sustains --rate', { tags: 'slow' }, async () => {
  const { exitCode, stdout, achievedRate } = await runAtRate((_, { answer, count }) =>
    setTimeout(answer, count % 10 === 5 ? 1000 : 20),
  );
  expect(exitCode, stdout).toBe(0);
  expect(achievedRate).toBeCloseTo(100);
});
