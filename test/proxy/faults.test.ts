import { once } from 'node:events';
import { Agent } from 'node:http';
import { buffer, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { parseFaultSpec } from '../../src/proxy/fault-spec.ts';
import { createRandom } from '../../src/stats/random.ts';
import { STREAM_HEADERS, sendRequest, startProxy } from './support.ts';

const respondWithReplicaIndex = (_request, response, replica) => response.end(String(replica));
const fetchText = async (url, options) => text(await sendRequest(url, options));
const isPending = async (promise) => (await Promise.race([promise, sleep(150, 'pending')])) === 'pending';

/** A stream that the test writes to through `server`. */
async function openStream(fault, { serverHeaders, ...options } = {}) {
  const { promise: upstream, resolve: onOpen } = Promise.withResolvers();
  const proxy = await startProxy(fault, (_, response) => {
    response.writeHead(200, { ...STREAM_HEADERS, ...serverHeaders }).flushHeaders();
    onOpen(response);
  });
  const head = sendRequest(proxy.url, options);
  return { proxy, head, server: await upstream };
}

describe.concurrent('buffering', () => {
  const optOut = { serverHeaders: { 'x-accel-buffering': 'no' } };

  test.for([
    ['buffer', {}],
    ['buffer-always', optOut],
  ])('%s forwards nothing until 4 KiB are buffered', async ([fault, options], { expect }) => {
    const { head, server } = await openStream(fault, options);
    server.write('x'.repeat(4095));
    expect(await isPending(head)).toBe(true);
    server.write('x');
    expect((await once(await head, 'data'))[0]).toHaveLength(4096);
  });

  test('buffer obeys X-Accel-Buffering, and removes it', async ({ expect }) => {
    const { head } = await openStream('buffer', optOut);
    expect((await head).headers).not.toHaveProperty('x-accel-buffering');
  });

  test('a buffer of one byte holds only a head that no body follows', async ({ expect }) => {
    const { head, server } = await openStream('buffer-always:size=1B');
    expect(await isPending(head)).toBe(true);
    server.write('x');
    expect((await head).statusCode).toBe(200);
  });

  test('buffer-whole holds everything until the end', async ({ expect }) => {
    const { head, server } = await openStream('buffer-whole', optOut);
    server.write('x'.repeat(100_000));
    expect(await isPending(head)).toBe(true);
    server.end();
    expect(await text(await head)).toHaveLength(100_000);
  });

  test('gzip delays events, but only for a client that accepts it', async ({ expect }) => {
    const { head, server } = await openStream('gzip', { headers: { 'accept-encoding': 'gzip' } });
    server.write('data: one\n\n');
    const response = await head;
    await sleep(150);
    const gzipHeaderBytes = 10;
    expect(response.readableLength).toBeLessThanOrEqual(gzipHeaderBytes);
    server.end();
    expect(gunzipSync(await buffer(response)).toString()).toBe('data: one\n\n');

    const plain = await openStream('gzip');
    plain.server.write('data: one\n\n');
    expect(String((await once(await plain.head, 'data'))[0])).toBe('data: one\n\n');
  });
});

describe('routing', () => {
  const collectReplicas = async (count, next) => {
    let replicas = '';
    while (replicas.length < count) replicas += await next();
    return replicas;
  };

  test('round-robin alternates on one connection, and per-connection only between them', async () => {
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    const roundRobin = await startProxy('round-robin:replicas=3', respondWithReplicaIndex);
    expect(await collectReplicas(4, () => fetchText(roundRobin.url, { agent }))).toBe('0120');
    const { url } = await startProxy('per-connection', respondWithReplicaIndex);
    expect(await collectReplicas(3, () => fetchText(url, { agent }))).toBe('000');
    expect(await collectReplicas(3, () => fetchText(url, { agent: false }))).toBe('101');
  });

  test.each([{}, { 'mcp-session-id': 'stream' }])(
    'sticky learns a session from its header, or from the endpoint event of a stream with the headers %j',
    async (headers) => {
      const { url } = await startProxy('sticky', (request, response, replica) => {
        if (request.method === 'GET')
          response
            .writeHead(200, { ...STREAM_HEADERS, ...headers })
            .end(`event: endpoint\r\ndata: post?s=${replica}\r\n\r\n`);
        else response.writeHead(200, { 'mcp-session-id': `s${replica}` }).end(String(replica));
      });
      await collectReplicas(2, () => fetchText(url, { method: 'POST' }));
      expect(
        await collectReplicas(3, () =>
          fetchText(url, { method: 'POST', headers: { 'mcp-session-id': 's1' } }),
        ),
      ).toBe('111');
      await fetchText(url);
      expect(await collectReplicas(3, () => fetchText(new URL('/post?s=0', url), { method: 'POST' }))).toBe(
        '000',
      );
    },
  );

  test('sticky-cookie pins only a client that returns the cookie', async () => {
    const { url } = await startProxy('sticky-cookie', respondWithReplicaIndex);
    const cookie = (await sendRequest(url)).headers['set-cookie'][0].split(';')[0];
    expect(await collectReplicas(3, () => fetchText(url, { headers: { cookie } }))).toBe('000');
    expect(await collectReplicas(3, () => fetchText(url))).toBe('101');
  });

  test('post-unreachable routes the one path', async () => {
    const { url } = await startProxy('post-unreachable', respondWithReplicaIndex);
    expect((await sendRequest(`${url}?x`, { method: 'POST' })).statusCode).toBe(200);
    expect((await sendRequest(new URL('/messages', url), { method: 'POST' })).statusCode).toBe(404);
  });
});

describe.concurrent('cuts', () => {
  test.for(['idle-timeout', 'max-duration'])(
    '%s gives 504 before the head, and a short body after it',
    async (name, { expect }) => {
      const silent = await startProxy(`${name}:after=50ms`, () => {});
      expect((await sendRequest(silent.url)).statusCode).toBe(504);
      const { head } = await openStream(`${name}:after=1s`);
      await expect(text(await head)).rejects.toThrow('aborted');
    },
  );

  test.for([
    ['idle-timeout', 'complete'],
    ['max-duration', 'cut'],
  ])('with heartbeats, %s leaves a long stream %s', async ([name, outcome], { expect }) => {
    const { head, server } = await openStream(`${name}:after=1s`);
    const read = text(await head).then(
      () => 'complete',
      () => 'cut',
    );
    for (let heartbeat = 0; heartbeat < 30; heartbeat++, await sleep(50)) server.write(': heartbeat\n\n');
    server.end();
    expect(await read).toBe(outcome);
  });

  test('cut drops a held result, but not the event before it', async ({ expect }) => {
    const { proxy, head, server } = await openStream('cut');
    const response = await head;
    await proxy.holdResults();
    server.end('data: {"method":"x"}\n\ndata: {"result":{}}\n\n');
    const [[first]] = await Promise.all([once(response, 'data'), proxy.waitForHeldResults(1)]);
    expect(String(first)).toBe('data: {"method":"x"}\n\n');
    await proxy.injectFault();
    await expect(text(response)).rejects.toThrow('aborted');
  });

  test('blackhole forwards neither data nor an end, but a new connection works', async ({ expect }) => {
    const { proxy, head, server } = await openStream('blackhole');
    const response = (await head).on('error', () => {});
    await proxy.injectFault();
    server.end('data: lost\n\n');
    expect(await isPending(once(response, 'readable'))).toBe(true);
    expect((await sendRequest(proxy.url)).statusCode).toBe(200);
  });
});

describe.concurrent('network and limits', () => {
  test('delay applies to each direction, and to chunks concurrently', async ({ expect }) => {
    const proxy = await startProxy('delay:latency=300ms:jitter=0ms', async (_, response) => {
      for (let chunk = 0; chunk < 40; chunk++, await sleep(1)) response.write(`${chunk},`);
      response.end();
    });
    const startMs = performance.now();
    expect(await fetchText(proxy.url)).toBe(`${[...Array(40).keys()]},`);
    expect(performance.now() - startMs).toBeGreaterThan(595);
    // Delayed sequentially, the chunks would take 12 s.
    expect(performance.now() - startMs).toBeLessThan(6000);
  });

  test('the seed decides the jitter', async ({ expect }) => {
    const getCompletionOrder = async (seed) => {
      const [fault] = parseFaultSpec('delay:latency=200ms:jitter=200ms').faults;
      const draws = Array.from({ length: 4 }, createRandom(seed));
      const middleware = fault.createMiddleware(fault.values, { random: createRandom(seed) });
      const ended = [];
      await Promise.all(draws.map((draw) => middleware.onRequest().then(() => ended.push(draw))));
      return [ended, draws.toSorted()];
    };
    const [ended, expected] = await getCompletionOrder(3);
    expect(ended).toEqual(expected);
  });

  test('bandwidth delays a transfer by its size divided by rate', async ({ expect }) => {
    const proxy = await startProxy('bandwidth:rate=100kB/s', (request, response) => request.pipe(response));
    const startMs = performance.now();
    expect(await fetchText(proxy.url, { method: 'POST', body: 'x'.repeat(20_000) })).toHaveLength(20_000);
    expect(performance.now() - startMs).toBeGreaterThan(380);
  });

  test('rate-limit answers 429 with Retry-After, and lets a session end', async ({ expect }) => {
    const { url } = await startProxy('rate-limit:rate=0.01', respondWithReplicaIndex);
    expect((await sendRequest(url)).statusCode).toBe(200);
    const { statusCode, headers } = await sendRequest(url);
    expect(statusCode).toBe(429);
    expect(Number(headers['retry-after'])).toBeGreaterThan(60);
    expect((await sendRequest(url, { method: 'DELETE' })).statusCode).toBe(200);
  });
});
