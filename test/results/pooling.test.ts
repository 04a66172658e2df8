import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'hdr-histogram-js';
import { expect, test } from 'vitest';
import { render } from '../../src/index.ts';
import { createResultBuilder } from '../../src/results/builder.ts';
import { HEADER } from '../analysis/results.ts';
import { readStoredResult, runCli } from '../support/cli.ts';
import { createStdioMock } from '../support/mock.ts';
import { createTempDirectory, createTempFile } from '../support/temp-files.ts';

/** Each round has 100 calls: `slowCount` of 319 ms, `timeoutCount` that timed out, and the rest of 20 ms. */
function recordRounds(rounds) {
  const builder = createResultBuilder({ ...HEADER, plan: { ...HEADER.plan, timeoutMs: 1000 } }, String);
  for (const [round, { slowCount = 0, timeoutCount = 0, caveats }] of rounds.entries()) {
    const recorder = builder.createRecorder('server', 'latency', round);
    const histogram = build();
    histogram.recordValueWithCount(20e6, 100 - slowCount - timeoutCount);
    if (slowCount > 0) histogram.recordValueWithCount(319e6, slowCount);
    recorder.recordHistogram('latency', {}, histogram);
    recorder.recordCalls(
      {},
      { sent: 100, ok: 100 - timeoutCount, unfinished: 0, failed: { timeout: timeoutCount } },
    );
    for (const [name, tailCount] of Object.entries({ p90: 10, p99: 1, max: 0 })) {
      const isTimeout = timeoutCount > tailCount;
      const valueUs = isTimeout ? 1e6 : slowCount + timeoutCount > tailCount ? 319_000 : 20_000;
      recorder.recordMetric(name, valueUs, { caveats: isTimeout ? ['at-least'] : caveats });
    }
  }
  return builder.buildResult('complete');
}

const listMilliseconds = ({ metrics }) => metrics.map(({ value }) => Math.round(value / 1000));

test('tails come from the calls of all rounds, with the range of the rounds', () => {
  const result = recordRounds([{}, { slowCount: 15 }, {}]);
  expect(listMilliseconds(result)).toEqual([20, 319, 319]);
  expect(result.metrics[2]).toMatchObject({ low: 20_000, high: 319_000, rounds: [20_000, 319_000, 20_000] });
});

test('timeouts rank above every success of every round', () => {
  const result = recordRounds([{}, { timeoutCount: 2 }, {}]);
  expect(listMilliseconds(result)).toEqual([20, 20, 1000]);
  expect(result.metrics.map(({ caveats }) => caveats.includes('at-least'))).toEqual([false, false, true]);
  expect(listMilliseconds(recordRounds([{ timeoutCount: 2 }, { timeoutCount: 2 }, {}]))).toEqual([
    20, 1000, 1000,
  ]);
});

test('overloaded is kept only when it applied in most rounds', () => {
  const overloaded = { caveats: ['overloaded'] };
  expect(recordRounds([overloaded, {}, {}]).metrics[0].caveats).toEqual([]);
  expect(recordRounds([overloaded, overloaded, {}]).metrics[0].caveats).toEqual(['overloaded']);
});

test.each([
  ['histograms', (result) => result.histograms, [20, 319, 319]],
  ['rounds', () => [], [319, 319, 319]],
])('stored means of tails are corrected from the %s', async (_, selectHistograms, expectedMs) => {
  const result = recordRounds([{}, { slowCount: 15 }, {}]);
  const stored = {
    ...result,
    plan: { ...result.plan, measures: ['latency'], thresholds: ['latency.max<100ms', 'latency.p99<100ms'] },
    metrics: result.metrics.map((metric) => ({ ...metric, pooled: undefined, value: 50_000 })),
    histograms: selectHistograms(result),
  };
  const out = createTempDirectory();
  await render([stored], { out, formats: ['junit', 'csv'] });
  expect(readFileSync(join(out, 'junit.xml'), 'utf8')).toContain('failures="2"');
  const rows = readFileSync(join(out, 'metrics.csv'), 'utf8').trim().split('\n').slice(1);
  expect(rows.map((row) => Math.round(row.split(',')[8] / 1000))).toEqual(expectedMs);
});

test("one slow call in one round is the maximum of the run and of its tool's row", {
  tags: 'slow',
}, async () => {
  const marker = join(createTempDirectory(), 'stalled');
  const { command } = createStdioMock({
    onMessage: ({ params }, { answer, count }) => {
      const { existsSync, writeFileSync } = process.getBuiltinModule('node:fs');
      const path = params?.arguments?.marker;
      // An immediate response could make the driver the limit, which leaves the threshold unjudged.
      if (!path || count < 30 || existsSync(path)) return setTimeout(answer, 1);
      writeFileSync(path, '');
      setTimeout(answer, 600);
    },
  });
  const calls = [
    { tool: 'echo', args: { text: 'a', marker } },
    { tool: 'wait', args: { ms: 0 } },
  ];
  const scenario = createTempFile('mix.yaml', JSON.stringify({ workload: { calls } }));
  const out = createTempDirectory();
  const { exitCode, stdout } = await runCli([
    ...['--scenario', scenario, '--command', command, '--out', out, '--threshold', 'latency.max<590ms'],
    ...'--measure latency --rounds 2 --warmup 0ms --duration 300ms'.split(' '),
  ]);
  expect(exitCode, stdout).toBe(1);
  const maxima = readStoredResult(out).metrics.filter(
    ({ name, params }) => name === 'max' && params.tool !== 'wait',
  );
  expect(maxima).toHaveLength(2);
  for (const { value, rounds } of maxima) expect(value).toBe(Math.max(...rounds));
});
