import { getTransport } from '../../client/transports/definitions.ts';
import { groupBy } from '../../common/lists.ts';
import { formatList } from '../../common/text.ts';
import type { Metric, Resilience, Result, TargetInfo } from '../../results/schema.ts';
import {
  type Cell,
  createCollapsedSection,
  createProseTable,
  createSection,
  type Section,
  type Table,
} from '../document/model.ts';
import { formatCount, formatMetricValue, formatOccurrences, NOT_MEASURED, toSlug } from '../format.ts';
import { splitByImplementation } from '../implementations.ts';
import { listCaveatNotes } from '../marks.ts';
import {
  assessDifference,
  describeSpread,
  formatExtent,
  listPeerGroups,
  mayBeBetter,
  mayBeWorse,
  selectHealthyRows,
} from '../ranking.ts';
import { formatRatio } from '../ratios.ts';
import { formatTargetList, getTarget, hasUserTarget, selectResultMetrics } from '../select.ts';
import { formatThroughputLabel, selectMaxClientHttpRates } from './throughput.ts';

const TONES = { confirmed: 'good', refuted: 'bad', inconclusive: 'warning' } as const;

/** One test of a claim. A claim can hold for one target or revision and fail for another. */
interface ClaimTest {
  verdict: keyof typeof TONES;
  evidence: string;
}

const toVerdict = (confirmed: boolean, refuted: boolean): ClaimTest['verdict'] =>
  confirmed ? 'confirmed' : refuted ? 'refuted' : 'inconclusive';

const isStdio = ({ transport }: TargetInfo) => getTransport(transport)?.processPerSession === true;
const isHttp = ({ transport }: TargetInfo) => getTransport(transport)?.supportsProxy === true;
const isStreamable = ({ transport }: TargetInfo) => getTransport(transport)?.responsePerCall === true;
const isLegacy = ({ transport }: TargetInfo) => getTransport(transport)?.streamIsSession === true;
const usesEventStream = ({ transport }: TargetInfo) =>
  getTransport(transport)?.eventStreamNames.some((name) => name === transport) === true;

function filterByTarget<T extends { target: string }>(
  result: Result,
  items: T[],
  predicate: (target: TargetInfo) => boolean,
): T[] {
  return selectHealthyRows(result, items).filter((item) => {
    const target = getTarget(result, item.target);
    return !getTransport(target.transport)?.isDraft && predicate(target);
  });
}

function selectRoundTrips(result: Result): Metric[] {
  return selectResultMetrics(result, 'latency', 'p50').filter(
    ({ params }) => params.clients === 1 && !('rate' in params),
  );
}

const describeUncertainty = ({ low }: Metric) =>
  low === undefined ? '; one round is exploratory' : '; too uncertain to tell';

const NEGLIGIBLE_LATENCY_US = 1000;

function checkStdioLatency(result: Result): ClaimTest[] {
  return filterByTarget(result, selectRoundTrips(result), isStdio).map((median) => {
    const { low = 0, high = Number.POSITIVE_INFINITY } = median;
    const verdict = toVerdict(
      high < NEGLIGIBLE_LATENCY_US && !mayBeWorse(median),
      low >= NEGLIGIBLE_LATENCY_US && !mayBeBetter(median),
    );
    const suffix = verdict === 'inconclusive' ? describeUncertainty(median) : '';
    return { verdict, evidence: `The median ${describeSpread([median])}${suffix}` };
  });
}

const WIDE_MARGIN_FACTOR = 2;

function checkStdioMargin(result: Result): ClaimTest[] {
  return listPeerGroups(result, selectRoundTrips(result)).flatMap((group) => {
    const [stdio] = filterByTarget(result, group, isStdio);
    const others = filterByTarget(result, group, (target) => !isStdio(target));
    const [runnerUp] = others;
    if (!stdio || !runnerUp) return [];
    const limit = {
      ...stdio,
      value: stdio.value * WIDE_MARGIN_FACTOR,
      rounds: stdio.rounds.map((us) => us && us * WIDE_MARGIN_FACTOR),
    };
    const verdict = toVerdict(
      others.every((other) => assessDifference(limit, other) === 'shown'),
      others.some((other) => assessDifference(other, limit) === 'shown'),
    );
    const ratio = formatRatio(runnerUp, stdio);
    const evidence = `The fastest other, ${runnerUp.target}, takes ${ratio ? `${ratio} as long: ` : ''}${formatMetricValue(runnerUp)} against ${formatMetricValue(stdio)}`;
    return { verdict, evidence: evidence + (verdict === 'inconclusive' ? describeUncertainty(stdio) : '') };
  });
}

