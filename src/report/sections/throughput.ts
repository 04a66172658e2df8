import { groupBy, maxBy } from '../../common/lists.ts';
import type { Metric, Result } from '../../results/schema.ts';
import { buildBaselineTable, selectBaselineStep } from '../baseline.ts';
import type { AxisOptions } from '../charts/encodings.ts';
import { buildLineChart, buildSeriesChart, createLinePoints } from '../charts/lines.ts';
import { describeParams } from '../format.ts';
import { describeComparison } from '../ranking.ts';
import {
  buildParamsKey,
  hasProcessPerSession,
  isOnHttp,
  selectClosedLoops,
  selectResultMetrics,
  selectSharedStep,
} from '../select.ts';
import { buildMetricTable, buildTargetTable } from '../tables.ts';
import type { SectionContent } from './generic.ts';
import { buildThroughputTimelines } from './timelines.ts';

const MIN_CURVE_POINT_COUNT = 3;

export function formatThroughputLabel(result: Result, step: Metric[]): string {
  const scope = step.every((rate) => isOnHttp(result, rate)) ? 'HTTP ' : '';
  return `${scope}throughput with ${describeParams(step[0]?.params ?? {})}`;
}

/** The rates at the highest client count that the HTTP targets share. A process per session allows fewer clients. */
export function selectMaxClientHttpRates(result: Result): Metric[] {
  const httpRates = selectClosedLoops(result, 'rate').filter((rate) => isOnHttp(result, rate));
  return selectSharedStep(httpRates, 'clients');
}

/** Of each target, in the step with its highest rate, where idle time adds the least. */
function listCpuPerCall(result: Result): Metric[] {
  const rates = selectResultMetrics(result, 'throughput', 'rate');
  const peaks = groupBy(rates, ({ target }) => target).flatMap(
    (steps) => maxBy(steps, ({ value }) => value) ?? [],
  );
  return selectResultMetrics(result, 'throughput', 'serverCpuPerCall').filter(({ target, params }) =>
    peaks.some((peak) => peak.target === target && buildParamsKey(peak.params) === buildParamsKey(params)),
  );
}

export function buildThroughputContent(result: Result): SectionContent {
  const rates = selectClosedLoops(result, 'rate');
  const counts = [...new Set(rates.map(({ params }) => Number(params.clients)))].sort((a, b) => a - b);
  const x: AxisOptions = {
    title: 'Clients',
    unit: 'count',
    log: true,
    ticks: counts.map((count) => [count, String(count)]),
  };
  const [shared, httpRates] = [selectSharedStep(rates, 'clients'), selectMaxClientHttpRates(result)];
  const steps = httpRates.every((rate) => shared.includes(rate)) ? [shared] : [httpRates, shared];
  const getSortKey = ({ params }: Metric) =>
    'inFlight' in params ? Number.MAX_VALUE : Number(params.clients);
  const tableMetrics = selectResultMetrics(result, 'throughput', 'rate').sort(
    (a, b) => getSortKey(a) - getSortKey(b),
  );
  const compared = selectBaselineStep(result, rates);
  const blocks = [
    ...buildLineChart(result, {
      id: 'throughput',
      title: 'Throughput against clients',
      caption:
        'Each client sends its next call when the last is answered. On stdio each has a server process of its own.',
      x,
      y: { title: 'Successful calls', unit: 'calls/s', log: true },
      points: createLinePoints(rates, 'clients'),
    }),
    ...groupBy(tableMetrics, (rate) => hasProcessPerSession(result, rate)).flatMap((rates) =>
      buildTargetTable(result, rates, ({ params }) => describeParams(params)),
    ),
    ...buildMetricTable(result, listCpuPerCall(result)),
    ...buildBaselineTable(result, { [`Rate, ${describeParams(compared[0]?.params ?? {})}`]: compared }),
    ...buildLineChart(result, {
      id: 'throughput-latency',
      title: 'Median latency against clients',
      caption:
        'Service time in the same closed loops. A client that is waiting sends nothing, so this understates the wait of callers who arrive at their own pace.',
      x,
      y: { title: 'Median latency', unit: 'us', log: true },
      points: createLinePoints(selectClosedLoops(result, 'p50'), 'clients'),
    }),
    ...buildThroughputTimelines(result),
  ];
  const sentences = steps.flatMap((step) =>
    describeComparison(result, step, formatThroughputLabel(result, step)),
  );
  return { sentences, blocks };
}

export function buildCapacityContent(result: Result): SectionContent {
  const rates = selectResultMetrics(result, 'capacity', 'rate');
  const sessions = selectResultMetrics(result, 'capacity', 'sessions');
  const y = { title: 'p99 latency', log: true };
  // At low rates a trial has too few calls for a p99.
  const lacksTail = result.series.some(
    ({ measure, name, points }) =>
      measure === 'capacity' && name === 'p99' && points.length < MIN_CURVE_POINT_COUNT,
  );
  const curve = lacksTail ? { name: 'p50', title: 'Median latency' } : { name: 'p99', title: y.title };
  const blocks = [
    ...buildSeriesChart(result, `capacity.${curve.name}`, {
      id: 'capacity',
      title: `${curve.title} against offered load`,
      caption:
        'Calls are sent on a schedule whether or not earlier ones were answered, and timed from when they were due.',
      x: { title: 'Offered load', log: true },
      y: { ...y, title: curve.title },
    }),
    ...buildSeriesChart(result, 'capacity.sessionsP99', {
      id: 'capacity-sessions',
      title: 'p99 latency against concurrent sessions',
      x: { title: 'Sessions', log: true },
      y,
    }),
    ...buildMetricTable(result, [...rates, ...sessions]),
  ];
  const sentences = [
    ...describeComparison(result, rates, 'call rate within the objective'),
    ...describeComparison(result, sessions, 'number of sessions within the objective'),
  ];
  return { sentences, blocks };
}
