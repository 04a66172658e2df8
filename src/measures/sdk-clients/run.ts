import type { Histogram } from 'hdr-histogram-js';
import { type Endpoint, MODERN_REVISION } from '../../client/endpoint.ts';
import { getTransport } from '../../client/transports/definitions.ts';
import { MeasureError } from '../../common/errors.ts';
import { MAX_FAILURE_RATIO } from '../../harness/caveats.ts';
import { estimateCallMs } from '../../harness/durations.ts';
import { startLinkMeter } from '../../harness/network.ts';
import type { Plan } from '../../harness/plan.ts';
import { resolveEndpoint } from '../../harness/resolved-target.ts';
import { getLatencyPercentile } from '../../harness/step.ts';
import { createCallStats } from '../../load/call-stats.ts';
import type { CallStats } from '../../load/shard.ts';
import { isReplayable } from '../../load/workload/entries.ts';
import type { LinkedServer } from '../../proxy/network/emulator.ts';
import type { CaveatKind } from '../../results/findings.ts';
import { countFailures } from '../../results/identity.ts';
import { startServer } from '../../targets/launcher.ts';
import type { Target } from '../../targets/target.ts';
import type { Measure, MeasureContext } from '../measure.ts';
import { type ClientProcess, startClientProcess } from './client-process.ts';
import { type InstalledClient, resolveClients } from './installed-clients.ts';

type Context = MeasureContext<'sdk-clients'>;

/** A client process holds the results of one batch. */
const BATCH_CALL_COUNT = 20;
/** `brief` comes first. It suffices without a compiler, and behind a network whose delay hides the compiler's effect. */
const WARMUP = { calls: { full: 2000, brief: 100 }, maxMs: 5000 };
/** Sessions are timed until either limit is reached. */
const SESSIONS = { maxCount: 5, maxMs: 500 };
/** A slow tool gets fewer calls than the setting. */
const MAX_CALLS_MS = 15_000;
const CLIENT_COUNT_ESTIMATE = 3;

export const measure: Measure<'sdk-clients'> = {
  estimateMs(plan, resolved) {
    const callsMs = Math.min(MAX_CALLS_MS, 2 * plan.sdkClients.minCallCount * estimateCallMs(resolved));
    return isSelected(plan, resolved.target) ? CLIENT_COUNT_ESTIMATE * (2000 + plan.durationMs + callsMs) : 0;
  },

  async run(context) {
    const { plan, resolved, recorder, signal } = context;
    if (!isSelected(plan, resolved.target)) return;
    if (!isReplayable(resolved.workload))
      return recorder.recordInfo(
        'not-measured',
        'The official clients were not measured: they are sent no flows or setup.',
      );
    const clients = await context.getSharedResource('sdk clients', () => resolveClients(plan));
    // On stdio each session starts a server, whose start the flags of the shared environment would slow.
    const shared = getTransport(resolved).processPerSession
      ? undefined
      : await context.getSharedEnvironment();
    await shared?.environment.closeClients();
    const { startTimeoutMs } = plan;
    await using cleanup = new AsyncDisposableStack();
    const server =
      shared?.environment.server ??
      cleanup.adopt(await startServer(resolved.target, { startTimeoutMs, signal }), ({ stop }) => stop());
    for (const client of clients) {
      const skipReason = getSkipReason(client, resolveEndpoint(server.endpoint, resolved));
      if (skipReason) {
        recorder.recordInfo('not-measured', `The ${client.name} client was not measured: ${skipReason}.`);
        continue;
      }
      if (client.version)
        recorder.recordInfo('client-version', `The ${client.name} client is ${client.version}.`);
      await measureClient(context, client, server).catch(async (error) => {
        if (signal.aborted || !(error instanceof MeasureError)) throw error;
        await shared?.environment.checkLiveness({
          phase: `during the calls of the ${client.name} client`,
          sendsCalls: true,
        });
        recorder.recordFinding({ kind: 'measure-failed', severity: 'error', message: error.message });
      });
      await context.save();
    }
  },
};

/** `sdkClients.rtt` chooses among the RTTs of a run, unless the run has none of those that it lists. */
function isSelected({ sdkClients: { rttsMs = [] }, targets }: Plan, target: Target): boolean {
  const isListed = ({ network }: Target) => rttsMs.includes(network?.rttMs ?? 0);
  return isListed(target) || !targets.some(isListed);
}

function getSkipReason({ version, isLegacyOnly }: InstalledClient, endpoint: Endpoint): string | undefined {
  if (isLegacyOnly && endpoint.protocol === MODERN_REVISION)
    return `${version} does not support ${MODERN_REVISION}`;
  if (version && getTransport(endpoint).isDraft)
    return `it does not implement the draft ${endpoint.transportType}`;
  if (!version || !('url' in endpoint)) return undefined;
  if (endpoint.http2 && endpoint.url.startsWith('http:')) return 'it has no cleartext HTTP/2';
  if (endpoint.oauth || endpoint.tls?.cert || endpoint.cookies || endpoint.headers.host)
    return 'it is given no OAuth credentials, client certificate, cookie jar or Host header';
  return undefined;
}

