// @module-tag slow
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { createStdioMock, startHttpMock } from '../support/mock.ts';
import { runMeasure } from './run-measure.ts';

const request = { direction: 'request' };

test("finds the SDK's 4 MiB limit on requests, and measures only sizes that pass", async () => {
  const options = { transport: 'sse', sizes: '1KiB,4MiB' };
  const { findMetric, getFindingMessages } = await runMeasure('payload', options);
  expect(findMetric('largestAccepted', request).value).toBeGreaterThan(0.989 * 2 ** 22);
  expect(findMetric('largestAccepted', request).value).toBeLessThan(2 ** 22);
  expect(findMetric('smallestRefused', request).value).toBe(2 ** 22);
  expect(findMetric('largestAccepted', { direction: 'response' })).toMatchObject({
    value: 2 ** 24,
    caveats: ['at-least'],
  });
  expect(findMetric('p50', { ...request, bytes: 2 ** 22 })).toBeUndefined();
  expect(getFindingMessages('step-skipped')).toMatch(/requests of 4 MiB/);
  expect(findMetric('p50', { direction: 'response', bytes: 2 ** 22 }).value).toBeGreaterThan(
    findMetric('p50', { direction: 'response', bytes: 1024 }).value,
  );
});

test("resizes a user's text, finds a known limit, and sends nothing past the largest size", async () => {
  const LIMIT = 100_000;
  const BYTES_PER_MS = 2000;
  const lengths = new Set();
  const { url } = await startHttpMock({
    async onMessage({ params }, { answer, response }) {
      const { length } = params?.arguments?.filler ?? '';
      lengths.add(length);
      if (length > LIMIT) return response.writeHead(413).end('too big');
      if (length === 40_000) await sleep(1 + length / BYTES_PER_MS);
      await answer();
    },
  });
  const options = { url, tool: 'wait', args: '{"ms":0,"filler":"{{text:8}}"}', sizes: '40kB,120kB' };
  const { findMetric, getFindingMessages } = await runMeasure('payload', options);
  expect(findMetric('largestAccepted').value).toBeLessThanOrEqual(LIMIT);
  expect(findMetric('smallestRefused').value).toBeGreaterThan(LIMIT);
  expect(findMetric('smallestRefused').value / findMetric('largestAccepted').value).toBeLessThanOrEqual(1.01);
  expect(getFindingMessages('size-limit')).toMatch(/HTTP 413: too big/);
  expect(Math.max(...lengths)).toBe(120_000);
  const { value: medianUs } = findMetric('p50', { bytes: 40_000 });
  expect(medianUs).toBeGreaterThan(20_000);
  expect(findMetric('bandwidth', { bytes: 40_000 }).value / (40_000 / (medianUs / 1e6))).toBeCloseTo(1, 3);
});

test('a stdio server that stops reading after a large request is measured below that size', async () => {
  const { command } = createStdioMock({
    onMessage: ({ params }, { answer }) => {
      globalThis.isClosed ||= params?.arguments?.text?.length > 100_000;
      if (!globalThis.isClosed) answer();
    },
  });
  const options = { command, tool: 'echo', args: '{"text":"{{text:8}}"}', sizes: '1kB,200kB', timeout: '2s' };
  const { findMetric, getFindingMessages } = await runMeasure('payload', options);
  expect(getFindingMessages('server-unresponsive')).toBe('');
  expect(findMetric('largestAccepted')).toMatchObject({ value: 2 ** 16, caveats: ['at-least'] });
  expect(findMetric('p50', { bytes: 1000 }).value).toBeGreaterThan(0);
});

test('a workload with nothing to resize gets a finding', async () => {
  const { result, getFindingMessages } = await runMeasure('payload', { url: (await startHttpMock()).url });
  expect(result.metrics).toEqual([]);
  expect(getFindingMessages('not-measured')).toMatch(/not applicable/);
});
