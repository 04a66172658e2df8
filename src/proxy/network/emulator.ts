// The coordinator's side of the network emulator, whose one process serves every open link.
import type { HttpEndpoint } from '../../client/endpoint.ts';
import { ENTRY_POINTS } from '../../common/entry-points.ts';
import { MeasureError } from '../../common/errors.ts';
import { type RpcChild, spawnRpcChild } from '../../process/rpc-child.ts';
import { type RunningServer, type StartOptions, startServer } from '../../targets/launcher.ts';
import { probeListener } from '../../targets/listeners.ts';
import type { NetworkProfile, Target } from '../../targets/target.ts';
import type { EmulatorApi } from './emulator-main.ts';

export type NetworkLink = Awaited<ReturnType<typeof openNetworkLink>>;

export interface LinkedServer extends RunningServer {
  /** Present if the target has a `network`. `endpoint` then leads through it. */
  link?: NetworkLink;
}

export const NO_DELAY: NetworkProfile = { rttMs: 0 };

let emulator: { child: RpcChild<EmulatorApi>; linkCount: number } | undefined;

/** The process starts with the first lease, and stops with the last. */
function leaseEmulator() {
  emulator ??= { child: spawnRpcChild<EmulatorApi>(ENTRY_POINTS.networkEmulator), linkCount: 0 };
  const leased = emulator;
  leased.linkCount++;
  return {
    api: leased.child.api,
    async [Symbol.asyncDispose]() {
      if (--leased.linkCount > 0) return;
      emulator = undefined;
      await leased.child.stop();
    },
  };
}

/** Puts a link with `profile` in front of the server at `endpoint`. */
export async function openNetworkLink(endpoint: HttpEndpoint, profile: NetworkProfile, seed: number) {
  const url = new URL(endpoint.url);
  await using setup = new AsyncDisposableStack();
  const { api } = setup.use(leaseEmulator());
  const upstream = await probeListener(url);
  if (!upstream) {
    throw new MeasureError(
      `Nothing accepts connections at ${url.host}. Check the host and port of the URL, and that the server is running.`,
    );
  }
  const port = await api.open({ upstream, profile, seed });
  // The call fails only if the process has exited, which has closed the link.
  setup.defer(() => api.close(port).catch(() => {}));
  const cleanup = setup.move();
  let suspensionCount = 0;
  return {
    endpoint: { ...endpoint, linkPort: port },
    readStats: () => api.readStats(port),
    cutConnections: () => api.cutConnections(port),
    setProfile: (next: NetworkProfile) => api.setProfile(port, next),
    /** For work that is not timed: bytes pass at once until every suspension is disposed. */
    async suspendDelay(): Promise<AsyncDisposable> {
      if (suspensionCount++ === 0) await api.setProfile(port, NO_DELAY);
      return {
        async [Symbol.asyncDispose]() {
          if (--suspensionCount === 0) await api.setProfile(port, profile);
        },
      };
    },
    [Symbol.asyncDispose]: () => cleanup.disposeAsync(),
  };
}

/** `startServer`, with the target's emulated network between the server and its clients. */
export async function startLinkedServer(
  target: Target,
  options: StartOptions,
  seed: number,
): Promise<LinkedServer> {
  const server = await startServer(target, options);
  if (!target.network || !('url' in server.endpoint)) return server;
  await using setup = new AsyncDisposableStack();
  setup.defer(server.stop);
  const link = setup.use(await openNetworkLink(server.endpoint, target.network, seed));
  const cleanup = setup.move();
  return { ...server, endpoint: link.endpoint, link, stop: () => cleanup.disposeAsync() };
}
