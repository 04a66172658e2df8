// Each case: the message names the request and shows the response, and following the remedy lets the run continue.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { runDoctor, startFaultProxy } from '../doctor/support.ts';
import { registerCleanup } from '../support/cleanup.ts';
import { createStdioMock, startHttpMock } from '../support/mock.ts';
import { describeWith } from '../support/programs.ts';
import { createTempDirectory } from '../support/temp-files.ts';
import { getTargetFlags, runPreflight } from './clients.ts';

const TOOL = { tool: 'echo', args: '{"text":"hi"}' };

async function expectRemedy(flags, { message, remedy, applyRemedy }) {
  const { error } = await runPreflight({ ...TOOL, ...flags });
  expect(error).toMatchObject({
    message: expect.stringMatching(message),
    remedy: expect.stringContaining(remedy),
  });
  const fixedRun = await runPreflight({ ...TOOL, ...flags, ...(await applyRemedy()) });
  expect(fixedRun.error).toBeUndefined();
}

const serveIf = (isAllowed, status, body) =>
  startHttpMock({
    onRequest: (request, response, handleByDefault) =>
      isAllowed(request) ? handleByDefault() : response.writeHead(status).end(body),
  });
const rejectRevision = (id, code, supported) => ({
  jsonrpc: '2.0',
  id,
  error: { code, message: 'Unsupported protocol version', data: { supported } },
});

