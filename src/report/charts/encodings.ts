import { extent } from 'simple-statistics';
import { TRANSPORT_NAMES, type TransportName } from '../../client/transports/definitions.ts';
import { formatNumber, formatQuantity, selectDisplayScale, type Unit } from '../../common/units.ts';
import type { TargetInfo } from '../../results/schema.ts';

// By index in TRANSPORT_NAMES. The first five are from Okabe and Ito's palette for colour-blind readers, and all
// are visible on white and on black.
const COLOURS = ['#1f83c4', '#e69f00', '#009e73', '#cc79a7', '#56b4e9', '#8c6bb1', '#a6a11b', '#a0714f'];

const SHAPES = ['circle', 'triangle-up', 'square', 'diamond', 'cross', 'triangle-down', 'triangle-left'];
// biome-ignore format: pairs of dash and gap
const DASHES = [[1, 0], [6, 4], [2, 3], [10, 3, 2, 3], [12, 4], [2, 6], [6, 2, 2, 2]];

/** Truncates in the middle, since URLs and commands differ at their ends. Tooltips and tables keep the full name. */
const SHORT_LABEL = "truncate(datum.label, 34, 'center')";

/** A Vega expression for `values[keys.indexOf(key)]`. */
function buildLookupExpression(key: string, keys: unknown[], values: unknown[]): string {
  return `${JSON.stringify(values)}[indexof(${JSON.stringify(keys)}, ${key})]`;
}

/** Grey for a transport that is absent or unknown. */
export function getTargetColour({ transport }: TargetInfo): string {
  return COLOURS[TRANSPORT_NAMES.indexOf(transport as TransportName) % COLOURS.length] ?? '#888';
}

/**
 * Channels for a `target` field: colour by transport, and shape and dash by whatever else tells targets apart.
 * Styles are assigned over all `targets`, so that a target has the same style in every chart.
 */
export function buildSeriesEncoding(targets: TargetInfo[], visibleNames: string[]) {
  const getStyleKey = (target: TargetInfo) =>
    target.reference
      ? `${target.variant ?? ''}@${target.protocol}${target.network?.rttMs ?? ''}`
      : targets.filter(({ transport }) => transport === target.transport).indexOf(target);
  const styleKeys = [...new Set(targets.map(getStyleKey))].sort();
  const visibleTargets = targets.filter(({ name }) => visibleNames.includes(name));
  const names = visibleTargets.map(({ name }) => name);
  const assignStyles = <T>(styles: T[]) =>
    visibleTargets.map((target) => styles[styleKeys.indexOf(getStyleKey(target)) % styles.length] as T);
  const createChannel = <T>(range: T[]) => ({
    field: 'target',
    type: 'nominal' as const,
    title: null,
    legend: { labelExpr: SHORT_LABEL },
    scale: { domain: names, range },
  });
  return {
    color: createChannel(visibleTargets.map(getTargetColour)),
    shape: createChannel(assignStyles(SHAPES)),
    // A field encoding would join the legend and dash the outline of each shape.
    strokeDash: { value: { expr: buildLookupExpression('datum.target', names, assignStyles(DASHES)) } },
  };
}

export interface AxisOptions {
  title: string;
  unit: Unit;
  /** Ignored unless every value is positive. */
  log?: boolean;
  /** Fixed ticks, in place of round values of the unit. A label may have several lines. */
  ticks?: [value: number, label: string | string[]][];
}

const MAX_TICK_COUNT = 7;

function computeLogTicks(min: number, max: number): number[] {
  const sequences = [[1, 2, 5], [1, 3], [1]].map((multiples) =>
    Array.from({ length: 24 }, (_, index) => multiples.map((each) => each * 10 ** (index - 6))).flat(),
  );
  const spans = sequences.map((sequence) =>
    sequence.slice(
      sequence.findLastIndex((tick) => tick <= min),
      sequence.findIndex((tick) => tick >= max && tick > min) + 1,
    ),
  );
  const selectInRange = (span: number[]) => span.filter((tick) => tick >= min && tick <= max);
  const span = spans.find((each) => selectInRange(each).length <= MAX_TICK_COUNT) ?? spans.at(-1) ?? [];
  return selectInRange(span).length >= 3 ? selectInRange(span) : span;
}

function computeLinearTicks(min: number, max: number, unit: Unit): number[] {
  const { factor } = selectDisplayScale(Math.max(max, -min), unit);
  const minStep = ((max - min) / factor || 1) / (MAX_TICK_COUNT - 2);
  const power = 10 ** Math.floor(Math.log10(minStep));
  const step = factor * power * ([1, 2, 5].find((multiple) => multiple * power >= minStep) ?? 10);
  const first = Math.floor(min / step);
  const last = Math.max(first + 1, Math.ceil(max / step));
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

/** The scale and axis of a position channel that spans `values`. A linear axis includes zero. */
export function buildQuantityAxis({ title, unit, log, ticks }: AxisOptions, values: number[]) {
  const [min, max] = extent(values);
  const isLog = log && min > 0;
  const isRate = unit === 'calls/s' || unit === 'events/s';
  const tickValues =
    ticks?.map(([value]) => value) ??
    (isLog ? computeLogTicks(min, max) : computeLinearTicks(Math.min(min, 0), Math.max(max, 0), unit));
  const labels =
    ticks?.map(([, label]) => label) ??
    tickValues.map((value) => (isRate || value === 0 ? formatNumber(value) : formatQuantity(value, unit)));
  const annotation = [isRate && unit, isLog && 'log scale'].filter(Boolean).join(', ');
  return {
    type: 'quantitative' as const,
    title: annotation ? `${title} (${annotation})` : title,
    scale: {
      type: isLog ? ('log' as const) : ('linear' as const),
      domain: [Math.min(min, ...tickValues), Math.max(max, ...tickValues)],
      nice: false,
      clamp: true,
      padding: isLog ? 12 : 0,
    },
    axis: { values: tickValues, labelExpr: buildLookupExpression('datum.value', tickValues, labels) },
  };
}
