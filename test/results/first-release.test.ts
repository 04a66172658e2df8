// @module-tag slow
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { runCli } from '../support/cli.ts';
import { createTempDirectory, createTempFile } from '../support/temp-files.ts';

// The reference run of release 0.1.0, byte for byte. Every later release must open it, so it is never regenerated.
const text = gunzipSync(readFileSync(join(import.meta.dirname, '../fixtures/reference-0.1.0.json.gz')));
const stored = JSON.parse(text);
const storedPath = createTempFile('result.json', text);
const TARGET = 'sse@2025-11-25';
const isMedian = ({ target, measure, name }) => target === TARGET && measure === 'latency' && name === 'p50';

/** The stored result, as if run on `day` with a median of `TARGET` that is `factor` times as high. */
function serializeLaterRun(day, factor) {
  const scaleMetric = (metric) => ({
    ...metric,
    value: factor * metric.value,
    low: factor * metric.low,
    high: factor * metric.high,
    rounds: metric.rounds.map((value) => factor * value),
  });
  return JSON.stringify({
    ...stored,
    startedAt: new Date(Date.UTC(2030, 0, day)).toISOString(),
    metrics: stored.metrics.map((metric) => (isMedian(metric) ? scaleMetric(metric) : metric)),
  });
}

test('report shows every target, and exports the stored median', async () => {
  const out = createTempDirectory();
  const { exitCode, stderr } = await runCli(['report', storedPath, '--format', 'html,csv', '--out', out]);
  expect(exitCode, stderr).toBe(0);
  const page = readFileSync(join(out, 'report.html'), 'utf8');
  expect(stored.targets.filter(({ name }) => !page.includes(name))).toEqual([]);
  const rows = parse(readFileSync(join(out, 'metrics.csv')), { columns: true });
  const row = rows.find(isMedian);
  expect(Number(row.value)).toBeCloseTo(stored.metrics.find(isMedian).value, 1);
});

test('compare finds the one metric that regressed since', async () => {
  const out = createTempDirectory();
  const candidatePath = createTempFile('result.json', serializeLaterRun(1, 3));
  const { exitCode, stderr } = await runCli(['compare', storedPath, candidatePath, '--out', out]);
  expect(exitCode, stderr).toBe(1);
  const { gated } = JSON.parse(readFileSync(join(out, 'comparison.json'), 'utf8'));
  expect(gated.filter(({ decision }) => decision === 'regressed')).toMatchObject([
    { base: { target: TARGET, measure: 'latency', name: 'p50' } },
  ]);
});

test('history starts with it', async () => {
  const directory = createTempDirectory();
  writeFileSync(join(directory, 'first.json'), text);
  writeFileSync(join(directory, 'later.json'), serializeLaterRun(1, 1));
  const { exitCode, stdout, stderr } = await runCli(['history', directory]);
  expect([exitCode, stderr]).toEqual([0, '']);
  expect(stdout.replace(/\s+/g, ' ')).toContain(`2 results from ${stored.startedAt.slice(0, 10)}`);
  expect(readFileSync(join(directory, 'history.html'), 'utf8').includes(TARGET)).toBe(true);
});
