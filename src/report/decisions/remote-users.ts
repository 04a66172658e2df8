// Over a network, transports differ by whole round trips, beside which a difference in CPU time means nothing.
import { getTransport } from '../../client/transports/definitions.ts';
import { groupBy, maxBy } from '../../common/lists.ts';
import type { Metric, Result } from '../../results/schema.ts';
import { removeRttSuffix } from '../../targets/target.ts';
import { formatMetricValue, formatRttClause } from '../format.ts';
import { formatExtent, selectHealthyRows } from '../ranking.ts';
import { selectMedianLatency } from '../sections/latency.ts';
import { describeReconnection, groupByRtt } from '../sections/network.ts';
import { findByTarget, getRttMs, getTarget, listTargetNames, selectResultMetrics } from '../select.ts';
import { type Decision, describeMissingProgress, formatAlternatives } from './decision.ts';

/** Of the RTT. A median that exceeds another by this much contains a further round trip. */
const MIN_GAP_RATIO = 0.75;
/** At a lower RTT, the CPU time of a client or a server can be as long as a round trip. */
const MIN_RTT_MS = 10;

/** For each client and revision, the medians that are at least a round trip above the lowest that can be chosen. */
function findSlowMedians(result: Result, medians: Metric[]) {
  const groups = groupBy(medians, ({ target, measure, params }) => [
    measure,
    params,
    getTarget(result, target).protocol,
  ]);
  return groups.flatMap((group) => {
    const supported = group.filter(
      ({ target }) => !getTransport(getTarget(result, target).transport)?.isDeprecated,
    );
    const fastest = maxBy(supported, ({ value }) => -value) ?? group[0];
    const minSlowUs = fastest.value + MIN_GAP_RATIO * 1000 * getRttMs(result, fastest);
    return group.filter(({ value }) => value >= minSlowUs).map((slow) => ({ slow, fastest }));
  });
}

/**
 * Of the transports on which no client loses a round trip, the targets with the fewest round trips to a first result.
 * It takes the highest RTT at which the official clients were measured, or else the highest.
 */
export function decideForRemoteUsers(result: Result): Decision | undefined {
  const clientMedians = selectResultMetrics(result, 'sdk-clients', 'p50');
  const allCounts = selectResultMetrics(result, 'session-cost', 'roundTrips');
  const candidates = selectHealthyRows(result, [
    ...selectMedianLatency(result).medians,
    ...clientMedians,
    ...allCounts,
  ]).filter((metric) => getRttMs(result, metric) >= MIN_RTT_MS && !getTarget(result, metric.target).variant);
  const groups = groupByRtt(result, candidates);
  const metrics =
    groups.find((group) => group.some((metric) => clientMedians.includes(metric))) ?? groups[0] ?? [];
  const targets = listTargetNames(metrics).map((name) => getTarget(result, name));
  const [first] = targets;
  if (!first || new Set(targets.map(({ transport }) => transport)).size < 2) return undefined;

  const medians = metrics.filter(({ name }) => name === 'p50');
  const counts = metrics.filter(({ name }) => name === 'roundTrips');
  const slowMedians = findSlowMedians(result, medians);
  // A client that lacks one revision would lose the same round trips on that transport in any other.
  const slowTransports = slowMedians.map(({ slow }) => getTarget(result, slow.target).transport);
  const getCost = ({ name, transport }: typeof first) => [
    Number(getTransport(transport)?.isDeprecated),
    Number(slowTransports.includes(transport)),
    findByTarget(counts, name)?.value ?? Number.MAX_SAFE_INTEGER,
  ];
  const compareCosts = (a: number[], b: number[]) =>
    a.map((cost, index) => cost - Number(b[index])).find(Boolean) ?? 0;
  const [best = []] = groupBy(targets, getCost).sort(([a], [b]) => compareCosts(getCost(a), getCost(b)));

  const isChosen = ({ target }: Metric) => best.some(({ name }) => name === target);
  const [chosenCount] = counts.filter(isChosen);
  const higherCounts = counts.filter(({ value }) => chosenCount && value > chosenCount.value);
  const comparison = higherCounts.length > 0 ? `; slower targets take ${formatExtent(higherCounts)}` : '';
  const widest = maxBy(slowMedians, ({ slow, fastest }) => slow.value - fastest.value);
  const figures = [
    chosenCount && `A first result takes ${formatMetricValue(chosenCount)} round trips${comparison}`,
    widest &&
      `The ${widest.slow.params.client ?? 'driver'} client takes ${formatMetricValue(widest.slow)} a call on ${removeRttSuffix(widest.slow.target)}` +
        `${describeReconnection(result, widest.slow)}, against ${formatMetricValue(widest.fastest)} on ${removeRttSuffix(widest.fastest.target)}`,
    !chosenCount &&
      !widest &&
      'No client loses a round trip on the choice, against another supported transport',
  ].filter((sentence) => typeof sentence === 'string');
  const highestMedian = maxBy(medians.filter(isChosen), ({ value }) => value);
  const costs = [
    ...(highestMedian
      ? [`The median call takes up to ${formatMetricValue(highestMedian)}${formatRttClause(first)}`]
      : []),
    ...describeMissingProgress(best),
    ...(clientMedians.length === 0
      ? ['An official client can take more round trips: see --measure sdk-clients']
      : []),
  ];
  return { choice: formatAlternatives(best), figures, costs };
}
