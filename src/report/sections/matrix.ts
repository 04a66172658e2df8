// The same tools on each implementation, by transport.
import { describeTargetFailure } from '../../analysis/outcome.ts';
import { TRANSPORT_NAMES } from '../../client/transports/definitions.ts';
import { groupBy } from '../../common/lists.ts';
import type { Metric, Result } from '../../results/schema.ts';
import {
  type Cell,
  createProseTable,
  createSection,
  type Section,
  type Table,
  toCell,
} from '../document/model.ts';
import { createMetricCell, describeParams } from '../format.ts';
import { type ImplementationResult, splitByImplementation } from '../implementations.ts';
import { createFigureTable, removeStepMarks } from '../marks.ts';
import { describeRange, selectHealthyRows } from '../ranking.ts';
import { createComparisonCells } from '../ratios.ts';
import {
  buildParamsKey,
  findByTarget,
  selectClosedLoops,
  selectResultMetrics,
  selectSharedStep,
} from '../select.ts';
import { selectMedianLatency } from './latency.ts';

/** One implementation at one revision, in one variant. */
interface MatrixRow {
  label: string;
  revision: string;
  variant?: string;
  /** By transport. */
  targetNames: Map<string, string>;
}

const NOT_RUN: Cell = { text: 'not run', tone: 'muted' };
const NOT_RUN_NOTE =
  'Not run: the implementation lacks that transport at that revision, or the run did not select it.';
/** Every built-in implementation has both. */
const RATIO_TRANSPORTS = { numerator: 'http-stream', denominator: 'stdio' };

function listRows(parts: ImplementationResult[]): MatrixRow[] {
  return parts.flatMap(({ label, result }) => {
    // From the name, since a target that never answered has no observed transport.
    const targets = result.targets.map(({ name, variant }) => {
      const [transport = '', revision = ''] = name.split(/[@+]/);
      return { name, variant, transport, revision };
    });
    return groupBy(targets, ({ revision, variant }) => [revision, variant]).map((group) => ({
      label,
      revision: group[0].revision,
      variant: group[0].variant,
      targetNames: new Map(group.map(({ transport, name }) => [transport, name])),
    }));
  });
}

function createValueCell(result: Result, metrics: Metric[], targetName?: string): Cell {
  if (targetName === undefined) return NOT_RUN;
  const cell = createMetricCell(findByTarget(metrics, targetName));
  return describeTargetFailure(result, targetName) ? { ...cell, detail: 'had errors', tone: 'bad' } : cell;
}

/** Undefined unless the row has a healthy median on both transports. */
function compareTransports(result: Result, medians: Metric[], row: MatrixRow) {
  const healthy = selectHealthyRows(result, medians);
  const [http, stdio] = Object.values(RATIO_TRANSPORTS).map((transport) =>
    findByTarget(healthy, row.targetNames.get(transport) ?? ''),
  );
  return (
    http && stdio && { row, ratio: http.value / stdio.value, cell: createComparisonCells(http, stdio)[0] }
  );
}

