// Renders every result under results/reference, and rewrites the generated blocks of the README and of
// docs/reference-run.md. Run it in the package root.

import { glob, readFile, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { buildStandaloneSpec, drawSvg } from '../src/report/charts/draw.ts';
import { buildDecisionTable } from '../src/report/decisions/table.ts';
import { blocksToMarkdown } from '../src/report/document/markdown.ts';
import { type Block, createParagraph } from '../src/report/document/model.ts';
import { renderReport } from '../src/report/render.ts';
import { formatSource } from '../src/report/sections/method.ts';
import { buildOverviewChart, buildOverviewTable } from '../src/report/sections/overview.ts';
import { poolTailMetrics } from '../src/results/pooling.ts';
import { readResult } from '../src/results/read.ts';
import type { Result } from '../src/results/schema.ts';

const DIRECTORY = 'results/reference';
const IMAGE_PATH = `${DIRECTORY}/overview.svg`;

/** Replaces the text between `<!-- name:start -->` and `<!-- name:end -->`. */
async function replaceBlock(path: string, name: string, blocks: Block[]): Promise<void> {
  const [start, end] = [`<!-- ${name}:start -->`, `<!-- ${name}:end -->`];
  const pattern = new RegExp(`(?<=${start}).*(?=${end})`, 's');
  const text = await readFile(path, 'utf8');
  if (!pattern.test(text)) throw new Error(`${path} needs ${start} and ${end}.`);
  await writeFile(
    path,
    text.replace(pattern, () => `\n${blocksToMarkdown(blocks, () => IMAGE_PATH)}\n`),
  );
}

const resultsByDirectory = new Map<string, Result>();
for await (const path of glob(`${DIRECTORY}/**/result.json`)) {
  const result = poolTailMetrics(await readResult(path));
  resultsByDirectory.set(dirname(path), result);
  console.log(`Wrote ${await renderReport([result], { out: dirname(path) })}`);
}

const result = resultsByDirectory.get(DIRECTORY);
const [chart] = result ? buildOverviewChart(result) : [];
if (!result || !chart) throw new Error(`${DIRECTORY}/result.json must compare at least two targets.`);

const source = formatSource(result);
const decisionTable = buildDecisionTable(result, resultsByDirectory.get(`${DIRECTORY}/network`));
await writeFile(IMAGE_PATH, await drawSvg(buildStandaloneSpec({ ...chart, source })));
await replaceBlock('README.md', 'headline', [...decisionTable, chart]);
await replaceBlock('docs/reference-run.md', 'figures', [
  ...buildOverviewTable(result),
  createParagraph(source),
]);
