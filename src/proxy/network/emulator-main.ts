import { serveRpc } from '../../process/rpc-server.ts';
import type { NetworkProfile } from '../../targets/target.ts';
import { createDeadlineQueue } from './deadline-queue.ts';
import { type Link, type LinkOptions, startLink } from './link.ts';

/** Beyond this, each connection holds at most one more read in each direction. */
const MAX_QUEUED_BYTES = 2 ** 28;

const queue = createDeadlineQueue();
const budget = { queuedBytes: 0, maxBytes: MAX_QUEUED_BYTES };
const links = new Map<number, Link>();

/** Any number of links in one process, each identified by its port. */
const api = {
  async open(options: LinkOptions): Promise<number> {
    const link = await startLink(options, { queue: await queue, budget });
    links.set(link.port, link);
    return link.port;
  },
  setProfile: (port: number, profile: NetworkProfile) => links.get(port)?.setProfile(profile),
  cutConnections: (port: number) => links.get(port)?.cutConnections(),
  readStats: (port: number) => (links.get(port) as Link).stats,
  close(port: number): void {
    links.get(port)?.close();
    links.delete(port);
  },
};

export type EmulatorApi = typeof api;

serveRpc(api);
