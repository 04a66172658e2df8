import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Resvg } from '@resvg/resvg-js';
import { execa } from 'execa';
import { marked } from 'marked';
import { expect, test } from 'vitest';
import { resolvePackagePath } from '../../src/common/package.ts';
import { drawPng, drawSvg } from '../../src/report/charts/draw.ts';
import { createJsonFile, writeFiles } from '../../src/report/files.ts';
import { renderReport } from '../../src/report/render.ts';
import { runCli } from '../support/cli.ts';
import { createTempDirectory, createTempFile } from '../support/temp-files.ts';
import {
  createFullResult,
  createInjectionResult,
  createMedian,
  createMetric,
  createReferenceTarget,
  createResult,
  LEGACY,
  MODERN,
} from './fixtures.ts';

const readText = (...segments) => readFileSync(join(...segments), 'utf8');
const smallResult = createResult({
  metrics: [createMedian(`stdio@${LEGACY}`, 70), createMedian(`sse@${LEGACY}`, 140)],
});

test('the command writes each format, and a Vega-Lite file redraws its chart', async () => {
  const out = join(createTempDirectory(), 'new directory');
  const stored = createTempFile('result.json', JSON.stringify(smallResult));
  const { exitCode, stderr } = await runCli([
    'report',
    stored,
    '--out',
    out,
    '--format',
    'HTML, markdown,png,vega-lite',
  ]);
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: '' });
  expect(readdirSync(out, { recursive: true }).sort()).toEqual([
    'charts',
    'charts/latency.png',
    'charts/latency.svg',
    'charts/latency.vl.json',
    'charts/overview.png',
    'charts/overview.svg',
    'charts/overview.vl.json',
    'report.html',
    'report.md',
    'summary.md',
  ]);
  const redrawn = await drawSvg(JSON.parse(readText(out, 'charts/latency.vl.json')));
  expect(redrawn).toBe(readText(out, 'charts/latency.svg'));
  expect(readText(out, 'summary.md')).toContain(`| stdio@${LEGACY} | 70 µs (67–73) |`);
  expect(readText(out, 'summary.md')).not.toContain('![');
});

test('an unknown format or an unwritable directory is rejected by name', async () => {
  const out = createTempDirectory();
  await expect(renderReport([smallResult], { out, formats: ['html', 'markdwn'] })).rejects.toThrow(
    'Did you mean "markdown"?',
  );
  expect(readdirSync(out)).toEqual([]);
  await expect(renderReport([smallResult], { out: createTempFile('a-file', '') })).rejects.toThrow(
    /Cannot write .*--out/,
  );
});

test('a damaged histogram is rejected by name', async () => {
  const result = createFullResult();
  result.histograms[0].encoded = 'HISTFAAA';
  await expect(renderReport([result], { out: createTempDirectory() })).rejects.toThrow(
    `latency.latency{clients=1} of stdio@${LEGACY} is damaged`,
  );
});

test('Markdown keeps untrusted text as text, and its images exist and are well-formed', async () => {
  const out = createTempDirectory();
  await renderReport([createInjectionResult()], { out, formats: ['markdown'] });
  const page = marked(readText(out, 'report.md'));
  expect(page).toContain('<td>&lt;img src=x onerror=alert(1)&gt;&quot;&#39;|[a](http://127.0.0.1/)');
  expect(page).not.toMatch(/<a |<img src=x/);
  expect(page.match(/<h1>/g)).toHaveLength(1);
  const images = [...page.matchAll(/<img src="([^"]+)"/g)].map(([, path]) => path);
  expect(images.length).toBeGreaterThan(10);
  for (const path of images) {
    expect(new Resvg(readText(out, path), { font: { loadSystemFonts: false } }).width).toBeGreaterThan(800);
  }
});

test('PNG draws text with its own font', async () => {
  const createSvg = (text) =>
    `<svg xmlns="http://www.w3.org/2000/svg" width="60" height="20"><text y="15" font-family="Arial, Helvetica, Arimo, sans-serif">${text}</text></svg>`;
  const images = await Promise.all(['', 'µ', '†', '≥', '◊', 'ʳ'].map((text) => drawPng(createSvg(text))));
  expect(new Set(images.map((png) => png.toString('base64'))).size).toBe(images.length);
});

test('PNG renders intervals that extend far outside the chart', async () => {
  const widenInterval = (item) => ({ ...item, low: item.value / 1e5, high: item.value * 1e5 });
  const metrics = [
    createMetric(`sse@${LEGACY}`, 'throughput.rate', 3000, { params: { clients: 1 } }),
    createMetric(`sse@${LEGACY}`, 'session-cost.connect', 2000),
  ].map(widenInterval);
  const paths = await renderReport([createResult({ metrics })], {
    out: createTempDirectory(),
    formats: ['png'],
  });
  expect(paths.map((path) => readFileSync(path).toString('latin1', 1, 4))).toEqual(['PNG', 'PNG']);
});

test('a run in which nothing was measured still has a report', async () => {
  const findings = [{ target: 'mine', kind: 'start', severity: 'error', message: 'It exited with code 1.' }];
  const plan = { measures: createFullResult().plan.measures };
  const failed = createResult({ targets: [{ name: 'mine', reference: false }], findings, plan });
  const page = readText(...(await renderReport([failed], { out: createTempDirectory() })));
  expect(page).toContain('It exited with code 1.');
  expect(page).not.toMatch(/not measured|NaN|undefined|Infinity/i);
});

test('the README script renders each reference result, and replaces only the text between its markers', async () => {
  const cwd = createTempDirectory();
  const counts = { [`http-json@${MODERN}`]: 4, [`sse@${LEGACY}`]: 9 };
  const networkResult = createResult({
    metrics: Object.entries(counts).map(([name, count]) =>
      createMetric(name, 'session-cost.roundTrips', count, { margin: null }),
    ),
    targets: Object.keys(counts).map((name) => ({ ...createReferenceTarget(name), network: { rttMs: 80 } })),
  });
  const createPage = (name) => `Before\n<!-- ${name}:start -->\nstale\n<!-- ${name}:end -->\nAfter\n`;
  await writeFiles(cwd, [
    createJsonFile('results/reference/result.json', smallResult),
    createJsonFile('results/reference/network/result.json', networkResult),
    { name: 'README.md', content: createPage('headline') },
    { name: 'docs/reference-run.md', content: createPage('figures') },
  ]);
  await execa(process.execPath, [resolvePackagePath('dist/scripts/readme-figures.js')], { cwd });
  const readme = readText(cwd, 'README.md');
  expect(readme).toMatch(
    /^Before\n<!-- headline:start -->\n\| Situation .*\n<!-- headline:end -->\nAfter\n$/s,
  );
  expect(readme).toMatch(/One local user \| stdio .*Remote users \| http-json at 2026-07-28 /s);
  expect(readText(cwd, 'docs/reference-run.md')).toMatch(
    /start -->\n\| Target .*\| stdio@2025-11-25 \| 70 µs /s,
  );
  const imagePath = readme.match(/!\[.*\]\((.*)\)/)[1];
  for (const path of [imagePath, 'results/reference/report.html', 'results/reference/network/report.html'])
    expect(existsSync(join(cwd, path)), path).toBe(true);
});