function checkProcessCount(result: Result): ClaimTest[] {
  const counts = selectResultMetrics(result, 'session-cost', 'processesPerSession');
  const [stdio, http] = [filterByTarget(result, counts, isStdio), filterByTarget(result, counts, isHttp)];
  if (stdio.length === 0 || http.length === 0) return [];
  const isConfirmed = stdio.every(({ value }) => value > 0.9) && http.every(({ value }) => value < 0.1);
  const evidence = `Processes added by a session: ${formatExtent(stdio)} on stdio, ${formatExtent(http)} on HTTP`;
  return [{ verdict: isConfirmed ? 'confirmed' : 'refuted', evidence }];
}

function checkStreamableSpeed(result: Result): ClaimTest[] {
  const rates = selectMaxClientHttpRates(result);
  const comparisons = [
    ['median latency with 1 client', selectRoundTrips(result)],
    [formatThroughputLabel(result, rates), rates],
  ] as const;
  return comparisons.flatMap(([label, metrics]) =>
    listPeerGroups(result, metrics).flatMap((group) => {
      const [legacy] = filterByTarget(result, group, isLegacy);
      const modes = filterByTarget(result, group, isStreamable);
      const [best] = modes;
      if (!legacy || !best) return [];
      const verdict = toVerdict(
        modes.some((mode) => assessDifference(mode, legacy) === 'shown'),
        modes.every((mode) => assessDifference(legacy, mode) === 'shown'),
      );
      const figures = [...modes, legacy].map((metric) => `${formatMetricValue(metric)} on ${metric.target}`);
      const suffix = verdict === 'inconclusive' ? describeUncertainty(best) : '';
      return { verdict, evidence: `The ${label} is ${formatList(figures)}${suffix}` };
    }),
  );
}

/** Judges each row of `faults` on the targets that satisfy `predicate`, and merges rows with the same outcome. */
function checkFaults(
  result: Result,
  faults: string[],
  predicate: (target: TargetInfo) => boolean,
  getVerdict: (row: Resilience) => ClaimTest['verdict'],
  getDetail: (row: Resilience) => string = () => '',
): ClaimTest[] {
  const rows = filterByTarget(result, result.resilience, predicate).filter(
    ({ fault, verdict }) => faults.includes(fault) && verdict !== 'not-applicable',
  );
  return groupBy(rows, (row) => [row.fault, row.verdict, getVerdict(row), getDetail(row)]).map((group) => {
    const [row] = group;
    const subject = `${formatTargetList(group)} ${group.length > 1 ? 'were' : 'was'}`;
    const evidence = `Under ${row.fault}, ${subject} ${row.verdict}${getDetail(row)}`;
    return { verdict: getVerdict(row), evidence };
  });
}

function checkBuffering(result: Result): ClaimTest[] {
  const getDetail = ({ verdict, evidence }: Resilience) =>
    verdict === 'degraded' && evidence.eventsLate ? ', with events held back' : '';
  return checkFaults(
    result,
    ['buffer', 'buffer-always', 'buffer-whole'],
    usesEventStream,
    (row) => toVerdict(row.verdict === 'broken' || getDetail(row) !== '', row.verdict === 'ok'),
    getDetail,
  );
}

function checkLegacyRouting(result: Result): ClaimTest[] {
  const getStickyVerdict = ({ target }: Resilience) =>
    result.resilience.find((row) => row.target === target && row.fault === 'sticky')?.verdict;
  return checkFaults(
    result,
    ['round-robin'],
    isLegacy,
    (row) => toVerdict(row.verdict === 'broken' && getStickyVerdict(row) !== 'broken', row.verdict === 'ok'),
    (row) => (getStickyVerdict(row) ? `, and under sticky ${getStickyVerdict(row)}` : ''),
  );
}

function checkStreamableRouting(result: Result): ClaimTest[] {
  return checkFaults(result, ['round-robin'], isStreamable, ({ verdict }) =>
    toVerdict(verdict === 'ok', verdict === 'broken'),
  );
}

function checkResumption(result: Result): ClaimTest[] {
  const isResumed = ({ evidence }: Resilience) => Boolean(evidence.resumptions);
  return checkFaults(
    result,
    ['cut'],
    usesEventStream,
    (row) => toVerdict(isResumed(row) && row.verdict === 'ok', !isResumed(row) && row.verdict !== 'ok'),
    (row) => (isResumed(row) ? ', with streams resumed' : ', with no stream resumed'),
  );
}

