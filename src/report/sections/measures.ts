import { formatList } from '../../common/text.ts';
import { getMeasureDefinition, type MeasureName } from '../../measures/definitions.ts';
import type { Finding, Result } from '../../results/schema.ts';
import {
  type Block,
  createCollapsedSection,
  createList,
  createParagraph,
  createSection,
  type Section,
} from '../document/model.ts';
import { getMeasureTitle, toSlug } from '../format.ts';
import { removeStepMarks } from '../marks.ts';
import { hasUserTarget, listTargetNames } from '../select.ts';
import { buildTablesByParams } from '../tables.ts';
import { listBottlenecks } from './bottlenecks.ts';
import { buildForwardingContent } from './bridges.ts';
import { buildCatalogContent } from './catalog.ts';
import { buildFindingSummary, isResponseSample } from './findings.ts';
import { buildGenericContent, type SectionContent } from './generic.ts';
import { buildLatencyContent, buildOverheadContent } from './latency.ts';
import { formatSource } from './method.ts';
import { buildSdkClientsContent } from './network.ts';
import { buildPayloadContent } from './payload.ts';
import { buildProfileContent } from './profile.ts';
import { buildResilienceContent } from './resilience.ts';
import { buildSessionCostContent, buildSoakContent } from './session-cost.ts';
import { buildStreamingContent } from './streaming.ts';
import { buildCapacityContent, buildThroughputContent } from './throughput.ts';

/** In page order. Any other measure follows them, with `buildGenericContent`. */
export const CONTENT_BUILDERS = new Map<string, (result: Result) => SectionContent>([
  ['latency', buildLatencyContent],
  ['overhead', buildOverheadContent],
  ['throughput', buildThroughputContent],
  ['capacity', buildCapacityContent],
  ['payload', buildPayloadContent],
  ['streaming', buildStreamingContent],
  ['forwarding', buildForwardingContent],
  ['session-cost', buildSessionCostContent],
  ['catalog', buildCatalogContent],
  ['sdk-clients', buildSdkClientsContent],
  ['soak', buildSoakContent],
  ['profile', buildProfileContent],
  ['resilience', buildResilienceContent],
] satisfies [MeasureName, unknown][]);

/** Those that have no section of their own. */
function listRemainingFindings(result: Result): Finding[] {
  const bottlenecks = new Set(listBottlenecks(result));
  return result.findings.filter((finding) => !isResponseSample(finding) && !bottlenecks.has(finding));
}

function listMissingTargets(result: Result, measure: string): Block[] {
  const metrics = result.metrics.filter((metric) => metric.measure === measure);
  const measured = listTargetNames(getMeasureDefinition(measure)?.hasVerdicts ? result.resilience : metrics);
  // A variant exists for one measure, so it is not expected in the others.
  const missing = result.targets.filter(
    ({ name, reference, variant }) => reference && !variant && !measured.includes(name),
  );
  if (missing.length === 0 || measured.length === 0) return [];
  const text = `${formatList(missing.map(({ name }) => name))}.`;
  return createList([{ lead: 'Not measured:', text, tone: 'muted' }]);
}

/** The planned measures that gave nothing. A report on a user's server has no section for them. */
export function listOmittedMeasures(result: Result): string[] {
  if (!hasUserTarget(result)) return [];
  const hasOutput = (measure: string) =>
    getMeasureDefinition(measure)?.hasVerdicts
      ? result.resilience.length > 0
      : measure === 'profile'
        ? Boolean(result.profiles?.length)
        : [...result.metrics, ...result.series, ...(result.timelines ?? [])].some(
            (row) => row.measure === measure,
          );
  return result.plan.measures.filter((measure) => !hasOutput(measure));
}

/** One section for each planned measure, whose blocks `buildBlocks` derives from its content. */
function mapMeasures(
  result: Result,
  buildBlocks: (measure: string, content: SectionContent) => Block[],
  excluded: readonly string[] = [],
): Section[] {
  const planned = new Set<string>(result.plan.measures).difference(
    new Set([...excluded, ...listOmittedMeasures(result)]),
  );
  const measures = [...new Set([...CONTENT_BUILDERS.keys(), ...planned])].filter((name) => planned.has(name));
  return measures.map((measure) => {
    const content = (CONTENT_BUILDERS.get(measure) ?? buildGenericContent)(result, measure);
    const sentences = content.sentences.map(removeStepMarks);
    const hasMetrics = result.metrics.some((metric) => metric.measure === measure);
    const [headline = hasMetrics ? 'Measured only in part' : 'Not measured'] = sentences;
    const blocks = buildBlocks(measure, { ...content, sentences });
    const section = createSection(toSlug(measure), getMeasureTitle(measure), headline, blocks);
    return { ...section, source: formatSource(result, [measure]) };
  });
}

export function buildMeasureSections(result: Result): Section[] {
  return mapMeasures(result, (measure, { sentences, blocks }) => {
    const metrics = result.metrics.filter((metric) => metric.measure === measure);
    // Generic content already shows every metric.
    const tables = CONTENT_BUILDERS.has(measure) ? buildTablesByParams(result, metrics) : [];
    const findings = listRemainingFindings(result).filter(
      (finding) => finding.measure === measure && finding.severity !== 'error',
    );
    return [
      ...(sentences.length > 1 ? [createParagraph(`${sentences.slice(1).join('. ')}.`)] : []),
      ...blocks,
      ...listMissingTargets(result, measure),
      ...buildFindingSummary(toSlug(measure), findings),
      ...createCollapsedSection(`${measure}-figures`, 'All figures', tables),
    ];
  });
}

/** Only headlines and tables, of the measures that are not `excluded`. */
export function buildMeasureSummaries(result: Result, excluded: readonly string[] = []): Section[] {
  const selectBlocks = (measure: string, { blocks }: SectionContent) => [
    ...blocks.filter(({ kind }) => kind === 'paragraph' || kind === 'table'),
    ...listMissingTargets(result, measure),
  ];
  return mapMeasures(result, selectBlocks, excluded);
}

/** The findings that no section of a summary shows, one item for each kind. */
export function buildNotesSection(result: Result): Section[] {
  const findings = listRemainingFindings(result).filter(
    (finding) => finding.severity === 'info' || (finding.measure && finding.severity === 'warning'),
  );
  const blocks = buildFindingSummary('notes', findings).slice(0, 1);
  return blocks.length > 0 ? [createSection('notes', 'Notes', 'Caveats and findings', blocks)] : [];
}
