import { sum } from 'simple-statistics';
import { getTransport } from '../../client/transports/definitions.ts';
import { formatList } from '../../common/text.ts';
import type { Metric, Resilience, Result } from '../../results/schema.ts';
import { type Cell, createProseTable, createSection, type Section, type Table } from '../document/model.ts';
import { capitalize, describeParams, formatMetricValue } from '../format.ts';
import { listCaveatNotes } from '../marks.ts';
import {
  assessDifference,
  getPeerName,
  hasMultipleRevisions,
  hasMultipleTransports,
  listPeerGroups,
  type PeerGroup,
  rankPeers,
  selectHealthyRows,
  selectPeerCandidates,
} from '../ranking.ts';
import { createComparisonCells } from '../ratios.ts';
import { selectMedianLatency } from '../sections/latency.ts';
import { selectMaxClientHttpRates } from '../sections/throughput.ts';
import {
  findByTarget,
  getTarget,
  hasProcessPerSession,
  hasUserTarget,
  selectResultMetrics,
  sortByTarget,
} from '../select.ts';
import { type Decision, describeMissingProgress, formatAlternatives } from './decision.ts';
import { decideForRemoteUsers } from './remote-users.ts';

const getTargetTransport = (result: Result, { target }: Metric) =>
  getTransport(getTarget(result, target).transport);

/** Behind an emulated network, a figure describes the network more than the transport. */
function selectUndelayed(result: Result, metrics: Metric[]): Metric[] {
  return metrics.filter(({ target }) => !getTarget(result, target).network);
}

/** Such as `3.3× as high (3.0–3.6)`. The value of `metric` where no ratio can be stated. */
function formatRelativeValue(metric: Metric, baseline: Metric): string {
  const [{ text, detail, caveats }] = createComparisonCells(metric, baseline);
  return caveats ? `${text} as high${detail ? ` (${detail})` : ''}` : formatMetricValue(metric);
}

function describePair(result: Result, subject: string, first: Metric, second: Metric): string {
  const [firstName, secondName] = [first, second].map((metric) => getPeerName(result, metric));
  return `${subject} ${formatMetricValue(first)} on ${firstName}, and ${formatRelativeValue(second, first)} on ${secondName}`;
}

/** The best of `group` if it is significantly better than every other, or else those that it does not beat. */
function chooseAmongPeers(result: Result, group: PeerGroup) {
  const { unbeaten, runnerUp, evidence } = rankPeers(group);
  const chosen = evidence === 'exploratory' ? [group[0]] : [group[0], ...unbeaten];
  const names = chosen.map((metric) => getPeerName(result, metric)).join(' or ');
  const text = 'no clear difference';
  const choice: Cell = {
    shown: { text: names },
    exploratory: { text: names, detail: 'exploratory: one round' },
    similar: { text, detail: names },
    noisy: { text, detail: `${names}; needs more rounds` },
    limited: { text, detail: `${names}; a caveat limits the comparison` },
  }[evidence];
  return { choice, chosen, runnerUp };
}

function describeSessionCost(result: Result, metric: Metric): string[] {
  const [connect, memory] = (['connect', 'memoryPerSession'] as const).map((name) =>
    findByTarget(selectResultMetrics(result, 'session-cost', name), metric.target),
  );
  const amounts = [
    ...(hasProcessPerSession(result, metric) ? ['a process'] : []),
    ...(memory ? [formatMetricValue(memory)] : []),
    ...(connect ? [`${formatMetricValue(connect)} to start`] : []),
  ];
  return amounts.length > 0
    ? [`A session on ${getPeerName(result, metric)} takes ${formatList(amounts)}`]
    : [];
}

/** A local user's default is stdio, so a comparison without it decides nothing. */
function decideForLocalUser(result: Result): Decision | undefined {
  const { medians, label } = selectMedianLatency(result);
  const released = medians.filter((median) => !getTargetTransport(result, median)?.isDraft);
  const group = listPeerGroups(result, selectUndelayed(result, released)).find((peers) =>
    peers.some((median) => hasProcessPerSession(result, median)),
  );
  if (!group) return undefined;
  const { choice, runnerUp } = chooseAmongPeers(result, group);
  return {
    choice,
    figures: [describePair(result, `${capitalize(label)} is`, group[0], runnerUp)],
    costs: describeSessionCost(result, group[0]),
    revision: getTarget(result, group[0].target).protocol,
  };
}

/** Only HTTP targets compete, since a process per session cannot be shared. A deprecated one is never chosen. */
function decideForSharedService(result: Result): Decision | undefined {
  // A bridge or a failed target may lack the higher client counts, and must not lower that of the others.
  const metrics = selectPeerCandidates(result, selectUndelayed(result, result.metrics));
  const [group] = listPeerGroups(result, selectMaxClientHttpRates({ ...result, metrics }));
  const deprecated = group?.find((rate) => getTargetTransport(result, rate)?.isDeprecated);
  const [best, second, ...others] =
    group?.filter((rate) => !getTargetTransport(result, rate)?.isDeprecated) ?? [];
  if (!best) return undefined;
  const { choice, chosen, runnerUp } = second
    ? chooseAmongPeers(result, [best, second, ...others])
    : { choice: getPeerName(result, best), chosen: [best], runnerUp: undefined };
  const subject = `Throughput with ${describeParams(best.params)} is`;
  const figures = runnerUp ? [describePair(result, subject, best, runnerUp)] : [];
  const costs = [
    ...describeSessionCost(result, best),
    ...describeMissingProgress(chosen.map(({ target }) => getTarget(result, target))),
  ];
  if (deprecated && !runnerUp)
    figures.push(`${describePair(result, subject, best, deprecated)}, which is deprecated`);
  else if (deprecated && assessDifference(deprecated, best) === 'shown') {
    const [{ text }] = createComparisonCells(deprecated, best);
    costs.push(`Deprecated ${getPeerName(result, deprecated)} is ${text} as fast`);
  }
  return { choice, figures, costs, revision: getTarget(result, best.target).protocol };
}

