import type { Endpoint } from '../../client/endpoint.ts';
import { getTransport } from '../../client/transports/definitions.ts';
import { mapSteps } from '../../load/workload/entries.ts';
import { createToolCall, type Workload } from '../../load/workload/schema.ts';
import { type FaultInstance, type FaultSpec, findFault } from '../../proxy/fault-spec.ts';
import type { TimeoutProbe, TrialConfig } from './clients/types.ts';
import type { ResilienceContext } from './context.ts';

type TargetContext = Pick<ResilienceContext, 'plan' | 'resolved' | 'properties'>;

/** Odd, so that clients whose calls are synchronized still alternate between two replicas. */
const HTTP_CLIENT_COUNT = 5;
const STDIO_CLIENT_COUNT = 2;
const STEADY_CALL_COUNT = 3;
const EVENT_COUNT = 3;
const INTERVAL_MS = 100;
/** The duration of a timeout probe's call, divided by the time limit. */
const PROBE_TO_LIMIT_RATIO = 1.5;
/** How long a session of a user's server stays idle beyond a time limit. */
const IDLE_MARGIN_MS = 300;
/** A user's server may be remote, or occasionally slow. */
const MIN_TIMEOUT_MS = { reference: 2000, user: 5000 };
const TIMEOUT_TO_CONTROL_RATIO = 5;
const STORM_STAGGER_MS = 1;

function createReferenceWorkload(tool: string, args: object, label = tool): Workload {
  const options = { label, echoes: true, resend: true, progress: tool === 'progress' };
  return { calls: [createToolCall(tool, { ...args, text: '{{unique}}' }, options)] };
}

export const ECHO_WORKLOAD = createReferenceWorkload('echo', {});
const PROGRESS_WORKLOAD = createReferenceWorkload('progress', {
  steps: EVENT_COUNT,
  intervalMs: INTERVAL_MS,
});
export const TIMEOUT_PROBE_STREAM = { label: 'timeout probe stream', eventCount: 20 };

/** Without progress events, a buffering proxy would have no visible effect. */
function enableProgress(workload: Workload): Workload {
  const calls = workload.calls.map((entry) =>
    mapSteps(entry, (call) => ({ ...call, progress: call.progress ?? call.method === 'tools/call' })),
  );
  return { ...workload, calls };
}

export const hasPersistentFault = ({ faults }: FaultSpec): boolean => faults.some(({ inject }) => !inject);

/** Calls per second that the clients may not exceed in total. */
export function getTotalRateLimit({ plan, properties }: TargetContext): number | undefined {
  return properties.isDisposable || plan.clients ? undefined : plan.rate;
}

/** Under a rate limit, all clients must be able to have a call in flight within a second. */
export function getDefaultClientCount(context: TargetContext): number {
  const clientCount = getTransport(context.resolved).processPerSession
    ? STDIO_CLIENT_COUNT
    : HTTP_CLIENT_COUNT;
  return Math.max(1, Math.floor(Math.min(clientCount, getTotalRateLimit(context) ?? clientCount)));
}

/** Without the reference tools no call is known to exceed the limit, so the probe tests an idle session. */
function createTimeoutProbe(context: TargetContext, { timeLimit, values }: FaultInstance): TimeoutProbe {
  const { after: limitMs = 0 } = values;
  if (!context.properties.referenceTools)
    return {
      idleMs: limitMs + IDLE_MARGIN_MS,
      workload: enableProgress(context.resolved.workload),
      callMs: 0,
    };
  const callMs = Math.ceil(limitMs * PROBE_TO_LIMIT_RATIO);
  const { label, eventCount: steps } = TIMEOUT_PROBE_STREAM;
  const workload =
    timeLimit === 'idle'
      ? createReferenceWorkload('wait', { ms: callMs })
      : createReferenceWorkload('progress', { steps, intervalMs: Math.ceil(callMs / steps) }, label);
  return { idleMs: 0, workload, callMs };
}

/** Clients that open a session and stay idle. Their workload is the fastest call available. */
export function createIdleTrialConfig(
  context: TargetContext,
  endpoint: Endpoint,
  clientCount: number,
): TrialConfig {
  const { timeoutMs, startTimeoutMs, seed } = context.plan;
  const { referenceTools } = context.properties;
  const rateLimit = getTotalRateLimit(context);
  return {
    endpoint,
    workload: referenceTools ? ECHO_WORKLOAD : context.resolved.workload,
    session: context.resolved.workload.session,
    clientCount,
    steadyCallCount: 0,
    timeoutProbes: [],
    callIntervalMs: 0,
    staggerMs: STORM_STAGGER_MS,
    timeoutMs: referenceTools ? Math.max(timeoutMs, MIN_TIMEOUT_MS.reference) : timeoutMs,
    startTimeoutMs: getTransport(endpoint).processPerSession ? startTimeoutMs : undefined,
    minCallIntervalMs: rateLimit && 1000 / rateLimit,
    seed,
  };
}

/**
 * The timeout is as short as the control shows to be safe, since a fault that drops responses is detected only
 * when it expires. `slowestControlMs` is absent for the control itself.
 */
export function createTrialConfig(
  context: ResilienceContext,
  endpoint: Endpoint,
  spec: FaultSpec,
  slowestControlMs = Number.POSITIVE_INFINITY,
): TrialConfig {
  const { referenceTools } = context.properties;
  const config = createIdleTrialConfig(context, endpoint, context.clientCount);
  const isControl = spec.faults.length === 0;
  const minTimeoutMs = MIN_TIMEOUT_MS[referenceTools ? 'reference' : 'user'];
  const safeTimeoutMs = Math.max(minTimeoutMs, Math.ceil(slowestControlMs * TIMEOUT_TO_CONTROL_RATIO));
  const needsFullTimeout = getTransport(endpoint).processPerSession || findFault(spec, 'addsLatency');
  const timeLimitFaults = spec.faults.filter(({ timeLimit }) => timeLimit);
  return {
    ...config,
    workload: referenceTools ? PROGRESS_WORKLOAD : enableProgress(config.workload),
    steadyCallCount: isControl || hasPersistentFault(spec) ? STEADY_CALL_COUNT : 1,
    timeoutProbes: timeLimitFaults.map((fault) => createTimeoutProbe(context, fault)),
    callIntervalMs: INTERVAL_MS,
    staggerMs: INTERVAL_MS / HTTP_CLIENT_COUNT,
    timeoutMs: needsFullTimeout ? config.timeoutMs : Math.min(config.timeoutMs, safeTimeoutMs),
    // One failure invalidates the control.
    stopsOnFailure: isControl,
  };
}
