import { isDeepStrictEqual } from 'node:util';
import { describeTargetFailure } from '../../analysis/outcome.ts';
import { groupBy } from '../../common/lists.ts';
import { formatList } from '../../common/text.ts';
import { compareUnpairedMetrics } from '../../results/comparisons.ts';
import type { Metric, Result } from '../../results/schema.ts';
import { buildBarChart, createBar } from '../charts/bars.ts';
import { type Block, createList, createProseTable, createSection, type Section } from '../document/model.ts';
import { capitalize, createMetricCell, describeParams, NOT_MEASURED, toSlug } from '../format.ts';
import { createFigureTable, removeStepMarks } from '../marks.ts';
import { hasEnoughSamples } from '../precision.ts';
import { assessDifference, sortBestFirst } from '../ranking.ts';
import { formatRatio } from '../ratios.ts';
import {
  findByTarget,
  listTargetNames,
  selectClosedLoops,
  selectResultMetrics,
  selectSharedStep,
} from '../select.ts';
import { createTargetCell } from '../tables.ts';
import { findMainMetric } from './generic.ts';
import { CONTENT_BUILDERS } from './measures.ts';
import { listRunSettings } from './method.ts';
import { createVerdictCell, groupByFault } from './resilience.ts';
import { selectMaxClientHttpRates } from './throughput.ts';

export const getResultLetter = (index: number): string =>
  index < 26 ? String.fromCharCode(65 + index) : `R${index + 1}`;

/** `param` selects the step: the one with its largest shared value. */
type ComparedMetric = [label: string, select: (result: Result) => Metric[], param?: string];

/** For the measures that have a section of their own. */
const COMPARED_METRICS: ComparedMetric[] = [
  ['median latency', (result) => selectResultMetrics(result, 'latency', 'p50'), 'clients'],
  ['p99 latency', (result) => selectResultMetrics(result, 'latency', 'p99'), 'clients'],
  ['throughput', (result) => selectClosedLoops(result, 'rate'), 'clients'],
  ['throughput on HTTP', selectMaxClientHttpRates, 'clients'],
  ['SDK overhead', (result) => selectResultMetrics(result, 'overhead', 'sdk')],
  ['capacity', (result) => selectResultMetrics(result, 'capacity', 'rate')],
  ['bandwidth', (result) => selectResultMetrics(result, 'payload', 'bandwidth'), 'bytes'],
  ['event delay', (result) => selectResultMetrics(result, 'streaming', 'eventDelayP50')],
  ['time to the first answer', (result) => selectResultMetrics(result, 'session-cost', 'connect')],
  ['memory per session', (result) => selectResultMetrics(result, 'session-cost', 'memoryPerSession')],
  ['tokens of the catalog', (result) => selectResultMetrics(result, 'catalog', 'tokens'), 'tools'],
  ['latency drift', (result) => selectResultMetrics(result, 'soak', 'latencyDrift')],
];

/** The main metric of every other measure. */
function listGenericMetrics(results: Result[]): ComparedMetric[] {
  const metrics = results
    .flatMap((result) => result.metrics)
    .filter(({ measure }) => !CONTENT_BUILDERS.has(measure));
  return groupBy(metrics, ({ measure }) => measure).map((group) => {
    const { measure, name } = findMainMetric(group) ?? group[0];
    return [`${measure}.${name}`, (result) => selectResultMetrics<string>(result, measure, name)];
  });
}

/** Compares each later result with the first. A row holds one metric for each result. */
function describeChanges(results: Result[], rows: (Metric | undefined)[][]): string {
  return results
    .slice(1)
    .map((result, index) => {
      const letter = getResultLetter(index + 1);
      if (result.plan.workloadHash !== results[0]?.plan.workloadHash)
        return `${letter} sent other work than A`;
      const outcomes = rows.flatMap(([first, ...later]) => {
        const other = later[index];
        if (!first || !other) return [];
        if (!isDeepStrictEqual(first.params, other.params)) return 'measured at another step';
        if ([results[0] ?? result, result].some((each) => describeTargetFailure(each, first.target)))
          return 'not judged, after errors or failed calls';
        if (![first, other].every(hasEnoughSamples)) return 'not judged, with too few calls';
        const [leader = first, follower = other] = sortBestFirst([first, other]);
        const outcome = {
          shown: leader === other ? 'better' : 'worse',
          exploratory: 'exploratory',
          noisy: 'too noisy to judge',
          similar: 'no clear difference',
          limited: 'no clear difference',
        }[assessDifference(leader, follower, compareUnpairedMetrics)];
        const ratio = rows.length === 1 && formatRatio(other, first, compareUnpairedMetrics);
        return ratio ? `${outcome}, at ${ratio} the value` : outcome;
      });
      const counts = groupBy(outcomes, (outcome) => outcome).map((group) => `${group[0]} on ${group.length}`);
      if (counts.length === 0) return `${letter} shares no target with A`;
      return `${letter} against A: ${outcomes.length > 1 ? `${formatList(counts)} of ${outcomes.length} targets` : outcomes[0]}`;
    })
    .join('; ');
}

