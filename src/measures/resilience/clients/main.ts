import { enableEarlyOptimisation } from '../../../process/node-flags.ts';
import { serveRpc } from '../../../process/rpc-server.ts';
import { ClientGroup } from './group.ts';
import { measureProxyOverhead, type OverheadConfig } from './overhead.ts';
import type { TrialConfig } from './types.ts';

const shutdown = new AbortController();
const groups = new Map<string, ClientGroup>();

function getGroup(id: string): ClientGroup {
  const group = groups.get(id);
  if (!group) throw new Error(`There is no client group with the id ${id}.`);
  return group;
}

/** Any number of groups in one process, each identified by an id that its caller chose. */
const api = {
  runSteadyPhase: (id: string, config: TrialConfig) =>
    groups.getOrInsert(id, new ClientGroup(config, shutdown.signal)).runSteadyPhase(),
  startCalls: (id: string) => getGroup(id).startCalls(),
  hasFailures: (id: string) => getGroup(id).hasFailures(),
  injectFault: (id: string) => getGroup(id).injectFault(),
  waitForRecovery: (id: string) => getGroup(id).waitForRecovery(),
  close(id: string, abandon: boolean) {
    const group = getGroup(id);
    groups.delete(id);
    return group.close(abandon);
  },
  measureProxyOverhead: (config: OverheadConfig) => measureProxyOverhead(config, shutdown.signal),
  /** Aborts all current and future work, and closes every session. */
  abort: () => shutdown.abort(),
};

export type ClientsApi = typeof api;

enableEarlyOptimisation();
serveRpc(api);
