// The accuracy of the network emulator: the round trip of a TCP echo through it, against the RTT that was requested.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { quantile } from 'simple-statistics';
import { formatQuantity } from '../src/common/units.ts';
import { openNetworkLink } from '../src/proxy/network/emulator.ts';

// biome-ignore format: a table
const CASES = [[1, 1], [20, 1], [80, 1], [200, 1], [20, 100], [80, 1000], [200, 1000]] as const;
const CASE_DURATION_MS = 3000;
const BULK = { bytes: 2 ** 28, rttMs: 200 };

const server = createServer({ noDelay: true }, (socket) => socket.on('error', () => {}).pipe(socket));
await once(server.listen({ host: '127.0.0.1', port: 0, backlog: 2048 }), 'listening');
const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
await using link = await openNetworkLink(
  { transportType: 'http', protocol: 'auto', url, headers: {} },
  { rttMs: 0 },
  1,
);
const connectClient = () => connect({ host: '127.0.0.1', port: link.endpoint.linkPort, noDelay: true });

/** Omits the first echo, which includes the TCP handshake. */
async function timeEchoesMs(startDelayMs: number): Promise<number[]> {
  await sleep(startDelayMs);
  const socket = connectClient();
  const timesMs: number[] = [];
  for (const endsAtMs = performance.now() + CASE_DURATION_MS; performance.now() < endsAtMs;) {
    const startMs = performance.now();
    socket.write('x');
    await once(socket, 'data');
    timesMs.push(performance.now() - startMs);
  }
  socket.destroy();
  return timesMs.slice(1);
}

const rows = [];
for (const [rttMs, connections] of CASES) {
  await link.setProfile({ rttMs });
  const delaysMs = Array.from({ length: connections }, (_, index) => (index * 5 * rttMs) / connections);
  const timesMs = (await Promise.all(delaysMs.map(timeEchoesMs))).flat();
  const [p50, p99] = [0.5, 0.99].map((ratio) => Number((quantile(timesMs, ratio) - rttMs).toFixed(2)));
  rows.push({ rttMs, connections, echoes: timesMs.length, 'p50 error, ms': p50, 'p99 error, ms': p99 });
}
console.table(rows);

await link.setProfile({ rttMs: BULK.rttMs });
const startMs = performance.now();
await once(connectClient().end(Buffer.alloc(BULK.bytes)).resume(), 'end');
const bytesPerSecond = (1000 * BULK.bytes) / (performance.now() - startMs - 2 * BULK.rttMs);
console.log(`One connection at ${BULK.rttMs} ms echoed ${formatQuantity(bytesPerSecond, 'bytes/s')}.`);
server.close();
