import type { Comparison } from '../analysis/compare.ts';
import { sanitizeOutput } from '../common/text.ts';
import { createParagraph } from '../report/document/model.ts';
import { toTerminal } from '../report/document/terminal.ts';
import { writeFiles } from '../report/files.ts';
import { buildComparisonFiles, buildComparisonPage } from '../report/gate/comparison.ts';
import { buildTerminalSummary } from '../report/report.ts';
import type { Result } from '../results/schema.ts';

export const formatSummary = (result: Result): string => toTerminal(buildTerminalSummary(result));

/** Prints the comparison, writes its files to `directory`, and sets the exit code. */
export async function publishComparison(
  { comparison, base, candidate }: { comparison: Comparison; base: Result; candidate: Result },
  subtitle: string,
  directory: string,
): Promise<void> {
  const page = buildComparisonPage(comparison, subtitle, base, candidate);
  console.log(toTerminal([createParagraph(subtitle), ...page.blocks]));
  const paths = await writeFiles(directory, await buildComparisonFiles(comparison, page));
  console.log(sanitizeOutput(paths.map((path) => `\nWrote ${path}`).join('')));
  process.exitCode = comparison.exitCode;
}
