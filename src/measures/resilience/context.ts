import { randomUUID } from 'node:crypto';
import type { Endpoint, HttpEndpoint } from '../../client/endpoint.ts';
import { MeasureError } from '../../common/errors.ts';
import type { Plan } from '../../harness/plan.ts';
import { resolveEndpoint } from '../../harness/resolved-target.ts';
import type { RpcChild } from '../../process/rpc-child.ts';
import type { BuiltinProxy } from '../../proxy/builtin.ts';
import { startExternalProxy } from '../../proxy/external/start.ts';
import type { FaultSpec } from '../../proxy/fault-spec.ts';
import { openNetworkLink } from '../../proxy/network/emulator.ts';
import type { ProxyProcess } from '../../proxy/proxy-process.ts';
import type { Replicas } from '../../proxy/replicas.ts';
import type { TargetProperties } from '../../targets/target.ts';
import type { MeasureContext } from '../measure.ts';
import type { ClientsApi } from './clients/main.ts';
import type { TrialConfig, TrialLog } from './clients/types.ts';
import { listFailures } from './evidence.ts';

export interface ResilienceContext extends MeasureContext<'resilience'> {
  properties: TargetProperties;
  /** This process and `clients` serve every target of a run. */
  proxyProcess: ProxyProcess;
  clients: RpcChild<ClientsApi>;
  replicas: Replicas;
  /** Clients in each trial. The control lowers it to the server's session limit. */
  clientCount: number;
  /** Present if the server has the `executionLog` capability. */
  executionLogPath?: string;
}

/** The clients' route to the server. It is direct on a transport that supports no proxy. */
export interface ProxyRoute {
  endpoint: Endpoint;
  program?: string;
  pid?: number;
  /** Only the built-in proxy can inject a transient fault. */
  builtin?: BuiltinProxy;
}

export type ProxyName = Plan['resilience']['proxy'];
type RouteCallback<T> = (route: ProxyRoute) => Promise<T>;

export function getDirectEndpoints(context: ResilienceContext): Endpoint[] {
  return context.replicas.servers.map((server) => resolveEndpoint(server.endpoint, context.resolved));
}

/** The external proxies are configured only for plain HTTP/1.1 upstreams. */
export function selectProxy(plan: Plan, endpoint: HttpEndpoint): ProxyName {
  const { url, http2, oauth, headers, proxiedOrigin } = endpoint;
  const isPlain = url.startsWith('http:') && !http2 && !oauth && !headers.host && !proxiedOrigin;
  return isPlain ? plan.resilience.proxy : 'builtin';
}

export function withRoute<T>(context: ResilienceContext, spec: FaultSpec, use: RouteCallback<T>): Promise<T> {
  const [first, ...rest] = getDirectEndpoints(context).slice(0, spec.replicaCount) as [
    Endpoint,
    ...HttpEndpoint[],
  ];
  if (!('url' in first)) return use({ endpoint: first });
  const { network } = context.resolved.target;
  return withProxy(context, selectProxy(context.plan, first), spec, [first, ...rest], async (route) => {
    if (!network) return use(route);
    await using link = await openNetworkLink(route.endpoint as HttpEndpoint, network, context.plan.seed);
    return await use({ ...route, endpoint: link.endpoint });
  });
}

/** Falls back to the built-in proxy if the program `name` has no setting for a fault of `spec`. */
export async function withProxy<T>(
  { plan: { seed, startTimeoutMs }, signal, proxyProcess }: ResilienceContext,
  name: ProxyName,
  spec: FaultSpec,
  servers: [HttpEndpoint, ...HttpEndpoint[]],
  use: RouteCallback<T>,
): Promise<T> {
  const upstreams = servers.map(({ url }) => url);
  const { tls, http2, oauth, ...plainEndpoint } = servers[0];
  const { host: hostHeader, ...headers } = plainEndpoint.headers;
  const { proxiedOrigin } = plainEndpoint;
  const credentials = oauth && { oauth, headers: plainEndpoint.headers };
  // Other users of this machine can reach the proxy too, and must not be able to use its credentials.
  const password = oauth || tls?.cert ? randomUUID() : undefined;
  if (password) headers['proxy-authorization'] = password;
  const options = { upstreams, seed, tls, http2, proxiedOrigin, hostHeader, credentials, password };
  const external =
    name !== 'builtin' && (await startExternalProxy(name, spec, upstreams, { startTimeoutMs, signal }));
  const proxy = external || (await proxyProcess.open(spec, options));
  const { url, program, pid, close } = proxy;
  const builtin = external ? undefined : (proxy as BuiltinProxy);
  return use({ endpoint: { ...plainEndpoint, headers, url }, program, pid, builtin }).finally(close);
}

/** Runs the steady phase of `config`, then `use` while the sessions are still open. */
export async function withClients(
  { clients, properties, signal }: ResilienceContext,
  config: TrialConfig,
  use?: (groupId: string, connectedCount: number) => Promise<void>,
): Promise<TrialLog> {
  signal.throwIfAborted();
  const groupId = randomUUID();
  // A disposable server is about to be stopped, so its sessions are abandoned without hundreds of DELETEs.
  const closeGroup = () => clients.api.close(groupId, properties.isDisposable);
  try {
    const connectedCount = await clients.api.runSteadyPhase(groupId, config);
    await use?.(groupId, connectedCount);
    signal.throwIfAborted();
  } catch (error) {
    await closeGroup();
    throw error;
  }
  const log = await closeGroup();
  const exhaustion = listFailures(log).find(({ kind }) => kind === 'driver-resources');
  if (exhaustion)
    throw new MeasureError(`This machine ran out of ports, descriptors or processes: ${exhaustion.message}`);
  return log;
}
