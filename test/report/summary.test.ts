import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import { formatSummary } from '../../src/cli/output.ts';
import { resolvePackagePath } from '../../src/common/package.ts';
import { readResult } from '../../src/results/read.ts';
import {
  createFullResult,
  createInjectionResult,
  createMedian,
  createReferenceTarget,
  createResult,
  LEGACY,
} from './fixtures.ts';

const STDIO = `stdio@${LEGACY}`;

test('the main measures share a table, every other has its own, and the decision is last', () => {
  const text = formatSummary(createFullResult());
  expect(text.match(/^[A-Z]+( [A-Z]+)?(?= {2})/gm)).toEqual([
    'OVERVIEW',
    'OVERHEAD',
    'CAPACITY',
    'PAYLOAD',
    'STREAMING',
    'SOAK',
    'RESILIENCE',
    'DECISION',
  ]);
  expect(text).toMatch(/^stdio@2025-11-25 +77 µs +baseline /m);
  expect(text).toMatch(/^sse@2025-11-25 +142 µs +1\.84× \(1\.7\d–1\.9\d\) /m);
  expect(text).toMatch(/^http-json@2025-11-25 +not measured +not measured +100%$/m);
  expect(text).toMatch(/^sse@2025-11-25 +broken +ok +degraded$/m);
});

test('a default run of every transport fits in 50 lines, with three for the paths written', async () => {
  const text = formatSummary(await readResult(resolvePackagePath('test/fixtures/result-all.json')));
  expect(text.split('\n').length).toBeLessThanOrEqual(47);
  expect(text).toMatch(/^One local user +stdio /m);
  expect(text.match(/^\S+@\S+ +\d+ µs /gm)).toHaveLength(7);
  // The result has 20 figures with a caveat.
  expect(text.match(/[†‡°§◊]/g)).toBeNull();
});

test('a mix is named, and broken down by tool', () => {
  const metrics = [
    createMedian(STDIO, 70),
    createMedian(STDIO, 500, { params: { clients: 1, tool: 'search' } }),
  ];
  const text = formatSummary(
    createResult({ metrics, plan: { workload: { calls: [{ label: 'read' }, { label: 'search' }] } } }),
  );
  expect(text).toContain('read, search');
  expect(text).toContain('Median latency is 70 µs');
  expect(text).toMatch(/tool search\) +500 µs/);
});

test('whatever the names, it fits 100 columns and contains no control character', () => {
  const wide = createResult({
    targets: [{ name: '漢'.repeat(70), reference: false }],
    metrics: [createMedian('漢'.repeat(70), 70)],
  });
  for (const result of [createFullResult(), createInjectionResult(), wide]) {
    const lines = formatSummary(result).split('\n');
    expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThanOrEqual(100);
    expect(lines.join('')).not.toMatch(/\p{Cc}/u);
  }
});

test('it reports an interruption, errors, failed calls, caveats, thresholds and missing targets', () => {
  const text = formatSummary(
    createResult({
      status: 'interrupted',
      plan: { thresholds: ['latency.p50<50us'] },
      targets: [STDIO, `sse@${LEGACY}`].map(createReferenceTarget),
      metrics: [createMedian(STDIO, 70, { caveats: ['unsettled-warmup'] })],
      calls: [
        {
          target: STDIO,
          measure: 'latency',
          params: { clients: 1 },
          sent: 1000,
          ok: 997,
          unfinished: 0,
          failed: { 'tool-error': 3 },
        },
      ],
      findings: [
        {
          target: `sse@${LEGACY}`,
          kind: 'start',
          severity: 'error',
          message: 'It exited.\nCannot find module',
        },
        {
          target: STDIO,
          measure: 'latency',
          kind: 'unsettled-warmup',
          severity: 'warning',
          message: 'Still falling.',
          remedy: 'Raise --warmup.',
        },
      ],
    }),
  );
  for (const expected of [
    'The run was interrupted',
    'It exited.\n  Cannot find module',
    '3 of 1,000 calls (tool-error 3)',
    'latency.p50<50us failed',
    '70 µs° (67–73)',
    '° The warm-up ended',
    'Still falling.\n  Remedy: Raise --warmup.',
    `Not measured: sse@${LEGACY}`,
  ]) {
    expect(text).toContain(expected);
  }
});
