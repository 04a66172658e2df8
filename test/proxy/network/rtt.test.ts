// @module-tag slow
import { expect, test } from 'vitest';
import { Session } from '../../../src/client/session.ts';
import { buildPlan } from '../../../src/config/build.ts';
import { describePlan } from '../../../src/config/describe.ts';
import { openNetworkLink } from '../../../src/proxy/network/emulator.ts';
import { runMeasure } from '../../measures/run-measure.ts';
import { createReferenceTarget, startReference, startTarget } from '../../support/servers.ts';
import { createTempFile } from '../../support/temp-files.ts';

const buildScenarioPlan = (text) => buildPlan({ scenario: createTempFile('scenario.yaml', text) });

test("every call to a user's server takes a round trip, and a new session several", async () => {
  const { url } = await startReference('sse', '2025-11-25', 'bare');
  const { findMetric, result } = await runMeasure('latency,throughput,session-cost', {
    url,
    rtt: '40ms',
    clients: 4,
  });
  expect(result.targets[0].network).toEqual({ rttMs: 40 });
  expect(findMetric('p50').value).toBeGreaterThan(40_000);
  expect(findMetric('rate', { clients: 4 }).value).toBeLessThan(4 / 0.04);
  expect(findMetric('connect').value).toBeGreaterThan(6 * 40_000);
  expect(findMetric('roundTrips').value).toBe(7);
});

test("the certificate is checked against the URL's address, not the emulator's", async () => {
  const { endpoint } = await startTarget({
    ...createReferenceTarget('http-json', '2025-11-25', 'bare'),
    tls: true,
  });
  await using link = await openNetworkLink(endpoint, { rttMs: 1 }, 1);
  const openSession = (host) =>
    Session.open({ ...link.endpoint, url: endpoint.url.replace('127.0.0.1', host) }, { timeoutMs: 10_000 });
  await (await openSession('localhost')).close();
  await expect(openSession('127.0.0.2')).rejects.toThrow(/127\.0\.0\.2 is not in the cert's list/);
});

test('one RTT keeps the names of targets, and several repeat the HTTP targets', async () => {
  const listTargets = async (rtt) => {
    const { targets } = await buildPlan({ transport: 'stdio,sse', protocol: '2025-11-25', rtt });
    return targets.map(({ name, network }) => [name, network?.rttMs]);
  };
  const stdio = ['stdio@2025-11-25', undefined];
  expect(await listTargets('80ms')).toEqual([stdio, ['sse@2025-11-25', 80]]);
  expect(await listTargets('80ms,0')).toEqual([
    stdio,
    ['sse@2025-11-25+rtt-0ms', undefined],
    ['sse@2025-11-25+rtt-80ms', 80],
  ]);
});

test('a scenario adds jitter and bandwidth', async () => {
  const { targets } = await buildScenarioPlan('network: {rtt: 80ms, jitter: 10ms, bandwidth: 8Mbit/s}');
  expect(targets.at(-1).network).toEqual({ rttMs: 80, jitterMs: 10, bytesPerSecond: 1e6 });
  await expect(buildScenarioPlan('network: {rtt: 5ms, jitter: 10ms}')).rejects.toThrow(
    /exceeds the RTT of 5 ms/,
  );
  await expect(buildScenarioPlan('network: {bandwidth: 10}')).rejects.toThrow(/such as 10Mbit\/s/);
});

test('the RTT is part of the workload hash', async () => {
  const plans = await Promise.all([undefined, '0', '20ms', '80ms'].map((rtt) => buildPlan({ rtt })));
  const [absent, zero, ...others] = plans.map((plan) => describePlan(plan).workloadHash);
  expect(zero).toBe(absent);
  expect(new Set([absent, ...others]).size).toBe(3);
});

test.each([
  [{ rtt: '80' }, /with a unit/],
  [{ rtt: '80ms', transport: 'stdio' }, /stdio uses no network/],
  [{ rtt: '2s' }, /Set --timeout above 16000ms/],
  [{ rtt: '80ms', broker: 'redis://127.0.0.1:1' }, /Omit --broker/],
])('%j is rejected', (flags, message) => expect(buildPlan(flags)).rejects.toThrow(message));
