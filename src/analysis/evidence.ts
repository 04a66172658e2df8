// Whether a step has enough calls to show that a percentile or a failure rate is under its limit.
import { sum } from 'simple-statistics';
import { getMetricDefinition } from '../measures/definitions.ts';
import { sumAbove } from '../results/histogram.ts';
import { buildKey, countFailures, countTimeouts } from '../results/identity.ts';
import { createHistogramLookup } from '../results/pooling.ts';
import type { Metric, Result } from '../results/schema.ts';
import { PASS_LEVEL, type Threshold } from '../results/threshold.ts';
import { computeBinomialCdf, countNeededTrials } from '../stats/binomial.ts';

export interface Evidence {
  callCount: number;
  /** The calls that were slower than the limit, or that failed. */
  exceedanceCount: number;
  /** The part of all calls that may do so. */
  allowedRatio: number;
  /** The measured time for each of those calls. Absent in a result without timelines. */
  timePerCallMs?: number;
}

/** A run stops early only at this level, divided by the square of the look's number, which sums to under 1.7%. */
export const STOP_LEVEL = 0.01;
/** No count of calls can show that none ever exceeds a limit, so `max` needs as many as p90. */
const NO_EXCEEDANCE_RATIO = 0.1;

/** Undefined for a threshold that is no upper limit on a percentile or a failure rate. */
export function getAllowedRatio(threshold: Threshold): number | undefined {
  if (!threshold.operator.startsWith('<')) return undefined;
  if (threshold.name === 'failureRate')
    return threshold.limit < 1 ? threshold.limit || NO_EXCEEDANCE_RATIO : undefined;
  const { pooled, median } = getMetricDefinition(threshold) ?? {};
  const percent = (pooled ?? median)?.percent;
  return percent && ((100 - percent) / 100 || NO_EXCEEDANCE_RATIO);
}

export function gatherEvidence(threshold: Threshold, metric: Metric, result: Result): Evidence | undefined {
  const allowedRatio = getAllowedRatio(threshold);
  if (!allowedRatio) return undefined;
  const { target, measure, params } = metric;
  const key = buildKey([target, measure], params);
  const calls = result.calls.find((row) => buildKey([row.target, row.measure], row.params) === key);
  const { pooled, median } = getMetricDefinition(metric) ?? {};
  const histogramName = (pooled ?? median)?.histogram;
  let callCount = metric.samples;
  let exceedanceCount = calls && !histogramName ? countFailures(calls) : 0;
  if (histogramName) {
    const histogram = createHistogramLookup(result)(buildKey([target, measure, histogramName], params));
    const timeoutCount = calls && histogramName !== 'lag' ? countTimeouts(calls) : 0;
    callCount += timeoutCount;
    exceedanceCount = timeoutCount + (histogram ? sumAbove(histogram, threshold.limit).count : 0);
  }
  const timePerCallMs = calls?.sent ? (getStepTimeMs(metric, result) ?? 0) / callCount : 0;
  return { callCount, exceedanceCount, allowedRatio, timePerCallMs: timePerCallMs || undefined };
}

/** Scaled from the rounds that have a timeline to all rounds. A tool or a worker has the time of its whole step. */
function getStepTimeMs({ target, measure, params }: Metric, result: Result): number | undefined {
  const { tool, flow, worker, ...stepParams } = params;
  const key = buildKey([target, measure], stepParams);
  const isOfStep = (row: Pick<Metric, 'target' | 'measure' | 'params'>) =>
    buildKey([row.target, row.measure], row.params) === key;
  const timelines = (result.timelines ?? []).filter(isOfStep);
  const coveredCount = sum(timelines.flatMap(({ ok, failed }) => [...ok, ...failed]));
  const sentCount = result.calls.find(isOfStep)?.sent;
  if (!sentCount || coveredCount === 0) return undefined;
  return (sum(timelines.map(({ elapsedUs }) => elapsedUs / 1000)) * sentCount) / coveredCount;
}

/** The total that would show the limit to hold, if no further call exceeded it. */
export function countNeededCalls({ exceedanceCount, allowedRatio }: Evidence): number {
  return countNeededTrials(exceedanceCount, allowedRatio, PASS_LEVEL);
}

/**
 * Whether to measure on after look number `look`, from 1. A pass at `PASS_LEVEL` alone is no reason to stop, since
 * each look would be another chance of one. It counts only once `availableMs` has run out.
 */
export function needsMoreCalls(evidence: Evidence, look: number, availableMs: number): boolean {
  const { callCount, exceedanceCount, allowedRatio, timePerCallMs = Number.POSITIVE_INFINITY } = evidence;
  const level = STOP_LEVEL / look ** 2;
  const hasPassed = computeBinomialCdf(exceedanceCount, callCount, allowedRatio) <= level;
  const hasFailed = 1 - computeBinomialCdf(exceedanceCount - 1, callCount, allowedRatio) <= level;
  const canPass = Math.max(1, countNeededCalls(evidence) - callCount) * timePerCallMs <= availableMs;
  return !hasPassed && !hasFailed && canPass;
}
