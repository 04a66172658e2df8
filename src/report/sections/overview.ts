// The main figures of every target, and their ratios to the baseline.
import { groupBy } from '../../common/lists.ts';
import { getBaselineName } from '../../results/comparisons.ts';
import type { Metric, Result } from '../../results/schema.ts';
import { selectBaselineStep } from '../baseline.ts';
import { getTargetColour } from '../charts/encodings.ts';
import { buildRatioChart, type RatioGroup } from '../charts/ratios.ts';
import { type Cell, type Chart, createSection, type Section, type Table } from '../document/model.ts';
import { capitalize, describeParams, formatMetricValue } from '../format.ts';
import { createFigureTable } from '../marks.ts';
import { selectHealthyRows } from '../ranking.ts';
import { computeSupportedRatio, createComparisonCells } from '../ratios.ts';
import {
  buildParamsKey,
  findByTarget,
  getTarget,
  hasProcessPerSession,
  listTargetNames,
  selectClosedLoops,
  selectResultMetrics,
  selectSharedStep,
  sortByTarget,
} from '../select.ts';
import { createTargetCell, createTargetMetricCell } from '../tables.ts';
import { selectMedianLatency } from './latency.ts';

/** The measures that the overview draws on. */
export const MAIN_MEASURES = ['latency', 'throughput', 'session-cost'] as const;

/** With many targets, the chart has only the first metrics, so that it stays near the height of a screen. */
const MAX_BAR_COUNT = 48;

const COMPACT_HEADINGS: Record<string, string> = {
  'Median latency': 'p50',
  'p99 latency': 'p99',
  Throughput: 'Rate',
  'To first answer': 'First answer',
  'Memory per session': 'Session memory',
};

const selectSessionCosts = (result: Result) => ({
  'To first answer': selectResultMetrics(result, 'session-cost', 'connect'),
  'Memory per session': selectResultMetrics(result, 'session-cost', 'memoryPerSession'),
});

/** The healthy targets of one step, each with the baseline's metric. */
function pairWithBaseline(result: Result, step: Metric[]) {
  const healthy = selectHealthyRows(result, step);
  const baseline = findByTarget(healthy, getBaselineName(result) ?? '');
  return healthy.flatMap((metric) => (baseline && metric !== baseline ? { metric, baseline } : []));
}

function buildRatioGroup(result: Result, title: string, metrics: Metric[]): RatioGroup {
  const step = selectBaselineStep(result, metrics);
  const bars = pairWithBaseline(result, step).flatMap(({ metric, baseline }) => {
    const ratio = computeSupportedRatio(metric, baseline);
    if (!ratio) return [];
    const { target } = metric;
    const [{ text, detail }] = createComparisonCells(metric, baseline);
    const hover = `${target}: ${text}${detail ? ` (${detail})` : ''}, ${formatMetricValue(metric)} against ${formatMetricValue(baseline)}`;
    return { target, colour: getTargetColour(getTarget(result, target)), ratio, text, hover };
  });
  return { heading: [title, describeParams(step[0]?.params ?? {})].filter(Boolean).join(', '), bars };
}

export function buildOverviewChart(result: Result): Chart[] {
  const groups = Object.entries({
    'Median latency': selectResultMetrics(result, 'latency', 'p50'),
    Throughput: selectClosedLoops(result, 'rate'),
    ...selectSessionCosts(result),
  })
    .map(([title, metrics]) => buildRatioGroup(result, title, metrics))
    .filter(({ bars }) => bars.length > 0);
  const groupCount = Math.max(1, Math.floor(MAX_BAR_COUNT / (groups[0]?.bars.length ?? 1)));
  const visible = groups.slice(0, groupCount);
  const hasRate = visible.some(({ heading }) => heading.startsWith('Throughput'));
  const hasInterval = visible.some(({ bars }) => bars.some(({ ratio }) => ratio.low !== undefined));
  const text = {
    id: 'overview',
    title: `Ratio to ${getBaselineName(result)}`,
    caption: `${hasRate ? 'Higher is better for throughput, and lower otherwise' : 'Lower is better'}.${hasInterval ? ' The line at the end of a bar is its 95% interval, from paired rounds.' : ''}`,
  };
  return buildRatioChart(text, 'Ratio', visible);
}

/** `isCompact` fits a terminal: the only interval is that of the median's ratio to the baseline. */
export function buildOverviewTable(result: Result, { isCompact = false } = {}): Table[] {
  const { medians, label } = selectMedianLatency(result);
  const latencyStep = buildParamsKey(medians[0]?.params ?? {});
  // A process per session allows fewer clients.
  const rateSteps = groupBy(selectClosedLoops(result, 'rate'), (rate) =>
    hasProcessPerSession(result, rate),
  ).map((rates) => selectSharedStep(rates, 'clients'));
  const columns = Object.entries({
    [capitalize(label)]: medians,
    'p99 latency': selectResultMetrics(result, 'latency', 'p99').filter(
      ({ params }) => buildParamsKey(params) === latencyStep,
    ),
    Throughput: rateSteps.flat(),
    ...selectSessionCosts(result),
  }).filter(([, metrics]) => metrics.length > 0);
  if (columns.length === 0) return [];

  const pairs = isCompact ? pairWithBaseline(result, medians) : [];
  const createRatioCell = (name: string): Cell => {
    const pair = pairs.find(({ metric }) => metric.target === name);
    if (pair) return createComparisonCells(pair.metric, pair.baseline)[0];
    return { text: name === getBaselineName(result) ? 'baseline' : '' };
  };
  const measured = columns.flatMap(([, metrics]) => metrics);
  const rows = listTargetNames(sortByTarget(result, measured)).map((name) => {
    const cells = columns
      .map(([, metrics]) => createTargetMetricCell(result, name, findByTarget(metrics, name)))
      .map((cell): Cell => (isCompact ? { ...cell, detail: undefined } : cell));
    if (pairs.length > 0) cells.splice(1, 0, createRatioCell(name));
    return [createTargetCell(result, name), ...cells];
  });
  const headings = columns.map(([heading]) => (isCompact && COMPACT_HEADINGS[heading]) || heading);
  if (pairs.length > 0) headings.splice(1, 0, 'Ratio to baseline');
  const loads = rateSteps.flatMap(([rate]) => {
    if (!rate) return [];
    const scope = hasProcessPerSession(result, rate) ? ' on stdio' : ' on HTTP';
    return describeParams(rate.params) + (rateSteps.length > 1 ? scope : '');
  });
  const notes = loads.length > 0 ? [`Throughput is with ${loads.join(', and ')}.`] : [];
  return [createFigureTable(['Target', ...headings], rows, notes)];
}

/** No section unless a target can be compared with the baseline. The table would repeat that of a single measure. */
export function buildOverviewSection(result: Result): Section[] {
  const measureCount = MAIN_MEASURES.filter((measure) => result.plan.measures.includes(measure)).length;
  return buildOverviewChart(result).map((chart) =>
    createSection('overview', 'Overview', 'Each target against the baseline', [
      chart,
      ...(measureCount > 1 ? buildOverviewTable(result) : []),
    ]),
  );
}
