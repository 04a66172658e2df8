// @module-tag idle-cores
import { describe, expect, test } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { executePlan } from '../../src/runner/execute.ts';
import { createHttpFlags, createStdioFlags } from '../support/limited.ts';
import { startHttpMock } from '../support/mock.ts';
import { createTempFile } from '../support/temp-files.ts';
import { runMeasure } from './run-measure.ts';

const buildOptions = (url) => ({ url, tool: 'echo', pid: process.pid, sessions: '4,8,12,16,20' });

test('each session of the memory slope makes one call, however the drivers share them', async () => {
  const { url } = await startHttpMock();
  const { result, findMetric } = await runMeasure('session-cost', { ...buildOptions(url), workers: 3 });
  const levels = result.calls.filter(({ params }) => 'sessions' in params);
  expect(levels.map(({ ok }) => ok)).toEqual([4, 4, 4, 4, 4]);
  expect(findMetric('memoryPerSession')).toBeDefined();
});

test('--sessions above the limit of a server that evicts fails, and its remedy works', async () => {
  const { url, sessions } = await startHttpMock({
    onMessage({ method }, { answer }) {
      if (method === 'initialize' && sessions.size > 10) sessions.delete([...sessions][0]);
      return answer();
    },
  });
  const plan = await buildPlan({ ...buildOptions(url), measure: 'session-cost', warmup: '100ms', rounds: 1 });
  const { metrics, findings } = await executePlan(plan);
  expect(metrics.map(({ name }) => name)).toEqual(['connect']);
  expect(findings.find(({ kind }) => kind === 'measure-failed').message).toContain(
    '--sessions no count above 10',
  );
  await runMeasure('session-cost', { ...buildOptions(url), sessions: '5,10' });
});

describe.concurrent('a server that the run starts', () => {
  test('reads the memory that each session is known to retain', async () => {
    const { findMetric } = await runMeasure(
      'session-cost',
      createHttpFlags('sessionKiB=100', 'maxStreams=9999'),
    );
    expect(findMetric('memoryPerSession').caveats).toEqual([]);
    expect(findMetric('memoryPerSession').value / 1024).toSatisfy((kib) => kib > 100 && kib < 125);
    expect(findMetric('socketsPerSession').value).toBeCloseTo(1, 1);
  });

  test.each([
    [['maxSessions=20'], 20],
    [['maxSessions=20', 'evict=1'], 20],
    [['singleUse=1'], 1],
  ])('with %j is measured up to its limit, as an upper bound', async (options, limit) => {
    const { findMetric, getFindingMessages } = await runMeasure(
      'session-cost',
      createHttpFlags('sessionKiB=100', ...options),
    );
    expect(getFindingMessages('concurrency-limit')).toContain(`only ${limit} session(s)`);
    expect(findMetric('memoryPerSession').caveats).toEqual(['at-most']);
    expect(findMetric('memoryPerSession').value).toBeGreaterThan(100 * 1024);
  });

  test('has no socket figure if it closes notification streams', async () => {
    const { findMetric, getFindingMessages } = await runMeasure('session-cost', {
      ...createHttpFlags('maxStreams=5'),
      sessions: '4,20',
    });
    expect(findMetric('socketsPerSession')).toBeUndefined();
    expect(getFindingMessages('stream-refused')).not.toBe('');
  });

  test('on stdio is measured with one process if it locks its database', async () => {
    const { getFindingMessages } = await runMeasure(
      'session-cost',
      createStdioFlags(`lockFile=${createTempFile('lock', '')}`),
    );
    expect(getFindingMessages('concurrency-limit')).toMatch(/only 1 process.*database is locked/s);
  });
});

test("an HTTP reference server's memory for a session is its heap and little more", async () => {
  const { findMetric } = await runMeasure('session-cost', {
    transport: 'http-stream',
    protocol: '2025-11-25',
  });
  const ratio = findMetric('memoryPerSession').value / findMetric('heapPerSession').value;
  // With the compiler's working memory counted, it is 2.
  expect(ratio).toBeGreaterThan(0.9);
  expect(ratio).toBeLessThan(1.4);
});