/** Such as `12 of 31`. */
function formatFailedAttempts(rows: Resilience[]): string {
  const sumEvidence = (key: string) => sum(rows.map(({ evidence }) => evidence[key] ?? 0));
  return `${sumEvidence('firstAttemptsFailed')} of ${sumEvidence('calls')}`;
}

/** The median latency of the first of `chosen` that has a target of the same transport among `rejected`. */
function describeLatencyCost(result: Result, chosen: Resilience[], rejected: Resilience[]): string[] {
  const { medians } = selectMedianLatency(result);
  const selectMedians = (rows: Resilience[]) =>
    rows.flatMap(({ target }) => findByTarget(medians, target) ?? []);
  const getTransportName = ({ target }: Metric) => getTarget(result, target).transport;
  for (const median of selectMedians(chosen)) {
    const other = selectMedians(rejected).find((each) => getTransportName(each) === getTransportName(median));
    if (other && assessDifference(other, median) === 'shown' && other.value < median.value)
      return [`Median latency is ${formatRelativeValue(median, other)} as on ${other.target}`];
  }
  return [];
}

function decideForReplicas(result: Result): Decision | undefined {
  const selectRows = (fault: string, ...verdicts: string[]) =>
    selectHealthyRows(result, sortByTarget(result, result.resilience))
      .filter((row) => row.fault === fault && verdicts.includes(row.verdict))
      .filter(({ target }) => !getTarget(result, target).variant);
  const [unaffected, affected] = [
    selectRows('round-robin', 'ok'),
    selectRows('round-robin', 'degraded', 'broken'),
  ];
  const [counts, otherCounts] = [unaffected, affected]
    .filter(({ length }) => length > 0)
    .map(formatFailedAttempts);
  if (!counts) return undefined;
  const figures = [
    `Under round-robin routing, ${counts} calls met a failure${otherCounts ? `, against ${otherCounts} on the others` : ''}`,
  ];
  const sticky = selectRows('sticky', 'ok').filter((row) =>
    affected.some(({ target }) => target === row.target),
  );
  const formatChoice = (rows: Resilience[]) => {
    const targets = rows.map(({ target }) => getTarget(result, target));
    const supported = targets.filter(({ transport }) => !getTransport(transport)?.isDeprecated);
    return formatAlternatives(supported.length > 0 ? supported : targets);
  };
  if (unaffected.length === 0) {
    if (sticky.length === 0) {
      const isStickyMeasured = selectRows('sticky', 'degraded', 'broken').length >= affected.length;
      const detail = isStickyMeasured ? undefined : 'without sticky routing, which was not measured';
      return { choice: { text: 'none of these targets', detail }, figures, costs: [] };
    }
    const choice = { text: formatChoice(sticky), detail: 'with sticky routing' };
    return { choice, figures, costs: ['The load balancer must route by session'] };
  }
  const costs = describeLatencyCost(result, unaffected, affected);
  if (affected.length > 0 && sticky.length === affected.length) figures.push('Those need sticky routing');
  return { choice: formatChoice(unaffected), figures, costs };
}

/** Variants are no candidates, unless the run has only one, as with `--implementation python-sdk`. */
function removeSoleVariant(result: Result): Result {
  if (new Set(result.targets.map(({ variant }) => variant)).size > 1) return result;
  return { ...result, targets: result.targets.map(({ variant, ...target }) => target) };
}

/** Has a row for each situation that was measured. `networkResult` decides for remote users. */
export function buildDecisionTable(runResult: Result, networkResult = runResult): Table[] {
  const result = removeSoleVariant(runResult);
  if (!hasMultipleTransports(result)) return [];
  const situations = [
    { text: 'One local user', decision: decideForLocalUser(result) },
    { text: 'A shared service', decision: decideForSharedService(result) },
    { text: 'Replicas behind a load balancer', decision: decideForReplicas(result) },
    {
      text: 'Remote users',
      decision: decideForRemoteUsers(removeSoleVariant(networkResult)),
      remedy: ' (run --scenario network)',
    },
  ];
  const rows = situations.flatMap(({ text, decision }) => {
    if (!decision) return [];
    const { choice, figures, costs, revision } = decision;
    const detail = revision && hasMultipleRevisions(result) ? `revision ${revision}` : undefined;
    return [[{ text, detail }, choice, figures.join('. '), costs.join('. ')]];
  });
  const notes = listCaveatNotes(
    situations.flatMap(({ decision }) => (decision ? [...decision.figures, ...decision.costs] : [])),
  );
  const undecided = situations.filter(({ decision }) => !decision);
  if (undecided.length > 0 && !hasUserTarget(result))
    notes.push(
      `This run does not decide: ${undecided.map(({ text, remedy = '' }) => text.toLowerCase() + remedy).join('; ')}.`,
    );
  return createProseTable(['Situation', 'Choice', 'Deciding figure', 'What it costs'], rows, notes);
}

export function buildDecisionSection(result: Result): Section[] {
  return buildDecisionTable(result).map((table) =>
    createSection('decision', 'Decision', 'Which transport to choose', [table]),
  );
}
