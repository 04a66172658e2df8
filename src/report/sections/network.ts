// The parts of a report that show round trips: the waterfall, and the official clients.
import { groupBy, maxBy } from '../../common/lists.ts';
import { formatNumber } from '../../common/units.ts';
import { DRIVER_CLIENT } from '../../measures/sdk-clients/definition.ts';
import type { Metric, Result } from '../../results/schema.ts';
import { removeRttSuffix } from '../../targets/target.ts';
import { buildBarChart, createBar } from '../charts/bars.ts';
import { buildWaterfallChart } from '../charts/waterfall.ts';
import { formatMetricValue, formatRttClause } from '../format.ts';
import { describeRange, formatExtent, selectHealthyRows } from '../ranking.ts';
import { findByTarget, getRttMs, getTarget, selectResultMetrics } from '../select.ts';
import { buildStepTable, buildTargetTable } from '../tables.ts';
import type { SectionContent } from './generic.ts';

/** Below this, a client reuses its connections, and has replaced one by chance. */
const MIN_CONNECTIONS_PER_CALL = 0.5;

/** Highest RTT first. */
export function groupByRtt(result: Result, metrics: Metric[]) {
  return groupBy(metrics, (metric) => getRttMs(result, metric)).sort(
    ([a], [b]) => getRttMs(result, b) - getRttMs(result, a),
  );
}

export function buildRoundTripContent(result: Result): SectionContent {
  const select = (...names: Parameters<typeof selectResultMetrics<'session-cost'>>[2][]) =>
    selectResultMetrics(result, 'session-cost', ...names);
  const counts = selectHealthyRows(result, select('roundTrips'));
  const charts = groupByRtt(result, select('stepTime')).flatMap((stepTimes, index) =>
    buildWaterfallChart(
      {
        id: `waterfall-${index + 1}`,
        title: `From no connection to a first result${formatRttClause(getTarget(result, stepTimes[0].target))}`,
        caption: 'A second connection is opened when an event stream occupies the first.',
      },
      stepTimes,
    ),
  );
  const figures = select(
    'roundTrips',
    'firstResult',
    'idleRoundTrips',
    'idleCall',
    'recoveryRoundTrips',
    'recovery',
  );
  return {
    sentences:
      counts.length > 0
        ? [`A first result, with the tool list, takes ${formatExtent(counts)} round trips`]
        : [],
    blocks: [...charts, ...buildTargetTable(result, figures)],
  };
}

function findClientMetric(
  result: Result,
  name: 'p50' | 'connectionsPerCall',
  target: string,
  client: unknown,
) {
  const metrics = selectResultMetrics(result, 'sdk-clients', name);
  return findByTarget(
    metrics.filter(({ params }) => params.client === client),
    target,
  );
}

/** Such as `, and opens a connection for each call`. Empty for a client that reuses its connections. */
export function describeReconnection(result: Result, { target, params }: Metric): string {
  const count = findClientMetric(result, 'connectionsPerCall', target, params.client)?.value ?? 0;
  if (count < MIN_CONNECTIONS_PER_CALL) return '';
  const text = formatNumber(count, 2);
  return `, and opens ${text === '1' ? 'a connection' : `${text} connections`} for each call`;
}

export function buildSdkClientsContent(result: Result): SectionContent {
  const medians = selectResultMetrics(result, 'sdk-clients', 'p50');
  const pairs = selectHealthyRows(result, medians).flatMap((median) => {
    const driver = findClientMetric(result, 'p50', median.target, DRIVER_CLIENT);
    return driver && driver !== median ? { median, driver } : [];
  });
  const widest = maxBy(pairs, ({ median, driver }) => median.value - driver.value);
  const headline = widest && [
    `Furthest from the driver is the ${widest.median.params.client} client on ${widest.median.target}: its median call takes ` +
      `${formatMetricValue(widest.median)} against ${formatMetricValue(widest.driver)}${describeReconnection(result, widest.median)}`,
  ];
  const ranges = groupBy(medians, ({ params }) => params.client).map(
    (metrics) =>
      `The median call of the ${metrics[0].params.client} client ${describeRange(result, metrics)}`,
  );
  const charts = groupByRtt(result, medians).flatMap((metrics, index) =>
    buildBarChart(
      {
        id: `sdk-clients-${index + 1}`,
        title: `The median call of each client${formatRttClause(getTarget(result, metrics[0].target))}`,
      },
      'Median latency',
      metrics.map((metric) => ({
        ...createBar(result, metric),
        label: `${removeRttSuffix(metric.target)}, ${metric.params.client}`,
      })),
    ),
  );
  const figures = selectResultMetrics(result, 'sdk-clients', 'p50', 'connect', 'connectionsPerCall');
  return {
    sentences: [...(headline ?? []), ...ranges],
    blocks: [...charts, ...buildStepTable(result, figures)],
  };
}
