import { hasCaveat } from '../analysis/bounds.ts';
import { groupBy } from '../common/lists.ts';
import { formatNumber, formatQuantity, type Rounding, selectDisplayScale } from '../common/units.ts';
import { getMeasureDefinition, getMetricDefinition } from '../measures/definitions.ts';
import type { Metric, Params, TargetInfo } from '../results/schema.ts';
import type { Cell } from './document/model.ts';
import { formatCaveatMark, TOO_FEW_CALLS } from './marks.ts';
import {
  hasEnoughSamples,
  isIntervalTooWide,
  type MetricValue,
  selectSupportedInterval,
} from './precision.ts';

export const NOT_MEASURED: Cell = { text: 'not measured', tone: 'muted' };

/** Replaces an interval that is too wide to be informative. */
export const NEEDS_MORE_ROUNDS = 'needs more rounds';

/** Below this, a slope or an interval is floating-point error. */
export const EPSILON = 1e-9;

const isExact = ({ low = 0, high = 0 }: MetricValue) => high - low < EPSILON;

/** Formats a value or an interval bound up to its first uncertain digit, with 2 or 3 significant digits. */
function formatDigits(number: number, metric: MetricValue, rounding: Rounding = 'halfExpand'): string {
  const { value, low = value, high = value, unit } = metric;
  const { factor } = selectDisplayScale(value, unit);
  if (Math.abs(number) < EPSILON) return '0';
  // Nine digits remove floating-point error, which directed rounding would otherwise carry into the last digit.
  const scaled = Number((number / factor).toPrecision(9));
  if (isExact(metric))
    return formatNumber(scaled, unit === 'count' && Number.isInteger(number) ? 7 : 3, { rounding });
  const getMagnitude = (amount: number) => Math.floor(Math.log10(Math.abs(amount) / factor));
  // By convention, a margin whose first digit is 1 keeps its second.
  const count = getMagnitude(number) - getMagnitude((high - low) / 4) >= 2 ? 3 : 2;
  return formatNumber(scaled, count, { rounding, padded: true });
}

/** Such as `77` or `≥ 77`, without the unit. */
export function formatValueDigits(metric: MetricValue): string {
  if (hasCaveat(metric, 'at-least')) return `≥ ${formatDigits(metric.value, metric, 'floor')}`;
  if (hasCaveat(metric, 'at-most')) return `≤ ${formatDigits(metric.value, metric, 'ceil')}`;
  return formatDigits(metric.value, metric);
}

/** Such as `77 µs†`. */
export function formatMetricValue(metric: MetricValue): string {
  if (!hasEnoughSamples(metric)) return TOO_FEW_CALLS.mark;
  const { suffix } = selectDisplayScale(metric.value, metric.unit);
  return `${formatValueDigits(metric)}${suffix === '%' || suffix === '' ? '' : ' '}${suffix}${formatCaveatMark(metric.caveats)}`;
}

/**
 * `low` and `high` in the unit of the value, rounded outwards, so that the interval never looks narrower than it is.
 * Absent with one round, and when every round gave the same.
 */
export function formatBounds(metric: MetricValue, separator = '–'): string | undefined {
  const { low, high } = metric;
  if (low === undefined || high === undefined || isExact(metric)) return undefined;
  return `${formatDigits(low, metric, 'floor')}${low < 0 ? ' to ' : separator}${formatDigits(high, metric, 'ceil')}`;
}

function formatInterval(metric: MetricValue): string | undefined {
  if (!hasEnoughSamples(metric)) return undefined;
  if (isIntervalTooWide(metric) && !isExact(metric)) return NEEDS_MORE_ROUNDS;
  return selectSupportedInterval(metric).low === undefined ? undefined : formatBounds(metric);
}

export function formatWithInterval(metric: MetricValue): string {
  const interval = formatInterval(metric);
  return formatMetricValue(metric) + (interval ? ` (${interval})` : '');
}

export function createMetricCell(metric: MetricValue | undefined): Cell {
  if (!metric) return NOT_MEASURED;
  const text = formatMetricValue(metric).replace(/ (calls|events)\//, '/');
  return {
    text,
    detail: formatInterval(metric),
    caveats: hasEnoughSamples(metric) ? metric.caveats : undefined,
  };
}

export function formatFactor(ratio: number): string {
  return `${formatNumber(ratio, ratio < 1.1 && ratio > 0.9 ? 3 : 2)}×`;
}

export function formatCount(count: number, noun: string): string {
  return `${formatNumber(count, 15)} ${noun}${count === 1 ? '' : 's'}`;
}

export const capitalize = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** Such as `2 ok`, for each distinct word. */
export function formatOccurrences(words: string[]): string[] {
  return groupBy(words, String).map((group) => `${group.length} ${group[0]}`);
}

/** Safe as an element id and as a file name. */
export const toSlug = (text: string): string => text.replace(/[^a-z\d]+/gi, '-').slice(0, 40);

/** Such as `Time to recover` for `timeToRecover`. */
export function formatHeading(name: string): string {
  const words = name.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  return /^p\d/.test(words) ? words : capitalize(words);
}

export const getMetricHeading = (metric: Pick<Metric, 'measure' | 'name'>): string =>
  getMetricDefinition(metric)?.label ?? formatHeading(metric.name);

export const getMeasureTitle = (measure: string): string =>
  getMeasureDefinition(measure)?.title ?? formatHeading(measure);

/** Such as `8 clients, 1,000 calls/s`. */
export function describeParams(params: Params): string {
  return Object.entries(params)
    .filter(([key]) => key !== 'rate' || !('ramp' in params))
    .map(([key, value]) => {
      if (key === 'ramp') return `a ramp from ${String(value).replace('..', ' to ')} calls/s`;
      if (typeof value !== 'number')
        return key === 'direction' || key === 'client' ? String(value) : `${key} ${value}`;
      if (key === 'clients') return formatCount(value, 'client');
      if (key === 'tools') return formatCount(value, 'tool');
      if (key === 'inFlight') return `${value} in flight`;
      if (key === 'rate') return formatQuantity(value, 'calls/s', 6);
      return key === 'bytes' ? formatQuantity(value, 'bytes', 4) : `${key} ${value}`;
    })
    .join(', ');
}

/** Such as ` at an RTT of 80 ms`. Empty without an emulated network. */
export function formatRttClause({ network }: Pick<TargetInfo, 'network'>): string {
  return network ? ` at an RTT of ${formatQuantity(network.rttMs * 1000, 'us')}` : '';
}
