import { expect, test } from 'vitest';
import { buildReport, buildSummary } from '../../src/report/report.ts';
import { createFullResult, createMedian, createMetric, createResult, LEGACY } from './fixtures.ts';

const MEDIANS_US = {
  [`stdio@${LEGACY}`]: 80,
  [`http-stream@${LEGACY}`]: 400,
  [`sse@${LEGACY}`]: 200,
  [`stdio@${LEGACY}+python-sdk`]: 1400,
  [`http-stream@${LEGACY}+python-sdk`]: 1540,
  [`stdio@${LEGACY}+bun`]: 50,
  [`http-stream@${LEGACY}+bun`]: 150,
  // Would refute the wide margin if it counted as a target of the TypeScript SDK.
  [`http-stream@${LEGACY}+mcp-proxy`]: 81,
};

function createTarget(name) {
  const [transport, protocol, variant] = name.split(/[@+]/);
  const fields = {
    'python-sdk': { implementation: 'python-sdk', runtime: 'python', versions: { mcp: '1.28.0' } },
    bun: { runtime: 'bun' },
    'mcp-proxy': { bridge: 'mcp-proxy', direct: `stdio@${LEGACY}` },
  }[variant];
  return { name, reference: true, transport, protocol, variant, implementation: 'typescript-sdk', ...fields };
}

function createEcosystemResult(parts) {
  const names = Object.keys(MEDIANS_US);
  const rates = names.map((name) =>
    createMetric(name, 'throughput.rate', 1000, { params: { clients: name.startsWith('stdio') ? 4 : 64 } }),
  );
  const medians = names.map((name) => createMedian(name, MEDIANS_US[name]));
  return createResult({ targets: names.map(createTarget), metrics: [...medians, ...rates], ...parts });
}

const findSection = (id, result) => buildReport([result]).blocks.find((block) => block.id === id);
const toTexts = ({ rows }) => rows.map((row) => row.map((cell) => cell.text ?? cell));

test('the matrix has a row for each implementation and runtime, and no bridge', () => {
  const { headline, blocks } = findSection('implementations', createEcosystemResult());
  const [latency, throughput, versions] = blocks;
  expect(latency.columns).toEqual([
    'Median latency, 1 client',
    'stdio',
    'http-stream',
    'sse',
    'http-stream ÷ stdio',
  ]);
  expect(toTexts(latency).map((row) => row.map((text) => text.replace(/\.?0+(?=×| ms)/, '')))).toEqual([
    ['typescript-sdk', '80 µs', '400 µs', '200 µs', '5×'],
    ['python-sdk', '1.4 ms', '1.54 ms', 'not run', '1.1×'],
    ['typescript-sdk on bun', '50 µs', '150 µs', 'not run', '3×'],
  ]);
  expect(headline).toMatch(/from 1\.10?× \(python-sdk, .* to 5\.0+× \(typescript-sdk, /);
  expect(throughput.columns.slice(1, 3)).toEqual(['stdio, 4 clients', 'http-stream, 64 clients']);
  expect(toTexts(versions)[1]).toEqual(['python-sdk', 'mcp 1.28.0']);
  expect(buildSummary([createEcosystemResult()]).blocks.map(({ id }) => id)).toContain('implementations');
});

test('a target with an error is marked, and gives no ratio', () => {
  const target = `http-stream@${LEGACY}+python-sdk`;
  const findings = [{ target, kind: 'server-exited', severity: 'error', message: 'It exited.' }];
  const [, row] = findSection('implementations', createEcosystemResult({ findings })).blocks[0].rows;
  expect(row[2]).toMatchObject({ detail: 'had errors' });
  expect(row[4].text).toBe('');
});

test('each claim is judged for each implementation', () => {
  const { headline, blocks } = findSection('claims', createEcosystemResult());
  expect(blocks[0].columns).toEqual(['Claim', 'typescript-sdk', 'python-sdk', 'typescript-sdk on bun']);
  expect(
    toTexts(blocks[0])
      .slice(0, 3)
      .map((row) => row.slice(1)),
  ).toEqual([
    ['confirmed', 'refuted', 'confirmed'],
    ['confirmed', 'refuted', 'confirmed'],
    ['mixed', 'not measured', 'not measured'],
  ]);
  expect(headline).toContain('2 differing by implementation');
  expect(blocks[0].rows[0].slice(1).map(({ link }) => link)).toEqual(blocks.slice(1).map(({ id }) => id));
});

test('one implementation has no matrix', () => {
  expect(findSection('implementations', createFullResult())).toBeUndefined();
});

test('a bridge is set against its direct route', () => {
  const [row] = findSection('bridges', createEcosystemResult()).blocks[0].rows;
  expect(row[0]).toMatchObject({
    text: `http-stream@${LEGACY}+mcp-proxy`,
    detail: `direct: stdio@${LEGACY}`,
  });
  expect(row[2]).toMatchObject({ text: '81 µs', detail: 'direct: 80 µs' });
});
