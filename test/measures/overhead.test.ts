// @module-tag idle-cores
import { expect, test } from 'vitest';
import { startHttpMock } from '../support/mock.ts';
import { runMeasure } from './run-measure.ts';

test("every part is timed on the same workload, and the tool's time is not counted as the SDK's", async () => {
  const options = { transport: 'http-json', tool: 'wait', args: '{"ms":40}' };
  const { result, findMetric } = await runMeasure('overhead', options);
  for (const target of ['http-json@2025-11-25', 'http-json@2026-07-28']) {
    const getValueUs = (name) => findMetric(name, { target }).value;
    for (const name of ['roundTrip', 'transport', 'inMemory'])
      expect(getValueUs(name)).toBeGreaterThan(38_000);
    expect(getValueUs('framing')).toBeLessThan(getValueUs('inMemory') / 2);
    // Both servers wait 40 ms, so the wait cancels in the difference.
    expect(Math.abs(getValueUs('sdk'))).toBeLessThan(38_000);
  }
  const perRequest = result.metrics.filter(({ name }) => name === 'serverPerRequest');
  expect(perRequest.map(({ target }) => target)).toEqual(['http-json@2025-11-25']);
  expect(result.calls.flatMap(({ params }) => params.twin ?? []).sort()).toEqual([
    'bare',
    'bare',
    'sessionless',
  ]);
});

test("a user's server has no twin", async () => {
  const { result, getFindingMessages } = await runMeasure('overhead', { url: (await startHttpMock()).url });
  expect(result.metrics).toEqual([]);
  expect(getFindingMessages('not-measured')).toMatch(/not applicable/);
});
