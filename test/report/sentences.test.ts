import { describe, expect, test } from 'vitest';
import { listCharts } from '../../src/report/document/model.ts';
import { formatWithInterval } from '../../src/report/format.ts';
import { buildReport } from '../../src/report/report.ts';
import {
  createFullResult,
  createMedian,
  createMetric,
  createResult,
  createVerdict,
  LEGACY,
  MODERN,
} from './fixtures.ts';

const [STDIO, JSON_MODE, STREAM, SSE] = ['stdio', 'http-json', 'http-stream', 'sse'].map(
  (name) => `${name}@${LEGACY}`,
);

const findSection = (id, ...results) => buildReport(results).blocks.find((block) => block.id === id);
const getLatencyHeadline = (metrics, parts) =>
  findSection('latency', createResult({ metrics, ...parts })).headline;
const createRate = (target, value, clients) =>
  createMetric(target, 'throughput.rate', value, { params: { clients } });

describe('a headline', () => {
  test('names a winner with the ratio when its interval excludes 1', () => {
    expect(getLatencyHeadline([createMedian(SSE, 140), createMedian(STDIO, 70)])).toBe(
      `stdio (70 µs) has a lower median latency than sse (140 µs): the higher is 2.00 times (1.86 to 2.14) the lower`,
    );
  });

  test('says that there is no clear difference when the interval includes 1, even with a third target', () => {
    expect(getLatencyHeadline([createMedian(STDIO, 70), createMedian(SSE, 73)])).toContain(
      'No clear difference in median latency',
    );
    const wide = [createMedian(STDIO, 70), createMedian(SSE, 90), createMedian(STREAM, 95, { margin: 0.5 })];
    expect(getLatencyHeadline(wide)).toContain(
      'stdio (70 µs) led http-stream (95 µs) in median latency, but the rounds varied too much',
    );
  });

  test('calls one round exploratory', () => {
    const metrics = [createMedian(STDIO, 70, { margin: null }), createMedian(SSE, 700, { margin: null })];
    expect(getLatencyHeadline(metrics)).toContain('exploratory');
    expect(buildReport([createResult({ metrics })]).subtitle).toContain('exploratory');
  });

  test('never ranks across revisions, client counts or servers', () => {
    expect(getLatencyHeadline([createMedian(STDIO, 70), createMedian(`http-json@${MODERN}`, 400)])).toContain(
      'ranges from',
    );
    const targets = ['a', 'b'].map((name) => ({
      name,
      reference: false,
      protocol: LEGACY,
      server: { name, version: '1' },
    }));
    expect(getLatencyHeadline([createMedian('a', 70), createMedian('b', 400)], { targets })).toContain(
      'ranges from',
    );
    const metrics = [createRate(STDIO, 9000, 4), createRate(SSE, 5000, 4), createRate(SSE, 20_000, 64)];
    const { headline, blocks } = findSection('throughput', createResult({ metrics }));
    expect(headline).toBe(`HTTP throughput with 64 clients is 20,000 calls/s on ${SSE}`);
    expect(blocks[0].text).toContain(
      'stdio (9,000 calls/s) has a higher throughput with 4 clients than sse (5,000',
    );
  });

  test('gives no win over a figure that the driver limited, and marks that figure', () => {
    const metrics = [createMedian(STDIO, 70), createMedian(SSE, 140, { caveats: ['driver-limited'] })];
    const { headline, blocks } = findSection('latency', createResult({ metrics }));
    expect(headline).toContain('led sse (140 µs†) in median latency, but sse may do better');
    expect(blocks.find(({ kind }) => kind === 'table').notes).toEqual([
      expect.stringMatching(/^† The driver/),
    ]);
  });

  test('gives no win to a target that failed its calls', () => {
    const metrics = [createMedian(STDIO, 70, { caveats: ['failed-calls'] }), createMedian(SSE, 140)];
    expect(getLatencyHeadline(metrics)).toMatch(/70 µs!.* but stdio failed over 1%/);
  });

  test('on resilience names the most and the least affected of the targets with the same faults', () => {
    expect(findSection('resilience', createFullResult()).headline).toBe(
      `Of 3 faults, ${JSON_MODE}, ${STREAM} and ${SSE} were broken by 1 and degraded by 1; http-json@${MODERN} and http-stream@${MODERN} were degraded by 1`,
    );
  });

  test('says "Not measured" of a measure that gave nothing', () => {
    expect(findSection('capacity', createResult({ plan: { measures: ['capacity'] } })).headline).toBe(
      'Not measured',
    );
  });
});

