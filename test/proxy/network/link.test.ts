// @module-tag slow
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { median } from 'simple-statistics';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createDeadlineQueue } from '../../../src/proxy/network/deadline-queue.ts';
import { startLink } from '../../../src/proxy/network/link.ts';
import { NetworkPath } from '../../../src/proxy/network/path.ts';
import { createRandom } from '../../../src/stats/random.ts';

const echoBytes = (socket) => socket.pipe(socket);
const computeHash = (bytes) => createHash('sha256').update(bytes).digest('hex');

async function startLinkedSocketServer(profile, onConnection = echoBytes, maxBytes = 2 ** 28) {
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) =>
    onConnection(socket.on('error', () => {})),
  );
  await once(server.listen({ host: '127.0.0.1', port: 0, backlog: 2048 }), 'listening');
  const queue = await createDeadlineQueue();
  const budget = { queuedBytes: 0, maxBytes };
  const link = await startLink({ upstream: server.address(), profile, seed: 1 }, { queue, budget });
  onTestFinished(async () => {
    link.close();
    server.close();
    await queue[Symbol.asyncDispose]();
  });
  const connectClient = () =>
    connect({ host: '127.0.0.1', port: link.port, noDelay: true }).on('error', () => {});
  return { link, server, budget, connectClient };
}

async function timeEchoMs(socket) {
  const startMs = performance.now();
  socket.write('x');
  await once(socket, 'data');
  return performance.now() - startMs;
}

/** Sends `bytes` and a FIN, and returns what arrives before the peer's FIN. */
async function exchangeBytes(socket, bytes) {
  const startMs = performance.now();
  const received = Buffer.concat(await socket.end(bytes).toArray());
  return { received, elapsedMs: performance.now() - startMs };
}

test('a new connection takes one more round trip than an open one', async () => {
  const { connectClient } = await startLinkedSocketServer({ rttMs: 200 });
  const socket = connectClient();
  const firstMs = await timeEchoMs(socket);
  const laterMs = Math.min(await timeEchoMs(socket), await timeEchoMs(socket));
  expect([firstMs, laterMs].map((ms) => Math.floor(ms / 200))).toEqual([2, 1]);
});

test('the delays of consecutive chunks do not add up', async () => {
  const { connectClient } = await startLinkedSocketServer({ rttMs: 200 });
  const bytes = randomBytes(2 ** 24);
  const { received, elapsedMs } = await exchangeBytes(connectClient(), bytes);
  expect(computeHash(received)).toBe(computeHash(bytes));
  // One after the other, the 256 chunks would take 51 s.
  expect(elapsedMs).toBeLessThan(10_000);
});

test('jitter never reorders bytes', async () => {
  const { connectClient } = await startLinkedSocketServer({ rttMs: 40, jitterMs: 40 });
  const bytes = randomBytes(2 ** 22);
  expect(computeHash((await exchangeBytes(connectClient(), bytes)).received)).toBe(computeHash(bytes));
});

test('jitter spreads each direction evenly around half the RTT', () => {
  const path = new NetworkPath({ rttMs: 80, jitterMs: 20 }, createRandom(1));
  const delaysMs = Array.from({ length: 5000 }, () => path.transmit(0, 1));
  const summary = [Math.min(...delaysMs), median(delaysMs), Math.max(...delaysMs)];
  expect(summary.map(Math.round)).toEqual([30, 40, 50]);
});

test('connections share the bandwidth', async () => {
  const { connectClient } = await startLinkedSocketServer({ rttMs: 10, bytesPerSecond: 1e6 });
  const exchanges = await Promise.all([1, 2].map(() => exchangeBytes(connectClient(), Buffer.alloc(5e5))));
  const elapsedMs = Math.max(...exchanges.map((exchange) => exchange.elapsedMs));
  expect(elapsedMs).toBeGreaterThan(1000);
  expect(elapsedMs).toBeLessThan(2000);
});

test('1,000 connections each get their own bytes', async () => {
  const { connectClient, link } = await startLinkedSocketServer({ rttMs: 200 });
  const texts = Array.from({ length: 1000 }, (_, index) => `connection ${index}`);
  const exchanges = await Promise.all(texts.map((text) => exchangeBytes(connectClient(), text)));
  expect(exchanges.map(({ received }) => String(received))).toEqual(texts);
  expect(link.stats.connectionCount).toBe(1000);
});

test('a receiver that does not read pauses the sender, and then gets every byte', async () => {
  const sendBytes = (socket) => socket.end(Buffer.alloc(2 ** 27));
  const { connectClient, budget } = await startLinkedSocketServer({ rttMs: 2 }, sendBytes);
  const socket = connectClient();
  await sleep(1000);
  expect(budget.queuedBytes).toBeLessThan(2 ** 25);
  expect(await socket.reduce((total, chunk) => total + chunk.length, 0)).toBe(2 ** 27);
});

test('the memory budget bounds the bytes of all connections', async () => {
  const maxBytes = 2 ** 20;
  const { connectClient, budget, link } = await startLinkedSocketServer({ rttMs: 40 }, echoBytes, maxBytes);
  let peakBytes = 0;
  const timer = setInterval(() => (peakBytes = Math.max(peakBytes, budget.queuedBytes)), 1);
  const exchanges = await Promise.all(
    [1, 2, 3, 4].map(() => exchangeBytes(connectClient(), Buffer.alloc(2 ** 21))),
  );
  clearInterval(timer);
  expect(exchanges.map(({ received }) => received.length)).toEqual(Array(4).fill(2 ** 21));
  expect(peakBytes).toBeLessThan(2 * maxBytes);
  expect(link.stats.throttleCount).toBeGreaterThan(0);
  await vi.waitFor(() => expect(budget.queuedBytes).toBe(0));
});

test("the server's reset follows its data", async () => {
  const { connectClient } = await startLinkedSocketServer({ rttMs: 40 }, (socket) =>
    socket.write('last', () => setTimeout(() => socket.resetAndDestroy(), 200)),
  );
  const socket = connectClient();
  const [[data], [error]] = [await once(socket, 'data'), await once(socket, 'error')];
  expect([String(data), error.code]).toEqual(['last', 'ECONNRESET']);
});

test('a server that refuses the connection, and a cut, both reset the client', async () => {
  const { connectClient, link, server } = await startLinkedSocketServer({ rttMs: 10 });
  const socket = connectClient();
  await timeEchoMs(socket);
  link.cutConnections();
  expect((await once(socket, 'error'))[0].code).toBe('ECONNRESET');
  server.close();
  expect((await once(connectClient().resume(), 'error'))[0].code).toBe('ECONNRESET');
});
