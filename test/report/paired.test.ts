import { describe, expect, test } from 'vitest';
import { formatSummary } from '../../src/cli/output.ts';
import { toHtml } from '../../src/report/document/html.ts';
import { toMarkdown } from '../../src/report/document/markdown.ts';
import { assessDifference, formatRatioClause } from '../../src/report/ranking.ts';
import { createComparisonCells, formatRatio } from '../../src/report/ratios.ts';
import { buildReport, buildSummary } from '../../src/report/report.ts';
import { createMetricFromRounds, createResult, LEGACY } from './fixtures.ts';

const [STDIO, STREAM, SSE] = ['stdio', 'http-stream', 'sse'].map((name) => `${name}@${LEGACY}`);
const findSection = (id, ...results) => buildReport(results).blocks.find((block) => block.id === id);
const createMedian = (target, rounds, caveats) =>
  createMetricFromRounds(target, 'latency.p50', rounds, { params: { clients: 1 }, caveats });
const createRate = (target, rounds, clients = 1) =>
  createMetricFromRounds(target, 'throughput.rate', rounds, { params: { clients } });
const findBaselineTable = (id, result) =>
  findSection(id, result).blocks.find(({ columns }) => columns?.[0].startsWith('Against'));

describe('rounds that drift together', () => {
  const [fast, slow] = [
    [100, 150, 200],
    [120, 181, 239],
  ];

  test('show a difference within one result, although the intervals overlap', () => {
    const metrics = [createMedian(STDIO, fast), createMedian(SSE, slow)];
    expect(metrics[0].high).toBeGreaterThan(metrics[1].low);
    expect(findSection('latency', createResult({ metrics })).headline).toMatch(
      /stdio .* has a lower median latency than sse .*: the higher is 1\.20 times \(1\.18 to 1\.22\) the lower$/,
    );
  });

  test('are not paired across results', () => {
    const results = [fast, slow].map((rounds) => createResult({ metrics: [createMedian(STDIO, rounds)] }));
    expect(findSection('median-latency', ...results).headline).toContain('no clear difference');
  });
});

test('two noisy rounds of rates 100 times apart give a ratio, and no uninformative interval', () => {
  const result = createResult({ metrics: [createRate(STREAM, [325, 335]), createRate(SSE, [1.6, 6.4])] });
  const text = toMarkdown(buildSummary([result]));
  expect(text).toContain('the higher is 100 times (needs more rounds) the lower');
  expect(text).toContain('| 3.2/s (needs more rounds) |');
  expect(text).not.toMatch(/no clear difference|0\.000/i);
});

test('a pooled value that contradicts its rounds wins nothing, and its ratio is explained', () => {
  const createTail = (target, rounds, value) => ({
    ...createMetricFromRounds(target, 'latency.p99', rounds),
    value,
    pooled: true,
  });
  const steady = createTail(STDIO, Array(10).fill(200), 200);
  const erratic = createTail(SSE, [...Array(9).fill(50), 400], 390);
  expect([assessDifference(erratic, steady), assessDifference(steady, erratic)]).not.toContain('shown');
  expect(formatRatio(erratic, steady)).toMatch(/^0\.31 times \(.*from the values of single rounds/);
  expect(formatRatioClause(erratic, steady)).toBe('');
});

describe('the table against the baseline', () => {
  const metrics = [createMedian(STDIO, [50, 51, 49]), createMedian(SSE, [230, 236, 225])];

  test('is in the terminal, Markdown and HTML', async () => {
    const result = createResult({ metrics });
    expect(formatSummary(result)).toMatch(/^sse@\S+ +4\.61× \(4\.56–4\.66\) +\+180 µs \(169–192\)$/m);
    expect(toMarkdown(buildSummary([result]))).toContain('| 4.61× (4.56–4.66) | \\+180 µs (169–192) |');
    expect(await toHtml(buildReport([result]))).toContain('4.61× <small>4.56–4.66</small>');
  });

  test('follows plan.baseline, and is absent for one target', () => {
    const { columns, rows } = findBaselineTable(
      'latency',
      createResult({ metrics, plan: { baseline: SSE } }),
    );
    expect(columns[0]).toBe(`Against ${SSE}`);
    expect(rows).toMatchObject([[{ text: STDIO }, { text: '0.217×' }, { text: '-180 µs' }]]);
    expect(findBaselineTable('latency', createResult({ metrics: metrics.slice(1) }))).toBeUndefined();
  });

  test('compares throughput at a client count that the baseline has', () => {
    const rates = [
      createRate(STDIO, [900], 4),
      ...[SSE, STREAM].flatMap((target) => [createRate(target, [450], 4), createRate(target, [9000], 64)]),
    ];
    const { columns, rows } = findBaselineTable('throughput', createResult({ metrics: rates }));
    expect(columns[1]).toBe('Rate, 4 clients: ratio');
    expect(rows.map((row) => row[1].text)).toEqual(['0.5×', '0.5×']);
  });

  test.each([STDIO, SSE])('has no ratio after an error on %s', (target) => {
    const findings = [{ target, kind: 'server-exited', severity: 'error', message: '' }];
    const { rows, notes } = findBaselineTable('latency', createResult({ metrics, findings }));
    expect(rows[0].slice(1).map(({ text }) => text)).toEqual(['not compared', 'not compared']);
    expect(notes).toEqual([expect.stringContaining('had an error')]);
  });

  test.each([
    [['at-least'], [], '≥ 2×', '≥ +100 µs'],
    [[], ['at-least'], '≤ 2×', '≤ +100 µs'],
    [['at-least'], ['at-most'], '≥ 2×', '≥ +100 µs'],
    [['at-least'], ['at-least'], 'not comparable', 'not comparable'],
    [['rss'], [], 'not comparable', 'not comparable'],
    [[], ['driver-limited'], '2×†', '+100 µs†'],
  ])(
    'carries the caveats %j of the target and %j of the baseline',
    (caveats, baselineCaveats, ...expected) => {
      const cells = createComparisonCells(
        createMedian(SSE, [200], caveats),
        createMedian(STDIO, [100], baselineCaveats),
      );
      expect(cells.map(({ text }) => text)).toEqual(expected);
    },
  );

  test('says so when a missing round separates the ratio from the printed values', () => {
    const [ratio] = createComparisonCells(createMedian(SSE, [200, null]), createMedian(STDIO, [100, 400]));
    expect(ratio).toMatchObject({ text: '2×', detail: 'by paired rounds' });
  });
});

test.each([
  [{}, /one after the other.*steps of 1 s/s],
  [{ maxTimeMs: 60_000, hasAutomaticDuration: true }, /interleaved slices.*steps of at least 1 s/s],
])('the method describes the schedule of the plan %j', (plan, expected) => {
  const result = createResult({ metrics: [createMedian(STDIO, [50]), createMedian(SSE, [90])], plan });
  expect(JSON.stringify(findSection('method', result))).toMatch(expected);
});
