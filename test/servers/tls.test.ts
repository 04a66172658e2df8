// @module-tag slow
import { once } from 'node:events';
import { connect } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { createRequest } from '../../src/client/request.ts';
import { Session } from '../../src/client/session.ts';
import { buildPlan } from '../../src/config/build.ts';
import { describePlan } from '../../src/config/describe.ts';
import { runMeasure } from '../measures/run-measure.ts';
import { createReferenceTarget, startTarget } from '../support/servers.ts';

async function negotiate(url, options) {
  const socket = connect({ host: '127.0.0.1', port: Number(new URL(url).port), ...options });
  await once(socket, 'secureConnect');
  const negotiated = [socket.getProtocol(), socket.alpnProtocol];
  socket.destroy();
  return negotiated;
}

test('a reference server is trusted only through the certificate of the run', async () => {
  const { url, endpoint } = await startTarget({
    ...createReferenceTarget('http-json'),
    tls: true,
    http2: true,
  });
  const { ca } = endpoint.tls;
  expect(await negotiate(url, { ca, ALPNProtocols: ['h2', 'http/1.1'] })).toEqual(['TLSv1.3', 'h2']);
  expect(await negotiate(url, { ca, ALPNProtocols: ['http/1.1'] })).toEqual(['TLSv1.3', 'http/1.1']);
  await expect(negotiate(url, {})).rejects.toThrow(/self-signed/);
});

test.each([
  ['http-json@2025-11-25', { tls: true }],
  ['http-stream@2025-11-25', { tls: true, http2: true }],
  ['http-stream@2026-07-28', { tls: true, http2: true }],
  ['sse@2025-11-25', { tls: true, http2: true }],
  ['http-stream@2025-11-25+bare', { http2: true }],
])('%s returns 4 MiB with %j', async (name, serving) => {
  const { endpoint } = await startTarget({ ...createReferenceTarget(...name.split(/[@+]/)), ...serving });
  const session = await Session.open(endpoint, { timeoutMs: 30_000 });
  onTestFinished(() => session.close());
  expect(await session.listen()).toBe(true);
  const request = createRequest('tools/call', { name: 'bytes', arguments: { size: 2 ** 22 } });
  expect((await session.request(request)).content[0].text).toHaveLength(2 ** 22);
});

test('a run records how its reference servers were served', async () => {
  const flags = { tls: true, http2: true };
  const { result } = await runMeasure('latency', {
    transport: 'http-json',
    protocol: '2026-07-28',
    ...flags,
  });
  expect(result.targets).toMatchObject([{ name: 'http-json@2026-07-28', ...flags }]);
});

test('tls and http2 change the workload hash', async () => {
  const plans = await Promise.all([{}, { tls: true }, { http2: true }].map((flags) => buildPlan(flags)));
  expect(new Set(plans.map((plan) => describePlan(plan).workloadHash)).size).toBe(3);
});

test.each([
  [{ tls: true, transport: 'stdio' }, /--tls applies to HTTP servers/],
  [{ tls: true, url: 'http://127.0.0.1:1/mcp' }, /--tls applies to reference servers/],
])('%j is rejected', (flags, message) => expect(buildPlan(flags)).rejects.toThrow(message));
