import { isDeepStrictEqual } from 'node:util';
import { findBoundingCaveat, hasCaveat, hasDifferentMemoryBasis } from '../analysis/bounds.ts';
import { describeTargetFailure } from '../analysis/outcome.ts';
import { groupBy } from '../common/lists.ts';
import { comparePairedMetrics } from '../results/comparisons.ts';
import type { Metric, Result, TargetInfo } from '../results/schema.ts';
import { capitalize, EPSILON, formatMetricValue, formatRttClause } from './format.ts';
import { hasEnoughSamples, type MetricValue } from './precision.ts';
import { formatRatio, type MetricComparator } from './ratios.ts';
import { buildParamsKey, getTarget, listTargetNames } from './select.ts';

/**
 * Whether two metrics differ significantly, or else why that cannot be shown. The interval of their comparison
 * includes equality for both `similar` and `noisy`; for `noisy`, the values are nevertheless far apart.
 */
export type DifferenceEvidence = 'shown' | 'similar' | 'noisy' | 'exploratory' | 'limited';

/** Best first. */
export type PeerGroup = [Metric, Metric, ...Metric[]];

/** Equal for targets that differ in nothing but their transport. */
function buildPeerKey({ name, reference, server, protocol, variant, network }: TargetInfo): unknown {
  return [reference || (server ?? name), protocol, variant, network];
}

/** True when some server was reached over more than one transport. */
export function hasMultipleTransports({ targets }: Result): boolean {
  return groupBy(targets, buildPeerKey).some(
    (peers) => new Set(peers.flatMap((item) => item.transport ?? [])).size > 1,
  );
}

export const hasMultipleRevisions = ({ targets }: Result): boolean =>
  new Set(targets.flatMap(({ protocol }) => protocol ?? [])).size > 1;

export function sortBestFirst(metrics: Metric[]): Metric[] {
  return metrics.toSorted((a, b) => (a.better === 'lower' ? a.value - b.value : b.value - a.value));
}

/** Leaves out the targets that had an error or failed calls, whose figures cover only the calls that succeeded. */
export function selectHealthyRows<T extends { target: string }>(result: Result, rows: T[]): T[] {
  const failingTargets = listTargetNames(rows).filter((target) => describeTargetFailure(result, target));
  return rows.filter(({ target }) => !failingTargets.includes(target));
}

/** The metrics that may be ranked or headlined. */
function selectRankableMetrics(result: Result, metrics: Metric[]): Metric[] {
  return selectHealthyRows(result, metrics).filter(hasEnoughSamples);
}

/** Those of healthy targets that are not variants. */
export function selectPeerCandidates(result: Result, metrics: Metric[]): Metric[] {
  return selectRankableMetrics(result, metrics).filter(({ target }) => !getTarget(result, target).variant);
}

/** Groups healthy targets by server, revision and step, best first. Sorted by group size, then newest revision. */
export function listPeerGroups(result: Result, metrics: Metric[]): PeerGroup[] {
  const getGroupRevision = ([first]: [Metric, ...Metric[]]) => getTarget(result, first.target).protocol ?? '';
  const buildGroupKey = ({ target, params }: Metric) => [
    buildPeerKey(getTarget(result, target)),
    buildParamsKey(params),
  ];
  return groupBy(sortBestFirst(selectPeerCandidates(result, metrics)), buildGroupKey)
    .filter((group): group is PeerGroup => group.length > 1)
    .sort((a, b) => b.length - a.length || getGroupRevision(b).localeCompare(getGroupRevision(a)));
}

export const mayBeBetter = (metric: Metric): boolean => findBoundingCaveat(metric, 'better') !== undefined;

/** Also when calls failed, since the figure leaves them out. */
export const mayBeWorse = (metric: Metric): boolean =>
  hasCaveat(metric, 'failed-calls') || findBoundingCaveat(metric, 'worse') !== undefined;

/** Values that are further apart than this factor are never reported as showing no difference. */
const LARGE_DIFFERENCE_FACTOR = 1.25;

