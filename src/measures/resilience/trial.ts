import { readFile } from 'node:fs/promises';
import { max, min } from 'simple-statistics';
import { getTransport } from '../../client/transports/definitions.ts';
import { MeasureError } from '../../common/errors.ts';
import {
  CONTROL_SPEC,
  type FaultInstance,
  type FaultSpec,
  findFault,
  parseFaultSpec,
} from '../../proxy/fault-spec.ts';
import type { Resilience } from '../../results/schema.ts';
import { getTargetProperties, type Target } from '../../targets/target.ts';
import type { TrialLog } from './clients/types.ts';
import { type ResilienceContext, withClients, withRoute } from './context.ts';
import { computeEventBaselines, type EventBaselines, hasTimedEvents } from './events.ts';
import {
  buildTimeline,
  countTrialCalls,
  type Evidence,
  gatherEvidence,
  getDurationMs,
  hasFailedAttempt,
  listAttempts,
  listFailures,
  omitUndefinedEvidence,
} from './evidence.ts';
import { type InjectionTimes, injectFaultInFlight } from './inject-fault.ts';
import {
  findSessionLimit,
  probeServers,
  recordSessionLimit,
  throwIfStdioServerFailed,
  verifyServers,
} from './server-checks.ts';
import { type ControlTimes, needsRealLimits, shortenTimeLimits } from './time-limits.ts';
import { createTrialConfig, hasPersistentFault, TIMEOUT_PROBE_STREAM } from './trial-config.ts';
import { judgeVerdict } from './verdict.ts';

export type ResilienceRow = Omit<Resilience, 'target'>;

/** One fault specification with one client configuration. */
export interface Trial {
  name: string;
  /** For messages: "the cut trial". */
  description: string;
  spec: FaultSpec;
  /** What the fault requires of its clients. These override the user's settings. */
  clientOptions: { cookies?: boolean; acceptGzip?: boolean; reconnects?: boolean };
}

/** The results of the control trial, against which faults are judged. */
export interface Control extends ControlTimes {
  eventBaselines: EventBaselines;
}

type TrialObservation = Awaited<ReturnType<typeof observeTrial>>;

function createTrial(name: string, spec: FaultSpec, clientOptions: Trial['clientOptions'] = {}): Trial {
  return { name, description: `the ${spec === CONTROL_SPEC ? 'control' : name} trial`, spec, clientOptions };
}

export const CONTROL_TRIAL = createTrial(CONTROL_SPEC.name, CONTROL_SPEC);

export function parseTrials(text: string, target: Target): Trial[] {
  // A limit can be scaled down only if the server's heartbeat is scaled along with it.
  const isUnscaled = !getTargetProperties(target).scaledHeartbeat;
  const spec = parseFaultSpec(text, { realPresets: isUnscaled, realDefaults: isUnscaled });
  const hasFault = (name: string) => spec.faults.some((fault) => fault.name === name);
  const options = { ...(hasFault('gzip') && { acceptGzip: true }), reconnects: hasFault('per-connection') };
  if (!hasFault('sticky-cookie')) return [createTrial(spec.name, spec, options)];
  return [
    createTrial(spec.name, spec, { ...options, cookies: true }),
    createTrial(`${spec.name} (cookie not returned)`, spec, { ...options, cookies: false }),
  ];
}

async function observeTrial(context: ResilienceContext, trial: Trial, control?: Control) {
  const { spec } = trial;
  const { reconnects, ...endpointOptions } = trial.clientOptions;
  return withRoute(context, spec, async ({ endpoint, program, builtin: proxy }) => {
    const config = createTrialConfig(context, { ...endpoint, ...endpointOptions }, spec, control?.slowestMs);
    let times: InjectionTimes = {};
    const log = await withClients(context, { ...config, reconnects }, async (groupId, connectedCount) => {
      if (connectedCount === 0 || !findFault(spec, 'inject')) return;
      const hasEvents = Boolean(control?.eventBaselines.size);
      times = await injectFaultInFlight(context, { spec, groupId, proxy, connectedCount, hasEvents });
    });
    throwIfStdioServerFailed(context, log, trial.description);
    const limitsMs = spec.faults.flatMap(({ timeLimit, values }) => (timeLimit ? (values.after ?? []) : []));
    const appliedLimitUs = limitsMs.length > 0 ? min(limitsMs) * 1000 : undefined;
    return { log, times: { ...times, deadlineUs: config.timeoutMs * 1000, appliedLimitUs }, program };
  });
}

