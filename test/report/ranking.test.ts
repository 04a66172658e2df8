import { describe, expect, test } from 'vitest';
import { formatSummary } from '../../src/cli/output.ts';
import { toHtml } from '../../src/report/document/html.ts';
import { toMarkdown } from '../../src/report/document/markdown.ts';
import { createParagraph } from '../../src/report/document/model.ts';
import { toTerminal } from '../../src/report/document/terminal.ts';
import { formatMetricValue } from '../../src/report/format.ts';
import { buildReport, buildSummary } from '../../src/report/report.ts';
import { createCalls } from '../analysis/results.ts';
import {
  createMedian,
  createMetric,
  createReferenceTarget,
  createResult,
  LEGACY,
  MODERN,
} from './fixtures.ts';

const [STDIO, STREAM, SSE] = ['stdio', 'http-stream', 'sse'].map((name) => `${name}@${LEGACY}`);
const findSection = (id, ...results) => buildReport(results).blocks.find((block) => block.id === id);
const createUserTarget = (name, server = name) => ({
  name,
  reference: false,
  transport: 'stdio',
  protocol: LEGACY,
  server: { name: server, version: '1' },
});
const flatten = (text) => text.replace(/\s+/g, ' ');

describe('a ranking', () => {
  const metrics = [createMedian(STDIO, 10), createMedian(STREAM, 300), createMedian(SSE, 140)];

  test.each([
    [
      { findings: [{ target: STDIO, kind: 'server-exited', severity: 'error', message: '' }] },
      'had an error (server-exited)',
    ],
    [
      { calls: [createCalls(9, 9, { target: STDIO, measure: 'throughput' })] },
      'failed over 1% of its calls in throughput',
    ],
  ])('is not won by a failing target', (parts, cause) => {
    const result = createResult({ metrics, ...parts });
    const { headline } = findSection('latency', result);
    expect(headline).toMatch(/^sse \(140 µs\) has a lower median latency than http-stream/);
    expect(headline).toContain(`but stdio ${cause}`);
    expect(findSection('decision', result)).toBeUndefined();
  });

  test('includes the targets of other servers and revisions', () => {
    const targets = [
      createUserTarget('a', 'ts'),
      createUserTarget('b', 'ts'),
      createUserTarget('c', 'python'),
    ];
    const twoServers = createResult({
      targets,
      metrics: [createMedian('a', 70), createMedian('b', 400), createMedian('c', 200)],
    });
    expect(findSection('latency', twoServers).headline).toContain('ranges from 70 µs on a to 400 µs on b');
    expect(findSection('latency', twoServers).blocks[0].text).toContain('than b (400 µs), on ts');
    const twoRevisions = createResult({ metrics: [...metrics, createMedian(`stdio@${MODERN}`, 5)] });
    expect(findSection('latency', twoRevisions).headline).toContain(`from 5.0 µs on stdio@${MODERN}`);
  });
});

test('results with different rates show every figure, labelled by rate', () => {
  const results = [100, 200].map((rate) =>
    createResult({
      metrics: [createMedian(STDIO, rate + 10, { params: { clients: 1, rate } })],
      plan: { rate },
    }),
  );
  const { columns, rows } = findSection('median-latency', ...results).blocks.at(-1);
  expect(columns).toEqual(['Median latency, 1 client', 'A: 100 calls/s', 'B: 200 calls/s']);
  expect(rows).toMatchObject([[{ text: STDIO }, { text: '110 µs' }, { text: '210 µs' }]]);
});

test('disjoint ranges of two rounds do not show that a tail differs', () => {
  const results = [
    [100, 150],
    [160, 240],
  ].map(([low, high]) =>
    createResult({
      metrics: [
        { ...createMetric(STDIO, 'latency.p99', high), low, high, rounds: [low, high], pooled: true },
      ],
    }),
  );
  expect(findSection('p99-latency', ...results).headline).toBe(
    'B against A: too noisy to judge, at 1.6 times (needs more rounds) the value',
  );
});

test('an upper bound is marked, and never rounded down', () => {
  expect(formatMetricValue({ value: 180_300, unit: 'bytes', caveats: ['at-most'] })).toBe('≤ 177 KiB');
});

test('response samples get a table, and repeated arguments are in the latency headline', async () => {
  const repeated = 'The first call took 200 ms. Use {{unique}}.';
  const result = createResult({
    targets: [createUserTarget('mine'), createReferenceTarget(STDIO)],
    metrics: [createMedian('mine', 56), createMedian(STDIO, 70)],
    findings: [
      { target: 'mine', measure: 'latency', kind: 'repeated-arguments', severity: 'info', message: repeated },
      { target: 'mine', kind: 'response-sample', severity: 'info', message: 'lookup returned: found' },
      { target: STDIO, kind: 'response-sample', severity: 'info', message: 'echo returned: hello' },
    ],
  });
  const [terminal, markdown, html] = [
    flatten(formatSummary(result)),
    toMarkdown(buildSummary([result])),
    await toHtml(buildReport([result])),
  ];
  expect(terminal).toMatch(
    /RESPONSES .*lookup returned: found LATENCY [^─]*took 200 ms\. Use \{\{unique\}\}/,
  );
  expect(terminal).not.toContain('echo returned');
  expect(markdown).toMatch(/^## Latency: .*took 200 ms/m);
  expect(html).toMatch(/<h2>Median latency.*\{\{unique\}\}<\/h2>/);
  for (const text of [terminal, markdown, html]) expect(text.match(/lookup returned/g)).toHaveLength(1);
});

test('text from a server never forms a workflow command, wherever it is wrapped', () => {
  const commands = 'x\n::error::a\n \t::add-mask::b\r::stop-commands::c ##[error]d ###[group]e';
  const texts = Array.from({ length: 101 }, (_, length) => `${'w'.repeat(length)}::error::f ${commands}`);
  const blocks = texts.flatMap((text) => [
    createParagraph(text),
    { kind: 'code', text },
    { kind: 'list', items: [{ text }] },
    { kind: 'table', columns: ['Target', 'Sample'], rows: [['a', text]] },
    { kind: 'section', id: 'id', headline: text, folded: text.length % 2 === 0, blocks: [] },
  ]);
  for (const output of [toTerminal(blocks), toMarkdown({ title: '', subtitle: texts[0], blocks })]) {
    expect(output).toContain('error::a');
    expect(
      output.split('\n').filter((line) => line.trimStart().startsWith('::') || line.includes('##[')),
    ).toEqual([]);
  }
});
