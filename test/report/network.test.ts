import { expect, test } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { decideForRemoteUsers } from '../../src/report/decisions/remote-users.ts';
import { listPeerGroups } from '../../src/report/ranking.ts';
import { buildRoundTripContent, buildSdkClientsContent } from '../../src/report/sections/network.ts';
import { describeTarget } from '../../src/targets/target.ts';
import {
  createMedian,
  createMetric,
  createReferenceTarget,
  createResult,
  LEGACY,
  MODERN,
} from './fixtures.ts';

const [JSON_LEGACY, STREAM_LEGACY, SSE] = ['http-json', 'http-stream', 'sse'].map(
  (name) => `${name}@${LEGACY}`,
);
const [JSON_MODERN, STREAM_MODERN] = ['http-json', 'http-stream'].map((name) => `${name}@${MODERN}`);
const ROUND_TRIPS = { [JSON_LEGACY]: 8, [STREAM_LEGACY]: 8, [SSE]: 9, [JSON_MODERN]: 4, [STREAM_MODERN]: 4 };

const createClientMetric = (target, name, client, value) =>
  createMetric(target, `sdk-clients.${name}`, value, { params: { client }, margin: null });

const DRIVER_METRICS = Object.entries(ROUND_TRIPS).flatMap(([target, count], index) => [
  createMedian(target, 84_000 - 500 * index),
  createMetric(target, 'session-cost.roundTrips', count, { margin: null }),
]);
const CLIENT_METRICS = [
  createClientMetric(STREAM_LEGACY, 'p50', 'driver', 84_000),
  createClientMetric(JSON_LEGACY, 'p50', 'python-sdk', 87_000),
  createClientMetric(STREAM_LEGACY, 'p50', 'python-sdk', 251_000),
  createClientMetric(STREAM_LEGACY, 'connectionsPerCall', 'python-sdk', 1),
];

function createNetworkResult(metrics, rttMs = 80) {
  const names = [...new Set(metrics.map(({ target }) => target))];
  const targets = names.map((name) => ({ ...createReferenceTarget(name), network: { rttMs } }));
  return createResult({ metrics, targets });
}

test('remote users get the targets with the fewest round trips, whatever their CPU time', () => {
  const { choice, figures, costs } = decideForRemoteUsers(createNetworkResult(DRIVER_METRICS));
  expect(choice).toBe(`http-json or http-stream at ${MODERN}`);
  expect(figures).toEqual(['A first result takes 4 round trips; slower targets take between 8 and 9']);
  expect(costs.at(-1)).toContain('--measure sdk-clients');
});

test('a transport on which an official client loses round trips is not recommended', () => {
  const { choice, figures } = decideForRemoteUsers(
    createNetworkResult([...DRIVER_METRICS, ...CLIENT_METRICS]),
  );
  expect(choice).toBe(`http-json at ${MODERN}`);
  expect(figures).toContain(
    `The python-sdk client takes 251 ms a call on ${STREAM_LEGACY}, and opens a connection for each call, against 87 ms on ${JSON_LEGACY}`,
  );
});

test('there is no choice for remote users without a network', () => {
  expect(decideForRemoteUsers(createResult({ metrics: DRIVER_METRICS }))).toBeUndefined();
});

test('targets behind different networks are not ranked against each other', () => {
  const medians = [createMedian(JSON_LEGACY, 200), createMedian(STREAM_LEGACY, 80_300)];
  const result = createNetworkResult(medians);
  expect(listPeerGroups(result, medians)).toHaveLength(1);
  result.targets[0].network = undefined;
  expect(listPeerGroups(result, medians)).toEqual([]);
});

test('the headline of the official clients names the widest gap to the driver', () => {
  const [headline] = buildSdkClientsContent(createNetworkResult(CLIENT_METRICS)).sentences;
  expect(headline).toMatch(/python-sdk client on http-stream@2025-11-25: .* 251 ms against 84 ms, and opens/);
});

test('the waterfall follows the protocol, whatever the order of the metrics', () => {
  const steps = [
    ['call', 'request'],
    ['initialize', 'request'],
    ['tools/list', 'connect'],
    ['initialize', 'connect'],
  ];
  const metrics = steps.map(([step, part]) =>
    createMetric(JSON_LEGACY, 'session-cost.stepTime', 80_000, { params: { step, part } }),
  );
  const [chart] = buildRoundTripContent(createNetworkResult(metrics)).blocks;
  expect(chart.spec.data.values.map(({ segment, from, to }) => [segment, from / 1000, to / 1000])).toEqual([
    ['TCP connect', 0, 80],
    ['initialize', 80, 160],
    ['TCP connect', 160, 240],
    ['call', 240, 320],
  ]);
});

test('an RTT is no variant, which the choice for remote users would leave out', async () => {
  const { targets } = await buildPlan({ transport: 'http-json', protocol: LEGACY, rtt: '20ms,80ms' });
  expect(targets.map((target) => describeTarget(target).variant)).toEqual([undefined, undefined]);
});
