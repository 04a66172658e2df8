// @module-tag slow
import { expect, test } from 'vitest';
import { REFERENCE_WORKLOAD } from '../../src/load/workload/match-tools.ts';
import { createToolCall } from '../../src/load/workload/schema.ts';
import { measureRoundTrips } from '../../src/measures/session-cost/round-trips.ts';
import { createReferenceTarget, startTarget } from '../support/servers.ts';

const RTT_MS = 10;

/** The metrics of one round, without the warm-up and the memory profile that a run would add. */
async function traceTarget(name, serving, workload = REFERENCE_WORKLOAD) {
  const [transport, protocol] = name.split('@');
  const target = {
    ...createReferenceTarget(transport, protocol, 'bare'),
    ...serving,
    network: { rttMs: RTT_MS },
  };
  const server = await startTarget(target);
  const { transportType } = server.endpoint;
  const metrics = { waterfall: [] };
  const context = {
    plan: { seed: 1, timeoutMs: 10_000 },
    round: 0,
    signal: new AbortController().signal,
    resolved: { target, transportType, protocol, workload, tools: [{}], sentCounts: new Map() },
    scheduler: { runExclusively: (action) => action() },
    getSharedResource: (_, create) => create(),
    recorder: {
      recordInfo: (_, message) => expect.unreachable(message),
      recordMetric(metric, value, { params } = {}) {
        if (params) metrics.waterfall.push(params.part === 'request' ? params.step : params.part);
        else metrics[metric] = value;
      },
    },
  };
  await measureRoundTrips(context, { server, closeClients() {}, checkLiveness() {} });
  return metrics;
}

// Each entry of a waterfall is one round trip: TCP, TLS 1.3, or a request. On HTTP/1.1 the GET stream keeps a
// connection, so the next request opens another. A cut ends a legacy SSE session, but no Streamable HTTP one.
// biome-ignore format: a table
test.each([
  ['http-json@2026-07-28', {}, 'connect, tools/list, call', 2, 2],
  ['http-stream@2026-07-28', { tls: true, http2: true }, 'connect, tls, tools/list, call', 3, 3],
  ['http-stream@2025-11-25', { tls: true }, 'connect, tls, initialize, initialized, connect, tls, tools/list, call', 3, 3],
  ['http-json@2025-11-25', { tls: true, http2: true }, 'connect, tls, initialize, initialized, tools/list, call', 1, 3],
  ['sse@2025-11-25', {}, 'connect, endpoint event, connect, initialize, initialized, tools/list, call', 2, 6],
])('%s with %j takes: %s', async (name, serving, steps, idleRoundTrips, recoveryRoundTrips) => {
  const roundTrips = steps.split(', ').length;
  const metrics = await traceTarget(name, serving);
  expect(metrics).toMatchObject({ roundTrips, idleRoundTrips, recoveryRoundTrips });
  expect(metrics.firstResult).toBeGreaterThan(roundTrips * RTT_MS * 1000);
  // At this RTT, a busy machine can delay the end of an event stream until the next step has opened a connection.
  if (!name.startsWith('http-stream@2025') && !name.startsWith('sse')) expect(metrics.waterfall.join(', ')).toBe(steps);
});

test("a slow tool's time is not counted as round trips", async () => {
  const metrics = await traceTarget(
    'http-json@2026-07-28',
    {},
    { calls: [createToolCall('wait', { ms: 150 })] },
  );
  expect(metrics).toMatchObject({ roundTrips: 3, idleRoundTrips: 2 });
  expect(metrics.idleCall).toBeGreaterThan(150_000 + 2 * RTT_MS * 1000 - 1000);
});
