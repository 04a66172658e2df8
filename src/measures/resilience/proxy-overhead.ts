// Timed against the target itself, the overhead would mostly reflect that server's warm-up and cache use, and a
// user's server would get a closed loop. So it is timed against a bare server on the same transport.
import { type HttpEndpoint, LATEST_LEGACY_REVISION } from '../../client/endpoint.ts';
import { getTransport, type TransportName } from '../../client/transports/definitions.ts';
import { runOnOneCore } from '../../process/cpu-affinity.ts';
import { CONTROL_SPEC } from '../../proxy/fault-spec.ts';
import { startServer } from '../../targets/launcher.ts';
import { createReferenceTarget, NO_SETUP } from '../../targets/target.ts';
import {
  getDirectEndpoints,
  type ProxyName,
  type ResilienceContext,
  selectProxy,
  withProxy,
} from './context.ts';
import { ECHO_WORKLOAD } from './trial-config.ts';

async function measureOnBareServer(context: ResilienceContext, proxy: ProxyName, transport: TransportName) {
  const { plan, clients, signal } = context;
  const target = createReferenceTarget(
    { transport, protocol: LATEST_LEGACY_REVISION, setup: NO_SETUP },
    'bare',
  );
  const server = await startServer(target, {
    startTimeoutMs: plan.startTimeoutMs,
    signal,
    v8Profile: 'early-optimisation',
  });
  const direct = server.endpoint as HttpEndpoint;
  const warmupMs = plan.warmupMs === 'auto' ? plan.warmupCapMs : plan.warmupMs;
  const config = { direct, workload: ECHO_WORKLOAD, warmupMs, durationMs: plan.durationMs };
  return withProxy(context, proxy, CONTROL_SPEC, [direct], ({ endpoint, pid }) => {
    const pids = [clients.pid, pid, server.pid].filter((pid) => pid !== undefined);
    return runOnOneCore(pids, () => clients.api.measureProxyOverhead({ ...config, proxied: endpoint, pids }));
  }).finally(server.kill);
}

/** Measures each proxy once per transport type and run, which also warms it and the clients for the trials. */
export async function recordOverhead(context: ResilienceContext): Promise<void> {
  const { plan, recorder } = context;
  const [endpoint] = getDirectEndpoints(context);
  if (!endpoint || !('url' in endpoint)) return;
  const proxy = selectProxy(plan, endpoint);
  const transport = getTransport(endpoint).names[0] as TransportName;
  const overhead = await context.getSharedResource(`proxy overhead ${proxy} ${transport}`, () =>
    measureOnBareServer(context, proxy, transport),
  );
  if (!overhead) return;
  const { overheadUs, pairCount, caveats } = overhead;
  recorder.recordMetric('proxyOverhead', overheadUs, { samples: pairCount, caveats });
  if (!caveats.includes('core-contention')) return;
  const message = "Another process was using the core on which the proxy's overhead was timed.";
  recorder.recordWarning('core-contention', message, 'Run nothing else on the machine.');
}