/**
 * Whether `leader` is significantly better than `follower`, by the 95% interval of their ratio, or of their
 * difference where there is no ratio. Metrics of two results need `compareUnpairedMetrics`.
 */
export function assessDifference(
  leader: Metric,
  follower: Metric,
  compareMetrics: MetricComparator = comparePairedMetrics,
): DifferenceEvidence {
  const [lower, upper] = leader.better === 'lower' ? [leader, follower] : [follower, leader];
  const comparison = compareMetrics(upper, lower);
  const low = (comparison?.ratio ?? comparison?.difference)?.low;
  if (low === undefined) return 'exploratory';
  // A pooled value can be the worse of the two although most of its rounds are the better.
  const isSignificant = low > (comparison?.ratio ? 1 : 0) + EPSILON && upper.value > lower.value;
  if (!isSignificant) {
    // A percentage, such as a drift, is often noise around 0, where any two values are a large factor apart.
    const isLarge =
      leader.unit !== 'ratio' && lower.value >= 0 && upper.value > LARGE_DIFFERENCE_FACTOR * lower.value;
    return isLarge ? 'noisy' : 'similar';
  }
  const isLimited = mayBeWorse(leader) || mayBeBetter(follower) || hasDifferentMemoryBasis(leader, follower);
  return isLimited ? 'limited' : 'shown';
}

/** Such as `: the higher is 4.6 times (4.5 to 4.7) the lower`. Empty where no ratio can be stated. */
export function formatRatioClause(a: Metric, b: Metric): string {
  const [higher, lower] = a.value > b.value ? [a, b] : [b, a];
  // The paired rounds of a pooled metric, or of one that lacks a round, can have the opposite order.
  const isSameOrder = (comparePairedMetrics(higher, lower)?.ratio?.value ?? 0) > 1;
  const ratio = isSameOrder && formatRatio(higher, lower);
  return ratio ? `: the higher is ${ratio} the lower` : '';
}

/** Within a peer group, whose revision is stated once, a reference target is named by its transport. */
export function getPeerName(result: Result, { target }: Metric): string {
  const { reference, transport } = getTarget(result, target);
  return (reference && transport) || target;
}

export interface PeerRanking {
  /** The targets that are not significantly worse than the best. */
  unbeaten: Metric[];
  /** The first of `unbeaten`, or else the second best. */
  runnerUp: Metric;
  /** For the best against `runnerUp`. */
  evidence: DifferenceEvidence;
}

export function rankPeers([best, ...others]: PeerGroup): PeerRanking {
  const unbeaten = others.filter((other) => assessDifference(best, other) !== 'shown');
  const [runnerUp = others[0]] = unbeaten;
  return { unbeaten, runnerUp, evidence: assessDifference(best, runnerUp) };
}

/** The caveat that invalidates a significant difference. */
function describeLimitation(result: Result, leader: Metric, follower: Metric): string {
  if (mayBeBetter(follower)) return `${getPeerName(result, follower)} may do better than could be measured`;
  if (mayBeWorse(leader)) return `${getPeerName(result, leader)} may do worse than could be measured`;
  return 'they are different kinds of memory';
}

function describePeers(result: Result, group: PeerGroup, label: string): string {
  const [best, ...others] = group;
  const { runnerUp, evidence } = rankPeers(group);
  const [first, second] = [best, runnerUp].map(
    (item) => `${getPeerName(result, item)} (${formatMetricValue(item)})`,
  );
  const superlative = best.better === 'lower' ? 'lowest' : 'highest';
  const lead =
    others.length > 1 ? `the ${superlative} ${label}, followed by` : `a ${best.better} ${label} than`;
  const qualifiedLead = `${first} led ${second} in ${label}, but`;
  const clause = {
    shown: `${first} has ${lead} ${second}`,
    similar: `No clear difference in ${label} between ${first} and ${second}`,
    noisy: `${qualifiedLead} the rounds varied too much to confirm it`,
    exploratory: `${first} had ${lead} ${second}, in one exploratory round`,
    limited: `${qualifiedLead} ${describeLimitation(result, best, runnerUp)}`,
  }[evidence];
  const leader = getTarget(result, best.target);
  const hasOtherServer = result.targets.some(
    (target) =>
      !target.variant &&
      target.protocol === leader.protocol &&
      isDeepStrictEqual(target.network, leader.network) &&
      !isDeepStrictEqual(buildPeerKey(target), buildPeerKey(leader)),
  );
  const server = leader.reference ? 'the reference server' : leader.server?.name;
  const scope = [
    hasOtherServer && `on ${server}`,
    hasMultipleRevisions(result) && `at revision ${leader.protocol}`,
    formatRttClause(leader).trim(),
  ].filter(Boolean);
  return `${[clause, ...scope].join(', ')}${formatRatioClause(best, runnerUp)}`;
}

