import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { judgeRun } from '../../src/analysis/outcome.ts';
import { judgeThresholds } from '../../src/analysis/thresholds.ts';
import { InputError } from '../../src/common/errors.ts';
import { parseThreshold, satisfiesThreshold, validateSelector } from '../../src/results/threshold.ts';
import { createMetric, createResult, createVerdict } from '../report/fixtures.ts';
import { createCalls, createRounds, recordResult } from './results.ts';

describe('parsing', () => {
  test.each([
    ['latency.p99<50ms', { measure: 'latency', name: 'p99', operator: '<', limit: 50_000, where: {} }],
    [' Latency.P99 <= 1.5 s ', { name: 'p99', operator: '<=', limit: 1.5e6 }],
    [
      'throughput.rate{target=sse@2025-11-25, clients=8} > 2000',
      { where: { target: 'sse@2025-11-25', clients: '8' }, limit: 2000 },
    ],
    ['latency.p50{target="a, {b} <c>"}<1ms', { where: { target: 'a, {b} <c>' } }],
    ['latency.failureRate<0.5%', { limit: 0.005 }],
    ['session-cost.memoryPerSession<64KiB', { limit: 65_536 }],
  ])('%s', (text, parts) => expect(parseThreshold(text)).toMatchObject(parts));

  test.each([
    ['latency.p95<1ms', 'Did you mean "latency.p90"'],
    ['latency.p99<50', 'like 50ms'],
    ['latency.p99<50MB', 'like 50ms'],
    ['latency.p99=50ms', 'with <, <=, > or >='],
    ['latency.p99', 'In a shell, quote it'],
    ['latency.failureRate<1', 'write 1%'],
    ['streaming.droppedShare<5', 'write 5%'],
    ['resilience.verdict>=ok', 'less is better'],
    ['latency.p99{client=1}<1ms', 'Did you mean "clients"'],
    ['latency.p99{tool=a,tool=b}<1ms', 'given twice'],
    ['resilience.verdict=fine', 'not a verdict'],
  ])('%s is rejected', (text, expectedMessage) =>
    expect(() => parseThreshold(text)).toThrow(expectedMessage),
  );

  test('any unit and spacing give the same judgement as the arithmetic', () => {
    const unit = fc.constantFrom(['us', 1], ['ms', 1e3], ['s', 1e6]);
    const space = fc.constantFrom('', ' ', '\t ');
    fc.assert(
      fc.property(
        fc.nat(1000),
        unit,
        space,
        fc.integer({ min: -1, max: 1 }),
        (amount, [suffix, factor], gap, offset) => {
          const evaluateOperator = (sign) =>
            satisfiesThreshold(
              parseThreshold(['latency.p99', sign, amount, suffix].join(gap)),
              amount * factor + offset,
            );
          expect(['<', '<=', '>', '>='].map(evaluateOperator)).toEqual([
            offset < 0,
            offset <= 0,
            offset > 0,
            offset >= 0,
          ]);
        },
      ),
      { seed: 1 },
    );
  });

  test('any typo gives a finite limit or an InputError, and nothing else', () => {
    const text = 'throughput.rate{clients=8,tool="a"} >= 2000/s';
    fc.assert(
      fc.property(fc.nat(text.length), fc.nat(3), fc.string({ maxLength: 2 }), (index, dropped, typed) => {
        try {
          return Number.isFinite(
            parseThreshold(text.slice(0, index) + typed + text.slice(index + dropped)).limit,
          );
        } catch (error) {
          return error instanceof InputError;
        }
      }),
      { seed: 1, numRuns: 1000 },
    );
  });

  test.each([
    ['throughput.rate>1', 'does not measure throughput'],
    ['latency.p50{target=sse}<1s', 'no target "sse"'],
    ['latency.p50{tool=add}<1s', 'does not call "add"'],
  ])('%s cannot match in a plan', (text, cause) => {
    const plan = { measures: ['latency'], targets: [{ name: 'stdio@2025-11-25', kind: 'reference' }] };
    expect(() => validateSelector(parseThreshold(text), plan)).toThrow(cause);
    validateSelector(parseThreshold('latency.p50{target=stdio,tool=echo}<1s'), plan);
  });
});

