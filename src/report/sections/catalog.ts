import { groupBy } from '../../common/lists.ts';
import { formatNumber } from '../../common/units.ts';
import { TOKENIZER } from '../../measures/catalog/definition.ts';
import type { Metric, Result } from '../../results/schema.ts';
import { buildBaselineTable } from '../baseline.ts';
import { buildLineChart, createLinePoints } from '../charts/lines.ts';
import { type Block, createParagraph, type Table } from '../document/model.ts';
import { createMetricCell, formatCount, formatMetricValue } from '../format.ts';
import { createFigureTable } from '../marks.ts';
import { selectHealthyRows } from '../ranking.ts';
import { createComparisonCells, formatRatio } from '../ratios.ts';
import { findByTarget, listTargetNames, selectResultMetrics } from '../select.ts';
import { buildStepTable, createTargetCell } from '../tables.ts';
import type { SectionContent } from './generic.ts';

const TOKEN_NOTE = `Sizes are of the tools as compact JSON. Tokens are counted with ${TOKENIZER}, and are an estimate for other tokenizers.`;
const EFFECTS = [
  { name: 'p50', label: 'a call', title: 'Median latency of a call' },
  { name: 'connect', label: 'the first answer', title: 'From nothing to the first answer' },
  { name: 'memoryPerSession', label: 'a session', title: 'Memory per session' },
] as const;

const isSwept = ({ params }: Metric) => 'tools' in params;
const getToolCount = ({ params }: Metric) => Number(params.tools);

/** The metrics at the lowest and the highest tool count, for each target that has both. */
function listSweeps(result: Result, name: (typeof EFFECTS)[number]['name']) {
  const metrics = selectHealthyRows(result, selectResultMetrics(result, 'catalog', name));
  const counts = selectResultMetrics(result, 'catalog', name).map(getToolCount);
  return groupBy(metrics, ({ target }) => target).flatMap((group) => {
    const [first, last] = [Math.min(...counts), Math.max(...counts)].map((count) =>
      group.find((metric) => getToolCount(metric) === count),
    );
    return first && last && first !== last ? { first, last } : [];
  });
}

/** Names the targets on which the catalog has the largest and the smallest effect. */
function describeEffect(result: Result, { name, label }: (typeof EFFECTS)[number]): string[] {
  const sweeps = listSweeps(result, name).sort(
    (a, b) => b.last.value / b.first.value - a.last.value / a.first.value,
  );
  const [largest, smallest = largest] = [sweeps[0], sweeps.at(-1)];
  if (!largest || !smallest) return [];
  const clauses = [...new Set([largest, smallest])].map(({ first, last }) => {
    const ratio = formatRatio(last, first);
    return `${formatMetricValue(last)} against ${formatMetricValue(first)} on ${first.target}${ratio ? `, ${ratio} as much` : ''}`;
  });
  const counts = `${formatCount(getToolCount(largest.last), 'tool')} instead of ${getToolCount(largest.first)}`;
  return [`With ${counts}, ${label} takes ${clauses.join('; and ')}`];
}

function describeSizes(result: Result, sizes: Metric[]): string[] {
  return groupBy(sizes, ({ target }) => target).map((metrics) => {
    const [count, bytes, tokens] = metrics;
    const subject = result.targets.length > 1 ? `The catalog of ${count.target}` : 'The catalog';
    const size =
      bytes && tokens && `, in ${formatMetricValue(bytes)} and about ${formatMetricValue(tokens)} tokens`;
    return `${subject} has ${formatCount(Math.round(count.value), 'tool')}${size ?? ''}`;
  });
}

function buildLargestToolsTable(result: Result): Table[] {
  const [tokens = [], bytes = [], totals = []] = (['toolTokens', 'toolBytes', 'tokens'] as const).map(
    (name) => selectResultMetrics(result, 'catalog', name),
  );
  const rows = groupBy(tokens, ({ target }) => target).flatMap((group) =>
    group
      .toSorted((a, b) => b.value - a.value)
      .map((metric) => {
        const { target, params, value } = metric;
        const total = findByTarget(totals, target)?.value ?? value;
        return [
          { text: String(params.name), detail: result.targets.length > 1 ? target : undefined },
          createMetricCell(metric),
          `${formatNumber((100 * value) / total, 2)}%`,
          createMetricCell(bytes.find((size) => size.target === target && size.params.name === params.name)),
        ];
      }),
  );
  const columns = ['Largest tools', 'Tokens', 'Of all tokens', 'Size'];
  return rows.length > 0 ? [{ kind: 'table', columns, rows }] : [];
}

/** A column for each tool count, and the ratio of the last to the first. */
function buildEffectBlocks(result: Result, { name, title }: (typeof EFFECTS)[number]): Block[] {
  const metrics = selectResultMetrics(result, 'catalog', name);
  const counts = [...new Set(metrics.map(getToolCount))].sort((a, b) => a - b);
  if (counts.length === 0) return [];
  const sweeps = listSweeps(result, name);
  const rows = listTargetNames(metrics).map((target) => {
    const cells = counts.map((count) =>
      createMetricCell(metrics.find((metric) => metric.target === target && getToolCount(metric) === count)),
    );
    const sweep = sweeps.find(({ first }) => first.target === target);
    const [ratio] = sweep ? createComparisonCells(sweep.last, sweep.first) : [createMetricCell(undefined)];
    return [createTargetCell(result, target), ...cells, ...(counts.length > 1 ? [ratio] : [])];
  });
  const columns = [
    title,
    ...counts.map((count) => formatCount(count, 'tool')),
    ...(counts.length > 1 ? ['Last ÷ first'] : []),
  ];
  const ticks = counts.map((count): [number, string] => [count, formatNumber(count, 7)]);
  const chart = buildLineChart(result, {
    id: `catalog-${name.toLowerCase()}`,
    title: `${title}, by the number of tools`,
    x: { title: 'Tools', unit: 'count', log: true, ticks },
    y: { title, unit: metrics[0]?.unit ?? 'us', log: true },
    points: counts.length > 1 ? createLinePoints(metrics, 'tools') : [],
  });
  return [...chart, createFigureTable(columns, rows)];
}

export function buildCatalogContent(result: Result): SectionContent {
  const metrics = selectResultMetrics(result, 'catalog', 'toolCount', 'bytes', 'tokens', 'listTime');
  if (metrics.length === 0) return { sentences: [], blocks: [] };
  const maxToolCount = Math.max(...metrics.filter(isSwept).map(getToolCount));
  const largest = metrics.filter((metric) => !isSwept(metric) || getToolCount(metric) === maxToolCount);
  const effects = EFFECTS.flatMap((effect) => describeEffect(result, effect));
  const unswept = metrics.filter((metric) => !isSwept(metric));
  const selectUnswept = (name: string) => unswept.filter((metric) => metric.name === name);
  return {
    sentences: [...effects, ...describeSizes(result, effects.length > 0 ? unswept : largest)],
    blocks: [
      ...EFFECTS.flatMap((effect) => buildEffectBlocks(result, effect)),
      ...buildStepTable(result, largest),
      ...buildLargestToolsTable(result),
      ...buildBaselineTable(result, { Tokens: selectUnswept('tokens'), Listing: selectUnswept('listTime') }),
      createParagraph(TOKEN_NOTE),
    ],
  };
}
