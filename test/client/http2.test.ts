// The HTTP/2 client against node:http2, which is nghttp2, and against raw frames.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { constants, createServer } from 'node:http2';
import { connect, createServer as createTcpServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { openConnectionPool } from '../../src/client/http/connection-pool.ts';
import { encodeFrame, FLAG, FRAME } from '../../src/client/http/http2/frames.ts';
import { HpackDecoder } from '../../src/client/http/http2/hpack.ts';

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

/** Returns `post`, which resolves to the body and the exchange, or to the failure. */
async function openClient(port, headers = {}) {
  const pool = await openConnectionPool({ url: `http://127.0.0.1:${port}/`, headers, http2: true }, {});
  onTestFinished(() => pool.close());
  const post = (body = '{}', extraHeaders = {}) => {
    const { promise, resolve } = Promise.withResolvers();
    const request = { method: 'POST', path: '/', headers: pool.buildHeaders(extraHeaders), body };
    const listener = { onEnd: (body, exchange) => resolve({ body, exchange }), onFailure: resolve };
    const exchange = pool.startExchange(request, listener);
    return Object.assign(promise, { abort: () => exchange.abort() });
  };
  return post;
}

/** Returns each request's body, and its `x-` headers. */
function createEchoServer(options) {
  return createServer({ maxSessionMemory: 500, ...options }).on('stream', async (stream, headers) => {
    const body = await text(stream.iterator({ destroyOnReturn: false }));
    const echoed = Object.entries(headers).filter(([name]) => name.startsWith('x-'));
    stream.respond({ ...Object.fromEntries(echoed), 'x-authority': headers[':authority'] });
    stream.end(body);
  });
}

describe('against nghttp2', () => {
  test('bodies beyond every window arrive intact, and a small call overtakes them', async () => {
    const post = await openClient(await listen(createEchoServer()));
    const bodies = [`é${randomBytes(10 * 2 ** 20).toString('hex')}`, '✓'.repeat(100_000), 'small'];
    const order = [];
    const isIntact = async (body, index) => {
      const response = await post(body);
      order.push(index);
      return response.body === body;
    };
    expect(await Promise.all(bodies.map(isIntact))).toEqual([true, true, true]);
    expect(order).toEqual([2, 1, 0]);
  });

  test.each([4096, 200, 0])(
    'headers stay right as a table of %i bytes turns over',
    async (headerTableSize) => {
      const post = await openClient(await listen(createEchoServer({ settings: { headerTableSize } })));
      for (let index = 0; index < 300; index++) {
        const headers = {
          'x-unique': randomBytes(1 + (index % 90)).toString('base64'),
          'x-cycle': `é${index % 7}`,
        };
        const { exchange } = await post('{}', headers);
        expect(Object.keys(headers).map((name) => exchange.getHeader(name))).toEqual(Object.values(headers));
      }
    },
  );

  test('header blocks larger than a frame, padding, and a Host header', async () => {
    const server = createEchoServer({ paddingStrategy: constants.PADDING_STRATEGY_MAX });
    const post = await openClient(await listen(server), { Host: 'example.test', Connection: 'close' });
    const value = randomBytes(20_000).toString('hex');
    const { body, exchange } = await post('padded', { 'X-Long': value });
    expect([body, exchange.getHeader('x-authority')]).toEqual(['padded', 'example.test']);
    expect(exchange.getHeader('x-long') === value).toBe(true);
  });

  test('frames may be split at every byte', async () => {
    const port = await listen(createEchoServer());
    const relay = createTcpServer({ noDelay: true }, async (socket) => {
      const upstream = socket.on('error', () => {}).pipe(connect(port, '127.0.0.1'));
      for await (const chunk of upstream)
        for (const byte of chunk) await setImmediate(socket.write(Buffer.of(byte)));
    });
    const post = await openClient(await listen(relay));
    const responses = await Promise.all([post('hé ✓'), post('two')]);
    expect(responses.map(({ body }) => body)).toEqual(['hé ✓', 'two']);
  });

  test("calls beyond the server's stream limit wait, and each runs once", async () => {
    const server = createEchoServer({ settings: { maxConcurrentStreams: 2 } });
    let streamCount = 0;
    const post = await openClient(await listen(server.on('stream', () => streamCount++)));
    const bodies = Array.from({ length: 150 }, (_, index) => `call ${index}`);
    expect(await Promise.all(bodies.map(async (body) => (await post(body)).body))).toEqual(bodies);
    expect(streamCount).toBe(150);
  });

  test('an abort is RST_STREAM with CANCEL, and a PING is answered', async () => {
    const server = createServer();
    const call = (await openClient(await listen(server)))();
    const [stream] = await once(server, 'stream');
    await new Promise((resolve, reject) =>
      stream.session.ping((error) => (error ? reject(error) : resolve())),
    );
    call.abort();
    await vi.waitUntil(() => stream.closed, { timeout: 20_000 });
    expect(stream.rstCode).toBe(constants.NGHTTP2_CANCEL);
  });

  test('an informational response and trailers are skipped, and repeated headers are kept', async () => {
    const server = createServer().on('stream', (stream) => {
      stream.additionalHeaders({ ':status': 103 });
      stream.respond({ 'set-cookie': ['a=1', 'b=2'] }, { waitForTrailers: true });
      stream.on('wantTrailers', () => stream.sendTrailers({ 'x-done': '1' })).end('body');
    });
    const { body, exchange } = await (await openClient(await listen(server)))();
    expect([body, exchange.status, exchange.getHeaderValues('set-cookie')]).toEqual([
      'body',
      200,
      ['a=1', 'b=2'],
    ]);
  });

  test('a server that refuses every stream fails the call after 5 attempts', async () => {
    let streamCount = 0;
    const server = createServer().on('stream', (stream) => {
      streamCount++;
      stream.on('error', () => {}).close(constants.NGHTTP2_REFUSED_STREAM);
    });
    const { message } = await (await openClient(await listen(server)))();
    expect([message, streamCount]).toEqual(['the server refused the request with REFUSED_STREAM', 5]);
  });
});

const SETTINGS = encodeFrame(FRAME.settings, 0, 0);
const encodeHeaders = (hex, flags = FLAG.endHeaders) =>
  encodeFrame(FRAME.headers, flags, 1, Buffer.from(hex, 'hex'));
const DATA = encodeFrame(FRAME.data, FLAG.endStream, 1, Buffer.from('{}'));

test.each([
  [
    'SETTINGS frame, but received "HTTP/1.1 400 Bad Request"',
    [Buffer.from('HTTP/1.1 400 Bad Request\r\n\r\n')],
  ],
  ['has 2 bytes, but a Content-Length of 3', [SETTINGS, encodeHeaders('880f0d0133'), DATA]],
  ['has no valid :status', [SETTINGS, encodeHeaders('82'), DATA]],
  ['has DATA before its HEADERS', [SETTINGS, DATA]],
  ['has no index 62', [SETTINGS, encodeHeaders('be')]],
  ['is truncated', [SETTINGS, encodeHeaders('880f0d05')]],
  ['CONTINUATION frame is missing', [SETTINGS, encodeHeaders('88', 0), DATA]],
  [
    'reset the stream with INTERNAL_ERROR',
    [SETTINGS, encodeFrame(FRAME.rstStream, 0, 1, Buffer.of(0, 0, 0, 2))],
  ],
  [
    'GOAWAY with ENHANCE_YOUR_CALM',
    [SETTINGS, encodeFrame(FRAME.goaway, 0, 0, Buffer.of(0, 0, 0, 1, 0, 0, 0, 11))],
  ],
])('a call fails with "%s"', async (expected, frames) => {
  const server = createTcpServer((socket) =>
    socket
      .on('error', () => {})
      .resume()
      .write(Buffer.concat(frames)),
  );
  const failure = await (await openClient(await listen(server)))();
  expect(failure).toMatchObject({ kind: 'connection', message: expect.stringContaining(expected) });
});

test('the decoder reads the Huffman example of RFC 7541, C.4', () => {
  const decoder = new HpackDecoder();
  const [, second] = ['828684418cf1e3c2e5f23a6ba0ab90f4ff', '828684be5886a8eb10649cbf'].map((hex) =>
    decoder.decodeBlock(Buffer.from(hex, 'hex'), 0, hex.length / 2),
  );
  expect(second).toMatchObject({ ':authority': 'www.example.com', 'cache-control': 'no-cache' });
});
