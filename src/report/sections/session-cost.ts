import { groupBy } from '../../common/lists.ts';
import type { Metric, Result } from '../../results/schema.ts';
import { buildBaselineTable } from '../baseline.ts';
import { buildBarChart, createBar } from '../charts/bars.ts';
import { buildSeriesChart } from '../charts/lines.ts';
import {
  describeRange,
  formatExtent,
  formatRatioClause,
  hasMultipleTransports,
  selectHealthyRows,
} from '../ranking.ts';
import {
  formatTargetList,
  getTarget,
  hasProcessPerSession,
  isOnHttp,
  selectResultMetrics,
} from '../select.ts';
import { buildMetricTable, buildTablesByParams } from '../tables.ts';
import type { SectionContent } from './generic.ts';
import { buildRoundTripContent } from './network.ts';

function describeByTransport(result: Result, metrics: Metric[], subject: string): string[] {
  if (metrics.length === 0) return [];
  const defaultMetrics = metrics.filter(({ target }) => !getTarget(result, target).variant);
  const stdio = defaultMetrics.filter((metric) => hasProcessPerSession(result, metric));
  const http = defaultMetrics.filter((metric) => isOnHttp(result, metric));
  const isSplit =
    hasMultipleTransports(result) &&
    selectHealthyRows(result, metrics).length === metrics.length &&
    stdio.length > 0 &&
    http.length > 0 &&
    stdio.length + http.length === defaultMetrics.length;
  if (!isSplit) return [`${subject} ${describeRange(result, metrics)}`];
  const [first, second, third] = defaultMetrics;
  const ratio = first && second && !third ? formatRatioClause(first, second) : '';
  return [`${subject} is ${formatExtent(stdio)} on stdio, and ${formatExtent(http)} on HTTP${ratio}`];
}

export function buildSessionCostContent(result: Result): SectionContent {
  const memory = selectResultMetrics(result, 'session-cost', 'memoryPerSession');
  const connects = selectResultMetrics(result, 'session-cost', 'connect');
  const processes = selectResultMetrics(result, 'session-cost', 'processesPerSession');
  const roundTrips = buildRoundTripContent(result);
  const sentences = [
    ...roundTrips.sentences,
    ...describeByTransport(result, memory, 'The memory of one more session'),
    ...describeByTransport(result, connects, 'The time from nothing to the first answer'),
  ];
  const basis = memory.some(({ caveats }) => caveats.includes('rss')) ? 'Resident' : 'Private';
  const blocks = [
    ...roundTrips.blocks,
    ...buildSeriesChart(result, 'session-cost.memory', {
      id: 'memory',
      title: 'Memory against open sessions',
      caption: `${basis} memory of every server process. The cost of a session is the slope of a straight line through these points.`,
      x: { title: 'Open sessions' },
      y: { title: `${basis} memory` },
    }),
    ...buildBarChart(
      {
        id: 'connect',
        title: 'From nothing to the first answer',
        caption: 'On stdio this includes starting the server. On HTTP the server is already running.',
      },
      'Time to the first answer',
      connects.map((metric) => createBar(result, metric)),
    ),
    ...buildMetricTable(result, [...connects, ...memory, ...processes]),
    ...buildBaselineTable(result, { 'First answer': connects, Memory: memory }),
  ];
  return { sentences, blocks };
}

export function buildSoakContent(result: Result): SectionContent {
  const drifts = selectResultMetrics(result, 'soak', 'latencyDrift');
  const tableMetrics = selectResultMetrics(result, 'soak', 'latencyDrift', 'failureRate', 'memoryPerSession');
  const problems = groupBy(
    result.findings.filter(({ measure, kind }) => measure === 'soak' && /-(leak|drift)$/.test(kind)),
    ({ kind }) => kind,
  ).map((group) => `${group[0].kind} on ${formatTargetList(group)}`);
  const sentences = [
    ...(problems.length > 0 ? [`The soak found ${problems.join('; ')}`] : []),
    ...(drifts.length > 0 ? [`The drift in latency over the soak ${describeRange(result, drifts)}`] : []),
    ...groupBy(selectResultMetrics(result, 'soak', 'memoryPerSession'), ({ params }) => params).map(
      (metrics) =>
        `The memory left behind by each ${metrics[0].params.sessions} session ${describeRange(result, metrics)}`,
    ),
  ];
  const buildChart = (name: string, id: string, title: string) =>
    buildSeriesChart(result, `soak.${name}`, {
      id,
      title: `${title} over time`,
      x: { title: 'Time since the soak began' },
      y: { title },
    });
  const blocks = [
    ...buildChart('p50', 'soak', 'Median latency'),
    ...buildChart('memory', 'soak-memory', 'Memory'),
    ...buildTablesByParams(result, tableMetrics),
  ];
  return { sentences, blocks };
}