/**
 * A headline, then a sentence for each peer group. A peer group gives the headline only if it holds the best target
 * and every other of its revision. Otherwise the headline is the range over all healthy targets.
 */
export function describeComparison(result: Result, metrics: Metric[], label: string): string[] {
  const healthy = sortBestFirst(selectRankableMetrics(result, metrics));
  const groups = listPeerGroups(result, metrics);
  const sentences = groups.map((group) => describePeers(result, group, label));
  const getRevision = ({ target }: Metric) => getTarget(result, target).protocol;
  const [group] = groups;
  const isComplete =
    group !== undefined &&
    group[0] === healthy[0] &&
    healthy.every((metric) => group.includes(metric) || getRevision(metric) !== getRevision(group[0]));
  if (isComplete) return sentences.with(0, [sentences[0], ...describeFailing(result, metrics)].join('; it '));
  return metrics.length > 0 ? [capitalize(`${label} ${describeRange(result, metrics)}`), ...sentences] : [];
}

/** For each target that cannot be ranked, such as `was 70 µs on a, but a had an error (server-exited)`. */
function describeFailing(result: Result, metrics: Metric[]): string[] {
  return metrics.flatMap((metric) => {
    if (!hasEnoughSamples(metric)) return `has too few calls on ${metric.target}`;
    const failure = describeTargetFailure(result, metric.target);
    if (!failure) return [];
    const subject = result.targets.length > 1 ? getPeerName(result, metric) : 'the target';
    return `was ${formatMetricValue(metric)} on ${metric.target}, but ${subject} ${failure}`;
  });
}

/** The range of the healthy targets, followed by the failing ones. */
export function describeRange(result: Result, metrics: Metric[]): string {
  const healthy = selectRankableMetrics(result, metrics);
  const range = healthy.length > 0 ? [describeSpread(healthy)] : [];
  return [...range, ...describeFailing(result, metrics)].join('; it ');
}

/** Such as `is 77 µs on a`, or `ranges from 77 µs on a to 90 µs on b`. */
export function describeSpread(metrics: Metric[]): string {
  const sorted = metrics.toSorted((a, b) => a.value - b.value);
  const [min, max] = [sorted[0], sorted.at(-1)];
  if (!min || !max) return 'was not measured';
  const formatOnTarget = (metric: Metric) => `${formatMetricValue(metric)} on ${metric.target}`;
  if (min === max) return `is ${formatOnTarget(min)}`;
  const evidence = min.better === 'lower' ? assessDifference(min, max) : assessDifference(max, min);
  const qualifier = {
    shown: '',
    exploratory: '',
    similar: ', with no clear difference between them',
    noisy: ', but the rounds varied too much to confirm the order',
    limited: ', but a caveat limits the comparison',
  }[evidence];
  return `ranges from ${formatOnTarget(min)} to ${formatOnTarget(max)}${qualifier}${formatRatioClause(min, max)}`;
}

/** Such as `between 27 KiB and 39 KiB`. */
export function formatExtent(values: MetricValue[]): string {
  const texts = values.toSorted((a, b) => a.value - b.value).map(formatMetricValue);
  return texts[0] === texts.at(-1) ? `${texts[0]}` : `between ${texts[0]} and ${texts.at(-1)}`;
}
