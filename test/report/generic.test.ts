import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { readHistory } from '../../src/analysis/history.ts';
import { TRANSPORT_NAMES } from '../../src/client/transports/definitions.ts';
import { getTargetColour } from '../../src/report/charts/encodings.ts';
import { listCharts } from '../../src/report/document/model.ts';
import { toTerminal } from '../../src/report/document/terminal.ts';
import { buildHistoryPage } from '../../src/report/gate/history.ts';
import { renderReport } from '../../src/report/render.ts';
import { buildReport, buildSummary } from '../../src/report/report.ts';
import { buildGenericContent } from '../../src/report/sections/generic.ts';
import { createTempDirectory, createTempFile } from '../support/temp-files.ts';
import { createFullResult, createMedian, createMetric, createResult, LEGACY } from './fixtures.ts';

const [STDIO, SSE, UNKNOWN] = ['stdio', 'sse', 'quic'].map((name) => `${name}@${LEGACY}`);

/** A result with a measure that has neither a section nor a definition. */
function createUnknownMeasureResult(factor = 1, measure = 'inventory') {
  const metrics = [createMedian(STDIO, 70 * factor), createMedian(SSE, 140 * factor)];
  const axis = { name: 'toolCount', unit: 'count' };
  return createResult({
    metrics: metrics.map((metric) => ({ ...metric, measure, name: 'listTime', params: { tools: 10 } })),
    series: [
      { target: SSE, measure, name: 'growth', params: {}, round: 0, x: axis, y: axis, points: [[1, 2]] },
    ],
  });
}

test('a measure with no section is compared and tabulated in HTML, Markdown and the terminal', async () => {
  const result = createUnknownMeasureResult();
  const out = createTempDirectory();
  await renderReport([result], { out, formats: ['html', 'markdown'] });
  const readOutput = (name) => readFileSync(join(out, name), 'utf8');
  expect(readOutput('report.html')).toMatch(/<section id="inventory">.*<svg.*List time.*140 µs/s);
  expect(readOutput('report.md')).toContain(`| ${SSE} (10 tools) | 140 µs (134–146) |`);
  const terminal = toTerminal(buildSummary([result]).blocks).replace(/\s+/g, ' ');
  expect(terminal).toContain('stdio (70 µs) has a lower value of inventory.listTime{tools=10} than sse');
  expect(terminal).toContain(`${SSE} (10 tools) 140 µs (134–146)`);
});

test('generic content takes its labels and its main metric from the definition', () => {
  const metrics = [
    createMetric(STDIO, 'session-cost.pssPerSession', 2048),
    createMetric(STDIO, 'session-cost.connect', 900),
  ];
  const { sentences, blocks } = buildGenericContent(createResult({ metrics }), 'session-cost');
  expect(sentences).toEqual([`Value of "To first answer" is 900 µs on ${STDIO}`]);
  expect(blocks).toMatchObject([{ columns: ['Target', 'PSS per session', 'To first answer'] }]);
});

test('a measure with no section is compared side by side, and charted in the history', async () => {
  const { blocks } = buildReport([createUnknownMeasureResult(), createUnknownMeasureResult(2)]);
  expect(blocks.find(({ id }) => id === 'inventory-listtime').headline).toBe(
    'B against A: worse on 2 of 2 targets',
  );
  const path = createTempFile('result.json', JSON.stringify(createUnknownMeasureResult()));
  const charts = listCharts(buildHistoryPage(await readHistory(dirname(path))));
  expect(charts.map(({ title }) => title)).toEqual(['inventory.listTime{tools=10}']);
});

test("a stored measure's name cannot move a chart out of the output directory", () => {
  const results = [1, 2].map((factor) => createUnknownMeasureResult(factor, '../../x'));
  expect(listCharts(buildReport(results)).map(({ id }) => id)).toEqual(['-x-listtime']);
  expect(listCharts(buildReport(results.slice(1))).map(({ id }) => id)).toEqual(['-x-1']);
});

test('an unknown transport has its figures shown, and is not described as HTTP', () => {
  const metrics = [
    ...createFullResult().metrics.filter(({ target }) => [STDIO, SSE].includes(target)),
    createMetric(UNKNOWN, 'throughput.rate', 90_000, { params: { clients: 64 } }),
    createMetric(UNKNOWN, 'session-cost.memoryPerSession', 2 ** 30),
  ];
  const { blocks } = buildSummary([createResult({ metrics })]);
  const getHeadline = (id) => blocks.find((block) => block.id === id).headline;
  expect(getHeadline('throughput')).toMatch(
    /quic \(90,000 calls\/s\) has a higher throughput with 64 clients than sse/,
  );
  expect(getHeadline('session-cost')).toContain(`GiB on ${UNKNOWN}`);
  expect(toTerminal(blocks)).toMatch(/^quic@\S+ .*90,000\/s/m);
});

test('every transport has a colour of its own', () => {
  const colours = [...TRANSPORT_NAMES, 'quic'].map((transport) => getTargetColour({ transport }));
  expect(new Set(colours).size).toBe(colours.length);
});
