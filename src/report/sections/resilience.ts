import { groupBy, maxBy } from '../../common/lists.ts';
import { formatList } from '../../common/text.ts';
import { formatQuantity } from '../../common/units.ts';
import type { Resilience, Result, Verdict } from '../../results/schema.ts';
import { buildTimelineChart } from '../charts/bars.ts';
import {
  type Cell,
  createCollapsedSection,
  createList,
  createProseTable,
  type Section,
  type Table,
  type Tone,
} from '../document/model.ts';
import {
  describeParams,
  formatCount,
  formatHeading,
  formatOccurrences,
  NOT_MEASURED,
  toSlug,
} from '../format.ts';
import { selectHealthyRows } from '../ranking.ts';
import { formatTargetList, listTargetNames, sortByTarget } from '../select.ts';
import { createTargetCell } from '../tables.ts';
import type { SectionContent } from './generic.ts';

const TONES: Record<Verdict, Tone> = {
  'not-applicable': 'muted',
  ok: 'good',
  degraded: 'warning',
  broken: 'bad',
};

export function createVerdictCell(row: Resilience | undefined): Cell {
  if (!row) return NOT_MEASURED;
  return { text: row.verdict === 'not-applicable' ? 'n/a' : row.verdict, tone: TONES[row.verdict] };
}

interface FaultGroup {
  id: string;
  name: string;
  rows: Resilience[];
}

/** Params are part of a group's name only if a target has several rows for that fault. */
export function groupByFault(result: Result): FaultGroup[] {
  return groupBy(sortByTarget(result, result.resilience), ({ fault }) => fault)
    .sort(([a], [b]) => result.resilience.indexOf(a) - result.resilience.indexOf(b))
    .flatMap((rows) => {
      const name = rows[0].fault === 'none' ? 'no fault' : rows[0].fault;
      if (new Set(rows.map(({ target }) => target)).size === rows.length) return { name, rows };
      return groupBy(rows, ({ params }) => params).map((group) => ({
        name: `${name} ${describeParams(group[0].params)}`.trim(),
        rows: group,
      }));
    })
    .map((fault, index) => ({ ...fault, id: `fault-${index + 1}-${toSlug(fault.name)}` }));
}

const MAX_FAULT_COLUMNS = 7;

/** The spaces let a target's name wrap above a narrow column. */
const toWrappableHeading = (target: string) => target.replace(/(?=@\d{4}-|\+[a-z]+$)/g, ' ');

/** Many faults, on fewer targets, become the rows. A target to which no fault applies is left out. */
function buildVerdictMatrix(result: Result, faultGroups: FaultGroup[]): Table {
  const applied = result.resilience.filter(({ verdict }) => verdict !== 'not-applicable');
  const targets = listTargetNames(sortByTarget(result, applied.length > 0 ? applied : result.resilience));
  const createCell = ({ id, rows }: FaultGroup, name: string): Cell => ({
    ...createVerdictCell(rows.find(({ target }) => target === name)),
    link: id,
  });
  if (faultGroups.length > Math.max(targets.length, MAX_FAULT_COLUMNS)) {
    const columns = ['Fault', ...targets.map(toWrappableHeading)];
    const rows = faultGroups.map((fault) => [fault.name, ...targets.map((name) => createCell(fault, name))]);
    return { kind: 'table', columns, rows };
  }
  const rows = targets.map((name) => [
    createTargetCell(result, name),
    ...faultGroups.map((fault) => createCell(fault, name)),
  ]);
  return { kind: 'table', columns: ['Target', ...faultGroups.map(({ name }) => name)], rows };
}

