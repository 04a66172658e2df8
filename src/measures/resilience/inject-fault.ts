import { formatQuantity } from '../../common/units.ts';
import { createListWorkload } from '../../load/workload/schema.ts';
import { readResourceUsage } from '../../process/resource-usage.ts';
import type { BuiltinProxy } from '../../proxy/builtin.ts';
import { type FaultSpec, findFault } from '../../proxy/fault-spec.ts';
import { type ResilienceContext, withClients, withRoute } from './context.ts';
import { gatherStormEvidence } from './evidence.ts';
import { findSessionLimit, probeServers, recordSessionLimit } from './server-checks.ts';
import { createIdleTrialConfig, getDefaultClientCount, getTotalRateLimit } from './trial-config.ts';

export interface InjectionTimes {
  /** From the first server being stopped or replaced until the last is listening. */
  deployTimeUs?: number;
  /** The longest time from SIGTERM to a server's exit. */
  timeToExitUs?: number;
}

interface Injection {
  spec: FaultSpec;
  groupId: string;
  proxy?: BuiltinProxy;
}

/** Resolves when every client has recovered or has exhausted its attempts. */
async function injectFault({ clients, replicas }: ResilienceContext, { spec, groupId, proxy }: Injection) {
  const times: InjectionTimes = {};
  await clients.api.injectFault(groupId);
  const fault = findFault(spec, 'inject');
  if (proxy && fault) {
    const startMs = performance.now();
    const deployment = replicas.toDeployment(spec.replicaCount, proxy, (elapsedMs) => {
      times.timeToExitUs = Math.max(times.timeToExitUs ?? 0, Math.round(elapsedMs * 1000));
    });
    await fault.inject?.(fault.values, deployment);
    if (fault.restartsServers) times.deployTimeUs = Math.round((performance.now() - startMs) * 1000);
  }
  await clients.api.waitForRecovery(groupId);
  return times;
}

/**
 * Injects the fault once every client has a call in flight: each has received an event, or the proxy holds all
 * their results. With no proxy and no events, that is as soon as the calls have been sent.
 */
export async function injectFaultInFlight(
  context: ResilienceContext,
  injection: Injection & { connectedCount: number; hasEvents: boolean },
): Promise<InjectionTimes> {
  const { spec, groupId, proxy, connectedCount, hasEvents } = injection;
  const { api } = context.clients;
  await proxy?.holdResults();
  const firstEvents = api.startCalls(groupId);
  await Promise.race([
    firstEvents,
    !proxy && hasEvents ? firstEvents : proxy?.waitForHeldResults(connectedCount),
  ]);
  // A restart would hide a server that had already stopped responding.
  if (proxy && findFault(spec, 'restartsServers') && (await api.hasFailures(groupId)))
    await probeServers(context, `the ${spec.name} trial, before the fault was injected`);
  return injectFault(context, injection);
}

/** Some HTTP servers are gateways, and hundreds of their sessions would exhaust the machine's processes. */
async function hasProcessPerSession(context: ResilienceContext, spec: FaultSpec): Promise<boolean> {
  const pids = context.replicas.servers.flatMap(({ startedPid }) => startedPid ?? []);
  const processCounts = new Set<number>();
  const countProcesses = async () => void processCounts.add((await readResourceUsage(pids)).processes);
  await withRoute(context, spec, ({ endpoint }) => {
    const config = createIdleTrialConfig(context, endpoint, 1);
    return withClients(context, config, async () => {
      await countProcesses();
      await withClients(context, config, countProcesses);
    });
  });
  return processCounts.size > 1;
}

/** Opens the storm's sessions with no fault, and returns how many of them the server keeps. */
async function findStormClientCount(context: ResilienceContext, spec: FaultSpec): Promise<number> {
  const requestedCount = context.plan.resilience.stormClients;
  if (context.properties.isDisposable) return requestedCount;
  const log = await withRoute(context, spec, ({ endpoint }) => {
    const config = { ...createIdleTrialConfig(context, endpoint, requestedCount), stopsOnFailure: true };
    // The check must not cost as much as the storm, whose tool may be slow.
    if (context.resolved.tools.length > 0) config.workload = createListWorkload('tools');
    return withClients(context, config, (groupId) => context.clients.api.waitForRecovery(groupId));
  });
  const limit = findSessionLimit(log, requestedCount);
  if (!limit) return requestedCount;
  await probeServers(context, `the opening of ${requestedCount} sessions for the storm`);
  recordSessionLimit(context, limit, requestedCount, 'storm');
  await context.replicas.restart();
  return limit.sessionCount;
}

/** Connects many clients, injects the fault, and has them all call again simultaneously. */
export async function runStorm(context: ResilienceContext, spec: FaultSpec) {
  const skipStorm = (reason: string) => ({ evidence: {}, note: `The storm was skipped: ${reason}.` });
  if (context.clientCount < getDefaultClientCount(context))
    return skipStorm(`the server keeps only ${context.clientCount} session(s)`);
  if (getTotalRateLimit(context)) return skipStorm('it would exceed --rate');
  if (context.properties.bridge?.processPer === 'request')
    return skipStorm('the bridge starts a process for each request');
  if (!context.properties.isDisposable && (await hasProcessPerSession(context, spec)))
    return skipStorm('the server starts a process for each session');
  const clientCount = await findStormClientCount(context, spec);
  const log = await withRoute(context, spec, ({ endpoint, builtin }) =>
    withClients(context, createIdleTrialConfig(context, endpoint, clientCount), async (groupId) => {
      await injectFault(context, { spec, groupId, proxy: builtin });
    }),
  );
  const evidence = gatherStormEvidence(log);
  const { stormClients, stormRecovered, stormSlowestUs = 0 } = evidence;
  const shortfall = stormClients < clientCount ? ` (of ${clientCount}; the rest could not connect)` : '';
  const recovered = `${stormRecovered === stormClients ? 'all' : stormRecovered} had a response within ${formatQuantity(stormSlowestUs, 'us')}`;
  const note = `When ${stormClients} clients${shortfall} reconnected at once, ${stormRecovered > 0 ? recovered : 'none had a response'}.`;
  return { evidence, note };
}
