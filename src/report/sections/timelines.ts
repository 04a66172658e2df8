import { groupBy, maxBy } from '../../common/lists.ts';
import { formatList } from '../../common/text.ts';
import { isBreakdown } from '../../results/identity.ts';
import type { Result, Timeline } from '../../results/schema.ts';
import type { AxisOptions } from '../charts/encodings.ts';
import { buildTimeChart, type TimeAxis, type TimeSeries } from '../charts/timelines.ts';
import { type Block, createCollapsedSection } from '../document/model.ts';
import { describeParams } from '../format.ts';
import { buildParamsKey, formatTargetList, listTargetNames, sortByTarget } from '../select.ts';

/** A step is charted if one of its rounds has this many intervals. */
const MIN_INTERVAL_COUNT = 6;

/** The lines of more targets cannot be told apart. */
const MAX_TARGET_COUNT = 12;

/** With more rounds than this, only steps are separated. */
const MAX_BOUNDARY_COUNT = 50;

const selectTimelines = (result: Result, measure: string): Timeline[] =>
  sortByTarget(result, result.timelines ?? []).filter((row) => row.measure === measure && !isBreakdown(row));

/** Every step of the latency measure, in order of load. */
export function buildLatencyTimelines(result: Result): Block[] {
  const timelines = selectTimelines(result, 'latency').toSorted(
    ({ params: a }, { params: b }) =>
      Number(a.clients) - Number(b.clients) || Number(a.rate) - Number(b.rate) || 0,
  );
  const steps = groupBy(timelines, ({ params }) => buildParamsKey(params));
  return buildTimelineBlocks(result, 'latency', steps);
}

/** The closed loop with the most clients of each target. A process per session allows fewer clients. */
export function buildThroughputTimelines(result: Result): Block[] {
  const closedLoops = selectTimelines(result, 'throughput').filter(({ params }) => !('inFlight' in params));
  const step = groupBy(closedLoops, ({ target }) => target).flatMap((rows) => {
    const maxClients = maxBy(rows, ({ params }) => Number(params.clients))?.params.clients;
    return rows.filter(({ params }) => params.clients === maxClients);
  });
  return buildTimelineBlocks(result, 'throughput', [step]);
}

type PositionedTimeline = Timeline & { startUs: number };

/** Lays out steps, and their rounds, end to end. A round is as long as its longest timeline. */
function layOutRounds(steps: Timeline[][]): { timelines: PositionedTimeline[]; axis: TimeAxis } {
  const timelines: PositionedTimeline[] = [];
  const axis: TimeAxis = { endUs: 0, boundaries: [] };
  for (const step of steps) {
    const rounds = groupBy(step, ({ round }) => round).sort(([a], [b]) => a.round - b.round);
    const stride = rounds.length * steps.length > MAX_BOUNDARY_COUNT ? rounds.length : 1;
    for (const [index, round] of rounds.entries()) {
      if (axis.endUs > 0 && index % stride === 0)
        axis.boundaries.push({ timeUs: axis.endUs, isStepStart: index === 0 });
      timelines.push(...round.map((timeline) => ({ ...timeline, startUs: axis.endUs })));
      for (const { target, objectiveFailedAtUs } of round) {
        if (objectiveFailedAtUs !== undefined)
          axis.failures = [...(axis.failures ?? []), { target, timeUs: axis.endUs + objectiveFailedAtUs }];
      }
      axis.endUs += Math.max(...round.map(({ elapsedUs }) => elapsedUs));
    }
  }
  return { timelines, axis };
}

type Points = TimeSeries['points'];

/** Each value at the middle of its interval. */
function listPoints({ intervalUs, elapsedUs }: Timeline, values: (number | null)[] = []): Points {
  return values.flatMap((value, index): Points => {
    const endUs = Math.min(elapsedUs, (index + 1) * intervalUs);
    return value === null ? [] : [[(index * intervalUs + endUs) / 2, value]];
  });
}

/** Leaves out a last interval of under half the length, over which a rate or a CPU ratio is mostly rounding error. */
function countFullIntervals({ ok, intervalUs, elapsedUs }: Timeline): number {
  const lastUs = elapsedUs - (ok.length - 1) * intervalUs;
  return ok.length > 1 && lastUs < intervalUs / 2 ? ok.length - 1 : ok.length;
}

/** Per second. The calls of a short last interval are counted with the interval before it. */
function listRatePoints(timeline: Timeline, counts: number[]): Points {
  const { intervalUs, elapsedUs } = timeline;
  const lastIndex = countFullIntervals(timeline) - 1;
  const rates = counts.slice(0, lastIndex + 1).map((count, index) => {
    if (index < lastIndex) return (1e6 * count) / intervalUs;
    const remainingCount = counts.slice(index).reduce((sum, each) => sum + each, 0);
    const remainingUs = elapsedUs - index * intervalUs;
    return remainingUs > 0 ? (1e6 * remainingCount) / remainingUs : null;
  });
  return listPoints(timeline, rates);
}