function buildEvidenceTable(rows: Resilience[]): Table[] {
  const observed = rows.filter(({ evidence }) => Object.keys(evidence).length > 0);
  const keys = [...new Set(observed.flatMap(({ evidence }) => Object.keys(evidence)))];
  if (keys.length === 0) return [];
  const formatEvidence = (key: string, value?: number) => {
    if (value === undefined) return '–';
    return key.endsWith('Us') ? formatQuantity(value, 'us', 2) : formatQuantity(value, 'count', 7);
  };
  const columns = ['Evidence', ...observed.map(({ target }) => toWrappableHeading(target))];
  const tableRows = keys.map((key) => [
    formatHeading(key.replace(/Us$/, '')).replace(/^Http(?=\d)/, 'HTTP '),
    ...observed.map(({ evidence }) => formatEvidence(key, evidence[key])),
  ]);
  return [{ kind: 'table', columns, rows: tableRows }];
}

function buildFaultSection(result: Result, { id, name, rows }: FaultGroup): Section[] {
  const counts = formatOccurrences(rows.map((row) => createVerdictCell(row).text));
  const settings = rows
    .filter(({ verdict }) => verdict !== 'not-applicable')
    .map(({ proxy, params }) =>
      [proxy && `proxy ${proxy}`, describeParams(params)].filter(Boolean).join(', '),
    );
  const toCells = (row: Resilience) => [
    createTargetCell(result, row.target),
    createVerdictCell(row),
    row.reason,
  ];
  const notes = [...new Set(settings)].filter(Boolean).map((setting) => `Set-up: ${setting}.`);
  const remedies = groupBy(rows, ({ remedy }) => remedy ?? '').flatMap((group) =>
    group[0].remedy ? { lead: `Remedy for ${formatTargetList(group)}:`, text: group[0].remedy } : [],
  );
  return createCollapsedSection(id, `${name}: ${counts.join(', ')}`, [
    ...buildTimelineChart({ id, title: `Timeline: ${name}` }, rows),
    ...createProseTable(['Target', 'Verdict', 'What the clients saw'], rows.map(toCells), notes),
    ...createList(remedies),
    ...buildEvidenceTable(rows),
  ]);
}

/** Compares only the targets with the most applicable faults, since few faults apply to stdio. */
function formatHeadline(result: Result): string {
  const applied = result.resilience.filter(
    ({ fault, verdict }) => fault !== 'none' && verdict !== 'not-applicable',
  );
  const byTarget = groupBy(selectHealthyRows(result, applied), ({ target }) => target);
  const faultCount = maxBy(byTarget, ({ length }) => length)?.length;
  if (applied.length === 0) return 'No fault applied to these targets';
  if (!faultCount) return 'No target is ranked, since each had an error or failed calls';
  const targetCounts = byTarget
    .filter(({ length }) => length === faultCount)
    .map((rows) => {
      const countVerdicts = (verdict: Verdict) => rows.filter((row) => row.verdict === verdict).length;
      return { target: rows[0].target, broken: countVerdicts('broken'), degraded: countVerdicts('degraded') };
    })
    .sort((a, b) => b.broken - a.broken || b.degraded - a.degraded);
  const ranks = groupBy(targetCounts, ({ broken, degraded }) => [broken, degraded]);
  const clauses = [...new Set([ranks[0], ranks.at(-1)])].flatMap((group) => {
    if (!group) return [];
    const [{ broken, degraded }] = group;
    const effects = [broken && `broken by ${broken}`, degraded && `degraded by ${degraded}`].filter(Boolean);
    const targets = formatList(group.map(({ target }) => target).sort());
    return `${targets} ${group.length > 1 ? 'were' : 'was'} ${effects.join(' and ') || 'harmed by none'}`;
  });
  return `Of ${formatCount(faultCount, 'fault')}, ${clauses.join('; ')}`;
}

export function buildResilienceContent(result: Result): SectionContent {
  const faultGroups = groupByFault(result);
  if (faultGroups.length === 0) return { sentences: [], blocks: [] };
  const sections = faultGroups.flatMap((fault) => buildFaultSection(result, fault));
  const sentences = [
    formatHeadline(result),
    'Broken: over 10% of first attempts failed under a persistent fault, or service did not return after a transient fault',
    'Degraded: a call failed or was sent again, a handshake was repeated, or events were lost, repeated or late',
  ];
  return { sentences, blocks: [buildVerdictMatrix(result, faultGroups), ...sections] };
}
