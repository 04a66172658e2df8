import { once } from 'node:events';
import { connect, constants } from 'node:http2';
import { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createRequest } from '../../src/client/request.ts';
import { Session } from '../../src/client/session.ts';
import { buildPlan } from '../../src/config/build.ts';
import { runMeasure } from '../measures/run-measure.ts';
import { formatCommandLine } from '../support/servers.ts';
import { openTestSession } from '../support/session.ts';
import { buildArgs } from './support.ts';

const REVISION = '2026-07-28';
const TARGETS = [`stdio-h2@${REVISION}`, `stdio-h2@${REVISION}+bare`, `stdio-h2@${REVISION}+node-http2`];

const createEndpoint = (args) => ({
  transportType: 'stdio-h2',
  protocol: REVISION,
  command: process.execPath,
  args,
  env: {},
});
const createCall = (name, args, options) => createRequest('tools/call', { name, arguments: args }, options);

describe.each(TARGETS)('%s', (name) => {
  /** node:http2 as the client, which shares no code with ours. */
  function connectNodeClient(settings) {
    const server = execa(process.execPath, buildArgs(name), { reject: false, buffer: false });
    const pipes = Duplex.from({ readable: server.stdout, writable: server.stdin });
    const client = connect('http://mcp.stdio.invalid', { createConnection: () => pipes, settings });
    client.on('error', () => {});
    onTestFinished(() => void server.kill());
    const openStream = (method, params = {}, overrides = {}) => {
      const _meta = {
        'io.modelcontextprotocol/protocolVersion': REVISION,
        'io.modelcontextprotocol/clientCapabilities': {},
        ...params._meta,
      };
      const mirrors = { 'mcp-protocol-version': REVISION, 'mcp-method': method, 'mcp-name': params.name };
      const headers = { ':method': 'POST', ':authority': 'mcp.stdio.invalid', ...mirrors, ...overrides };
      const stream = client.request(headers, { endStream: false });
      return stream.end(
        JSON.stringify({ jsonrpc: '2.0', id: stream.id ?? 0, method, params: { ...params, _meta } }),
      );
    };
    const send = async (...args) => {
      const stream = openStream(...args);
      const [[headers], body] = await Promise.all([once(stream, 'response'), text(stream)]);
      return { status: headers[':status'], contentType: headers['content-type'], body };
    };
    return { server, openStream, send };
  }
  const echo = { name: 'echo', arguments: { text: 'hé' } };

  test("answers with the draft's statuses, and an error fails only its own stream", async () => {
    const { send } = connectNodeClient({ headerTableSize: 0 });
    for (const [method, overrides, status, code] of [
      ['tools/call', { ':method': 'PUT' }, 405],
      ['tools/call', { ':path': '/mcp' }, 404],
      ['tools/call', { ':authority': 'localhost' }, 400],
      ['tools/call', { 'mcp-name': 'bytes' }, 400, -32020],
      ['tools/call', { 'mcp-method': undefined }, 400, -32020],
      ['tools/call', { 'mcp-protocol-version': '2025-11-25' }, 400, -32020],
      ['unknown/method', {}, 404, -32601],
    ]) {
      const response = await send(method, echo, overrides);
      expect([response.status, response.body && JSON.parse(response.body).error.code]).toEqual([
        status,
        code ?? '',
      ]);
    }
    const { body, ...head } = await send('tools/call', echo, { 'mcp-name': '=?base64?ZWNobw==?=' });
    expect(head).toEqual({ status: 200, contentType: 'application/json' });
    expect(JSON.parse(body).result.content[0].text).toBe('hé');
  });

  test('keeps to small windows, streams progress, survives a cancellation, and exits at end of input', async () => {
    const { server, openStream, send } = connectNodeClient({ initialWindowSize: 1000 });
    const large = await send('tools/call', { name: 'echo', arguments: { text: 'é'.repeat(200_000) } });
    expect(JSON.parse(large.body).result.content[0].text).toHaveLength(200_000);
    const progress = {
      name: 'progress',
      arguments: { steps: 3, intervalMs: 1 },
      _meta: { progressToken: 1 },
    };
    const cancelled = openStream('tools/call', { ...progress, arguments: { steps: 1e6, intervalMs: 1 } });
    await once(cancelled, 'data');
    cancelled.close(constants.NGHTTP2_CANCEL);
    const { contentType, body } = await send('tools/call', progress);
    expect([contentType, body.match(/^data: /gm).length]).toEqual(['text/event-stream', 4]);
    server.stdin.end();
    expect((await server).exitCode).toBe(0);
  });

  test('exits when its input is not HTTP/2', async () => {
    const server = execa(process.execPath, buildArgs(name), { reject: false });
    server.stdin.write('{"jsonrpc":"2.0","id":1,"method":"server/discover"}\n');
    expect(await server).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/preface|magic/) });
  });

  test('serves our client: a subscription, many streams, a timeout, a size limit and a crash', async () => {
    const session = await openTestSession({ endpoint: createEndpoint(buildArgs(name)) });
    expect(await session.listen()).toBe(true);
    const texts = Array.from({ length: 1500 }, (_, index) => `call ${index}`);
    const results = await Promise.all(texts.map((text) => session.request(createCall('echo', { text }))));
    expect(results.map(({ content }) => content[0].text)).toEqual(texts);
    const waitCall = createCall('wait', { ms: 60_000 });
    await expect(session.request(waitCall, { timeoutMs: 50 })).rejects.toMatchObject({ kind: 'timeout' });
    const oversized = createCall('echo', { text: 'x'.repeat(17 * 2 ** 20) });
    await expect(session.request(oversized)).rejects.toMatchObject({ kind: 'too-large' });
    const { content } = await session.request(createCall('bytes', { size: 20 * 2 ** 20 }));
    expect(content[0].text).toHaveLength(20 * 2 ** 20);
    const pending = session.request(waitCall);
    process.kill(session.diagnostics.pid, 'SIGKILL');
    await expect(pending).rejects.toMatchObject({ kind: 'server-exited' });
  });
});

