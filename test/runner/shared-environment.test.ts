// @module-tag slow
import { expect, test } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { TestEnvironment } from '../../src/harness/environment.ts';
import { Scheduler } from '../../src/harness/scheduler.ts';
import { REFERENCE_WORKLOAD } from '../../src/load/workload/match-tools.ts';
import { warmSharedEnvironment } from '../../src/runner/shared-environment.ts';
import { openEnvironment } from '../support/environment.ts';
import { createStdioMock } from '../support/mock.ts';

/** The number of calls that the server received before the measured step. */
async function countWarmupCalls(mock, warmMedianUs) {
  const plan = await buildPlan({ warmupCap: '60s', duration: '50ms' });
  const environment = await openEnvironment(mock, plan);
  if (warmMedianUs) environment.warmMedianUs = warmMedianUs;
  const { total } = await (
    await warmSharedEnvironment(environment, { plan, round: 0 })
  ).measureSingleClient();
  await environment.closeClients();
  return mock.counts()['tools/call'] - total.sent;
}

test("a user's fast server gets enough warm-up calls for JIT compilation", async () => {
  // Fixed, since a busy machine could make the mock look slow.
  expect(await countWarmupCalls(createStdioMock(), 100)).toBeGreaterThan(20_000);
});

test("a user's slow server gets a short warm-up", async () => {
  const mock = createStdioMock({ onMessage: (_, { answer }) => setTimeout(answer, 15) });
  expect(await countWarmupCalls(mock)).toBeLessThan(1000);
});

test('reference servers that warm up together get a fixed count of calls, under the peak load of the sweep', async () => {
  const plan = await buildPlan({
    transport: 'stdio,http-json',
    protocol: '2025-11-25',
    with: 'bare',
    warmupCap: '60s',
  });
  const scheduler = new Scheduler();
  const warmed = {};
  const warmTarget = async (target, transportType) => {
    const resolved = {
      target,
      workload: REFERENCE_WORKLOAD,
      transportType,
      protocol: '2025-11-25',
      probeLatencyUs: 0,
      // Fixed, since a busy machine could make the server look slow.
      minMedianUs: 100,
      sentCounts: new Map(),
    };
    const options = { plan, round: 1, scheduler, signal: new AbortController().signal };
    await using environment = await TestEnvironment.open(resolved, options);
    environment.warmMedianUs = 100;
    await warmSharedEnvironment(environment, options);
    const [callCount] = resolved.sentCounts.values();
    const peak = transportType === 'stdio' ? { clients: 1, inFlight: 32 } : { clients: 64 };
    warmed[transportType] = { hasEnoughCalls: callCount >= 2500, isCold: await environment.warmFor(peak) };
  };
  const [stdio, http] = plan.targets.filter(({ name }) => name.endsWith('+bare'));
  await scheduler.runTasks([() => warmTarget(stdio, 'stdio'), () => warmTarget(http, 'http')]);
  const expected = { hasEnoughCalls: true, isCold: false };
  expect(warmed).toEqual({ stdio: expected, http: expected });
});
