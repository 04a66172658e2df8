import { median } from 'simple-statistics';
import { groupBy, maxBy } from '../../common/lists.ts';
import { formatQuantity } from '../../common/units.ts';
import { decodeHistogram } from '../../results/histogram.ts';
import { isBreakdown } from '../../results/identity.ts';
import type { Metric, Result, StoredHistogram } from '../../results/schema.ts';
import { buildBaselineTable, selectBaselineStep } from '../baseline.ts';
import { buildBarChart, createBar } from '../charts/bars.ts';
import { buildLineChart, buildSeriesChart, type ChartPoint, createMetricPoint } from '../charts/lines.ts';
import { createSection, type Section, type Table } from '../document/model.ts';
import { describeParams, formatFactor, getMetricHeading } from '../format.ts';
import { hasEnoughSamples } from '../precision.ts';
import { describeComparison, describeRange, formatExtent } from '../ranking.ts';
import { buildParamsKey, findByTarget, selectResultMetrics, selectSharedStep } from '../select.ts';
import { buildMetricTable, buildStepTable, buildTargetTable } from '../tables.ts';
import { listRepeatedArgumentNotes } from './findings.ts';
import type { SectionContent } from './generic.ts';
import { buildLatencyTimelines } from './timelines.ts';

// A percentile's x is 1 / (1 - p), so that a log scale gives each further nine the same width.
// biome-ignore format: a table
const TICKS: [inverseTail: number, label: string][] = [[2, 'p50'], [10, 'p90'], [100, 'p99'], [1000, 'p99.9'], [10_000, 'p99.99']];
const PERCENTILES = ['p50', 'p90', 'p99', 'p999'] as const;
const POINTS_PER_NINE = 10;

function buildPercentileCurve(stored: StoredHistogram): ChartPoint[] {
  const { target, params } = stored;
  const histogram = decodeHistogram(stored);
  const length = 4 * POINTS_PER_NINE;
  const nines = Array.from({ length }, (_, index) => 10 ** ((index + 1) / POINTS_PER_NINE));
  return [2, ...nines]
    .filter((inverseTail) => inverseTail >= 2 && inverseTail <= histogram.totalCount)
    .map((inverseTail) => ({
      target,
      x: inverseTail,
      y: histogram.getValueAtPercentile(100 - 100 / inverseTail) / 1000,
      line: `pooled ${describeParams(params)}`,
    }));
}

/** The medians that targets are compared by, and their label. */
export function selectMedianLatency(result: Result): { medians: Metric[]; label: string } {
  const medians = selectSharedStep(selectResultMetrics(result, 'latency', 'p50'), 'clients');
  const step = describeParams(medians[0]?.params ?? {});
  return { medians, label: step === '1 client' ? 'median latency' : `median latency with ${step}` };
}

/** The achieved rate of each open loop that fell behind, since its latency then depends on the step's duration. */
function describeOverload(result: Result): string[] {
  return selectResultMetrics(result, 'latency', 'achievedRate')
    .filter(({ caveats }) => caveats.includes('overloaded'))
    .map(({ target, value }) => `Only ${formatQuantity(value, 'calls/s')} were served on ${target}`);
}

/** Where a list or a ramp of rates failed. With several targets, the findings say so for each. */
function describeObjective({ findings, targets }: Result): string[] {
  const failure = findings.find(({ kind }) => kind === 'objective-failed');
  return failure && targets.length === 1 ? [failure.message] : [];
}

function addStallNote(table: Table): Table {
  const heading = getMetricHeading({ measure: 'latency', name: 'stallRatio' });
  const note = `${heading}: the part of the time spent in calls over both 10 times the median and 50 ms.`;
  return table.columns.includes(heading) ? { ...table, notes: [...(table.notes ?? []), note] } : table;
}