test.each([
  ['logs to stdout', 'console.log("Listening on stdio")', 'malformed', 'received "Listening on stdio"'],
  ['never answers', '', 'timeout', 'sent no HTTP/2 SETTINGS frame'],
  ['closes stdout', 'require("fs").closeSync(1)', 'server-exited', 'the server exited'],
])('a server that %s fails the call, and is stopped', async (_, script, kind, message) => {
  const endpoint = createEndpoint(['--eval', `process.stdin.resume(); ${script}`]);
  const session = await Session.open(endpoint, { timeoutMs: kind === 'timeout' ? 300 : 30_000 });
  const failure = await session.request(createRequest('server/discover')).catch((error) => error);
  expect(failure).toMatchObject({ kind, message: expect.stringContaining(message) });
  await session.close();
  await vi.waitFor(() => expect(() => process.kill(session.diagnostics.pid, 0)).toThrow());
});

test('`all` omits it, and an earlier revision is an input error', async () => {
  const listNames = async (options) => (await buildPlan(options)).targets.map(({ name }) => name);
  expect((await listNames({ transport: 'all' })).join()).not.toContain('h2');
  expect(await listNames({ transport: 'stdio-h2', with: 'bare,node-http2' })).toEqual(TARGETS);
  for (const server of [{}, { command: 'serve' }]) {
    const plan = buildPlan({ transport: 'stdio-h2', protocol: '2025-11-25', ...server });
    await expect(plan).rejects.toThrow('carries only 2026-07-28');
  }
});

test("a user's command is measured over it, and the result calls it a draft", async () => {
  const command = formatCommandLine(process.execPath, ...buildArgs(TARGETS[1]));
  const { result, getFindingMessages } = await runMeasure('latency', {
    command,
    transport: 'stdio-h2',
    tool: 'echo',
  });
  expect(result.targets).toMatchObject([{ transport: 'stdio-h2', protocol: REVISION }]);
  expect(getFindingMessages('draft-transport')).toContain('is a draft');
});