function buildMetricSection(results: Result[], [label, select, param]: ComparedMetric): Section[] {
  const [first] = selectSharedStep(results.flatMap(select), param);
  if (!first) return [];
  // A result that lacks the shared step, as one with another --rate does, shows its own main step.
  const steps = results.map((result) => {
    const shared = select(result).filter(({ params }) => isDeepStrictEqual(params, first.params));
    return shared.length > 0 ? shared : selectSharedStep(select(result), param);
  });
  const isShared = ([key, value]: [string, unknown]) =>
    steps.flat().every(({ params }) => params[key] === value);
  const describeStep = ({ params }: Metric, predicate: typeof isShared) =>
    describeParams(Object.fromEntries(Object.entries(params).filter(predicate)));
  const labels = steps.map(([metric], index) =>
    [getResultLetter(index), metric && describeStep(metric, (param) => !isShared(param))]
      .filter(Boolean)
      .join(': '),
  );
  const targets = listTargetNames(steps.flat());
  const rows = targets.map((name) => steps.map((step) => findByTarget(step, name)));
  const bars = rows.flatMap((row) =>
    results.flatMap((result, index) => {
      const metric = row[index];
      return metric ? { ...createBar(result, metric), label: `${metric.target} · ${labels[index]}` } : [];
    }),
  );
  const cells = rows.map((row) => row.map(createMetricCell));
  const tableRows = targets.map((name, index) => [name, ...(cells[index] ?? [])]);
  const id = toSlug(label.toLowerCase());
  const topic = label.startsWith('p99') ? label : capitalize(label);
  const title = [topic, describeStep(first, isShared)].filter(Boolean).join(', ');
  const table = createFigureTable([title, ...labels], tableRows);
  const blocks = [...buildBarChart({ id, title }, topic, bars), table];
  return [createSection(id, topic, removeStepMarks(describeChanges(results, rows)), blocks)];
}

function buildVerdictSection(results: Result[]): Section[] {
  const verdicts = results.flatMap((result, index) =>
    groupByFault(result).flatMap(({ name, rows }) => rows.map((row) => ({ name, row, result, index }))),
  );
  const shared = groupBy(verdicts, ({ name, row }) => [row.target, name]).filter((group) => group.length > 1);
  if (shared.length === 0) return [];
  const changed = shared.filter((group) => group.some(({ row }) => row.verdict !== group[0].row.verdict));
  const rows = changed.map((group) => [
    createTargetCell(group[0].result, group[0].row.target, group[0].name),
    ...results.map((_, column) => createVerdictCell(group.find(({ index }) => index === column)?.row)),
  ]);
  const columns = ['Target and fault', ...results.map((_, index) => getResultLetter(index))];
  const headline = `Verdicts that differ: ${changed.length || 'none'} of the ${shared.length} that the results share`;
  const blocks: Block[] = rows.length > 0 ? [{ kind: 'table', columns, rows }] : [];
  return [createSection('verdicts', 'Resilience', headline, blocks)];
}

function buildSettingsSection(results: Result[]): Section {
  const settingMaps = results.map((result) => new Map(listRunSettings(result)));
  const rows = [...new Set(settingMaps.flatMap((settings) => [...settings.keys()]))]
    .map((name) => ({ name, values: settingMaps.map((settings) => settings.get(name)) }))
    .filter(({ name, values }) => name === 'Started' || new Set(values).size > 1);
  const causes = rows.map(({ name }) => name).filter((name) => name !== 'Started' && name !== 'Status');
  const caution =
    'Between runs made apart, a difference can also come from whatever else the machine was doing. The ab command rules that out.';
  const headline =
    causes.length > 0 ? `What differs between them: ${formatList(causes)}` : 'They share one set-up';
  const columns = ['Set-up', ...results.map((_, index) => getResultLetter(index))];
  const cells = rows.map(({ name, values }) => [name, ...values.map((value) => value ?? NOT_MEASURED)]);
  const blocks = [...createProseTable(columns, cells), ...createList([{ text: caution, tone: 'muted' }])];
  return createSection('results', 'The results', headline, blocks);
}

export function buildSideBySideSections(results: Result[]): Section[] {
  const compared = [...COMPARED_METRICS, ...listGenericMetrics(results)];
  const metricSections = compared.flatMap((metric) => buildMetricSection(results, metric));
  return [buildSettingsSection(results), ...metricSections, ...buildVerdictSection(results)];
}
