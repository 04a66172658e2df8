import { chunk, extent, median } from 'simple-statistics';
import type { History, Trend } from '../../analysis/history.ts';
import { findEnvironmentChanges } from '../../analysis/mismatch.ts';
import { groupBy } from '../../common/lists.ts';
import { formatList } from '../../common/text.ts';
import { formatQuantity } from '../../common/units.ts';
import { getMeasureDefinition, getMetricDefinition, MEASURE_NAMES } from '../../measures/definitions.ts';
import { formatCommit, formatFullLabel, formatMetricLabel, formatRunName } from '../../results/identity.ts';
import { MIN_VALUE_COUNT } from '../../stats/change-points.ts';
import { buildLineChart, type ChartPoint } from '../charts/lines.ts';
import {
  type Chart,
  createCollapsedSection,
  createList,
  createParagraph,
  createProseTable,
  createSection,
  type ReportDocument,
  type Section,
  type Table,
} from '../document/model.ts';
import {
  formatCount,
  formatMetricValue,
  formatWithInterval,
  getMeasureTitle,
  getMetricHeading,
  toSlug,
} from '../format.ts';
import { createFigureTable } from '../marks.ts';
import { formatSignedPercent } from './changes.ts';

/** A longer trend is downsampled to medians of adjacent results, which bounds the page size. */
const MAX_POINT_COUNT = 40;
/** These bound the page size and the drawing time. Every metric is also in a table. */
const MAX_CHART_COUNT = 10;
const MAX_MARKERS_PER_CHART = 300;
const TICK_COUNT = 4;
/** Over a wider range, a linear axis would flatten the lowest line. */
const MAX_LINEAR_RATIO = 10;

function toChartPoints({ target, measure, name, unit, points, changePoints }: Trend): ChartPoint[] {
  if (points.length <= MAX_POINT_COUNT) {
    return points.map((point) => ({
      target,
      line: 'trend',
      x: point.run.index,
      y: point.value,
      hover: `${target}, ${formatRunName(point.run)}: ${formatWithInterval({ ...point, measure, name, unit })}`,
    }));
  }
  const starts = [0, ...changePoints.map(({ index }) => index)];
  return starts
    .map((start, index) => points.slice(start, starts[index + 1]))
    .flatMap((segment) => [
      segment.slice(0, 1),
      ...chunk(segment.slice(1, -1), Math.ceil(points.length / MAX_POINT_COUNT)),
      segment.slice(-1),
    ])
    .map((group) => ({
      target,
      line: 'trend',
      x: median(group.map(({ run }) => run.index)),
      y: median(group.map(({ value }) => value)),
    }));
}

function listChangePoints(trend: Trend) {
  return trend.changePoints.flatMap(({ index, before, after }) => {
    const [previous, run] = [trend.points[index - 1]?.run, trend.points[index]?.run];
    if (!previous || !run) return [];
    const levels = `${formatQuantity(before, trend.unit)} to ${formatQuantity(after, trend.unit)}`;
    const isWorse = after > before === (trend.better === 'lower');
    return { trend, run, previous, before, after, levels, isWorse };
  });
}

function buildTrendChart(history: History, trends: MetricTrends, id: string): Chart[] {
  const { runs } = history;
  const runsPerTick = (runs.length - 1) / (TICK_COUNT - 1);
  const tickIndexes = Array.from({ length: TICK_COUNT }, (_, tick) => Math.round(tick * runsPerTick));
  const ticks = runs.flatMap((run, index): [number, string[]][] =>
    tickIndexes.includes(index) ? [[index, [run.startedAt.slice(0, 10), formatCommit(run) ?? '']]] : [],
  );
  const title = formatMetricLabel(trends[0]);
  const marks = trends.flatMap(listChangePoints).map(({ trend, run, after, levels }) => ({
    target: trend.target,
    x: run.index,
    y: after,
    hover: `${trend.target} stepped from ${levels} at ${formatRunName(run)}`,
  }));
  const markerLayer = {
    data: { values: marks },
    mark: { type: 'point' as const, size: 320, strokeWidth: 2, opacity: 1 },
    encoding: { description: { field: 'hover' } },
  };
  const allPoints = trends.flatMap((trend) => toChartPoints(trend));
  const points =
    allPoints.length > MAX_MARKERS_PER_CHART ? allPoints.map(({ hover, ...point }) => point) : allPoints;
  const [min, max] = extent(points.map(({ y }) => y));
  return buildLineChart(history, {
    id,
    title,
    caption: `${trends[0].better === 'lower' ? 'Lower' : 'Higher'} is better.${marks.length > 0 ? ' A ring marks a step.' : ''}`,
    x: { title: 'Results, oldest first', unit: 'count', ticks },
    y: { title: getMetricHeading(trends[0]), unit: trends[0].unit, log: max > MAX_LINEAR_RATIO * min },
    points,
  }).map(({ spec, ...chart }) => ({
    ...chart,
    spec: 'layer' in spec && marks.length > 0 ? { ...spec, layer: [...spec.layer, markerLayer] } : spec,
  }));
}

