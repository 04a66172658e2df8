// @module-tag slow
import { describe, expect, test } from 'vitest';
import { comparePairs, compareResults, needsAnotherLook } from '../../src/analysis/compare.ts';
import { parsePolicy } from '../../src/analysis/policy.ts';
import { AUTOMATIC_LOOKS } from '../../src/runner/pairs.ts';
import { decideChange, estimateRoundsToDecide } from '../../src/stats/decision.ts';
import { createRandom } from '../../src/stats/random.ts';
import { createNormalSampler, estimateProbability } from '../stats/simulate.ts';
import { recordResult } from './results.ts';

const policy = parsePolicy({});
const sampleNormal = createNormalSampler(1);
const random = createRandom(2);
const template = recordResult({ 'latency.p50': [100] });

/** `count` independent metrics, of which the first is `slowdown` slower. A disturbed round is 30-100% slower. */
function simulateResult({ count = 4, rounds = 20, noise, disturbed = 0 }, slowdown = 0) {
  const metrics = Array.from({ length: count }, (_, clients) => ({
    ...template.metrics[0],
    params: { clients },
    rounds: sampleNormal(rounds, noise).map(
      (log) =>
        100 *
        Math.exp(log) *
        (clients === 0 ? 1 + slowdown : 1) *
        (random() < disturbed ? 1.3 + 0.7 * random() : 1),
    ),
  }));
  return { ...template, metrics };
}

const runGate = (options, slowdown) =>
  comparePairs(simulateResult(options), simulateResult(options, slowdown), policy, options.looks ?? [10, 20]);
const estimateDecisionRate = (decision, options, slowdown) =>
  estimateProbability(300, () => runGate(options, slowdown).gated[0].decision === decision);

test.each([{ noise: 0.05 }, { noise: 0.1 }, { noise: 0.1, disturbed: 0.05 }, { noise: 0.1, count: 12 }])(
  'an unchanged build fails under 1 gate in 28: %o',
  (options) => {
    expect(estimateProbability(400, () => runGate(options).outcome === 'failed')).toBeLessThan(0.035);
  },
);

test('a slower build is detected', () => {
  expect(estimateDecisionRate('regressed', { noise: 0.03 }, 0.1)).toBeGreaterThan(0.97);
  expect(estimateDecisionRate('regressed', { noise: 0.05, disturbed: 0.05 }, 0.1)).toBeGreaterThan(0.7);
  expect(estimateDecisionRate('regressed', { noise: 0.1 }, 0.25)).toBeGreaterThan(0.95);
});

test.each([0.05, 0.1, 0.2])('at noise %f, a 10% slower build is rarely reported as unchanged', (noise) => {
  expect(estimateDecisionRate('unchanged', { noise }, 0.1)).toBeLessThan(0.07);
});

describe('with automatic looks', () => {
  const automatic = { looks: AUTOMATIC_LOOKS, rounds: 30 };

  test.each([0.03, 0.1])('at noise %f, an unchanged build fails under 1 gate in 28', (noise) => {
    expect(
      estimateProbability(400, () => runGate({ ...automatic, noise }).outcome === 'failed'),
    ).toBeLessThan(0.035);
  });

  test.each([0.02, 0.05, 0.2])('at noise %f, a 10% slower build is rarely reported as unchanged', (noise) => {
    expect(estimateDecisionRate('unchanged', { ...automatic, noise, count: 1 }, 0.1)).toBeLessThan(0.07);
  });

  test('a quiet metric is decided at the first look', () => {
    const { outcome, gated } = runGate({ ...automatic, noise: 0.003 });
    expect([outcome, ...new Set(gated.map(({ rounds }) => rounds))]).toEqual(['passed', 4]);
  });
});

test.each([3, 10])('stored runs of %i rounds keep the same rate of false alarms', (rounds) => {
  const options = { rounds, noise: 0.1 };
  expect(
    estimateProbability(
      400,
      () => compareResults(simulateResult(options), simulateResult(options), policy).outcome === 'failed',
    ),
  ).toBeLessThan(0.035);
});

test('a metric decided at the first look ignores the second, and an inconclusive one uses both', () => {
  const repeatValue = (value, length = 10) => Array(length).fill(value);
  const noisy = [70, 140, 80, 130, 100, 90, 125, 75, 135, 100];
  const compareLooks = (first, second = []) =>
    comparePairs(
      recordResult({ 'latency.p50': repeatValue(100, 10 + second.length) }),
      recordResult({ 'latency.p50': [...first, ...second] }),
      policy,
      [10, 20],
    );
  expect(compareLooks(repeatValue(100), repeatValue(200)).gated[0]).toMatchObject({
    decision: 'unchanged',
    rounds: 10,
  });
  expect(compareLooks(noisy, repeatValue(200)).gated[0]).toMatchObject({ decision: 'regressed', rounds: 20 });
  expect(
    [repeatValue(100), repeatValue(200), noisy].map((first) => needsAnotherLook(compareLooks(first))),
  ).toEqual([false, false, true]);
});

test('the estimated round count gives a decision, and 10% fewer rounds do not', () => {
  const rule = { tolerance: 0.1, negligible: 0.05, level: 0.0025, boundLevel: 0.025 };
  const createDifference = (rounds) => ({
    estimate: 0.02,
    standardError: 0.3 / Math.sqrt(rounds),
    degreesOfFreedom: rounds - 1,
  });
  const total = estimateRoundsToDecide(createDifference(10), 10, rule);
  expect(
    [Math.floor(total * 0.9), total].map((rounds) => decideChange(createDifference(rounds), rule)),
  ).toEqual(['inconclusive', 'unchanged']);
});
