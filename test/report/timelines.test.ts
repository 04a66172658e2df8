import { expect, test } from 'vitest';
import { toHtml } from '../../src/report/document/html.ts';
import { listCharts } from '../../src/report/document/model.ts';
import { buildReport } from '../../src/report/report.ts';
import {
  createFullResult,
  createMedian,
  createResult,
  createTimeline,
  createVerdict,
  INJECTION,
  LEGACY,
} from './fixtures.ts';

const [STDIO, SSE] = ['stdio', 'sse'].map((name) => `${name}@${LEGACY}`);

function buildTimelineReport(timelines) {
  const metrics = [...new Set(timelines.map(({ target }) => target))].map((name) => createMedian(name, 100));
  return buildReport([createResult({ metrics, timelines, plan: { measures: ['latency', 'throughput'] } })]);
}

/** By id, with the data of the boundary, line and marker layers. */
function getCharts(timelines) {
  const charts = listCharts(buildTimelineReport(timelines)).filter(({ id }) => id.includes('-timeline-'));
  return Object.fromEntries(
    charts.map(({ id, caption, spec }) => {
      const [boundaries, points, markers] = spec.layer.map(({ data }) => data.values);
      return [id, { caption, boundaries, points, markers }];
    }),
  );
}

test('rounds are laid end to end, each as long as its longest timeline, and a pause is at its time', () => {
  const { boundaries, points, markers } = getCharts([
    createTimeline(SSE, 100, { round: 1, intervalCount: 8, pauses: [3] }),
    createTimeline(SSE, 100, { intervalCount: 20, pauses: [2] }),
    createTimeline(STDIO, 50, { intervalCount: 24 }),
  ])['latency-timeline-latency'];
  expect(boundaries).toEqual([{ x: 6e6, isStepStart: false }]);
  expect(points.filter(({ y }) => y === 300_000).map(({ x }) => x)).toEqual([625_000, 6_875_000]);
  expect(markers.map(({ hover }) => hover)).toContain(`${SSE}, max: 300 ms at 625 ms of round 1, 1 client`);
});

test('latency steps share a chart, in order of rate', () => {
  const steps = [40, 10].map((rate) => createTimeline(SSE, 100, { params: { clients: 1, rate } }));
  const { caption, boundaries } = getCharts(steps)['latency-timeline-latency'];
  expect(caption).toContain('With 1 client, 10 calls/s, then 1 client, 40 calls/s.');
  expect(boundaries).toEqual([{ x: 6e6, isStepStart: true }]);
});

test.each([
  [1_450_000, [10, 10, 10, 10, 10, 8], 6],
  [1_275_000, [10, 10, 10, 10, 11, 0], 5],
  [1_250_000, [10, 10, 10, 10, 9, 1], 5],
])('a constant rate stays constant when the step ends at %d µs', (elapsedUs, ok, pointCount) => {
  const { points } = getCharts([createTimeline(SSE, 100, { intervalCount: 6, elapsedUs, ok })])[
    'latency-timeline-rate'
  ];
  expect(points.map(({ y }) => y)).toEqual(Array(pointCount).fill(40));
});

test('failures, CPU and memory are charted only where there are any', () => {
  const remote = { serverCpuRatio: undefined, serverMemoryBytes: undefined, intervalCount: 6 };
  const listIds = (fields) =>
    Object.keys(getCharts([createTimeline(SSE, 100, fields)])).map((id) => id.split('-')[2]);
  expect(listIds({})).toEqual(['latency', 'rate', 'cpu', 'memory']);
  expect(listIds({ ...remote, failed: [0, 0, 0, 0, 0, 1] })).toEqual(['latency', 'rate', 'failures']);
  const allFailed = { ...remote, ok: Array(6).fill(0), failed: Array(6).fill(1), p50: [], p99: [], max: [] };
  expect(listIds(allFailed)).toEqual(['rate', 'failures']);
});

test('a step of under 6 intervals has no chart', () => {
  expect(getCharts([createTimeline(SSE, 100, { intervalCount: 5 })])).toEqual({});
});

test("throughput shows each target's closed loop with the most clients", () => {
  const steps = [
    [STDIO, { clients: 4 }],
    [STDIO, { clients: 1, inFlight: 32 }],
    [SSE, { clients: 64 }],
    [SSE, { clients: 8 }],
  ].map(([target, params]) => createTimeline(target, 100, { measure: 'throughput', params }));
  const { caption, points } = getCharts(steps)['throughput-timeline-rate'];
  expect(caption).toContain(`With 4 clients on ${STDIO}; 64 clients on ${SSE}.`);
  expect(points).toHaveLength(48);
});

test('downsampling keeps every pause', () => {
  const rounds = Array.from({ length: 30 }, (_, round) =>
    createTimeline(SSE, 100, { round, intervalCount: 120, pauses: [round, round + 60] }),
  );
  const { points } = getCharts(rounds)['latency-timeline-latency'];
  expect(points.length).toBeLessThan(2000);
  expect(points.filter(({ y }) => y === 300_000)).toHaveLength(60);
});

test('the page of 300 rounds on 7 targets is small, and keeps a pause', async () => {
  const timelines = createFullResult().targets.flatMap(({ name }) =>
    Array.from({ length: 300 }, (_, round) =>
      createTimeline(name, 100, { round, intervalCount: 8, pauses: round === 123 ? [4] : [] }),
    ),
  );
  const { points } = getCharts(timelines)['latency-timeline-latency'];
  expect(points.filter(({ y }) => y === 300_000)).toHaveLength(7);
  expect((await toHtml(buildTimelineReport(timelines))).length).toBeLessThan(2 ** 19);
});

test("a target's name stays text", async () => {
  const page = await toHtml(buildTimelineReport([STDIO, INJECTION].map((name) => createTimeline(name, 100))));
  expect(page).toMatch(/<title>&lt;img src=x[^<]*, max: /);
  expect(page).not.toMatch(/<img|NaN|undefined/);
});

test('fault timelines that share a view each draw their own data, in both layouts', async () => {
  const resilience = Object.entries({ buffer: 'broken', sticky: 'ok', cut: 'degraded' }).map(
    ([fault, verdict]) => createVerdict(SSE, fault, verdict),
  );
  const figures = (await toHtml(buildReport([createResult({ resilience })]))).match(
    /<figure>.*?<\/figure>/gs,
  );
  const listFailureCounts = (figure) =>
    [...figure.matchAll(/(\d+) failed<\/title>/g)].map(([, count]) => Number(count));
  expect(figures.map(listFailureCounts)).toEqual([
    [0, 3, 9, 0],
    [0, 0],
    [0, 3, 0],
  ]);
  const countBars = (svg) => svg.match(/<path d="M[^"]*v12h/g).length;
  expect(figures.map((figure) => countBars(figure.split('class="narrow"')[1]))).toEqual([4, 2, 3]);
});