/** Such as `1 client`, or `4 clients on a; 64 clients on b and c`. */
function describeStep(step: Timeline[]): string {
  const loads = groupBy(step, ({ params }) => buildParamsKey(params));
  return loads
    .map((rows) => describeParams(rows[0].params) + (loads.length > 1 ? ` on ${formatTargetList(rows)}` : ''))
    .join('; ');
}

function buildTimelineBlocks(result: Result, measure: string, allSteps: Timeline[][]): Block[] {
  // A list of rates is charted whole, however short its steps are.
  const hasRisingRate = measure === 'latency' && Boolean(result.plan.rates ?? result.plan.ramp);
  const steps = allSteps.filter(
    (step) => hasRisingRate || step.some(({ ok }) => ok.length >= MIN_INTERVAL_COUNT),
  );
  const { timelines, axis } = layOutRounds(steps);
  if (timelines.length === 0 || listTargetNames(timelines).length > MAX_TARGET_COUNT) return [];
  const loads = steps.map(describeStep).filter(Boolean);
  const context = [
    loads.length > 0 && `With ${loads.join(', then ')}.`,
    axis.boundaries.length > 0 &&
      `Vertical lines separate ${formatList(axis.boundaries.map(({ isStepStart }) => (isStepStart ? 'steps' : 'rounds')))}.`,
    axis.failures && 'A dashed line marks where the objective first failed.',
  ];
  const listSeries = (
    name: string,
    getPoints: (timeline: Timeline) => Points,
    style: Pick<TimeSeries, 'isThin' | 'marker'> = { marker: 'highest' },
  ) =>
    timelines.map((timeline): TimeSeries => {
      const { target, params, round, startUs } = timeline;
      const label = [`round ${round + 1}`, describeParams(params)].filter(Boolean).join(', ');
      return { target, name, label, startUs, points: getPoints(timeline), ...style };
    });
  const buildChart = (id: string, title: string, note: string, y: AxisOptions, lines: TimeSeries[]) =>
    buildTimeChart(result, {
      id: `${measure}-timeline-${id}`,
      title: `${title} over time`,
      caption: [note, ...context].filter(Boolean).join(' '),
      heightPx: id === 'latency' ? 240 : 140,
      x: axis,
      y,
      lines,
    });

  // With several targets, colour identifies the target, and a third line for each would be unreadable.
  const hasOneTarget = result.targets.length === 1;
  const latencyChart = buildChart(
    'latency',
    'Latency',
    `${hasOneTarget ? 'Of the calls that succeeded in each interval; p99 needs 100 of them.' : 'Thick lines are the median of each interval, and thin lines its slowest successful call.'} A pause is a spike.`,
    { title: 'Latency', unit: 'us', log: true },
    [
      ...listSeries('max', (row) => listPoints(row, row.max), { isThin: true, marker: 'highest' }),
      ...(hasOneTarget ? listSeries('p99', (row) => listPoints(row, row.p99), { isThin: true }) : []),
      ...listSeries('p50', (row) => listPoints(row, row.p50), {}),
    ],
  );
  const rateChart = buildChart(
    'rate',
    'Successful calls',
    `By the interval in which they ended.${hasRisingRate ? ' The thin line is the offered rate.' : ''}`,
    { title: 'Rate', unit: 'calls/s' },
    hasRisingRate
      ? [
          ...listSeries('offered', (row) => listPoints(row, row.offeredRate), { isThin: true }),
          ...listSeries('achieved', (row) => listRatePoints(row, row.ok)),
        ]
      : listSeries('lowest rate', (row) => listRatePoints(row, row.ok), { marker: 'lowest' }),
  );
  const failingTargets = listTargetNames(timelines.filter(({ failed }) => failed.some((count) => count > 0)));
  const failureChart = buildChart(
    'failures',
    'Failed calls',
    'By the interval in which they ended, on the targets that had any.',
    { title: 'Failed', unit: 'calls/s' },
    listSeries('most failures', (row) =>
      failingTargets.includes(row.target) ? listRatePoints(row, row.failed) : [],
    ),
  );
  const cpuChart = buildChart(
    'cpu',
    'Server CPU',
    '100% is one full core.',
    { title: 'CPU', unit: 'ratio' },
    listSeries('highest CPU', (row) =>
      listPoints(row, row.serverCpuRatio?.slice(0, countFullIntervals(row))),
    ),
  );
  const memoryChart = buildChart(
    'memory',
    'Server memory',
    '',
    { title: 'Resident memory', unit: 'bytes' },
    listSeries('highest memory', (row) => listPoints(row, row.serverMemoryBytes)),
  );
  return [
    ...latencyChart,
    ...rateChart,
    ...failureChart,
    ...createCollapsedSection(`${measure}-resources`, 'Server CPU and memory', [...cpuChart, ...memoryChart]),
  ];
}