/** Each column shows the step that its targets share, with the most clients. */
function buildMatrix(
  result: Result,
  allRows: MatrixRow[],
  title: string,
  metrics: Metric[],
  getRatioCell?: (row: MatrixRow) => Cell,
): Table[] {
  const isMeasured = ({ targetNames }: MatrixRow) =>
    targetNames.values().some((name) => findByTarget(metrics, name));
  // A variant may exist for one measure only.
  const rows = allRows.filter((row) => !row.variant || isMeasured(row));
  if (!rows.some(isMeasured)) return [];
  const columns = TRANSPORT_NAMES.flatMap((transport) => {
    const names = rows.flatMap(({ targetNames }) => targetNames.get(transport) ?? []);
    const step = selectSharedStep(
      metrics.filter(({ target }) => names.includes(target)),
      'clients',
    );
    return names.length > 0 ? { transport, step, params: step[0]?.params ?? {} } : [];
  });
  const stepKeys = new Set(
    columns.flatMap(({ step, params }) => (step.length > 0 ? buildParamsKey(params) : [])),
  );
  const sharedStep =
    stepKeys.size === 1 && describeParams(columns.find(({ step }) => step.length > 0)?.params ?? {});
  const cells = rows.map((row) => [
    { text: row.label, detail: [row.revision, row.variant].filter(Boolean).join(', ') },
    ...columns.map(({ transport, step }) => createValueCell(result, step, row.targetNames.get(transport))),
    ...(getRatioCell ? [getRatioCell(row)] : []),
  ]);
  const headings = [
    [title, sharedStep].filter(Boolean).join(', '),
    ...columns.map(({ transport, params }) =>
      [transport, stepKeys.size > 1 && describeParams(params)].filter(Boolean).join(', '),
    ),
    ...(getRatioCell ? [Object.values(RATIO_TRANSPORTS).join(' ÷ ')] : []),
  ];
  return [createFigureTable(headings, cells)];
}

function buildVersionTable(parts: ImplementationResult[]): Table[] {
  const rows = parts.map(({ label, result }) => {
    // A server that this package's own dependencies run has the versions of the result.
    const versions = result.targets[0]?.versions ?? result.versions;
    return [
      label,
      Object.entries(versions)
        .map((entry) => entry.join(' '))
        .join(', ') || 'not stated',
    ];
  });
  return createProseTable(['Implementation', 'Versions that were run'], rows);
}

/** With `isBrief`, only the matrix of latency. No section for a single implementation. */
export function buildMatrixSection(result: Result, { isBrief = false } = {}): Section[] {
  const parts = splitByImplementation(result);
  if (parts.filter(({ hasSdk }) => hasSdk).length < 2) return [];
  const rows = listRows(parts);
  const { medians, label } = selectMedianLatency(result);
  const ratios = rows.flatMap((row) => compareTransports(result, medians, row) ?? []);
  const getRatioCell = (row: MatrixRow) => ratios.find((each) => each.row === row)?.cell ?? { text: '' };
  const tables = [
    ...buildMatrix(result, rows, 'Median latency', medians, ratios.length > 0 ? getRatioCell : undefined),
    ...buildMatrix(result, rows, 'Throughput', selectClosedLoops(result, 'rate')),
    ...buildMatrix(result, rows, 'To first answer', selectResultMetrics(result, 'session-cost', 'connect')),
    ...buildMatrix(
      result,
      rows,
      'Memory per session',
      selectResultMetrics(result, 'session-cost', 'memoryPerSession'),
    ),
  ].slice(0, isBrief ? 1 : undefined);
  const [first] = tables;
  if (!first) return [];
  if (first.rows.flat().some((cell) => toCell(cell).text === NOT_RUN.text)) first.notes?.push(NOT_RUN_NOTE);

  const sdkLabels = parts.flatMap((part) => (part.hasSdk ? part.label : []));
  const headlined = ratios
    .filter(({ row }) => !row.variant && sdkLabels.includes(row.label))
    .sort((a, b) => a.ratio - b.ratio);
  const extremes = [headlined[0], headlined.at(-1)].map(
    (each) => `${each?.cell.text} (${each?.row.label}, ${each?.row.revision})`,
  );
  const directMedians = medians.filter(({ target }) =>
    rows.some((row) => row.targetNames.values().some((name) => name === target)),
  );
  const headline =
    headlined.length > 1
      ? `A call on ${RATIO_TRANSPORTS.numerator} takes from ${extremes.join(' to ')} as long as on ${RATIO_TRANSPORTS.denominator}`
      : directMedians.length > 0
        ? `The ${label} ${describeRange(result, directMedians)}`
        : 'Each implementation, by transport';
  return [
    createSection('implementations', 'Implementations', removeStepMarks(headline), [
      ...tables,
      ...(isBrief ? [] : buildVersionTable(parts)),
    ]),
  ];
}