describe.concurrent('a remedy fixes', () => {
  test('missing credentials', async () => {
    const { url } = await serveIf(({ headers }) => headers['x-key'] === 'key-0123456789', 401, 'no key');
    const applyRemedy = () => ({ header: 'X-Key: key-0123456789' });
    await expectRemedy(
      { url },
      { message: /initialize failed: HTTP 401: no key/, remedy: '--header', applyRemedy },
    );
  });

  test('a refused Host', async () => {
    const { url } = await serveIf(({ headers }) => headers.host === 'mcp.test', 421, 'Invalid Host header');
    const applyRemedy = () => ({ header: 'Host: mcp.test' });
    await expectRemedy(
      { url },
      { message: /initialize failed: HTTP 421/, remedy: "--header 'Host: NAME'", applyRemedy },
    );
  });

  test('a wrong path', async () => {
    const { url } = await serveIf((request) => request.url === '/mcp', 404, 'no route');
    const message = /initialize failed: HTTP 404: no route.*GET failed: HTTP 404/;
    await expectRemedy(
      { url: new URL(url).origin },
      { message, remedy: '/mcp', applyRemedy: () => ({ url }) },
    );
  });

  test('https:// on a plain port', async () => {
    const { url } = await startHttpMock();
    const flags = { url: url.replace('http:', 'https:') };
    await expectRemedy(flags, {
      message: /initialize failed/,
      remedy: 'with http://',
      applyRemedy: () => ({ url }),
    });
  });

  test('--http2 on an HTTP/1.1 server', async () => {
    const { url } = await startHttpMock();
    const applyRemedy = () => ({ http2: false });
    await expectRemedy(
      { url, http2: true },
      { message: /initialize failed/, remedy: 'Omit --http2', applyRemedy },
    );
  });

  test('a balancer that pins sessions by cookie', async () => {
    const url = await startFaultProxy('sticky-cookie', await startHttpMock(), await startHttpMock());
    const message = /notifications\/initialized failed: HTTP 404/;
    await expectRemedy({ url }, { message, remedy: '--cookies', applyRemedy: () => ({ cookies: true }) });
  });

  test('a server that rejects the offered revision', async () => {
    const { url } = await startHttpMock({
      protocol: '2025-03-26',
      onMessage: ({ id, method, params }, { answer, send }) =>
        method === 'initialize' && params.protocolVersion !== '2025-03-26'
          ? send(rejectRevision(id, -32602, ['2025-03-26']))
          : answer(),
    });
    const applyRemedy = () => ({ protocol: '2025-03-26' });
    await expectRemedy(
      { url },
      { message: /initialize failed.*supported: 2025-03-26/, remedy: '--protocol 2025-03-26', applyRemedy },
    );
  });

  test('a --protocol that the server lacks', async () => {
    const { url } = await startHttpMock();
    await expectRemedy(
      { url, protocol: '2026-07-28' },
      {
        message: /server\/discover failed.*-32601/,
        remedy: 'Omit --protocol',
        applyRemedy: () => ({ protocol: 'auto' }),
      },
    );
  });

  test('a --transport that the server lacks', async () => {
    const { url } = await startHttpMock();
    await expectRemedy(
      { url, transport: 'sse' },
      {
        message: /GET failed: HTTP 405/,
        remedy: '--transport',
        applyRemedy: () => ({ transport: undefined }),
      },
    );
  });

  test('a server with only a newer revision', async () => {
    let isEnabled = false;
    const { url } = await startHttpMock({
      protocol: '2026-07-28',
      onMessage: ({ id }, { answer, response }) =>
        isEnabled
          ? answer()
          : response.writeHead(400).end(JSON.stringify(rejectRevision(id, -32022, ['2031-01-01']))),
    });
    const applyRemedy = () => {
      isEnabled = true;
    };
    await expectRemedy(
      { url },
      {
        message: /server\/discover failed.*supported: 2031-01-01/,
        remedy: '2026-07-28 on the server',
        applyRemedy,
      },
    );
  });

  test('a gateway that offers 2026-07-28 for a server that needs the handshake', async () => {
    const { url } = await startHttpMock({
      onMessage({ method }, { request, answer, reply, fail }) {
        if (method === 'server/discover')
          return reply({ supportedVersions: ['2026-07-28'], capabilities: {} });
        return request.headers['mcp-method'] ? fail(-32000, 'Not initialized') : answer();
      },
    });
    expect((await runPreflight({ url, ...TOOL })).resolvedTarget).toBeUndefined();
    const { check } = await runDoctor({ url, timeout: '20s' });
    expect(check('requests-refused').remedy).toContain('--protocol 2025-11-25');
    expect((await runPreflight({ url, ...TOOL, protocol: '2025-11-25' })).error).toBeUndefined();
  });

  test('a slow start', async () => {
    const { command } = createStdioMock({
      onStart: () => new Promise((resolve) => setTimeout(resolve, 600)),
    });
    await expectRemedy(
      { command, startTimeout: '200ms' },
      {
        message: /no answer to server\/discover/,
        remedy: '--start-timeout',
        applyRemedy: () => ({ startTimeout: '30s' }),
      },
    );
  });

  test.for([
    ['Content-Length', /Content-Length header; stdout held: Content-Length: \d+\\r\\n\\r\\n\{"jsonrpc"/],
    ['no line feed', /not one line of JSON.*stdout held: \{"jsonrpc"/],
  ])('stdout framed with %s, which fails before any timeout', async ([framing, message]) => {
    const flags = { ...getTargetFlags({ transport: 'stdio', framing }), tool: 'lookup', startTimeout: '10m' };
    await expectRemedy(flags, {
      message,
      remedy: 'one line of JSON',
      applyRemedy: () => getTargetFlags({ transport: 'stdio' }),
    });
  });
});

describeWith('openssl', 'a remedy for TLS fixes', (openssl) => {
  test('a private authority, and http:// on a TLS port', async () => {
    const directory = createTempDirectory();
    const [cert, key] = ['cert.pem', 'key.pem'].map((name) => join(directory, name));
    const keyFlags = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', key];
    const subjectFlags = ['-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1'];
    await execa(openssl, ['req', '-x509', ...keyFlags, ...subjectFlags, '-out', cert]);
    const mock = await startHttpMock();
    const server = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (request, response) =>
      mock.server.emit('request', request, response),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    registerCleanup(() => server.close());
    const url = `https://127.0.0.1:${server.address().port}/mcp`;
    await expectRemedy(
      { url },
      { message: /initialize failed.*self-signed/, remedy: '--ca', applyRemedy: () => ({ ca: cert }) },
    );
    await expectRemedy(
      { url: url.replace('https:', 'http:') },
      { message: /initialize failed/, remedy: 'with https://', applyRemedy: () => ({ url, ca: cert }) },
    );
  });
});

test('a tool that needs a client capability is an input error that names the flag', async () => {
  const error = { code: -32021, message: 'Missing', data: { requiredCapabilities: { elicitation: {} } } };
  const { url } = await startHttpMock({
    protocol: '2026-07-28',
    onMessage: ({ id, method }, { answer, send }) =>
      method === 'tools/call' ? send({ jsonrpc: '2.0', id, error }) : answer(),
  });
  expect((await runPreflight({ url, ...TOOL })).error.message).toContain('--elicit');
});
