// A bridge or a user's gateway, against the direct route to the same server.
import { getBaselineName } from '../../results/comparisons.ts';
import type { Metric, Result } from '../../results/schema.ts';
import { type Cell, createProseTable, createSection, type Section, type Table } from '../document/model.ts';
import { capitalize, createMetricCell, describeParams, formatCount, NOT_MEASURED } from '../format.ts';
import { listCaveatNotes } from '../marks.ts';
import { selectHealthyRows } from '../ranking.ts';
import { createComparisonCells } from '../ratios.ts';
import {
  findByTarget,
  listTargetNames,
  selectClosedLoops,
  selectResultMetrics,
  selectSharedStep,
} from '../select.ts';
import { createTargetCell } from '../tables.ts';
import type { SectionContent } from './generic.ts';

interface RoutePair {
  target: string;
  direct: string;
}

/** A user's targets are paired with the baseline, if the run has tested what they forward. */
function listRoutePairs(result: Result): RoutePair[] {
  const baseline = result.plan.measures.includes('forwarding') ? getBaselineName(result) : undefined;
  return result.targets.flatMap(({ name, reference, direct = reference ? undefined : baseline }) =>
    direct && direct !== name ? { target: name, direct } : [],
  );
}

/** At the step that both routes share, with the most clients. */
function selectPair(metrics: Metric[], { target, direct }: RoutePair) {
  const step = selectSharedStep(
    metrics.filter((metric) => metric.target === target || metric.target === direct),
    'clients',
  );
  return { bridged: findByTarget(step, target), direct: findByTarget(step, direct) };
}

function createPairCell(metrics: Metric[], pair: RoutePair): Cell {
  const { bridged, direct } = selectPair(metrics, pair);
  const step = bridged?.measure === 'throughput' && describeParams(bridged.params);
  const detail = [direct && `direct: ${createMetricCell(direct).text}`, step].filter(Boolean).join(', ');
  return { ...createMetricCell(bridged), detail };
}

/** Undefined unless both routes are healthy. */
function compareLatency(result: Result, pair: RoutePair): { cell: Cell; addedUs: number } | undefined {
  const medians = selectHealthyRows(result, selectResultMetrics(result, 'latency', 'p50'));
  const { bridged, direct } = selectPair(medians, pair);
  return (
    bridged &&
    direct && { cell: createComparisonCells(bridged, direct)[1], addedUs: bridged.value - direct.value }
  );
}

function buildCostTable(result: Result, pairs: RoutePair[]): Table[] {
  const columns = Object.entries({
    'Median latency': selectResultMetrics(result, 'latency', 'p50'),
    Rate: selectClosedLoops(result, 'rate'),
    'To first answer': selectResultMetrics(result, 'session-cost', 'connect'),
    'Memory per session': selectResultMetrics(result, 'session-cost', 'memoryPerSession'),
    'Processes per session': selectResultMetrics(result, 'session-cost', 'processesPerSession'),
  }).filter(([, metrics]) => metrics.length > 0);
  if (columns.length === 0) return [];
  const rows = pairs.map((pair) => [
    createTargetCell(result, pair.target, `direct: ${pair.direct}`),
    compareLatency(result, pair)?.cell ?? NOT_MEASURED,
    ...columns.map(([, metrics]) => createPairCell(metrics, pair)),
  ]);
  const notes = listCaveatNotes(
    rows.flatMap((row) => row.slice(1).map(({ text, detail }) => `${text}${detail}`)),
  );
  return [
    {
      kind: 'table',
      columns: ['Target', 'Added latency', ...columns.map(([heading]) => heading)],
      rows,
      notes,
    },
  ];
}

export function buildBridgesSection(result: Result): Section[] {
  const pairs = listRoutePairs(result);
  const blocks = pairs.length > 0 ? buildCostTable(result, pairs) : [];
  if (blocks.length === 0) return [];
  const added = pairs
    .flatMap((pair) => {
      const comparison = compareLatency(result, pair);
      return comparison ? { ...pair, ...comparison } : [];
    })
    .sort((a, b) => a.addedUs - b.addedUs);
  const extremes = [...new Set([...added.slice(0, 1), ...added.slice(-1)])];
  const range = extremes.map(({ cell, target }) => `${cell.text} on ${target}`).join(', and by ');
  const isBridged = result.targets.some(({ direct }) => direct);
  const subject = isBridged ? 'the direct route' : getBaselineName(result);
  const headline = range
    ? `Against ${subject}, the median latency changes by ${range}`
    : `Each target against ${subject}`;
  return [createSection('bridges', isBridged ? 'Bridges' : 'Against the baseline', headline, blocks)];
}

const findValue = (
  result: Result,
  target: string,
  name: 'progressEvents' | 'abortedRatio' | 'unansweredRatio',
) => findByTarget(selectResultMetrics(result, 'forwarding', name), target)?.value;

function createProgressCell(result: Result, target: string, direct?: string): Cell {
  const count = findValue(result, target, 'progressEvents');
  const directCount = direct === undefined ? undefined : findValue(result, direct, 'progressEvents');
  if (count === undefined) return NOT_MEASURED;
  if (!directCount) return { text: formatCount(count, 'event') };
  const detail = `${count} of ${formatCount(directCount, 'event')}`;
  if (count >= directCount) return { text: 'forwarded', detail, tone: 'good' };
  return count > 0
    ? { text: 'forwarded in part', detail, tone: 'warning' }
    : { text: 'lost', detail, tone: 'bad' };
}

function createCancellationCell(result: Result, target: string, direct?: string): Cell {
  const isHonoured = (name: string) =>
    findValue(result, name, 'abortedRatio') ?? findValue(result, name, 'unansweredRatio');
  const aborted = findValue(result, target, 'abortedRatio');
  if (aborted === undefined)
    return isHonoured(target)
      ? { text: 'no result arrived', detail: 'the server was not observed' }
      : NOT_MEASURED;
  if (aborted)
    return { text: direct ? 'forwarded' : 'honoured', detail: 'the tool was aborted', tone: 'good' };
  // A server that ignores a cancellation on the direct route shows nothing about the bridge.
  const text = direct && isHonoured(direct) ? 'lost' : 'not honoured';
  return { text, detail: 'the tool ran to its end', tone: text === 'lost' ? 'bad' : 'warning' };
}

export function buildForwardingContent(result: Result): SectionContent {
  const pairs = listRoutePairs(result);
  const targets = listTargetNames(selectResultMetrics(result, 'forwarding', 'progressEvents'));
  const outcomes = targets.map((target) => {
    const direct = pairs.find((pair) => pair.target === target)?.direct;
    const progress = createProgressCell(result, target, direct);
    return { target, direct, progress, cancellation: createCancellationCell(result, target, direct) };
  });
  const paired = outcomes.filter(({ direct }) => direct);
  const describeOutcome = (key: 'progress' | 'cancellation') => {
    const groups = Map.groupBy(paired.length > 0 ? paired : outcomes, (outcome) => outcome[key].text);
    const clauses = [...groups].map(([text, group]) =>
      groups.size === 1
        ? text
        : `${text} on ${group.length === 1 ? group[0]?.target : formatCount(group.length, 'target')}`,
    );
    return `${capitalize(key)}: ${clauses.join(', ')}`;
  };
  const rows = outcomes.map(({ target, progress, cancellation }) => [
    createTargetCell(result, target),
    progress,
    cancellation,
  ]);
  return {
    sentences: rows.length > 0 ? [`${describeOutcome('progress')}. ${describeOutcome('cancellation')}`] : [],
    blocks: createProseTable(['Target', 'Progress', 'Cancellation'], rows),
  };
}
