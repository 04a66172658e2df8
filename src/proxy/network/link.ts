// A TCP relay that delays bytes as a network does. It reads no protocol, so TLS and HTTP/2 pass through unchanged.
import { once } from 'node:events';
import { type AddressInfo, createServer, Socket } from 'node:net';
import { createRandom } from '../../stats/random.ts';
import type { TcpAddress } from '../../targets/listeners.ts';
import type { NetworkProfile } from '../../targets/target.ts';
import { NetworkPath } from './path.ts';
import { DelayedPipe, type PipeContext, resetSocket } from './pipe.ts';

export interface LinkOptions {
  upstream: TcpAddress;
  profile: NetworkProfile;
  /** Seeds the jitter. */
  seed: number;
}

export type Link = Awaited<ReturnType<typeof startLink>>;

const SOCKET_OPTIONS = { allowHalfOpen: true, noDelay: true };
/** The kernel may cap it. */
const BACKLOG = 16_384;

export async function startLink(
  { upstream, profile, seed }: LinkOptions,
  shared: Omit<PipeContext, 'stats'>,
) {
  const stats = { connectionCount: 0, deliveryCount: 0, totalLagMs: 0, throttleCount: 0 };
  const context = { ...shared, stats };
  const random = createRandom(seed);
  const uplink = new NetworkPath(profile, random);
  const downlink = new NetworkPath(profile, random);
  const sockets = new Set<Socket>();

  function relayConnection(client: Socket): void {
    stats.connectionCount++;
    const server = new Socket(SOCKET_OPTIONS);
    for (const socket of [client, server]) sockets.add(socket.on('close', () => sockets.delete(socket)));
    // The kernel has completed the handshake already, so its round trip is charged to the client's first bytes.
    const establishedAtMs = downlink.transmit(uplink.transmit(performance.now(), 0), 0);
    new DelayedPipe(client, server, uplink, context, establishedAtMs).runOnArrival(() => {
      if (!server.destroyed) server.connect({ host: upstream.address, port: upstream.port });
    });
    new DelayedPipe(server, client, downlink, context);
  }

  function cutConnections(): void {
    for (const socket of sockets) resetSocket(socket);
  }

  const listener = createServer(SOCKET_OPTIONS, relayConnection);
  await once(listener.listen({ host: '127.0.0.1', port: 0, backlog: BACKLOG }), 'listening');
  return {
    port: (listener.address() as AddressInfo).port,
    stats,
    /** Resets both ends of every connection at once. */
    cutConnections,
    /** Applies to the bytes that are sent from now on. */
    setProfile(next: NetworkProfile): void {
      uplink.profile = downlink.profile = next;
    },
    close(): void {
      listener.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
