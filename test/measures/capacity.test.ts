// @module-tag slow
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { listCharts } from '../../src/report/document/model.ts';
import { buildReport } from '../../src/report/report.ts';
import { readStoredResult, runCli, SHORT_RUN_FLAGS } from '../support/cli.ts';
import { handleToolCalls } from '../support/environment.ts';
import { startHttpMock } from '../support/mock.ts';
import { createTempDirectory } from '../support/temp-files.ts';

async function measureCapacity(onCall, objective) {
  const { url } = await startHttpMock({ onMessage: handleToolCalls(onCall) });
  const out = join(createTempDirectory(), 'out');
  const flags = ['--url', url, '--tool', 'echo', '--measure', 'capacity', '--threshold', objective];
  const { exitCode, stdout, stderr } = await runCli([...SHORT_RUN_FLAGS, '--out', out, ...flags]);
  expect(exitCode, stdout + stderr).toBe(0);
  const result = readStoredResult(out);
  const [rate, sessions] = ['rate', 'sessions'].map(
    (name) => result.metrics.find((metric) => metric.name === name).value,
  );
  return { result, rate, sessions };
}

test.concurrent('capacity stays under what a server with one worker can do', async () => {
  let freeAtMs = 0;
  const { result, rate, sessions } = await measureCapacity((_, { answer }) => {
    freeAtMs = Math.max(freeAtMs, performance.now()) + 10;
    setTimeout(answer, freeAtMs - performance.now());
  }, 'latency.p99<400ms');
  for (const level of [rate, sessions]) {
    expect(level).toBeGreaterThan(25);
    expect(level).toBeLessThanOrEqual(105);
  }
  const countPoints = (seriesName) => result.series.find(({ name }) => name === seriesName).points.length;
  expect(countPoints('p50')).toBeGreaterThan(2);
  // The short trials have under 100 calls.
  expect(countPoints('p99')).toBeLessThan(countPoints('p50'));
  const [chart] = listCharts(buildReport([result])).filter(({ id }) => id === 'capacity');
  expect(chart.title).toBe(`${countPoints('p99') > 2 ? 'p99' : 'Median'} latency against offered load`);
});

test.concurrent('capacity finds the rate at which a server begins to throttle', async () => {
  const bucket = { tokens: 12, atMs: performance.now() };
  const { result, rate } = await measureCapacity((_, { answer, response }) => {
    bucket.tokens = Math.min(12, bucket.tokens + (performance.now() - bucket.atMs) / 10);
    bucket.atMs = performance.now();
    if (bucket.tokens < 1) return response.writeHead(429, { 'retry-after': '1' }).end();
    bucket.tokens--;
    answer();
  }, 'latency.p99<2s');
  expect(result.calls[0].failed.throttled).toBeGreaterThan(0);
  // 100 a second, and a burst of 12 in a trial of 400 ms.
  expect(rate).toBeLessThanOrEqual(131);
  expect(rate).toBeGreaterThan(50);
});