async function buildRow(
  context: ResilienceContext,
  { name, spec }: Trial,
  { log, times, program }: TrialObservation,
  { eventBaselines }: Control,
): Promise<ResilienceRow> {
  const { executionLogPath, properties } = context;
  const isPersistent = hasPersistentFault(spec);
  const executionLog = executionLogPath ? (await readFile(executionLogPath, 'utf8')).split('\n') : undefined;
  const addsLatency = Boolean(findFault(spec, 'addsLatency'));
  const evidence = gatherEvidence(log, {
    eventBaselines,
    detectsLateEvents: isPersistent,
    addsLatency,
    executionLog,
  });
  const canMisroute = spec.replicaCount > 1 || Boolean(findFault(spec, 'restartsServers'));
  const { verdict, reason } = judgeVerdict(log, evidence, { isPersistent, canMisroute });
  const remedies = verdict === 'ok' ? [] : findCausalFaults(spec, log, evidence).map(({ remedy }) => remedy);
  context.recorder.recordCalls({ fault: name }, countTrialCalls(log));
  // On legacy SSE every response is an event.
  const canShowBuffering = getTransport(context.resolved).streamIsSession || hasTimedEvents(eventBaselines);
  const untestedReasons = properties.referenceTools
    ? []
    : spec.faults.map((fault) => getUntestedReason(fault, log, canShowBuffering));
  const isUntested = verdict === 'ok' && untestedReasons.length > 0 && untestedReasons.every(Boolean);
  const notes = [...new Set(untestedReasons)].filter(Boolean);
  if (!properties.referenceTools && findFault(spec, 'timeLimit'))
    notes.push('The limit was tested against only the calls of your workload and an idle session.');
  return {
    fault: name,
    params: spec.params,
    verdict: isUntested ? 'not-applicable' : verdict,
    proxy: program,
    reason: (isUntested ? notes : [reason, ...notes]).join(' '),
    remedy: [...new Set(remedies)].join(' ') || undefined,
    evidence: omitUndefinedEvidence({ ...evidence, ...times }),
    timeline: buildTimeline(log),
  };
}

/** In a combination, a failed timeout probe is attributed to the time limit, and any other failure to the rest. */
function findCausalFaults({ faults }: FaultSpec, log: TrialLog, { eventsLate }: Evidence): FaultInstance[] {
  const failedCalls = log.calls.filter(hasFailedAttempt);
  const hasProbeFailure = failedCalls.some(({ phase }) => phase === 'timeout-probe');
  const hasOtherFailure = eventsLate || failedCalls.some(({ phase }) => phase !== 'timeout-probe');
  const causalFaults = faults.filter(({ timeLimit }) => (timeLimit ? hasProbeFailure : hasOtherFailure));
  return causalFaults.length > 0 ? causalFaults : faults;
}

/** Why the user's workload could not have shown the effect of `fault`, if so. */
function getUntestedReason(
  fault: FaultInstance,
  log: TrialLog,
  canShowBuffering: boolean,
): string | undefined {
  if (fault.buffersEvents && !canShowBuffering)
    return 'The workload produces no regular progress events, so buffering could not be tested. Name a tool that sends them with --tool.';
  if (fault.name === 'rate-limit' && !listFailures(log).some(({ status }) => status === 429))
    return 'The workload stayed below the rate limit. Give a lower one, such as rate-limit:rate=1/s.';
  return undefined;
}

/** Runs the control, with fewer clients each time that the server rejects or evicts sessions. */
async function observeControl(context: ResilienceContext): Promise<TrialObservation> {
  const { clientCount: requestedCount, properties } = context;
  let limit: ReturnType<typeof findSessionLimit>;
  for (;;) {
    const observation = await observeTrial(context, CONTROL_TRIAL);
    const [failure] = listFailures(observation.log);
    if (!failure) {
      if (limit) recordSessionLimit(context, limit, requestedCount, 'trials');
      return observation;
    }
    const canReduceClients = !properties.isDisposable && context.clientCount > 1;
    limit = canReduceClients ? findSessionLimit(observation.log, context.clientCount) : undefined;
    if (!limit) context.recorder.recordCalls({ fault: CONTROL_TRIAL.name }, countTrialCalls(observation.log));
    await probeServers(context, CONTROL_TRIAL.description);
    if (!limit)
      throw new MeasureError(`The control trial failed, so no fault can be judged: ${failure.message}`);
    context.clientCount = limit.sessionCount;
    if (properties.canRestart) await context.replicas.restart();
  }
}

export async function runControl(
  context: ResilienceContext,
): Promise<{ control: Control; row: ResilienceRow }> {
  const observation = await observeControl(context);
  const eventBaselines = computeEventBaselines(observation.log.calls);
  const { label, eventCount } = TIMEOUT_PROBE_STREAM;
  if (context.properties.referenceTools && eventBaselines.size > 0)
    eventBaselines.set(label, { count: eventCount, delaysMs: [], intervalMs: 0 });
  const attempts = listAttempts(observation.log.calls);
  const elapsedMs = max(attempts.map(({ endMs }) => endMs)) - min(attempts.map(({ startMs }) => startMs));
  const control = { eventBaselines, slowestMs: max(attempts.map(getDurationMs)), elapsedMs };
  return { control, row: await buildRow(context, CONTROL_TRIAL, observation, control) };
}

/** `hadFailures` is true if a call or a handshake failed. The row is then valid only if the server is still healthy. */
export async function runTrial(
  context: ResilienceContext,
  trial: Trial,
  control: Control,
): Promise<{ row: ResilienceRow; hadFailures: boolean }> {
  const spec = context.properties.referenceTools ? trial.spec : shortenTimeLimits(trial.spec, control);
  let observation = await observeTrial(context, { ...trial, spec }, control);
  if (needsRealLimits(trial.spec, spec, observation.log, getTransport(context.resolved).streamIsSession)) {
    await verifyServers(context, trial.description, true);
    observation = await observeTrial(context, trial, control);
  }
  const row = await buildRow(context, trial, observation, control);
  return { row, hadFailures: listFailures(observation.log).length > 0 };
}
