import { describe, expect, test } from 'vitest';
import { toHtml } from '../../src/report/document/html.ts';
import { toCell } from '../../src/report/document/model.ts';
import { buildReport } from '../../src/report/report.ts';
import { listComparisons } from '../../src/results/comparisons.ts';
import { createCalls } from '../analysis/results.ts';
import {
  createFullResult,
  createMedian,
  createMetric,
  createMetricFromRounds,
  createResult,
  createVerdict,
  LEGACY,
  MODERN,
} from './fixtures.ts';

const [STDIO, JSON_MODE, STREAM, SSE] = ['stdio', 'http-json', 'http-stream', 'sse'].map(
  (name) => `${name}@${LEGACY}`,
);
const findSection = (id, result) => buildReport([result]).blocks.find((block) => block.id === id);
const listRows = (result) => findSection('decision', result).blocks[0].rows.map((row) => row.map(toCell));
const listChoices = (result) => listRows(result).map(([situation, choice]) => [situation.text, choice.text]);
const createRate = (target, value, clients) =>
  createMetric(target, 'throughput.rate', value, { params: { clients } });

describe('the decision table', () => {
  test('opens the page, before the overview', () => {
    expect(buildReport([createFullResult()]).blocks.slice(0, 2)).toMatchObject([
      { id: 'decision' },
      { id: 'overview' },
    ]);
  });

  test('follows the result', () => {
    expect(listChoices(createFullResult())).toEqual([
      ['One local user', 'stdio'],
      ['A shared service', 'no clear difference'],
      ['Replicas behind a load balancer', `http-json or http-stream at ${MODERN}`],
    ]);
    const invertedResult = createResult({
      metrics: [
        createMedian(STDIO, 900),
        createMedian(STREAM, 100),
        createRate(STREAM, 9000, 8),
        createRate(JSON_MODE, 1000, 8),
      ],
      resilience: [createVerdict(SSE, 'round-robin', 'ok'), createVerdict(STREAM, 'round-robin', 'broken')],
    });
    expect(listChoices(invertedResult).map(([, choice]) => choice)).toEqual([
      'http-stream',
      'http-stream',
      `sse at ${LEGACY}`,
    ]);
  });

  test.each([
    // The intervals of the two medians overlap, but the rounds drift together.
    [[120, 181, 239], { text: 'stdio' }, '1.20× as high (1.18–1.22) on sse'],
    [[104, 145, 206], { text: 'no clear difference', detail: 'stdio or sse' }, '1.01× as high (0.91'],
  ])('is decided by the paired ratio of %j', (rounds, expectedChoice, expectedFigure) => {
    const metrics = Object.entries({ [STDIO]: [100, 150, 200], [SSE]: rounds }).map(([target, values]) =>
      createMetricFromRounds(target, 'latency.p50', values, { params: { clients: 1 } }),
    );
    const [[, choice, figure]] = listRows(createResult({ metrics }));
    expect(choice).toEqual(expectedChoice);
    expect(figure.text).toContain(expectedFigure);
  });

  test('states the cost of each choice', () => {
    const [local, shared, replicas] = listRows(createFullResult()).map((row) => row[3].text);
    expect(local).toMatch(/a process, 28\.6 MiB and 310 ms to start/);
    expect(shared).toMatch(/No progress events on http-json\. Deprecated sse is 1\.69× as fast/);
    expect(replicas).toMatch(/^Median latency is 1\.54× as high .*as on http-json@2025-11-25$/);
  });

  test('decides for a shared service at the highest client count of the candidates', () => {
    const rates = [JSON_MODE, STREAM].flatMap((target) =>
      [1, 64].map((count) => createRate(target, 900, count)),
    );
    const result = createResult({ metrics: [...rates, createRate(`${STREAM}+resumable`, 300, 1)] });
    expect(listRows(result)[0][2].text).toContain('with 64 clients');
  });

  test.each([
    [[], { text: 'none of these targets', detail: 'without sticky routing, which was not measured' }],
    [[STREAM, SSE], { text: `http-stream at ${LEGACY}`, detail: 'with sticky routing' }],
  ])('chooses for replicas when sticky routing worked on %j', (stickyTargets, expectedChoice) => {
    const resilience = [
      ...[STREAM, SSE].map((target) => createVerdict(target, 'round-robin', 'broken')),
      ...stickyTargets.map((target) => createVerdict(target, 'sticky', 'ok')),
    ];
    expect(listRows(createResult({ resilience }))[0][1]).toEqual(expectedChoice);
  });

  test('decides within the only implementation of a run', () => {
    const metrics = [createMedian(`${STDIO}+python-sdk`, 900), createMedian(`${STREAM}+python-sdk`, 2000)];
    expect(listChoices(createResult({ metrics }))).toEqual([['One local user', 'stdio']]);
  });

  test('is replaced by the headlines when no situation was measured', () => {
    const metrics = [STDIO, SSE].flatMap((target) =>
      ['overhead.roundTrip', 'streaming.firstEvent'].map((path) => createMetric(target, path, 70)),
    );
    const ids = buildReport([createResult({ metrics })]).blocks.map(({ id }) => id);
    expect(ids.slice(0, 2)).toEqual(['in-brief', 'overhead']);
  });
});

