import { groupBy } from '../../common/lists.ts';
import { formatQuantity } from '../../common/units.ts';
import { isBreakdown } from '../../results/identity.ts';
import type { Metric, Result } from '../../results/schema.ts';
import type { Chart } from '../document/model.ts';
import { describeParams, formatWithInterval } from '../format.ts';
import { hasEnoughSamples, selectSupportedInterval } from '../precision.ts';
import { buildParamsKey, listTargetNames } from '../select.ts';
import { type AxisOptions, buildQuantityAxis, buildSeriesEncoding } from './encodings.ts';

export type ChartText = Pick<Chart, 'id' | 'title' | 'caption'>;

export interface ChartPoint {
  target: string;
  x: number;
  y: number;
  low?: number;
  high?: number;
  /** Points of a target with the same `line` are connected. Without it, a point is not connected. */
  line?: string;
  faint?: boolean;
  /** Gives the point a marker, which shows this on hover. */
  hover?: string;
}

interface LineChartOptions extends ChartText {
  x: AxisOptions;
  y: AxisOptions;
  points: ChartPoint[];
}

export function buildLineChart(result: Pick<Result, 'targets'>, options: LineChartOptions): Chart[] {
  const { x, y, points, ...text } = options;
  if (points.length === 0) return [];
  const { color, shape, strokeDash } = buildSeriesEncoding(result.targets, listTargetNames(points));
  const xs = points.map((point) => point.x);
  // Two rounds can give an interval a hundred times the value, which would flatten every curve.
  const ys = points.flatMap(({ y, low = y, high = y }) => [Math.max(low, y / 2), Math.min(high, y * 2), y]);
  const yAxis = buildQuantityAxis(y, ys);
  // Markers are offset by a few pixels, so that their intervals do not overlap. Lines are not offset.
  const hasIntervals = points.some(({ low }) => low !== undefined);
  const names = color.scale.domain;
  const gapPx = hasIntervals ? Math.min(3, 20 / names.length) : 0;
  const values = points.map((point) => ({
    ...point,
    dodgePx: gapPx * (names.indexOf(point.target) - (names.length - 1) / 2),
  }));
  const xOffset = { expr: 'datum.dodgePx' };
  const createLineLayer = (filter: string, opacity: number, strokeWidth: number) => ({
    transform: [{ filter }],
    mark: { type: 'line' as const, opacity, strokeWidth, aria: false },
    encoding: { strokeDash, detail: { field: 'line' } },
  });
  const spec: Chart['spec'] = {
    height: 300,
    data: { values },
    encoding: { x: { field: 'x', ...buildQuantityAxis(x, xs) }, y: { field: 'y', ...yAxis }, color },
    layer: [
      createLineLayer('datum.line && datum.faint', 0.25, 1),
      createLineLayer('datum.line && !datum.faint', 1, 1.8),
      {
        transform: [{ filter: 'isValid(datum.low)' }],
        mark: { type: 'rule', xOffset, strokeWidth: 1.5, opacity: 0.7, aria: false },
        encoding: { y: { field: 'low', ...yAxis }, y2: { field: 'high' } },
      },
      {
        transform: [{ filter: 'datum.hover' }],
        mark: { type: 'point', xOffset, filled: true, size: 70, opacity: 1 },
        encoding: { shape, description: { field: 'hover' } },
      },
    ],
  };
  return [{ kind: 'chart', ...text, spec }];
}

export function createMetricPoint(metric: Metric, x: number, label: string): ChartPoint {
  const { target, value } = metric;
  const { low, high } = selectSupportedInterval(metric);
  return { target, x, y: value, low, high, hover: `${target}, ${label}: ${formatWithInterval(metric)}` };
}

/** One line for each target, with `params[param]` on the x axis. */
export function createLinePoints(metrics: Metric[], param: string): ChartPoint[] {
  return metrics.filter(hasEnoughSamples).map((metric) => {
    const point = createMetricPoint(metric, Number(metric.params[param]), describeParams(metric.params));
    return { ...point, line: 'mean' };
  });
}

const MAX_MARKER_COUNT = 16;
/** Later rounds are drawn while the chart has at most this many lines, which bounds the page size. */
const MAX_LINE_COUNT = 48;

interface SeriesChartOptions extends ChartText {
  x: Omit<AxisOptions, 'unit'>;
  y: Omit<AxisOptions, 'unit'>;
}

/** Draws the series `measure.name`. Rounds need not share their x values, so none is averaged. */
export function buildSeriesChart(result: Result, path: string, options: SeriesChartOptions): Chart[] {
  const series = result.series.filter((row) => `${row.measure}.${row.name}` === path && !isBreakdown(row));
  const [first] = series;
  if (!first) return [];
  const steps = groupBy(series, ({ target, params }) => [target, buildParamsKey(params)]);
  const roundCount = Math.max(1, Math.floor(MAX_LINE_COUNT / steps.length));
  const points = steps.flatMap((rounds) =>
    rounds.slice(0, roundCount).flatMap(({ target, params, round, points }, index) => {
      const label = [target, describeParams(params), `round ${round + 1}`].filter(Boolean).join(', ');
      const stride = Math.ceil(points.length / MAX_MARKER_COUNT);
      return points.map(([xValue, yValue], pointIndex): ChartPoint => {
        const hover = `${label}: ${formatQuantity(yValue, first.y.unit)} at ${formatQuantity(xValue, first.x.unit, 4)}`;
        const hasMarker = index === 0 && pointIndex % stride === 0;
        return { target, x: xValue, y: yValue, line: label, faint: index > 0, ...(hasMarker && { hover }) };
      });
    }),
  );
  const drawnCount = Math.min(roundCount, Math.max(...steps.map(({ length }) => length)));
  const roundsNote =
    steps.length === series.length
      ? ''
      : ` The first round is ${drawnCount > 1 ? `in bold, and the next ${drawnCount > 2 ? `${drawnCount - 1} are` : 'is'} faint` : 'shown'}.`;
  const x = { ...options.x, unit: first.x.unit };
  const y = { ...options.y, unit: first.y.unit };
  const caption = `${options.caption ?? ''}${roundsNote}`;
  return buildLineChart(result, { ...options, caption, x, y, points });
}