function buildChangePointSection({ runs, trends }: History): Section {
  const changePoints = trends.flatMap(listChangePoints).sort((a, b) => b.run.index - a.run.index);
  const blocks = groupBy(changePoints, ({ run }) => run.path).flatMap((group) => {
    const [{ run, previous }] = group;
    const rows = group.map(({ trend, before, after, levels, isWorse }): Table['rows'][number] => {
      const text = `${isWorse ? 'worse' : 'better'}${before > 0 ? `, ${formatSignedPercent(after / before - 1)}` : ''}`;
      return [formatFullLabel(trend), { text, detail: levels, tone: isWorse ? 'bad' : 'good' }];
    });
    return [
      createParagraph(`At ${formatRunName(run)}:`),
      ...createProseTable(['Metric', 'Step'], rows, findEnvironmentChanges(previous, run)),
    ];
  });
  const definition = createParagraph(
    'A step is a change of 5% or more that stands out from the noise, with at least two results on each side.',
  );
  const headline =
    runs.length < MIN_VALUE_COUNT
      ? `It takes ${MIN_VALUE_COUNT} results to find a step`
      : `${formatCount(changePoints.length, 'step')} found`;
  return createSection('steps', 'Steps', headline, [definition, ...blocks]);
}

/** The trends of one metric, by target. */
type MetricTrends = [Trend, ...Trend[]];

const isAlwaysZero = (trends: Trend[]) =>
  trends.every(({ points }) => points.every(({ value }) => value === 0));

/** By measure, and within it in the order of the definition. */
function groupByMeasure({ trends }: History): MetricTrends[][] {
  const measures = new Set([...MEASURE_NAMES, ...trends.map(({ measure }) => measure)]);
  return [...measures].map((measure) => {
    const names = Object.keys(getMeasureDefinition(measure)?.metrics ?? {});
    return groupBy(
      trends.filter((trend) => trend.measure === measure),
      formatMetricLabel,
    ).sort(([a], [b]) => names.indexOf(a.name) - names.indexOf(b.name));
  });
}

/** Gated metrics with a step come first, then other steps, then the first gated metrics of each measure. */
function selectChartedMetrics(measures: MetricTrends[][]): Set<MetricTrends> {
  const getRank = (trends: MetricTrends) =>
    (trends.some(({ changePoints }) => changePoints.length > 0) ? 0 : 2) +
    (getMetricDefinition(trends[0])?.isGated ? 0 : 1);
  const candidates = measures.flatMap((metrics) =>
    groupBy(
      metrics.filter((trends) => !isAlwaysZero(trends)),
      getRank,
    ).flatMap((group) => group.map((trends, index) => ({ trends, index, rank: getRank(trends) }))),
  );
  candidates.sort((a, b) => a.rank - b.rank || a.index - b.index);
  return new Set(candidates.slice(0, MAX_CHART_COUNT).map(({ trends }) => trends));
}

function buildRangeTable({ targets }: History, trends: Trend[]): Table[] {
  const rows = trends.map((trend) => {
    const sorted = trend.points.toSorted((a, b) => a.value - b.value);
    const points = [trend.points[0], trend.points.at(-1), sorted[0], sorted.at(-1)];
    return [
      { text: formatMetricLabel(trend), detail: targets.length > 1 ? trend.target : undefined },
      ...points.map((point) => (point ? formatMetricValue({ ...point, unit: trend.unit }) : '')),
    ];
  });
  const columns = ['Metric', 'Oldest', 'Latest', 'Lowest', 'Highest'];
  return rows.length > 0 ? [createFigureTable(columns, rows)] : [];
}

function buildTrendSection(history: History, metrics: MetricTrends[], charted: Set<MetricTrends>): Section[] {
  const measure = metrics[0]?.[0].measure;
  if (measure === undefined) return [];
  const zeros = metrics.filter(isAlwaysZero).map(([first]) => formatMetricLabel(first));
  const table = buildRangeTable(history, metrics.filter((trends) => !isAlwaysZero(trends)).flat());
  const blocks = [
    ...metrics.flatMap((trends, index) =>
      charted.has(trends) ? buildTrendChart(history, trends, `${measure}-${index}`) : [],
    ),
    ...createCollapsedSection(`${toSlug(measure)}-figures`, 'The range of every metric', table),
    ...(zeros.length > 0 ? [createParagraph(`Zero in every result: ${formatList(zeros)}.`)] : []),
  ];
  const stepCount = metrics.flat().flatMap(({ changePoints }) => changePoints).length;
  const headline = `${stepCount > 0 ? formatCount(stepCount, 'step') : 'No step'} in ${formatCount(metrics.length, 'metric')}`;
  const hasEnoughRuns = metrics.flat().some(({ points }) => points.length >= MIN_VALUE_COUNT);
  return [
    createSection(
      toSlug(measure),
      getMeasureTitle(measure),
      hasEnoughRuns ? headline : formatCount(metrics.length, 'metric'),
      blocks,
    ),
  ];
}

export function buildHistoryPage(history: History): ReportDocument {
  const { runs, skipped } = history;
  const metricsByMeasure = groupByMeasure(history);
  const charted = selectChartedMetrics(metricsByMeasure);
  const measures = metricsByMeasure.flatMap((metrics) => buildTrendSection(history, metrics, charted));
  const dates = new Set([runs[0], runs.at(-1)].map((run) => run?.startedAt.slice(0, 10)));
  const downsamplingNote =
    runs.length > MAX_POINT_COUNT
      ? ' Lines join the medians of neighbouring results; steps are found among all of them.'
      : '';
  return {
    title: 'History',
    subtitle: `${formatCount(runs.length, 'result')} from ${[...dates].join(' to ')}.${downsamplingNote}`,
    blocks: [
      buildChangePointSection(history),
      ...createList(skipped.map((text) => ({ lead: 'Skipped:', text, tone: 'warning' }))),
      ...measures,
    ],
  };
}