export function buildLatencyContent(result: Result): SectionContent {
  const { medians, label } = selectMedianLatency(result);
  const step = buildParamsKey(medians[0]?.params ?? {});
  const curves = result.histograms
    .filter((each) => each.measure === 'latency' && each.name === 'latency' && !isBreakdown(each))
    .filter(({ params }) => buildParamsKey(params) === step)
    .flatMap(buildPercentileCurve);
  const markers = PERCENTILES.flatMap((name, index) =>
    selectResultMetrics(result, 'latency', name)
      .filter(({ params, caveats }) => buildParamsKey(params) === step && !caveats.includes('few-samples'))
      .filter(hasEnoughSamples)
      .flatMap((metric) => (TICKS[index] ? createMetricPoint(metric, ...TICKS[index]) : [])),
  );
  const points = [...curves, ...markers];
  const timing = medians[0]?.params.rate ? 'from when each call was due' : 'from send to reply';
  const stallRatios = selectResultMetrics(result, 'latency', 'stallRatio');
  const tableMetrics = [
    ...selectResultMetrics(result, 'latency', 'p50', 'p99', 'p999'),
    ...(stallRatios.some(({ value }) => value > 0) ? stallRatios : []),
    ...selectResultMetrics(result, 'latency', 'achievedRate', 'acceptP50', 'pollsPerTask'),
  ];
  const byTool = result.metrics.filter(
    ({ measure, name, params }) =>
      measure === 'latency' &&
      ('tool' in params || 'flow' in params) &&
      ['p50', 'p99', 'acceptP50', 'pollsPerTask'].includes(name),
  );
  const ticks = TICKS.filter(([inverseTail]) => points.some(({ x }) => x >= inverseTail));
  const chart = buildLineChart(result, {
    id: 'latency',
    title: `Latency by percentile, ${describeParams(medians[0]?.params ?? {})}`,
    caption: `Timed ${timing}. Curves and tail markers pool the calls of every round, and their whiskers span the rounds. The p50 marker is the mean over rounds with its 95% interval. A marker needs enough calls in each round.`,
    x: { title: 'Percentile', unit: 'count', log: true, ticks },
    y: { title: 'Latency', unit: 'us', log: true },
    points,
  });
  const compared = selectBaselineStep(result, selectResultMetrics(result, 'latency', 'p50'));
  const sentences = describeComparison(result, medians, label);
  const blocks = [
    ...chart,
    ...buildMetricTable(result, tableMetrics).map(addStallNote),
    ...buildStepTable(result, byTool),
    ...buildBaselineTable(result, { [`p50, ${describeParams(compared[0]?.params ?? {})}`]: compared }),
    ...buildLatencyTimelines(result),
  ];
  const notes = [
    ...describeObjective(result),
    ...describeOverload(result),
    ...listRepeatedArgumentNotes(result),
  ];
  const headline = [sentences[0], ...notes.map((note) => note.replace(/\.$/, ''))].join('. ');
  return { sentences: sentences.length > 0 ? sentences.with(0, headline) : [], blocks };
}

/** A smaller change is within the noise of one window. */
const MIN_WARMUP_FACTOR = 1.5;

function describeWarmupEffect({ series }: Result): string | undefined {
  const curves = series.filter(({ measure, name }) => measure === 'latency' && name === 'warmup');
  const ratios = groupBy(curves, ({ target }) => target).map((rounds) => ({
    target: rounds[0].target,
    ratio: median(rounds.map(({ points }) => (points[0]?.[1] ?? 1) / (points.at(-1)?.[1] ?? 1))),
  }));
  const largest = maxBy(ratios, ({ ratio }) => ratio);
  if (!largest || largest.ratio < MIN_WARMUP_FACTOR) return undefined;
  return `The median call took ${ratios.length > 1 ? 'up to ' : ''}${formatFactor(largest.ratio)} as long at the start of the warm-up as at its end, on ${largest.target}`;
}

export function buildWarmupSection(result: Result): Section[] {
  const firstCalls = selectResultMetrics(result, 'latency', 'firstCall');
  if (firstCalls.length === 0) return [];
  const chart = buildSeriesChart(result, 'latency.warmup', {
    id: 'warmup',
    title: 'Median latency while warming up',
    caption: 'These calls are left out of the latency and throughput figures.',
    x: { title: 'Time since the first call' },
    y: { title: 'Median latency', log: true },
  });
  const table = buildTargetTable(result, selectResultMetrics(result, 'latency', 'firstCall', 'warmup'));
  const headline =
    describeWarmupEffect(result) ?? `The first call of a round ${describeRange(result, firstCalls)}`;
  return [createSection('warmup', 'Warm-up', headline, [...chart, ...table])];
}

export function buildOverheadContent(result: Result): SectionContent {
  const roundTrips = selectResultMetrics(result, 'overhead', 'roundTrip');
  const transports = selectResultMetrics(result, 'overhead', 'transport');
  const sdks = selectResultMetrics(result, 'overhead', 'sdk');
  const bars = roundTrips.flatMap((roundTrip) => {
    const metric = findByTarget(transports, roundTrip.target);
    return metric ? { ...createBar(result, roundTrip), part: { name: 'transport alone', metric } } : [];
  });
  const title = 'Where the microseconds go';
  const caption =
    'The solid part is the round trip to the same tools served with no SDK: the transport, the kernel and the driver. The pale part is what the SDK adds.';
  const blocks = [
    ...buildBarChart({ id: 'overhead', title, caption }, 'Median round trip', bars),
    ...buildTargetTable(result, [...roundTrips, ...transports, ...sdks]),
  ];
  const headline = `The SDK adds ${formatExtent(sdks)} to a round trip, where the transport alone takes ${formatExtent(transports)}`;
  const comparison = describeComparison(result, transports, 'cost with no SDK').slice(0, 1);
  return { sentences: sdks.length > 0 ? [headline, ...comparison] : [], blocks };
}