describe('the overview chart', () => {
  const listBars = (result) => findSection('overview', result).blocks[0].spec.data.values;

  test('draws the ratios and intervals that a result stores', () => {
    const result = createFullResult({ plan: { baseline: SSE } });
    const stored = listComparisons(result).filter(
      ({ measure, name }) => measure === 'latency' && name === 'p50',
    );
    expect(stored).toHaveLength(6);
    expect(listBars(result).slice(0, 6)).toMatchObject(
      stored.map(({ target, ratio, low, high }) => ({ target, ratio, low, high })),
    );
  });

  test('leaves out a target that failed its calls', () => {
    const failing = createMedian(SSE, 9, { caveats: ['failed-calls'] });
    const bars = listBars(
      createResult({ metrics: [createMedian(STDIO, 70), createMedian(STREAM, 140), failing] }),
    );
    expect(bars.map(({ target }) => target)).toEqual([STREAM]);
  });
});

describe("a user's report", () => {
  const createUserResult = (parts) =>
    createResult({
      targets: [{ name: 'mine', reference: false, transport: 'http-json', protocol: LEGACY }],
      metrics: [createMedian('mine', 70), createRate('mine', 900, 8), createRate('mine', 880, 64)],
      calls: [createCalls(0, 1000, { target: 'mine' })],
      ...parts,
    });
  const listItems = (result) =>
    findSection('verdict', result).blocks[0].items.map(({ lead, text }) => `${lead} ${text}`);

  test('opens with its verdict, limit, bottleneck and next step', () => {
    const finding = { target: 'mine', measure: 'throughput', severity: 'warning', message: 'It waits.' };
    const result = createUserResult({
      findings: [{ ...finding, kind: 'concurrency-limit', remedy: 'Grow the pool.' }],
    });
    expect(buildReport([result]).blocks[0].headline).toBe('The server had no failed call');
    expect(listItems(result)).toEqual([
      'Latency: The median is 70 µs, with 1 client.',
      'Limit: Its highest rate was 900 calls/s, with 8 clients.',
      'Bottleneck: A limit on concurrency (concurrency-limit). It waits.',
      'Try next: Grow the pool.',
    ]);
  });

  test.each([
    [{ calls: [createCalls(500, 1000, { target: 'mine' })] }, 'failed over 1% of its calls'],
    [{ calls: [createCalls(1, 1000, { target: 'mine' })] }, 'failed up to 1% of its calls'],
    [{ status: 'interrupted' }, 'was measured only in part'],
    [{ plan: { thresholds: ['latency.p50<50us'] } }, 'missed latency.p50<50us'],
    [{ plan: { thresholds: ['latency.p50<5ms'] } }, 'met every threshold'],
    [{ resilience: [createVerdict('mine', 'round-robin', 'broken')] }, 'broke under round-robin'],
    [{ resilience: [createVerdict('mine', 'cut', 'degraded')] }, 'degraded under cut'],
  ])('has the verdict that %j earns', (parts, expected) => {
    expect(findSection('verdict', createUserResult(parts)).headline).toContain(expected);
  });

  test.each([
    [950, false],
    [5000, true],
  ])('calls %d calls/s at the highest load a lower bound: %s', (rate, expected) => {
    const metrics = [createRate('mine', 900, 8), createRate('mine', rate, 64)];
    expect(listItems(createUserResult({ metrics }))[0].includes('its limit may be higher')).toBe(expected);
  });

  test('does not give a failed capacity search as a limit of 0', () => {
    const findings = [
      { target: 'mine', kind: 'objective-unmet', severity: 'warning', message: 'No rate met it.' },
    ];
    const result = createUserResult({ findings, metrics: [createMetric('mine', 'capacity.rate', 0)] });
    expect(findSection('verdict', result).headline).toContain('met the objective at no tested load');
    expect(listItems(result)[0]).toBe('Limit: No rate met it.');
  });

  test("does not give the benchmark's own rate limit as the server's", () => {
    const findings = [
      { target: 'mine', kind: 'rate-limited', severity: 'info', message: '', remedy: 'Give --rate.' },
    ];
    expect(listItems(createUserResult({ findings })).slice(1)).toEqual(['Try next: Give --rate.']);
  });

  test('has no claims and nothing unmeasured, but says why a measure was skipped', async () => {
    const findings = [
      { target: 'mine', measure: 'overhead', kind: 'step-skipped', severity: 'info', message: 'No twin.' },
    ];
    const report = buildReport([
      createUserResult({ findings, plan: { measures: ['latency', 'throughput', 'overhead'] } }),
    ]);
    expect(report.blocks.map(({ id }) => id)).toEqual(['verdict', 'latency', 'throughput', 'method']);
    const page = await toHtml(report);
    expect(page).toContain('No twin.');
    expect(page).not.toMatch(/not measured/i);
  });
});
