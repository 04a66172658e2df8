import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { buildArgs, startHttpServer } from './support.ts';

const HEADERS = {
  'content-type': 'application/json',
  accept: 'application/json, text/event-stream',
  'mcp-protocol-version': '2025-11-25',
};
const INITIALIZE = {
  method: 'initialize',
  params: { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'test', version: '0' } },
};

async function sendRequest(url, method, headers, message) {
  const sent = request(url, { method, headers: { ...HEADERS, ...headers } });
  // A server that rejects a body may close the connection while it is still being written.
  sent.on('error', () => {}).end(message && JSON.stringify({ jsonrpc: '2.0', id: 1, ...message }));
  return (await once(sent, 'response'))[0];
}

async function getStatus(...args) {
  const response = await sendRequest(...args);
  await text(response);
  return response.statusCode;
}

async function openSession(url) {
  const response = await sendRequest(url, 'POST', {}, INITIALIZE);
  await text(response);
  return { 'mcp-session-id': response.headers['mcp-session-id'] };
}

const createCall = (name, args) => ({
  method: 'tools/call',
  params: { name, arguments: args, _meta: { progressToken: 0 } },
});

test.each(['http-json@2025-11-25', 'http-json@2025-11-25+bare'])(
  '%s rejects foreign hosts and origins, large bodies and lost sessions',
  async (target) => {
    const url = await startHttpServer(buildArgs(target));
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/mcp$/);
    const session = await openSession(url);
    const ping = (headers) => getStatus(url, 'POST', { ...session, ...headers }, { method: 'ping' });

    expect(await ping({ host: 'localhost:1', origin: 'http://[::1]:6274' })).toBe(200);
    for (const host of ['example.test', 'localhost.example.test', '127.0.0.1@example.test']) {
      expect(await ping({ host })).toBe(403);
      expect(await ping({ origin: `http://${host}` })).toBe(403);
    }
    expect(await ping({ origin: 'null' })).toBe(403);
    expect(await getStatus(`${url}/other`, 'POST', session, { method: 'ping' })).toBe(404);
    expect(await getStatus(url, 'POST', {}, { method: 'ping' })).toBe(400);
    expect(await getStatus(url, 'POST', session, createCall('echo', { text: 'x'.repeat(4 * 2 ** 20) }))).toBe(
      413,
    );
    expect(await getStatus(url, 'DELETE', session)).toBe(200);
    expect(await ping()).toBe(404);
  },
);

test('a resumed stream carries exactly the events that were missed', { tags: 'slow' }, async () => {
  const url = await startHttpServer(buildArgs('http-stream@2025-11-25+resumable'));
  const session = await openSession(url);
  const whole = await text(
    await sendRequest(url, 'POST', session, createCall('progress', { steps: 3, intervalMs: 0 })),
  );
  const [, firstProgress, ...missed] = whole.split('\n\n');
  await getStatus(url, 'POST', session, createCall('echo', { text: 'on another stream' }));

  const resume = { ...session, 'last-event-id': /^id: (.+)$/m.exec(firstProgress)[1] };
  expect(missed.join()).toMatch(/"progress":2.*"progress":3.*done/s);
  expect(await text(await sendRequest(url, 'GET', resume))).toBe(missed.join('\n\n'));

  await getStatus(url, 'POST', session, createCall('progress', { steps: 1000, intervalMs: 0 }));
  expect(await getStatus(url, 'GET', resume)).toBe(500);
});

test('closed sessions leave nothing on the heap', { tags: 'slow' }, async () => {
  const url = await startHttpServer(buildArgs('http-stream@2025-11-25+resumable'));
  const observer = await openSession(url);
  async function measureHeapAfterSessions(count) {
    for (let opened = 0; opened < count; opened++) {
      const session = await openSession(url);
      await getStatus(url, 'POST', session, createCall('bytes', { size: 200_000 }));
      await getStatus(url, 'DELETE', session);
    }
    const reply = await text(await sendRequest(url, 'POST', observer, { method: 'bench/collect-garbage' }));
    return Number(/"heapUsedBytes":(\d+)/.exec(reply)[1]);
  }
  const beforeBytes = await measureHeapAfterSessions(20);
  // Each session stored 200 kB of events, so a leak would be 8 MB.
  expect((await measureHeapAfterSessions(40)) - beforeBytes).toBeLessThan(2e6);
});

test.each(['http-json@2026-07-28', 'http-json@2026-07-28+bare'])(
  '%s names the supported and the requested revision',
  async (target) => {
    const url = await startHttpServer(buildArgs(target));
    const headers = { 'mcp-protocol-version': '2099-01-01', 'mcp-method': 'tools/list' };
    const _meta = {
      'io.modelcontextprotocol/protocolVersion': '2099-01-01',
      'io.modelcontextprotocol/clientInfo': { name: 'test', version: '0' },
      'io.modelcontextprotocol/clientCapabilities': {},
    };
    const response = await sendRequest(url, 'POST', headers, { method: 'tools/list', params: { _meta } });
    const { error } = JSON.parse(await text(response));
    expect(error.data).toEqual({ supported: ['2026-07-28'], requested: '2099-01-01' });
  },
);
