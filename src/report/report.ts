import { CAVEATS } from '../results/findings.ts';
import type { Result } from '../results/schema.ts';
import { buildDecisionSection } from './decisions/table.ts';
import {
  type Block,
  createList,
  createParagraph,
  createSection,
  type ReportDocument,
  type Section,
} from './document/model.ts';
import { formatCount } from './format.ts';
import { hasMultipleTransports } from './ranking.ts';
import { buildBridgesSection } from './sections/bridges.ts';
import { buildClaimsSection } from './sections/claims.ts';
import {
  buildProblemsSection,
  buildResponsesSection,
  buildThresholdsSection,
  selectUserFindings,
} from './sections/findings.ts';
import { buildWarmupSection } from './sections/latency.ts';
import { buildMatrixSection } from './sections/matrix.ts';
import {
  buildMeasureSections,
  buildMeasureSummaries,
  buildNotesSection,
  listOmittedMeasures,
} from './sections/measures.ts';
import { buildMethodSection, formatRoundCount, formatSource, formatStartTime } from './sections/method.ts';
import { buildOverviewSection, buildOverviewTable, MAIN_MEASURES } from './sections/overview.ts';
import { buildSideBySideSections, getResultLetter } from './sections/side-by-side.ts';
import { buildVerdictSection } from './sections/verdict.ts';
import { hasUserTarget } from './select.ts';

function buildHeader(results: Result[]): Omit<ReportDocument, 'blocks'> {
  const [first] = results;
  if (!first || results.length > 1) {
    const descriptions = results.map(
      (result, index) => `${getResultLetter(index)}: ${formatStartTime(result)}, ${formatRoundCount(result)}`,
    );
    return { title: 'MCP benchmarks side by side', subtitle: descriptions.join(' · ') };
  }
  const { targets } = first;
  const subject = targets.length === 1 ? targets[0]?.name : formatCount(targets.length, 'target');
  return {
    title: hasMultipleTransports(first) ? 'MCP transports compared' : `MCP benchmark of ${subject}`,
    subtitle: formatSource(first),
  };
}

const buildConclusions = (result: Result) => [
  ...buildVerdictSection(result),
  ...buildDecisionSection(result),
];
const buildOutcomes = (result: Result) => [
  ...buildProblemsSection(result),
  ...buildThresholdsSection(result),
];

/** Opens a page that has neither a verdict nor a decision. */
function buildBriefSection(sections: Section[]): Section {
  const items = sections.map(({ topic, headline }) => ({ lead: `${topic}:`, text: `${headline}.` }));
  return { kind: 'section', id: 'in-brief', headline: 'In brief', blocks: createList(items) };
}

function buildBody(result: Result): Block[] {
  const measures = buildMeasureSections(result);
  const conclusions = buildConclusions(result);
  const responses = buildResponsesSection(result.findings);
  // A user needs to see early what was timed. The responses of a reference server are known.
  const [earlyResponses, lateResponses] = hasUserTarget(result) ? [responses, []] : [[], responses];
  return [
    ...(conclusions.length === 0 && measures.length > 1 ? [buildBriefSection(measures)] : conclusions),
    ...buildOverviewSection(result),
    ...buildOutcomes(result),
    ...earlyResponses,
    ...buildMatrixSection(result),
    ...buildBridgesSection(result),
    ...measures,
    ...buildWarmupSection(result),
    ...buildClaimsSection(result),
    ...lateResponses,
    buildMethodSection(result, listOmittedMeasures(result)),
  ];
}

/** For one of several reports on a page: without charts, which would multiply its size, and with unique ids. */
function toEmbeddedBlocks(blocks: Block[], prefix: string): Block[] {
  const removeCharts = (children: Block[]): Block[] =>
    children.flatMap((block): Block[] => {
      if (block.kind !== 'section') return block.kind === 'chart' ? [] : [block];
      const remaining = removeCharts(block.blocks);
      return remaining.length > 0 ? [{ ...block, blocks: remaining }] : [];
    });
  return JSON.parse(JSON.stringify(removeCharts(blocks)), (key, value) =>
    (key === 'id' || key === 'link') && typeof value === 'string' ? `${prefix}-${value}` : value,
  );
}

export function buildReport(results: Result[]): ReportDocument {
  const [first] = results;
  if (first && results.length === 1) return { ...buildHeader(results), blocks: buildBody(first) };
  const blocks = results.map((result, index): Block => {
    const id = getResultLetter(index).toLowerCase();
    const headline = `${getResultLetter(index)}: ${formatSource(result)}`;
    return {
      kind: 'section',
      id,
      headline,
      collapsed: true,
      blocks: toEmbeddedBlocks(buildBody(result), id),
    };
  });
  const fullReports = createSection(
    'in-full',
    'In full',
    'The report of each result, without its charts',
    blocks,
  );
  return { ...buildHeader(results), blocks: [...buildSideBySideSections(results), fullReports] };
}

/** The conclusions, headlines, main tables and findings, for a job summary or a comment. */
export function buildSummary(results: Result[]): ReportDocument {
  const [first] = results;
  const blocks =
    first && results.length === 1
      ? [
          ...buildConclusions(first),
          ...buildOutcomes(first),
          ...buildResponsesSection(first.findings),
          ...buildMatrixSection(first, { isBrief: true }),
          ...buildBridgesSection(first),
          ...buildMeasureSummaries(first),
          ...buildNotesSection(first),
        ]
      : buildSideBySideSections(results);
  return { ...buildHeader(results), blocks };
}

/** One table in place of the main measures. Its notes state their caveats, so the findings of those are left out. */
function buildCondensedSections(result: Result): Section[] {
  const findings = result.findings.filter(
    ({ kind, measure }) => !CAVEATS.has(kind) || (measure && !MAIN_MEASURES.some((name) => name === measure)),
  );
  return [
    createSection(
      'overview',
      'Overview',
      'The main figures; report.html has their intervals',
      buildOverviewTable(result, { isCompact: true }),
    ),
    ...buildMeasureSummaries(result, MAIN_MEASURES).map((section) =>
      // Its headline only repeats the matrix.
      section.id === 'resilience' && section.blocks.length > 0
        ? { ...section, headline: 'The verdict under each fault' }
        : section,
    ),
    ...buildNotesSection({ ...result, findings }),
  ];
}

/** Conclusions, findings and thresholds come last, because the end of a terminal's output stays visible. */
export function buildTerminalSummary(result: Result): Block[] {
  const { plan } = result;
  const isCondensed =
    hasMultipleTransports(result) &&
    !hasUserTarget(result) &&
    !plan.rate &&
    MAIN_MEASURES.every((measure) => result.metrics.some((metric) => metric.measure === measure));
  return [
    createParagraph(formatSource(result)),
    ...buildResponsesSection(selectUserFindings(result)),
    ...buildMatrixSection(result, { isBrief: true }),
    ...buildBridgesSection(result),
    ...(isCondensed
      ? buildCondensedSections(result)
      : [...buildMeasureSummaries(result), ...buildNotesSection(result)]),
    ...buildConclusions(result),
    ...buildOutcomes(result),
  ];
}