describe('a claim', () => {
  function getClaimVerdicts(claimText, parts) {
    const rows = findSection('claims', createResult(parts))?.blocks[0].rows ?? [];
    const first = rows.findIndex(([claim]) => claim.text.includes(claimText));
    if (first < 0) return 'left out';
    const next = rows.findIndex(([claim], index) => index > first && claim.text);
    return rows
      .slice(first, next < 0 ? undefined : next)
      .map(([, { text }]) => text)
      .join(' ');
  }
  const createProcessCount = (target, count) =>
    createMetric(target, 'session-cost.processesPerSession', count);
  const resumable = `${STREAM}+resumable`;

  test.each([
    ['effectively zero', 'confirmed', { metrics: [createMedian(STDIO, 70)] }],
    ['effectively zero', 'refuted', { metrics: [createMedian(STDIO, 4000)] }],
    ['effectively zero', 'inconclusive', { metrics: [createMedian(STDIO, 70, { margin: null })] }],
    ['effectively zero', 'left out', { metrics: [createMedian(SSE, 70)] }],
    ['wide margin', 'confirmed', { metrics: [createMedian(STDIO, 70), createMedian(SSE, 300)] }],
    [
      'wide margin',
      'refuted',
      { metrics: [createMedian(STDIO, 70), createMedian(SSE, 100), createMedian(STREAM, 900)] },
    ],
    ['wide margin', 'inconclusive', { metrics: [createMedian(STDIO, 70), createMedian(SSE, 143)] }],
    [
      'wide margin',
      'inconclusive',
      {
        metrics: [
          createMedian(STDIO, 70),
          createMedian(SSE, 200),
          createMedian(STREAM, 210, { margin: 0.5 }),
        ],
      },
    ],
    ['wide margin', 'left out', { metrics: [createMedian(`stdio@${MODERN}`, 70), createMedian(SSE, 300)] }],
    [
      'a process per session',
      'confirmed',
      { metrics: [createProcessCount(STDIO, 1), createProcessCount(SSE, 0)] },
    ],
    [
      'a process per session',
      'refuted',
      { metrics: [createProcessCount(STDIO, 1), createProcessCount(SSE, 1)] },
    ],
    [
      'faster than legacy',
      'confirmed',
      { metrics: [createMedian(JSON_MODE, 100), createMedian(STREAM, 300), createMedian(SSE, 200)] },
    ],
    ['faster than legacy', 'refuted', { metrics: [createMedian(STREAM, 300), createMedian(SSE, 200)] }],
    ['faster than legacy', 'inconclusive', { metrics: [createMedian(STREAM, 201), createMedian(SSE, 200)] }],
    [
      'buffering',
      'confirmed',
      { resilience: [createVerdict(STREAM, 'buffer-always', 'degraded', { eventsLate: 4 })] },
    ],
    [
      'buffering',
      'confirmed refuted',
      { resilience: [createVerdict(SSE, 'buffer', 'broken'), createVerdict(STREAM, 'buffer', 'ok')] },
    ],
    ['buffering', 'left out', { resilience: [createVerdict(JSON_MODE, 'buffer', 'ok')] }],
    [
      'SSE needs sticky',
      'confirmed',
      { resilience: [createVerdict(SSE, 'round-robin', 'broken'), createVerdict(SSE, 'sticky', 'ok')] },
    ],
    ['SSE needs sticky', 'refuted', { resilience: [createVerdict(SSE, 'round-robin', 'ok')] }],
    [
      'does not need sticky',
      'confirmed',
      { resilience: [createVerdict(`http-json@${MODERN}`, 'round-robin', 'ok')] },
    ],
    ['does not need sticky', 'refuted', { resilience: [createVerdict(STREAM, 'round-robin', 'broken')] }],
    ['resumed', 'confirmed', { resilience: [createVerdict(resumable, 'cut', 'ok', { resumptions: 2 })] }],
    ['resumed', 'refuted', { resilience: [createVerdict(SSE, 'cut', 'degraded', { resumptions: 0 })] }],
  ])('"%s" is %s', (claimText, expected, parts) => {
    expect(getClaimVerdicts(claimText, parts)).toBe(expected);
  });
});

