import * as fc from 'fast-check';
import { mean, standardDeviation, sum } from 'simple-statistics';
import { expect, test } from 'vitest';
import { CallFailure, createSystemFailure } from '../../src/client/failure.ts';
import { detectCaveats } from '../../src/harness/caveats.ts';
import { getLatencyPercentile } from '../../src/harness/step.ts';
import { CALL_MINIMUM, getWarmupMinimum, isSteady, isUnsettled } from '../../src/harness/warmup.ts';
import {
  createCallStats,
  encodeCallStats,
  mergeCallStats,
  recordFailure,
  recordTime,
} from '../../src/load/call-stats.ts';
import { computeThroughput } from '../../src/load/closed-loop.ts';
import { generateSchedule } from '../../src/load/schedule.ts';
import { countPartitionClients } from '../../src/load/shard.ts';
import { RequestGenerator } from '../../src/load/workload/request-generator.ts';
import { createToolCall } from '../../src/load/workload/schema.ts';
import { validatePlaceholders } from '../../src/load/workload/template.ts';
import { createReferenceTarget } from '../support/servers.ts';

const checkProperty = (...args) => fc.assert(fc.asyncProperty(...args), { seed: 7, numRuns: 40 });

function buildCallStats(timesMs) {
  const callStats = createCallStats();
  for (const timeMs of timesMs) {
    callStats.sent++;
    if (timeMs === null) recordFailure(callStats, new CallFailure('tool-error', 'no'));
    else {
      callStats.ok++;
      recordTime(callStats, 'latency', timeMs);
    }
  }
  return callStats;
}

test('partition sizes sum to the client count and differ by at most one', () =>
  checkProperty(fc.nat(100_000), fc.integer({ min: 1, max: 64 }), async (clients, count) => {
    const partitionSizes = Array.from({ length: count }, (_, index) =>
      countPartitionClients(clients, { index, count }),
    );
    expect(sum(partitionSizes)).toBe(clients);
    expect(Math.max(...partitionSizes) - Math.min(...partitionSizes)).toBeLessThanOrEqual(1);
  }));

test('merged shards give the counts and nearest-rank percentiles of the whole', () => {
  const timeMs = fc.option(fc.double({ min: 0.001, max: 200_000, noNaN: true }));
  return checkProperty(fc.array(fc.array(timeMs, { maxLength: 80 }), { maxLength: 4 }), async (shards) => {
    const merged = mergeCallStats(shards.map((times) => encodeCallStats(buildCallStats(times))));
    const sorted = shards
      .flat()
      .filter((time) => time !== null)
      .sort((a, b) => a - b);
    expect([merged.sent, merged.ok + (merged.failed['tool-error'] ?? 0)]).toEqual([
      shards.flat().length,
      merged.sent,
    ]);
    expect(getLatencyPercentile(merged, 50, 1) === undefined).toBe(sorted.length === 0);
    for (const percent of sorted.length > 0 ? [50, 90, 99, 100] : []) {
      const exactUs = 1000 * sorted[Math.ceil((percent * sorted.length) / 100) - 1];
      expect(getLatencyPercentile(merged, percent, 1).valueUs / exactUs).toBeCloseTo(1, 2);
    }
  });
});

test('a schedule is seeded, exact in number, and has the exponential gaps of Poisson arrivals', () => {
  const due = [...generateSchedule(2000, 10_000, 5)];
  const gaps = due.slice(1).map((dueMs, i) => dueMs - due[i]);
  expect(due).toEqual([...generateSchedule(2000, 10_000, 5)]);
  expect(due[0]).not.toBe(generateSchedule(2000, 10_000, 6).next().value);
  expect([due.length, Math.min(...gaps) >= 0, due.at(-1) <= 10_000]).toEqual([20_000, true, true]);
  expect(mean(gaps)).toBeCloseTo(0.5, 2);
  expect(standardDeviation(gaps) / mean(gaps)).toBeCloseTo(1, 1);
});

test('placeholders are seeded, keep JSON valid, and become numbers when they fill a string', () => {
  const args = {
    n: '{{int:3-5}}',
    in: 'a"{{seq}}"',
    pick: '{{pick:"x"|é}}',
    id: '{{uuid}}',
    pad: '{{text:3}}{{braces}}',
  };
  const generateArguments = (seed) =>
    JSON.parse(
      `{${new RequestGenerator({ calls: [createToolCall('t', args)] }, seed).next().request.members}}`,
    ).arguments;
  expect(generateArguments(1)).toEqual({
    n: expect.toBeOneOf([3, 4, 5]),
    in: 'a"1"',
    pick: expect.toBeOneOf(['"x"', 'é']),
    id: generateArguments(1).id,
    pad: 'xxx{{',
  });
  expect(generateArguments(2).id).not.toBe(generateArguments(1).id);
  expect(() => validatePlaceholders({ a: '{{uniqe}}' })).toThrow('Did you mean "unique"');
  expect(() => validatePlaceholders({ a: '{{int:5-1}}' })).toThrow('{{int:1-100}}');
});

