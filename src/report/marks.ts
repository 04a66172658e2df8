// A figure has at most one mark, and a caveat that covers part of a table is a note of that table.
import { groupBy } from '../common/lists.ts';
import { formatList } from '../common/text.ts';
import { CAVEATS, type CaveatKind } from '../results/findings.ts';
import { type Cell, type Table, toCell } from './document/model.ts';

const UNKNOWN_CAVEAT = { mark: '•', note: 'Limited by a finding; see "caveats" in the result file.' };

/** Replaces a percentile that has no call beyond it. */
export const TOO_FEW_CALLS = {
  mark: '—',
  note: 'Too few calls: p90 needs 10, p99 needs 100, and p99.9 needs 1,000.',
};

/** These follow from the kind of step or of server, so they tend to apply to a whole row or column. */
const STEP_CAVEATS: CaveatKind[] = ['core-contention', 'rss', 'uncollected-garbage', 'few-samples'];

/** Most serious first. Any other caveat follows these. */
const MARK_PRIORITY: CaveatKind[] = [
  'failed-calls',
  'overloaded',
  'driver-resources',
  'driver-limited',
  'emulator-limited',
  'latency-growth',
  'unsettled-warmup',
  'witness-gap',
  ...STEP_CAVEATS,
];

const getCaveat = (kind: string) => CAVEATS.get(kind) ?? UNKNOWN_CAVEAT;

/** The mark of the most serious of `caveats`, or an empty string. */
export function formatCaveatMark(caveats: CaveatKind[]): string {
  const sorted = [...MARK_PRIORITY.filter((kind) => caveats.includes(kind)), ...caveats];
  return sorted.map((kind) => getCaveat(kind).mark).find(Boolean) ?? '';
}

/** The legend for the caveat marks that appear in `texts`. */
export function listCaveatNotes(texts: string[]): string[] {
  const text = texts.join('');
  return [...CAVEATS.values(), UNKNOWN_CAVEAT, TOO_FEW_CALLS]
    .filter(({ mark }) => mark && text.includes(mark))
    .map(({ mark, note }) => `${mark} ${note}`);
}

/** For a sentence above a table of `createFigureTable`, whose notes state these caveats without their marks. */
export function removeStepMarks(sentence: string): string {
  return STEP_CAVEATS.reduce((text, kind) => text.replaceAll(getCaveat(kind).mark ?? '', ''), sentence);
}

interface Figure {
  cell: Cell;
  rowName: string;
  columnIndex: number;
}

/** A note that names more rows than this is harder to read than their marks. */
const MAX_NAMED_ROWS = 3;

/** The columns, and then the groups of rows, that have the caveat `kind`, each with a name for a note. */
function listCaveatRegions(columns: string[], figures: Figure[], kind: CaveatKind) {
  const hasKind = ({ cell }: Figure) => cell.caveats?.includes(kind);
  const formatRows = (group: Figure[]) => formatList(group.map(({ rowName }) => rowName));
  const formatColumns = (group: Figure[]) => formatList(group.map((each) => `${columns[each.columnIndex]}`));
  const wholeColumns = groupBy(figures, ({ columnIndex }) => columnIndex).flatMap((column) => {
    const [members, exceptions] = [column.filter(hasKind), column.filter((figure) => !hasKind(figure))];
    if (exceptions.length > MAX_NAMED_ROWS || exceptions.length >= members.length) return [];
    const suffix = exceptions.length > 0 ? ` (except ${formatRows(exceptions)})` : '';
    return { suffix, members };
  });
  const columnRegions = groupBy(wholeColumns, ({ suffix }) => suffix).map((group) => {
    const members = group.flatMap((column) => column.members);
    return { name: formatColumns(members) + group[0].suffix, members };
  });
  const covered = new Set(columnRegions.flatMap(({ members }) => members));
  const remaining = figures.filter((figure) => hasKind(figure) && !covered.has(figure));
  const rowRegions = groupBy(
    groupBy(remaining, ({ rowName }) => rowName),
    formatColumns,
  )
    .filter((rows) => rows.length <= MAX_NAMED_ROWS && rows.flat().length > 1)
    .map((rows) => ({
      name: `${formatColumns(rows[0])} of ${formatRows(rows.flat())}`,
      members: rows.flat(),
    }));
  return [...columnRegions, ...rowRegions];
}

/** A table with a note for each caveat of its figures. The first column names the row. */
export function createFigureTable(columns: string[], inputRows: Table['rows'], notes: string[] = []): Table {
  const rows = inputRows.map((row) => row.map((cell) => ({ ...toCell(cell) })));
  const figures = rows.flatMap((row) => {
    const rowName = `${row[0]?.text}${row[0]?.detail ? ` (${row[0].detail})` : ''}`;
    return row.flatMap((cell, columnIndex) => (cell.caveats ? { cell, rowName, columnIndex } : []));
  });
  const regionNotes = STEP_CAVEATS.flatMap((kind) => {
    const regions = listCaveatRegions(columns, figures, kind);
    for (const { cell } of regions.flatMap(({ members }) => members)) {
      const { text, caveats = [] } = cell;
      cell.caveats = caveats.filter((each) => each !== kind);
      cell.text = text.replace(formatCaveatMark(caveats), formatCaveatMark(cell.caveats));
    }
    const names = regions.map(({ name }) => name).join('; ');
    return names ? `${getCaveat(kind).note.replace(/\.$/, '')}: ${names}.` : [];
  });
  const legend = listCaveatNotes(rows.flatMap((row) => row.slice(1).map(({ text }) => text)));
  return { kind: 'table', columns, rows, notes: [...notes, ...regionNotes, ...legend] };
}