describe('a standalone chart', () => {
  const getChartSource = (id, ...results) =>
    listCharts(buildReport(results)).find((chart) => chart.id === id).source;

  test('names the workload only if it was sent', () => {
    expect(getChartSource('latency', createFullResult())).toContain('calling echo');
    for (const id of ['payload-request', 'streaming', 'fault-3-cut']) {
      expect(getChartSource(id, createFullResult())).toMatch(/linux x64 · 3 rounds/);
    }
  });

  test('names each of several results', () => {
    const results = [createFullResult(), createFullResult({ startedAt: '2027-03-04T10:00:00.000Z' })];
    expect(getChartSource('median-latency', ...results)).toMatch(/^A: 2027-01-02 .* B: 2027-03-04 /);
  });
});

describe('results side by side', () => {
  const before = createResult({ metrics: [createMedian(STDIO, 70), createMedian(SSE, 140)] });
  const createAfter = (parts) =>
    createResult({
      metrics: [createMedian(STDIO, 71), createMedian(SSE, 200)],
      versions: { node: '24.1.0' },
      ...parts,
    });

  test('say what differs in set-up and in figures', () => {
    expect(findSection('results', before, createAfter()).headline).toBe('What differs between them: node');
    expect(findSection('median-latency', before, createAfter()).headline).toBe(
      'B against A: no clear difference on 1 and worse on 1 of 2 targets',
    );
  });

  test('of one target omit the counts', () => {
    const [a, b] = [70, 140].map((us) => createResult({ metrics: [createMedian(STDIO, us)] }));
    expect(findSection('median-latency', a, b).headline).toBe(
      'B against A: worse, at 2.00 times (1.92 to 2.08) the value',
    );
  });

  test('are not judged when their work differs', () => {
    const other = createAfter({ plan: { workloadHash: 'other' } });
    expect(findSection('median-latency', before, other).headline).toBe('B sent other work than A');
  });
});

test.each([
  [77.123, 75.2, 79.3, 'us', '77 µs (75–80)'],
  [77.123, 76.9, 77.4, 'us', '77.1 µs (76.9–77.4)'],
  [990, 950, 1034, 'us', '990 µs (950–1,040)'],
  [7300, 41, 207_200, 'us', '7.3 ms (needs more rounds)'],
  [7300, 2400, 22_000, 'us', '7.3 ms (2.4–22)'],
  [530, 1e-8, 2.8e13, 'us', '530 µs (needs more rounds)'],
  [1e-17, -1e-17, 3e-17, 'count', '0'],
  [1204, 1171, 1238, 'us', '1.20 ms (1.17–1.24)'],
  [12_345, 9000, 17_000, 'calls/s', '12,000 calls/s (9,000–17,000)'],
  [2048, -1024, 5120, 'bytes', '2.0 KiB (-1.0 to 5.0)'],
  [0, 0, 0, 'ratio', '0%'],
  [1024, undefined, undefined, 'count', '1,024'],
])('significant digits follow the interval: %d in %d to %d', (value, low, high, unit, expected) => {
  expect(formatWithInterval({ value, low, high, unit, caveats: [] })).toBe(expected);
});

test.each([
  [{ value: 15_600, low: 9000, high: 27_000, unit: 'calls/s' }, '≥ 15,000 calls/s (9,000–27,000)'],
  [{ value: 4_194_000, unit: 'bytes' }, '≥ 3.99 MiB'],
  [{ value: 2e6 - 1e-9, unit: 'us' }, '≥ 2 s'],
])('a lower bound is never rounded up: %o', (figure, expected) => {
  expect(formatWithInterval({ ...figure, caveats: ['at-least'] })).toBe(expected);
});
