// Decides which percentiles and intervals the data supports. The result stores the others too; no report prints them.

import { getMetricDefinition } from '../measures/definitions.ts';
import { getRoundValues } from '../results/rounds.ts';
import type { Metric } from '../results/schema.ts';
import type { Estimate } from '../stats/interval.ts';
import { supportsPercentile } from '../stats/percentile.ts';

/** A metric, or a number derived from metrics, which has no identity and no sample count. */
export type MetricValue = Pick<Metric, 'value' | 'low' | 'high' | 'unit' | 'caveats' | 'pooled'> &
  Partial<Pick<Metric, 'measure' | 'name' | 'samples' | 'rounds'>>;

const findDefinition = ({ measure, name }: MetricValue) =>
  measure && name ? getMetricDefinition({ measure, name }) : undefined;

export function hasEnoughSamples(metric: MetricValue): boolean {
  const percent = findDefinition(metric)?.pooled?.percent;
  return metric.samples === undefined || supportsPercentile(metric.samples, percent);
}

/** The largest `high / low` of an interval that is printed for a positive quantity. */
const MAX_INTERVAL_RATIO = 10;

export function isRatioIntervalTooWide({ low, high }: Partial<Estimate>): boolean {
  return low !== undefined && high !== undefined && high > low && high > MAX_INTERVAL_RATIO * low;
}

/** False for a drift, a difference, a count or a proportion, whose interval is informative even if it includes 0. */
export function isPositiveMetric(metric: MetricValue): boolean {
  const definition = findDefinition(metric);
  if (!definition) return (metric.low ?? 0) > 0;
  return definition.mean === 'geometric' || (metric.measure === 'session-cost' && metric.unit === 'bytes');
}

/** Never true of a pooled metric: its `low` and `high` are observed rounds, and a wide range reveals a slow one. */
export function isIntervalTooWide(metric: MetricValue): boolean {
  if (metric.pooled) return false;
  if (findDefinition(metric)?.isProportion) return metric.low === 0 && metric.high === 1;
  return isPositiveMetric(metric) && isRatioIntervalTooWide(metric);
}

/** `low` and `high`, unless they are too far apart, or are percentiles of rounds that had too few calls. */
export function selectSupportedInterval(metric: MetricValue): Pick<Metric, 'low' | 'high'> {
  const { low, high, samples, rounds = [] } = metric;
  const roundCount = Math.max(1, getRoundValues({ rounds }).length);
  const meanRound = { ...metric, samples: samples && samples / roundCount };
  return hasEnoughSamples(meanRound) && !isIntervalTooWide(metric) ? { low, high } : {};
}