describe('evaluation', () => {
  const listOutcomes = (result, text) => judgeThresholds(result, [text]).map(({ outcome }) => outcome);
  const result = createResult({
    metrics: [
      createMetric('stdio@2025-11-25', 'throughput.rate', 9000, { params: { clients: 1 } }),
      createMetric('sse@2025-11-25', 'throughput.rate', 1500, { params: { clients: 1 } }),
      createMetric('sse@2025-11-25', 'throughput.rate', 4000, { params: { clients: 8 } }),
    ],
    resilience: [
      createVerdict('stdio@2025-11-25', 'cut', 'not-applicable'),
      createVerdict('sse@2025-11-25', 'cut', 'degraded'),
    ],
  });

  test.each([
    ['throughput.rate>2000', ['passed', 'failed', 'passed']],
    ['throughput.rate{target=sse,clients=8}>2000', ['passed']],
    ['throughput.rate{clients=8,tool=echo}>2000', ['passed']],
    ['throughput.rate{clients=64}>1', ['unjudged']],
    ['resilience.verdict{fault=cut}=ok', ['failed']],
    ['resilience.verdict<=degraded', ['passed']],
    ['resilience.verdict{target=stdio}!=broken', ['unjudged']],
  ])('%s', (text, expected) => expect(listOutcomes(result, text)).toEqual(expected));

  test("in a mix, a tool's threshold reads that tool alone", () => {
    const mix = recordResult({
      'latency.p50': [900],
      'latency.p50 of a': { rounds: [100], params: { tool: 'a' } },
    });
    expect(listOutcomes(mix, 'latency.p50{tool=a}<500us')).toEqual(['passed']);
    expect(listOutcomes(mix, 'latency.p50{tool=b}<5s')).toEqual(['unjudged']);
  });

  test.each(['tool', 'worker'])("a rate is the whole step's, unless a %s is named", (key) => {
    const split = recordResult({
      'throughput.rate': [3000],
      'throughput.rate of a': { rounds: [1000], params: { [key]: 'a' } },
      'throughput.rate of b': { rounds: [2000], params: { [key]: 'b' } },
    });
    expect(listOutcomes(split, 'throughput.rate>2500')).toEqual(['passed']);
    expect(listOutcomes(split, `throughput.rate{${key}=a}>2500`)).toEqual(['failed']);
  });

  test.each([
    ['latency.p99', 'at-least', '<2000us', 'unjudged'],
    ['latency.p99', 'at-least', '<500us', 'failed'],
    ['latency.p99', 'driver-limited', '<2000us', 'unjudged'],
    ['throughput.rate', 'driver-limited', '>500', 'passed'],
    ['throughput.rate', 'driver-limited', '>2000', 'unjudged'],
    ['throughput.rate', 'driver-limited', '<2000', 'unjudged'],
  ])('%s of 1,000, %s, with the limit %s is %s', (path, caveat, limit, outcome) => {
    expect(
      listOutcomes(recordResult({ [path]: { rounds: [1000], caveats: [caveat] } }), path + limit),
    ).toEqual([outcome]);
  });
});

describe('the exit code of a run', () => {
  const getExitCode = (parts, ...thresholds) =>
    judgeRun(
      recordResult(
        { 'latency.p50': [100], 'latency.failureRate': [0.05] },
        { ...parts, plan: { thresholds, ...parts.plan } },
      ),
    ).exitCode;

  test('the highest that applies wins', () => {
    expect(getExitCode({}, 'latency.p50<1ms')).toBe(0);
    expect(getExitCode({}, 'latency.p50<1us')).toBe(1);
    expect(getExitCode({}, 'latency.p50<1us', 'latency.p99<1s')).toBe(3);
    expect(getExitCode({ findings: [{ kind: 'no-answer', severity: 'error', message: '' }] })).toBe(3);
  });

  test('over 1% of calls may fail only where that was provoked', () => {
    expect(getExitCode({ calls: [createCalls(1, 100)] })).toBe(0);
    expect(getExitCode({ calls: [createCalls(2, 100)] })).toBe(3);
    expect(
      getExitCode({
        calls: ['resilience', 'capacity', 'payload'].map((measure) => createCalls(50, 100, { measure })),
      }),
    ).toBe(0);
    expect(
      getExitCode({ calls: [createCalls(50, 100, { measure: 'payload', params: { bytes: 64 } })] }),
    ).toBe(3);
  });

  test("a user's failure rate replaces that rule, in the other measures too", () => {
    const createFailingSteps = (connects) => ({
      calls: [createCalls(5, 100), createCalls(connects, 100, { measure: 'session-cost' })],
    });
    expect(getExitCode(createFailingSteps(5), 'latency.failureRate<10%')).toBe(0);
    expect(getExitCode(createFailingSteps(5), 'latency.failureRate<2%')).toBe(1);
    expect(getExitCode(createFailingSteps(60), 'latency.failureRate<10%')).toBe(1);
  });

  test('without latency, its thresholds are only the objective of capacity', () => {
    expect(getExitCode({ plan: { measures: ['capacity'] } }, 'latency.p99<5ms')).toBe(0);
  });
});

test('a threshold is unjudged on another runtime that lacks its metric, but skips a variant of --with', () => {
  const result = recordResult({ 'latency.p50': createRounds(100) });
  for (const variant of ['bun', 'resumable'])
    result.targets.push({ name: variant, reference: true, variant });
  const checks = judgeThresholds(result, ['latency.p50<1s']);
  expect(checks.filter(({ target }) => target !== 'server')).toMatchObject([
    { target: 'bun', outcome: 'unjudged' },
  ]);
});