// biome-ignore format: one claim to a line
const CLAIMS: [check: (result: Result) => ClaimTest[], text: string, detail?: string][] = [
  [checkStdioLatency, 'stdio latency is effectively zero', 'read as a median under 1 ms'],
  [checkStdioMargin, 'stdio is the fastest by a wide margin', 'read as half the median latency of any other'],
  [checkProcessCount, 'stdio costs a process per session while HTTP shares one'],
  [checkStreamableSpeed, 'Streamable HTTP is faster than legacy SSE', 'in either of its modes'],
  [checkBuffering, 'A buffering proxy breaks streaming', 'only the fault "buffer" obeys X-Accel-Buffering'],
  [checkLegacyRouting, 'Legacy SSE needs sticky sessions'],
  [checkStreamableRouting, 'Streamable HTTP does not need sticky sessions'],
  [checkResumption, 'A dropped stream can be resumed', 'as the server is configured, with or without an event store'],
];

/** The overall verdict of each claim, and the table of evidence. */
function judgeClaims(result: Result): { verdicts: Cell[]; table: Table[] } {
  const checked = CLAIMS.map(([check, text, detail]) => ({
    claim: { text, detail },
    outcomes: groupBy(check(result), ({ verdict }) => verdict).sort(([a], [b]) =>
      a.verdict.localeCompare(b.verdict),
    ),
  }));
  const rows = checked.flatMap(({ claim, outcomes }): Cell[][] => {
    const detail = outcomes.length > 1 ? 'in part' : undefined;
    return outcomes.map((group, index) => [
      index === 0 ? claim : { text: '' },
      { text: group[0].verdict, detail, tone: TONES[group[0].verdict] },
      { text: `${group.map(({ evidence }) => evidence).join('. ')}.` },
    ]);
  });
  const verdicts = checked.map(({ outcomes: [first, second] }): Cell => {
    if (second) return { text: 'mixed', tone: 'warning' };
    return first ? { text: first[0].verdict, tone: TONES[first[0].verdict] } : NOT_MEASURED;
  });
  const notes = listCaveatNotes(rows.flat().map(({ text }) => text));
  return { verdicts, table: createProseTable(['Claim', 'Verdict', 'Evidence in this result'], rows, notes) };
}

/** How one claim fared over several implementations. */
function summarizeVerdicts(verdicts: string[]): string {
  const decided = new Set(verdicts.filter((text) => text !== NOT_MEASURED.text && text !== 'inconclusive'));
  if (decided.size > 1) return 'differing by implementation';
  const [verdict] = decided;
  if (!verdict) return 'inconclusive';
  return `${verdict} ${verdicts.every((text) => text === verdict) ? 'on all' : 'where decided'}`;
}

export function buildClaimsSection(result: Result): Section[] {
  if (hasUserTarget(result)) return [];
  const parts = splitByImplementation(result)
    .filter(({ hasSdk }) => hasSdk)
    .map(({ label, result }) => ({ label, id: `claims-${toSlug(label)}`, ...judgeClaims(result) }));
  const rows = CLAIMS.map(([, text], index) => [
    { text },
    ...parts.map(({ id, verdicts }) => {
      const verdict = verdicts[index] ?? NOT_MEASURED;
      return verdict === NOT_MEASURED ? verdict : { ...verdict, link: id };
    }),
  ]).filter((row) => row.slice(1).some((cell) => cell !== NOT_MEASURED));
  const createClaimsSection = (outcomes: string[], blocks: Section['blocks']) => {
    const headline = `Of ${formatCount(rows.length, 'claim')}: ${formatList(formatOccurrences(outcomes))}`;
    return [createSection('claims', 'Common claims, checked', headline, blocks)];
  };
  const [first] = parts;
  if (!first || rows.length === 0) return [];
  if (parts.length === 1)
    return createClaimsSection(
      first.verdicts.flatMap((verdict) => (verdict === NOT_MEASURED ? [] : verdict.text)),
      first.table,
    );

  const notes = [
    "Mixed: the verdict differs between that implementation's targets, or between latency and throughput.",
  ];
  return createClaimsSection(
    rows.map((row) => summarizeVerdicts(row.slice(1).map(({ text }) => text))),
    [
      {
        kind: 'table',
        columns: ['Claim', ...parts.map(({ label }) => label)],
        rows,
        notes: rows.flat().some(({ text }) => text === 'mixed') ? notes : [],
      },
      ...parts.flatMap(({ id, label, table }) => createCollapsedSection(id, `Evidence for ${label}`, table)),
    ],
  );
}
