import { getTransport } from '../client/transports/definitions.ts';
import { groupBy, maxBy } from '../common/lists.ts';
import { formatList } from '../common/text.ts';
import type { MeasureName, MetricName } from '../measures/definitions.ts';
import { buildKey, isBreakdown } from '../results/identity.ts';
import type { Metric, Params, Result, TargetInfo } from '../results/schema.ts';

export const buildParamsKey = (params: Params): string => buildKey([], params);

/** A result lists its rows in measurement order, which is shuffled. */
export function sortByTarget<T extends { target: string }>(result: Result, items: T[]): T[] {
  const getIndex = ({ target }: T) => result.targets.findIndex(({ name }) => name === target);
  return items.toSorted((a, b) => getIndex(a) - getIndex(b));
}

export const listTargetNames = (rows: { target?: string }[]): string[] => [
  ...new Set(rows.flatMap(({ target }) => target ?? [])),
];

export const formatTargetList = (rows: { target?: string }[]): string => formatList(listTargetNames(rows));

/** Excludes breakdowns. Sorted by name, then by target. A known measure accepts only its own metric names. */
export function selectResultMetrics<M extends string>(
  result: Result,
  measure: M,
  ...names: (M extends MeasureName ? MetricName<M> : string)[]
): Metric[] {
  const metrics = result.metrics.filter((metric) => metric.measure === measure && !isBreakdown(metric));
  const sorted = sortByTarget(result, metrics);
  return names.flatMap((name) => sorted.filter((metric) => metric.name === name));
}

export function getTarget(result: Result, name: string): TargetInfo {
  return result.targets.find((target) => target.name === name) ?? { name, reference: false };
}

export const hasUserTarget = ({ targets }: Result): boolean => targets.some(({ reference }) => !reference);

export const hasProcessPerSession = (result: Result, { target }: { target: string }): boolean =>
  getTransport(getTarget(result, target).transport)?.processPerSession === true;

export const isOnHttp = (result: Result, { target }: { target: string }): boolean =>
  getTransport(getTarget(result, target).transport)?.supportsProxy === true;

export const findByTarget = (metrics: Metric[], name: string): Metric | undefined =>
  metrics.find(({ target }) => target === name);

/** Closed loops by client count, without the step that keeps many calls in flight on one pipe. */
export function selectClosedLoops(result: Result, name: MetricName<'throughput'>): Metric[] {
  return selectResultMetrics(result, 'throughput', name).filter(({ params }) => !('inFlight' in params));
}

/** The metrics of the step that the most targets share; among equals, the one where `param` is largest. */
export function selectSharedStep(metrics: Metric[], param = ''): Metric[] {
  const steps = groupBy(metrics, ({ params }) => buildParamsKey(params));
  steps.sort(([a], [b]) => Number(b.params[param]) - Number(a.params[param]));
  return maxBy(steps, (step) => step.length) ?? [];
}

/** 0 without an emulated network. */
export const getRttMs = (result: Result, { target }: { target: string }): number =>
  getTarget(result, target).network?.rttMs ?? 0;