test('a warm-up outlasts a plateau, and ends once the curve is flat', () => {
  const curve = [
    900, 880, 700, 690, 700, 690, 695, 690, 520, 400, 300, 280, 281, 279, 283, 280, 278, 282, 280, 279,
  ];
  const windows = curve.map((medianUs) => ({ medianUs, calls: 125_000 / medianUs }));
  const steadyIndex = windows.findIndex((_, i) => isSteady(windows.slice(0, i + 1), CALL_MINIMUM));
  expect(curve[steadyIndex]).toBeLessThan(290);
  expect([isUnsettled(windows.slice(0, 11)), isUnsettled(windows)]).toEqual([true, false]);
});

test('a cold server on a slow machine is not taken for a slow server', () => {
  const buildWindows = (curve) => curve.map((medianUs) => ({ medianUs, calls: 125_000 / medianUs }));
  const cold = [7459, 4911, 4640, 4882, 4964, 4493, 5083];
  for (const curve of [cold, [...cold, 12_000]])
    expect(isSteady(buildWindows(curve), CALL_MINIMUM)).toBe(false);
  expect(isSteady(buildWindows(Array(6).fill(12_000)), CALL_MINIMUM)).toBe(true);

  // Both end at the cap, flat and short of the minimum.
  const [compiling, waiting] = [
    [...cold, ...Array(40).fill(2500)],
    [6300, 6200, ...Array(45).fill(5800)],
  ];
  expect([compiling, waiting].map((curve) => isUnsettled(buildWindows(curve), CALL_MINIMUM))).toEqual([
    true,
    false,
  ]);
});

test('a warm-up of handshakes outlasts their plateau, except where each starts a process', () => {
  const curve = [...Array(12).fill(2000), 1700, 1500, 1300, 1200, ...Array(24).fill(1100)];
  const windows = curve.map((medianUs) => ({ medianUs, calls: 125_000 / medianUs }));
  const findSteadyIndex = (transportType, target = createReferenceTarget('http-json')) => {
    const minimum = getWarmupMinimum(
      { workload: { calls: [], callsPerSession: 1 } },
      { transportType, target },
    );
    return windows.findIndex((_, i) => isSteady(windows.slice(0, i + 1), minimum));
  };
  expect(['http', 'sse', 'stdio'].map((transportType) => curve[findSteadyIndex(transportType)])).toEqual([
    1100, 1100, 2000,
  ]);
  expect(findSteadyIndex('http', { kind: 'user', endpoint: { transportType: 'http' } })).toBeGreaterThan(
    findSteadyIndex('http'),
  );
});

test('each caveat is detected, and a clean step has none', () => {
  const outcome = { utilization: 0.3, elapsedUs: 1e6, cpuUs: 1e5 };
  const clean = {
    load: { clients: 1 },
    total: buildCallStats([1]),
    parts: [],
    outcomes: [outcome],
    machineBusyRatio: 0.5,
    isWarmupSettled: true,
  };
  const getCaveatKinds = (change) => detectCaveats({ ...clean, ...change }).map(({ kind }) => kind);
  const exhausted = buildCallStats(Array(200).fill(1));
  recordFailure(exhausted, createSystemFailure('connection', 'connect EADDRNOTAVAIL 127.0.0.1:80'));
  expect(getCaveatKinds({})).toEqual([]);
  expect(getCaveatKinds({ outcomes: [{ ...outcome, utilization: 0.85 }] })).toEqual(['driver-limited']);
  expect(getCaveatKinds({ machineBusyRatio: 0.95 })).toEqual(['core-contention']);
  expect(getCaveatKinds({ isWarmupSettled: false })).toEqual(['unsettled-warmup']);
  expect(getCaveatKinds({ total: exhausted })).toEqual(['driver-resources']);
});

test.each([
  ['calls of 1 s that run concurrently', 0, Array(32).fill(1000), 32],
  ['calls of 100 ms that run serially', 5, Array.from({ length: 32 }, (_, i) => 600 + 100 * i), 10],
  ['fast calls and one outlier', 5000, [9000], 10_000],
])('a step of 500 ms gives the true rate of %s', (_, windowSuccessCount, lateMs, rate) => {
  expect(computeThroughput(windowSuccessCount, 500, lateMs)).toBeCloseTo(rate, 6);
});

test('a time below zero, and one of a day, are both recorded', () => {
  const { histograms } = mergeCallStats(
    [buildCallStats([-1, 0]), buildCallStats([86_400_000])].map(encodeCallStats),
  );
  expect(histograms.latency.totalCount).toBe(3);
  expect(histograms.latency.maxValue / 86_400e9).toBeCloseTo(1, 2);
});
