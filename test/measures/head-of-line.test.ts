// @module-tag slow
import { expect, test } from 'vitest';
import { startHttpMock } from '../support/mock.ts';
import { runMeasure } from './run-measure.ts';

test('a small call waits for a large response on stdio, and overtakes it on stdio-h2', async () => {
  const { findMetric } = await runMeasure('head-of-line', {
    transport: 'stdio,stdio-h2',
    protocol: '2026-07-28',
    with: 'bare',
  });
  const getRatio = (transport) => {
    const selector = { target: `${transport}@2026-07-28+bare`, bytes: 2 ** 22 };
    expect(findMetric('p50', selector).samples).toBeGreaterThanOrEqual(24);
    return findMetric('p50', selector).value / findMetric('largeP50', selector).value;
  };
  expect(getRatio('stdio')).toBeGreaterThan(0.8);
  expect(getRatio('stdio-h2')).toBeLessThan(getRatio('stdio'));
  const target = 'stdio@';
  expect(findMetric('aloneP50', { target }).value).toBeLessThan(
    findMetric('p50', { target, bytes: 2 ** 22 }).value,
  );
});

test("it does not apply to a user's server", async () => {
  const { url } = await startHttpMock();
  const { result, getFindingMessages } = await runMeasure('head-of-line', { url, tool: 'echo' });
  expect(result.metrics).toEqual([]);
  expect(getFindingMessages('not-measured')).toContain('not applicable');
});
