import { type Comparison, type GatedMetric, UNDECIDED_OUTCOMES } from '../../analysis/compare.ts';
import { COMPARISON_FILE } from '../../analysis/history.ts';
import type { Check } from '../../analysis/outcome.ts';
import { groupBy } from '../../common/lists.ts';
import { formatList, formatTruncatedList } from '../../common/text.ts';
import { formatFullLabel, formatMetricLabel } from '../../results/identity.ts';
import type { Finding, Result } from '../../results/schema.ts';
import { toHtml } from '../document/html.ts';
import { toMarkdown } from '../document/markdown.ts';
import {
  createCollapsedSection,
  createList,
  createParagraph,
  type ListItem,
  type ReportDocument,
} from '../document/model.ts';
import { toJunit } from '../exports/junit.ts';
import { createJsonFile, type OutputFile } from '../files.ts';
import { formatCount, formatOccurrences } from '../format.ts';
import {
  buildResponsesSection,
  listRepeatedArgumentNotes,
  selectUserFindings,
} from '../sections/findings.ts';
import {
  buildChangeCharts,
  buildChangeTable,
  formatChange,
  formatDecision,
  hasMultipleTargets,
} from './changes.ts';
import { buildProfileChangeSections } from './profile-changes.ts';

const METHOD_NOTE =
  'A change comes with its 95% interval, from the rounds less the highest and lowest tenth. "Regressed" and "improved" take more than an interval clear of zero, since the chance of a false alarm is shared among all gated metrics. "Unchanged" means that any change for the worse is shown to be under the tolerance.';

const OUTCOME_HEADINGS = {
  passed: 'Passed',
  failed: 'Failed',
  inconclusive: 'Inconclusive',
  error: 'Could not compare',
} as const;

function formatHeadline({ outcome, gated, checks }: Comparison): string {
  const failedCheckCount = checks.filter((check) => check.outcome === 'failed').length;
  const judged = gated.filter(({ notJudged }) => !notJudged);
  const counts = [
    ...formatOccurrences(judged.map(formatDecision)),
    ...(failedCheckCount > 0 && outcome !== 'inconclusive'
      ? [formatCount(failedCheckCount, 'failed check')]
      : []),
  ];
  const notJudgedLabels = new Set(
    gated.filter(({ notJudged }) => notJudged).map(({ base }) => formatMetricLabel(base)),
  );
  const clauses = [
    ...(counts.length > 0 ? [formatList(counts)] : []),
    ...(notJudgedLabels.size > 0 ? [`${formatTruncatedList([...notJudgedLabels], 4)} not judged`] : []),
  ];
  return OUTCOME_HEADINGS[outcome] + (clauses.length > 0 ? `: ${clauses.join('; ')}` : '');
}

const INCONCLUSIVE_NOTES = {
  0: 'No regression was shown, and none was ruled out. --allow-inconclusive makes the exit code 0.',
  1: 'No regression was shown, and none was ruled out. --fail-on-inconclusive makes the exit code 1.',
  3: 'No regression was shown, and none was ruled out, so the exit code is 3. To accept that, give --allow-inconclusive.',
};

function toListItem({ target, name, outcome, message }: Check): ListItem {
  const lead = `${[target, name].filter(Boolean).join(', ')}:`;
  return { lead, text: message, tone: outcome === 'passed' ? undefined : 'bad' };
}

function listFindingItems(side: string, { findings }: Result): ListItem[] {
  return findings
    .filter(({ severity }) => severity !== 'info')
    .map(({ target, message, remedy }) => ({
      lead: `${[side, target].filter(Boolean).join(', ')}:`,
      text: [message, remedy].filter(Boolean).join(' '),
    }));
}

/** Both builds usually share a target name, so each sample is labelled with its side. */
function listSamples(side: string, result: Result): Finding[] {
  return selectUserFindings(result).map((finding) => ({
    ...finding,
    target: result.targets.length > 1 ? `${side} ${finding.target}` : side,
  }));
}

export function buildComparisonPage(
  comparison: Comparison,
  subtitle: string,
  base: Result,
  candidate: Result,
): ReportDocument {
  const { mismatches, gated, checks, ungated } = comparison;
  const formatName = hasMultipleTargets(gated) ? formatFullLabel : formatMetricLabel;
  const undecided = gated.filter(({ doubt }) => doubt);
  const undecidedItems = groupBy(undecided, ({ doubt }) => doubt).map((group): ListItem => {
    const labels = group.map(({ base }) => formatName(base));
    return { lead: `${formatTruncatedList(labels, 3)}:`, text: group[0].doubt ?? '', tone: 'warning' };
  });
  const mismatchNote = `${mismatches.join(' ')} Timings are therefore undecided. Counts, sizes and verdicts still gate.`;
  const blocks = [
    ...(comparison.outcome === 'inconclusive'
      ? [createParagraph(INCONCLUSIVE_NOTES[comparison.exitCode])]
      : []),
    ...(mismatches.length > 0 ? [createParagraph(mismatchNote)] : []),
    ...listRepeatedArgumentNotes(candidate).map(createParagraph),
    ...createList(checks.filter(({ outcome }) => outcome !== 'passed').map(toListItem)),
    ...buildChangeTable(gated.toSorted((a, b) => Number(b.fails) - Number(a.fails))),
    ...(gated.length > 0 ? [createParagraph(METHOD_NOTE)] : []),
    ...createList(undecidedItems),
    ...buildChangeCharts(gated),
  ];
  const passedItems = checks.filter(({ outcome }) => outcome === 'passed').map(toListItem);
  const findingItems = [...listFindingItems('Base', base), ...listFindingItems('Candidate', candidate)];
  return {
    title: 'Candidate against base',
    subtitle,
    blocks: [
      { kind: 'section', id: 'gate', headline: formatHeadline(comparison), blocks },
      ...buildProfileChangeSections(base, candidate),
      ...createCollapsedSection('passed', 'Checks that passed', createList(passedItems)),
      ...createCollapsedSection('ungated', 'Metrics that are not gated', buildChangeTable(ungated)),
      ...createCollapsedSection('findings', 'Findings', createList(findingItems)),
      ...buildResponsesSection([...listSamples('Base', base), ...listSamples('Candidate', candidate)]),
    ],
  };
}

function toCheck(metric: GatedMetric, { outcome, exitCode }: Comparison): Check {
  const isBlocking = outcome === 'inconclusive' && !metric.notJudged;
  const undecidedOutcome = isBlocking ? UNDECIDED_OUTCOMES[exitCode] : 'skipped';
  return {
    target: metric.base.target,
    name: formatMetricLabel(metric.base),
    outcome: metric.fails ? 'failed' : metric.decision === 'inconclusive' ? undecidedOutcome : 'passed',
    message: `${formatDecision(metric)}: ${formatChange(metric)}. ${metric.doubt ?? ''}`.trim(),
  };
}

export async function buildComparisonFiles(
  comparison: Comparison,
  page: ReportDocument,
): Promise<OutputFile[]> {
  const checks = [...comparison.gated.map((metric) => toCheck(metric, comparison)), ...comparison.checks];
  return [
    { name: 'comparison.html', content: await toHtml(page) },
    { name: 'comparison.md', content: toMarkdown(page) },
    { name: 'comparison.xml', content: toJunit(checks) },
    createJsonFile(COMPARISON_FILE, comparison),
  ];
}
