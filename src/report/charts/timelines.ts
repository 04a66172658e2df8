import { chunk, sum } from 'simple-statistics';
import { groupBy, maxBy } from '../../common/lists.ts';
import { formatQuantity } from '../../common/units.ts';
import type { Result } from '../../results/schema.ts';
import type { Chart } from '../document/model.ts';
import { listTargetNames } from '../select.ts';
import { type AxisOptions, buildQuantityAxis, buildSeriesEncoding } from './encodings.ts';
import type { ChartText } from './lines.ts';

/** One quantity of one target, over one round of one step. */
export interface TimeSeries {
  target: string;
  /** The quantity, such as `p50`. */
  name: string;
  /** The step and the round, for a tooltip. */
  label: string;
  /** The round's offset on the time axis. */
  startUs: number;
  /** By time since the start of the round. */
  points: Point[];
  /** Drawn thinner, as one of several quantities of a target. */
  isThin?: boolean;
  /** Which of its points has a marker and a tooltip. */
  marker?: 'highest' | 'lowest';
}

type Point = [timeUs: number, value: number];

export interface TimeAxis {
  endUs: number;
  /** Where each round but the first starts. */
  boundaries: { timeUs: number; isStepStart: boolean }[];
  /** Where the objective of a target first failed. */
  failures?: { timeUs: number; target: string }[];
}

interface TimeChartOptions extends ChartText {
  x: TimeAxis;
  y: AxisOptions;
  heightPx: number;
  lines: TimeSeries[];
}

/** Bounds the page size and the drawing time. */
const MAX_POINT_COUNT = 1500;

/** With more lines, a round would keep too few points to be drawn on its own. */
const MAX_SEPARATE_LINE_COUNT = MAX_POINT_COUNT / 6;

/** Keeps the lowest and the highest point of each `bucketSize` adjacent ones, so that no spike is lost. */
function downsamplePoints(points: Point[], bucketSize: number): Point[] {
  if (bucketSize <= 2) return points;
  return chunk(points, bucketSize).flatMap((bucket) => {
    const extremes = [findExtreme(bucket, 'lowest'), findExtreme(bucket, 'highest')];
    return bucket.filter((point) => extremes.includes(point));
  });
}

/** One path for each quantity of each target, whatever the number of rounds. A null value breaks it between rounds. */
function listPathValues(lines: TimeSeries[]) {
  const bucketSize = Math.ceil((2 * sum(lines.map(({ points }) => points.length))) / MAX_POINT_COUNT);
  return groupBy(lines, ({ target, name }) => [target, name]).flatMap((group) => {
    const { target, name, isThin } = group[0];
    const rounds = group.map(({ startUs, points }) =>
      points.map(([timeUs, y]): Point => [startUs + timeUs, y]),
    );
    const segments = lines.length > MAX_SEPARATE_LINE_COUNT ? [rounds.flat()] : rounds;
    return segments.flatMap((points, index) => [
      ...(index > 0 ? [{ target, name, isThin, x: group[index]?.startUs ?? 0, y: null }] : []),
      ...downsamplePoints(points, bucketSize).map(([x, y]) => ({ target, name, isThin, x, y })),
    ]);
  });
}

const findExtreme = (points: Point[], side: TimeSeries['marker']) =>
  maxBy(points, ([, value]) => (side === 'highest' ? value : -value));

const FAILURE_COLOUR = '#d97706';
// Neutral, or a hue that no transport has.
const QUANTITY_COLOURS = ['#c22f1c', '#9aa5b1'];

/** With one target, the legend names its quantities, and the last of them has the target's colour. */
function buildLineEncoding(result: Result, lines: TimeSeries[]) {
  const encoding = buildSeriesEncoding(result.targets, listTargetNames(lines));
  const names = [...new Set(lines.map(({ name }) => name))];
  if (result.targets.length > 1 || names.length === 1) return encoding;
  const range = [...QUANTITY_COLOURS.slice(0, names.length - 1), ...encoding.color.scale.range];
  const color = { field: 'name', type: 'nominal' as const, title: null, scale: { domain: names, range } };
  return { color, shape: { value: 'circle' }, strokeDash: encoding.strokeDash };
}

/** Rounds are laid end to end, with a vertical rule between them. */
export function buildTimeChart(result: Result, options: TimeChartOptions): Chart[] {
  const { x, y, heightPx, lines: allLines, ...text } = options;
  const lines = allLines.filter(({ points }) => points.length > 0);
  if (lines.length === 0) return [];
  const values = listPathValues(lines);
  const candidates = lines.flatMap(({ target, name, label, startUs, points, marker }) => {
    const point = marker && findExtreme(points, marker);
    if (!point) return [];
    const [timeUs, value] = point;
    const hover = `${target}, ${name}: ${formatQuantity(value, y.unit)} at ${formatQuantity(timeUs, 'us')} of ${label}`;
    return {
      target,
      name,
      x: startUs + timeUs,
      y: value,
      hover,
      score: marker === 'highest' ? value : -value,
    };
  });
  const markers = groupBy(candidates, ({ target, name }) => [target, name]).flatMap(
    (rounds) => maxBy(rounds, ({ score }) => score) ?? [],
  );
  const { color, shape, strokeDash } = buildLineEncoding(result, lines);
  const xAxis = buildQuantityAxis({ title: 'Measured time, rounds end to end', unit: 'us' }, [x.endUs]);
  const xChannel = {
    field: 'x',
    ...xAxis,
    scale: { ...xAxis.scale, domain: [0, x.endUs] },
    axis: { ...xAxis.axis, values: xAxis.axis.values.filter((tick) => tick <= x.endUs), grid: false },
  };
  const ys = values.flatMap((point) => point.y ?? []);
  const encoding = { x: xChannel, y: { field: 'y', ...buildQuantityAxis(y, ys) }, color };
  const spec: Chart['spec'] = {
    height: heightPx,
    layer: [
      {
        data: { values: x.boundaries.map(({ timeUs, isStepStart }) => ({ x: timeUs, isStepStart })) },
        mark: { type: 'rule', opacity: { expr: 'datum.isStepStart ? 0.9 : 0.25' }, aria: false },
        encoding: { x: xChannel },
      },
      ...(x.failures ?? []).map(({ timeUs, target }) => ({
        data: { values: [{ x: timeUs, hover: `${target}: the objective first failed here` }] },
        mark: { type: 'rule' as const, color: FAILURE_COLOUR, strokeWidth: 2, strokeDash: [6, 4] },
        encoding: { x: xChannel, description: { field: 'hover' } },
      })),
      {
        data: { values },
        // A round cap makes a line of one point visible.
        mark: {
          type: 'line',
          strokeWidth: { expr: 'datum.isThin ? 1 : 2' },
          strokeCap: 'round',
          strokeJoin: 'round',
          invalid: 'break-paths-filter-domains',
          aria: false,
        },
        encoding: { ...encoding, strokeDash, detail: { field: 'name' } },
      },
      {
        data: { values: markers },
        mark: { type: 'point', filled: true, size: 60, opacity: 1 },
        encoding: { ...encoding, shape, description: { field: 'hover' } },
      },
    ],
  };
  return [{ kind: 'chart', ...text, spec }];
}
