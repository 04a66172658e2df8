import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer, request as sendHttpRequest } from 'node:http';
import { constants, createServer as createHttp2Server, createSecureServer } from 'node:http2';
import { connect, createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { openConnectionPool } from '../../src/client/http/connection-pool.ts';
import { buildPlan } from '../../src/config/build.ts';
import { CLIENT, protectedMock } from '../config/oauth-mock.ts';
import { registerCleanup } from '../support/cleanup.ts';
import { describeWith } from '../support/programs.ts';
import { createTempDirectory } from '../support/temp-files.ts';

/** Listens on loopback, and counts connections. */
async function startServer(server, scheme = 'http') {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  registerCleanup(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { url: `${scheme}://127.0.0.1:${server.address().port}/mcp`, sockets };
}

/** `post` resolves to `ok`, or to the kind of failure. */
async function openClient(endpoint) {
  const pool = await openConnectionPool({ headers: {}, ...endpoint }, {});
  registerCleanup(() => pool.close());
  const post = (path = '/mcp', timeoutMs = 30_000) =>
    pool.sendRequest({ method: 'POST', path, headers: pool.buildHeaders({}), body: '{}' }, timeoutMs).then(
      () => 'ok',
      ({ kind }) => kind,
    );
  return { post, close: () => pool.close() };
}

const respond = (request, response) => request.resume().on('end', () => response.end());

describe('HTTP/2', () => {
  /** Streams stay open until the test ends them. */
  async function startHttp2() {
    const streams = [];
    const server = createHttp2Server().on('sessionError', () => {});
    server.on('stream', (stream, headers) => {
      streams.push(
        Object.assign(
          stream.resume().on('error', () => {}),
          { path: headers[':path'] },
        ),
      );
    });
    const { url, sockets } = await startServer(server);
    const waitForStream = async (index) => {
      await vi.waitUntil(() => streams.length > index, { timeout: 20_000 });
      return streams[index];
    };
    return { server, streams, sockets, waitForStream, ...(await openClient({ url, http2: true })) };
  }
  const endStream = (stream) => stream.respond({ ':status': 200 }, { endStream: true });

  test('a refused stream is sent again', async () => {
    const { post, waitForStream } = await startHttp2();
    const outcome = post();
    (await waitForStream(0)).close(constants.NGHTTP2_REFUSED_STREAM);
    endStream(await waitForStream(1));
    expect(await outcome).toBe('ok');
  });

  test('a request whose socket closes is not sent again', async () => {
    const { post, waitForStream, sockets, streams } = await startHttp2();
    const outcome = post();
    await waitForStream(0);
    sockets[0].destroy();
    expect(await outcome).toBe('connection');
    expect(streams).toHaveLength(1);
  });

  test("a request that one session accepted is not sent again after the next session's GOAWAY", async () => {
    const { post, waitForStream, streams } = await startHttp2();
    const sendGoaway = ({ session, id }) => session.goaway(constants.NGHTTP2_NO_ERROR, id);
    void post('/first');
    endStream(await waitForStream(0));
    const outcome = post('/accepted', 2000);
    sendGoaway(await waitForStream(1));
    await sleep(100);
    void post('/second');
    sendGoaway(await waitForStream(2));
    await outcome;
    expect(streams.filter(({ path }) => path === '/accepted')).toHaveLength(1);
  });

  test('a stream that outlives a GOAWAY does not hold back new requests', async () => {
    const { post, waitForStream, streams } = await startHttp2();
    const outcomes = [post()];
    const first = await waitForStream(0);
    first.session.goaway(constants.NGHTTP2_NO_ERROR, first.id);
    outcomes.push(post());
    // A request that crosses the GOAWAY reaches the old session first, which discards it.
    const isOnNewSession = ({ session }) => session && session !== first.session;
    endStream(await vi.waitUntil(() => streams.find(isOnNewSession), { timeout: 20_000 }));
    endStream(first);
    expect(await Promise.all(outcomes)).toEqual(['ok', 'ok']);
  });

  test('while a server drains, new requests fail at once and the running one completes', async () => {
    const { post, waitForStream, server } = await startHttp2();
    const running = post();
    const stream = await waitForStream(0);
    server.close();
    stream.session.close();
    await sleep(100);
    expect([await post(), await post()]).toEqual(['connection', 'connection']);
    endStream(stream);
    expect(await running).toBe('ok');
  });

  test('closing a client closes a socket that is draining', async () => {
    const { post, waitForStream, sockets, close } = await startHttp2();
    const outcome = post();
    const { session, id } = await waitForStream(0);
    session.goaway(constants.NGHTTP2_NO_ERROR, id);
    await sleep(100);
    close();
    expect(await outcome).toBe('connection');
    await vi.waitUntil(() => sockets[0].destroyed, { timeout: 20_000 });
  });
});

describe.concurrent('timeouts', { tags: 'slow' }, () => {
  test.for([
    ['nginx', 1],
    ['uvicorn', 2],
  ])(
    'after 4.7 s of idleness, %s with no Keep-Alive header has seen %i connections',
    async ([name, expected]) => {
      const server = createHttpServer({ keepAliveTimeout: 0 }, (request, response) =>
        respond(request, response.setHeader('server', name)),
      );
      const { url, sockets } = await startServer(server);
      const { post } = await openClient({ url });
      await post();
      await sleep(4700);
      expect(await post()).toBe('ok');
      expect(sockets).toHaveLength(expected);
    },
  );

  test('once a reused connection has failed, one that was idle as long is not reused', async () => {
    const usedSockets = new WeakSet();
    const server = createHttpServer({ keepAliveTimeout: 0 }, (request, response) => {
      if (usedSockets.has(request.socket)) return request.socket.destroy();
      usedSockets.add(request.socket);
      respond(request, response);
    });
    const { post } = await openClient(await startServer(server));
    const outcomes = [];
    for (const idleMs of [0, 1100, 0, 3000]) outcomes.push(await sleep(idleMs).then(() => post()));
    expect(outcomes).toEqual(['ok', 'connection', 'ok', 'ok']);
  });

  test("a stalled TLS handshake ends at the caller's timeout, beyond undici's 10 s", async () => {
    const server = createTcpServer((socket) => socket.resume());
    const { url, sockets } = await startServer(server, 'https');
    const { post } = await openClient({ url });
    expect(await post('/mcp', 11_500)).toBe('timeout');
    await vi.waitUntil(() => sockets[0].destroyed, { timeout: 20_000 });
  });
});

describeWith('openssl', 'ALPN and forward proxies', () => {
  const [cert, key] = ['cert.pem', 'key.pem'].map((name) => join(createTempDirectory(), name));
  const urls = {};
  let proxyOrigin;
  let proxied;
  let httpVersion;
  let requestHeaders;

  beforeAll(async () => {
    await execa`openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test
      -addext subjectAltName=IP:127.0.0.1 -keyout ${key} -out ${cert}`;
    const onRequest = (request, response) => {
      ({ httpVersion, headers: requestHeaders } = request);
      respond(request, response);
    };
    const ALPNCallback = ({ protocols }) => protocols[0];
    const tls = { cert: readFileSync(cert), key: readFileSync(key), allowHTTP1: true, ALPNCallback };
    urls.https = (await startServer(createSecureServer(tls, onRequest), 'https')).url;
    urls.http = (await startServer(createHttpServer(onRequest))).url;
    urls.h2c = (await startServer(createHttp2Server(onRequest))).url;

    const proxy = createHttpServer((request, response) => {
      const { method, url, headers } = request;
      proxied.push(url);
      const upstream = sendHttpRequest(url, { method, headers }, (reply) =>
        reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
      );
      request.pipe(upstream);
    }).on('connect', ({ url }, socket) => {
      proxied.push(url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, connect(Number(url.split(':')[1]), '127.0.0.1'), socket, () => {});
    });
    proxyOrigin = new URL((await startServer(proxy)).url).origin;
  });

  afterEach(vi.unstubAllEnvs);

  async function buildEndpoint(options, env) {
    proxied = [];
    const variables = {
      http_proxy: proxyOrigin,
      https_proxy: proxyOrigin,
      no_proxy: '',
      NODE_USE_ENV_PROXY: '1',
    };
    for (const [name, value] of Object.entries({ ...variables, ...env })) vi.stubEnv(name, value);
    return (await buildPlan({ ca: cert, ...options })).targets[0].endpoint;
  }

  test.each([
    ['http', '1.1'],
    ['h2c', '2.0'],
    ['https', '1.1'],
    ['https', '2.0'],
  ])('%s at HTTP/%s uses the proxy as fetch would', async (scheme, version) => {
    for (const [env, isProxied] of [
      [{}, true],
      [{ no_proxy: '127.0.0.1' }, false],
      [{ NODE_USE_ENV_PROXY: '' }, false],
    ]) {
      const { post } = await openClient(
        await buildEndpoint({ url: urls[scheme], http2: version === '2.0', header: 'x-tenant: a' }, env),
      );
      expect([await post(), await post(), httpVersion, proxied.length > 0]).toEqual([
        'ok',
        'ok',
        version,
        isProxied,
      ]);
      expect(requestHeaders['x-tenant']).toBe('a');
    }
  });

  test("the run's own servers and fault proxy are reached directly", async () => {
    const started = await buildEndpoint({ url: urls.http, start: 'serve' });
    const rerouted = { ...(await buildEndpoint({ url: urls.https })), url: urls.http };
    for (const endpoint of [started, rerouted]) expect(await (await openClient(endpoint)).post()).toBe('ok');
    expect(proxied).toEqual([]);
  });

  test('OAuth requests use the proxy too', async () => {
    const { url, tokenUrl } = await protectedMock({ hasSeparateIssuer: true });
    await openClient({ ...(await buildEndpoint({ url })), oauth: { ...CLIENT, tokenUrl } });
    expect(proxied).toEqual(expect.arrayContaining([url, tokenUrl]));
  });

  test('a proxy that is down is a connection failure', async () => {
    const server = createTcpServer();
    const { url } = await startServer(server);
    server.close();
    const endpoint = await buildEndpoint({ url: urls.https }, { https_proxy: new URL(url).origin });
    expect(await (await openClient(endpoint)).post()).toBe('connection');
  });
});