async function measureClient(context: Context, client: InstalledClient, server: LinkedServer): Promise<void> {
  const { plan, resolved, recorder, scheduler } = context;
  const { link } = server;
  const endpoint = resolveEndpoint(server.endpoint, resolved);
  await using child = startClientProcess(context, client, endpoint);
  const skipDelay = async <T>(action: () => Promise<T>) => {
    await using _undelayed = await link?.suspendDelay();
    return await action();
  };
  const protocol = await skipDelay(() => warmUpClient(context, child));
  if (protocol !== resolved.protocol) {
    const message = `The ${client.name} client was not measured: it negotiated ${protocol}, not ${resolved.protocol}.`;
    return recorder.recordInfo('not-measured', message);
  }

  const firstCalls = createCallStats<Histogram>();
  const calls = createCallStats<Histogram>();
  let connectionCount = 0;
  const emulatorLimit = await scheduler.runExclusively(async () => {
    const describeEmulatorLimit = link && (await startLinkMeter(link, resolved.target));
    let startMs = performance.now();
    const getElapsedMs = () => performance.now() - startMs;
    while (firstCalls.sent < SESSIONS.maxCount && getElapsedMs() < SESSIONS.maxMs) {
      if (firstCalls.sent > 0) await skipDelay(child.closeSession);
      await child.sendCalls(firstCalls, 1);
    }
    // Without the load of other targets, and on stdio with the server process that is then timed.
    if (!link) {
      const isCompiled = !client.isInterpreted || !('url' in endpoint);
      await sendWarmupCalls(context, child, WARMUP.calls[isCompiled ? 'full' : 'brief']);
    }
    startMs = performance.now();
    const { minCallCount } = plan.sdkClients;
    for (;;) {
      const isShort = getElapsedMs() < plan.durationMs;
      const remainingMs = (isShort ? plan.durationMs : MAX_CALLS_MS) - getElapsedMs();
      const callCount = Math.min(BATCH_CALL_COUNT, isShort ? BATCH_CALL_COUNT : minCallCount - calls.sent);
      if (callCount <= 0 || remainingMs <= 0) break;
      connectionCount += (await child.sendCalls(calls, callCount, remainingMs)).connectionCount;
    }
    return describeEmulatorLimit?.();
  });
  await skipDelay(child.closeSession);

  const caveats: CaveatKind[] = emulatorLimit ? ['emulator-limited'] : [];
  if (emulatorLimit) recorder.recordWarning('emulator-limited', `The network emulator ${emulatorLimit}.`);
  const details = { params: { client: client.name }, samples: calls.sent };
  recorder.recordCalls(details.params, calls);
  recordMedian(context, 'p50', client, calls, caveats);
  recordMedian(context, 'connect', client, firstCalls, caveats);
  recorder.recordMetric('failureRate', countFailures(calls) / calls.sent, details);
  if ('url' in endpoint) recorder.recordMetric('connectionsPerCall', connectionCount / calls.sent, details);
}

/** Returns the revision that the client negotiated. */
async function warmUpClient(context: Context, child: ClientProcess) {
  const { protocol } = await child.sendCalls(createCallStats(), 1);
  await sendWarmupCalls(context, child, WARMUP.calls.brief);
  await child.closeSession();
  return protocol;
}

async function sendWarmupCalls({ plan }: Context, child: ClientProcess, callCount: number): Promise<void> {
  const callStats = createCallStats<Histogram>();
  const endsAtMs = performance.now() + (plan.warmupMs === 'auto' ? WARMUP.maxMs : plan.warmupMs);
  while (callStats.sent < callCount && performance.now() < endsAtMs)
    await child.sendCalls(callStats, BATCH_CALL_COUNT, endsAtMs - performance.now());
}

function recordMedian(
  { plan, recorder }: Context,
  name: 'p50' | 'connect',
  client: InstalledClient,
  callStats: CallStats<Histogram>,
  stepCaveats: CaveatKind[],
): void {
  const caveats = [...stepCaveats];
  const failureCount = countFailures(callStats);
  const message = `${failureCount} of ${callStats.sent} calls of the ${client.name} client failed, the first with: ${Object.values(callStats.examples)[0]}`;
  const median = getLatencyPercentile(callStats, 50, plan.timeoutMs);
  if (!median) throw new MeasureError(message);
  if (median.atLeast) caveats.push('at-least');
  if (failureCount > MAX_FAILURE_RATIO * callStats.sent) {
    caveats.push('failed-calls');
    recorder.recordWarning('failed-calls', message);
  }
  recorder.recordMetric(name, median.valueUs, {
    params: { client: client.name },
    samples: callStats.ok,
    caveats,
  });
}
