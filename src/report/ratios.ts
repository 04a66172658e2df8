import { hasCaveat, hasDifferentMemoryBasis } from '../analysis/bounds.ts';
import { comparePairedMetrics, type MetricComparison } from '../results/comparisons.ts';
import type { CaveatKind } from '../results/findings.ts';
import type { Metric } from '../results/schema.ts';
import type { Cell } from './document/model.ts';
import { createMetricCell, formatBounds, formatValueDigits, NEEDS_MORE_ROUNDS } from './format.ts';
import { formatCaveatMark } from './marks.ts';
import { hasEnoughSamples, isRatioIntervalTooWide, type MetricValue } from './precision.ts';

export type MetricComparator = typeof comparePairedMetrics;

/**
 * The caveats of a ratio or a difference: those of both metrics, with a bound on `baseline` reversed.
 * Undefined when the two cannot be compared, as when both are lower bounds.
 */
function combineCaveats(metric: Metric, baseline: Metric): CaveatKind[] | undefined {
  const reverseBound = (kind: CaveatKind) =>
    kind === 'at-least' ? 'at-most' : kind === 'at-most' ? 'at-least' : kind;
  const caveats = [...new Set([...metric.caveats, ...baseline.caveats.map(reverseBound)])];
  const isUnbounded = caveats.includes('at-least') && caveats.includes('at-most');
  const isSupported = hasEnoughSamples(metric) && hasEnoughSamples(baseline);
  return isSupported && !isUnbounded && !hasDifferentMemoryBasis(metric, baseline) ? caveats : undefined;
}

/** An interval around a bound would state a limit on the side that has none. */
const isBound = (value: MetricValue) => hasCaveat(value, 'at-least') || hasCaveat(value, 'at-most');

function formatRatioInterval(ratio: MetricValue, separator?: string): string | undefined {
  if (isBound(ratio)) return undefined;
  return isRatioIntervalTooWide(ratio) ? NEEDS_MORE_ROUNDS : formatBounds(ratio, separator);
}

/** Beyond this factor, a reader who divides the two printed values notices that the ratio is another. */
const MAX_RATIO_MISMATCH = 1.05;

/** False for some pooled metrics, and where a round is missing on one side. */
function matchesValues({ ratio }: MetricComparison, metric: Metric, baseline: Metric): boolean {
  if (!ratio) return true;
  return Math.abs(Math.log((ratio.value * baseline.value) / metric.value)) <= Math.log(MAX_RATIO_MISMATCH);
}

/** Such as `4.6 times (4.5 to 4.7)`. Undefined where no ratio can be stated. */
export function formatRatio(
  metric: Metric,
  baseline: Metric,
  compareMetrics: MetricComparator = comparePairedMetrics,
): string | undefined {
  const [comparison, caveats] = [compareMetrics(metric, baseline), combineCaveats(metric, baseline)];
  // A ratio of two percentages, such as drifts near 0, is noise.
  if (!comparison?.ratio || !caveats || metric.unit === 'ratio') return undefined;
  const ratio: MetricValue = { ...comparison.ratio, unit: 'count', caveats };
  const details = [
    formatRatioInterval(ratio, ' to '),
    !matchesValues(comparison, metric, baseline) && 'from the values of single rounds, not the figures shown',
  ].filter(Boolean);
  const text = `${formatValueDigits(ratio)} times${formatCaveatMark(caveats)}`;
  return details.length > 0 ? `${text} (${details.join('; ')})` : text;
}

/** The paired ratio, with its interval only where `createComparisonCells` prints one. */
export function computeSupportedRatio(metric: Metric, baseline: Metric): MetricValue | undefined {
  const [estimate, caveats] = [
    comparePairedMetrics(metric, baseline)?.ratio,
    combineCaveats(metric, baseline),
  ];
  if (!estimate || !caveats) return undefined;
  const ratio: MetricValue = { value: estimate.value, unit: 'count', caveats };
  return isBound(ratio) || isRatioIntervalTooWide(estimate) ? ratio : { ...ratio, ...estimate };
}

const NOT_COMPARABLE: Cell = { text: 'not comparable', tone: 'muted' };
const NO_RATIO: Cell = { text: 'no ratio', tone: 'muted' };

/** The paired ratio and difference of `metric` against `baseline`. */
export function createComparisonCells(metric: Metric, baseline: Metric): [ratio: Cell, difference: Cell] {
  const [comparison, caveats] = [comparePairedMetrics(metric, baseline), combineCaveats(metric, baseline)];
  if (!comparison || !caveats) return [NOT_COMPARABLE, NOT_COMPARABLE];
  const difference: MetricValue = { ...comparison.difference, unit: metric.unit, caveats };
  const { value, high = value } = difference;
  // A margin above both values leaves even the order of magnitude of the difference open.
  const isTooWide = high - value > Math.max(Math.abs(metric.value), Math.abs(baseline.value));
  const { text } = createMetricCell(difference);
  const differenceCell = {
    caveats,
    text: value > 0 ? text.replace(/\d/, '+$&') : text,
    detail: isBound(difference) ? undefined : isTooWide ? NEEDS_MORE_ROUNDS : formatBounds(difference),
  };
  if (!comparison.ratio) return [NO_RATIO, differenceCell];
  const ratio: MetricValue = { ...comparison.ratio, unit: 'count', caveats };
  const details = [
    formatRatioInterval(ratio),
    !matchesValues(comparison, metric, baseline) && 'by paired rounds',
  ].filter(Boolean);
  const ratioText = `${formatValueDigits(ratio)}×${formatCaveatMark(caveats)}`;
  return [{ text: ratioText, detail: details.join('; ') || undefined, caveats }, differenceCell];
}
