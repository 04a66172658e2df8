// @module-tag slow
import { expect, test } from 'vitest';
import { createToolCall } from '../../../src/load/workload/schema.ts';
import { measureProxyOverhead } from '../../../src/measures/resilience/clients/overhead.ts';
import { startBuiltinProxy } from '../../../src/proxy/builtin.ts';
import { parseFaultSpec } from '../../../src/proxy/fault-spec.ts';
import { registerCleanup } from '../../support/cleanup.ts';
import { startHttpMock } from '../../support/mock.ts';
import { runResilience } from './support.ts';

test("the overhead is what the proxy adds, without the server's own time", async () => {
  const { url, endpoint } = await startHttpMock();
  const proxy = await startBuiltinProxy(parseFaultSpec('delay:latency=3ms:jitter=0ms'), {
    upstreams: [url],
    seed: 1,
  });
  registerCleanup(proxy.close);
  const workload = { calls: [createToolCall('wait', { ms: 30 })] };
  const config = { proxied: { ...endpoint, url: proxy.url }, direct: endpoint, workload, warmupMs: 0 };

  const { overheadUs } = await measureProxyOverhead({ ...config, durationMs: 3500 });
  expect(overheadUs).toBeGreaterThan(4000);
  expect(overheadUs).toBeLessThan(30_000);
  expect(await measureProxyOverhead({ ...config, durationMs: 100 })).toBeUndefined();
});

test("it is timed on a reference server, so the user's gets only the calls of the trials", async () => {
  const mock = await startHttpMock();
  const flags = { tool: 'echo', args: { text: 'hi' }, fault: 'none', duration: '3s' };
  const { metrics, calls } = await runResilience({ url: mock.url, ...flags });
  expect(metrics).toMatchObject([
    { name: 'proxyOverhead', caveats: expect.arrayContaining(['unsettled-warmup']) },
  ]);
  // Preflight and the liveness probe make one more each.
  expect(mock.counts['tools/call']).toBe(calls[0].sent + 2);
});
