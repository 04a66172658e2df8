import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { expect, test } from 'vitest';
import { compareResults } from '../../src/analysis/compare.ts';
import { judgeRun } from '../../src/analysis/outcome.ts';
import { parsePolicy } from '../../src/analysis/policy.ts';
import { judgeThresholds } from '../../src/analysis/thresholds.ts';
import { buildPlan } from '../../src/config/build.ts';
import { generateTools } from '../../src/measures/catalog/generate-tools.ts';
import { buildCatalogContent } from '../../src/report/sections/catalog.ts';
import { executePlan } from '../../src/runner/execute.ts';
import { startHttpMock } from '../support/mock.ts';
import { runMeasure } from './run-measure.ts';

const createTool = (name, description) => ({ name, description, inputSchema: { type: 'object' } });
const TOOLS = [
  createTool('small', 'Größe in 字節'),
  createTool('large', `Ends with <|endoftext|>. ${'It has a long description. '.repeat(50)}`),
  ...['a', 'b', 'c', 'd', 'e'].map((name) =>
    createTool(name, `The tool ${name} does a little more than small.`),
  ),
];
const countJsonTokens = (value) => countTokens(JSON.stringify(value), { disallowedSpecial: new Set() });

test('counts every page, sums their times, and calls no tool', async () => {
  const { url, counts } = await startHttpMock({
    onMessage({ method, params }, { answer, reply }) {
      if (method !== 'tools/list') return answer();
      const start = Number(params?.cursor ?? 0);
      const nextCursor = start + 3 < TOOLS.length ? String(start + 3) : undefined;
      setTimeout(() => reply({ tools: TOOLS.slice(start, start + 3), nextCursor }), 21);
    },
  });
  const { result, findMetric } = await runMeasure('catalog', { url });
  expect(findMetric('toolCount').value).toBe(7);
  expect(findMetric('bytes').value).toBe(Buffer.byteLength(JSON.stringify(TOOLS)));
  expect(findMetric('tokens').value).toBe(countJsonTokens(TOOLS));
  expect(findMetric('largestToolTokens').value).toBe(countJsonTokens(TOOLS[1]));
  expect(findMetric('listTime').value).toBeGreaterThan(3 * 20_000);
  expect(counts['tools/call']).toBeUndefined();

  const { sentences, blocks } = buildCatalogContent(result);
  expect(sentences[0]).toMatch(/^The catalog has 7 tools, in [\d.]+ KiB and about \d+ tokens$/);
  const largestTools = blocks.find(({ columns }) => columns?.[0] === 'Largest tools');
  expect(largestTools.rows.map(([{ text }]) => text).toSorted()).toEqual(['a', 'b', 'c', 'd', 'large']);
  expect(largestTools.rows[0][0].text).toBe('large');
  expect(JSON.stringify(blocks)).toContain('o200k_base');

  const thresholds = ['catalog.toolCount<=7', 'catalog.bytes<1KiB', 'catalog.toolTokens{name=large}<100'];
  const outcomes = judgeThresholds(result, [...thresholds, 'catalog.listTime<1min']).map(
    ({ outcome }) => outcome,
  );
  expect(outcomes).toEqual(['passed', 'failed', 'failed', 'passed']);
});

test('one round decides the gate: a larger catalog fails, and a renamed tool passes', async () => {
  const measureTools = async (tools) => (await runMeasure('catalog', await startMock(tools))).result;
  const startMock = async (tools) => ({ url: (await startHttpMock({ tools })).url });
  const base = await measureTools(TOOLS);
  const compareWith = async (tools) => compareResults(base, await measureTools(tools), parsePolicy({}));
  expect(await compareWith(TOOLS.with(1, { ...TOOLS[1], name: 'huge' }))).toMatchObject({ exitCode: 0 });
  const { exitCode, gated } = await compareWith(TOOLS.with(0, createTool('small', 'word '.repeat(200))));
  expect(exitCode).toBe(1);
  expect(gated.filter(({ fails }) => fails).map(({ base }) => base.name)).toEqual(['bytes', 'tokens']);
});

test('a remote server is listed a few times only', async () => {
  const { url, counts } = await startHttpMock({ tools: TOOLS });
  const { findMetric } = await runMeasure('catalog', { url, remote: true, duration: '1min' });
  expect(findMetric('toolCount').value).toBe(7);
  // The preflight lists twice.
  expect(counts['tools/list']).toBeLessThanOrEqual(2 + 11);
});

test('a listing that fails on a later page is an error, not a smaller catalog', async () => {
  const { url } = await startHttpMock({
    onMessage({ method, params }, { answer, reply, fail }) {
      if (method !== 'tools/list') return answer();
      if (params?.cursor) return fail(-32601, 'no such page');
      reply({ tools: [createTool('echo', '')], nextCursor: 'next' });
    },
  });
  const result = await executePlan(await buildPlan({ url, tool: 'echo', measure: 'catalog', rounds: 1 }));
  expect(result.metrics).toEqual([]);
  expect(judgeRun(result).exitCode).toBe(3);
});

test('generated tools have distinct names and descriptions up to the largest count', () => {
  const tools = generateTools(5000);
  expect(new Set(tools.map(({ name }) => name)).size).toBe(5000);
  expect(new Set(tools.map(({ description }) => description)).size).toBe(5000);
});

test('the sweep shows that a server for each session pays in memory', {
  tags: 'slow',
  timeout: 120_000,
}, async () => {
  const options = { transport: 'http-json', protocol: '2025-11-25', catalogTools: '10,100' };
  const plan = await buildPlan({
    ...options,
    measure: 'catalog',
    warmup: '0s',
    duration: '200ms',
    rounds: 1,
  });
  const result = await executePlan({ ...plan, sessionCost: { sessions: [20, 60] } });
  const findMetric = (name, { tools }) =>
    result.metrics.find((each) => each.name === name && each.params.tools === tools);
  for (const tools of [10, 100]) {
    expect(findMetric('toolCount', { tools }).value).toBe(tools);
    for (const name of ['p50', 'connect', 'listTime'])
      expect(findMetric(name, { tools }).value).toBeGreaterThan(0);
  }
  const [small, large] = [10, 100].map((tools) => findMetric('memoryPerSession', { tools }).value);
  expect(large).toBeGreaterThan(1.5 * small);
  expect(buildCatalogContent(result).sentences[0]).toMatch(/^With 100 tools instead of 10, a call takes /);
});
