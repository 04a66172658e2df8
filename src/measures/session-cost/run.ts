import { getTransport } from '../../client/transports/definitions.ts';
import { estimateStepMs } from '../../harness/durations.ts';
import { ClientError, type TestEnvironment } from '../../harness/environment.ts';
import { getRttUs } from '../../harness/network.ts';
import type { Plan } from '../../harness/plan.ts';
import { recordStep } from '../../harness/record-step.ts';
import { readPercentileUs, type StepResult } from '../../harness/step.ts';
import { HAS_PROCFS, listProcesses, readProcFile } from '../../process/procfs.ts';
import { readResourceUsage } from '../../process/resource-usage.ts';
import { getTargetProperties, removeRttSuffix } from '../../targets/target.ts';
import type { Measure, MeasureContext } from '../measure.ts';
import { sampleSessionMemory, startsProcessPerSession } from './memory.ts';
import { recordMemoryProfile } from './memory-profile.ts';
import { measureRoundTrips } from './round-trips.ts';

const PROCESS_START_COUNT = 3;
/** Several clients complete the warm-up's handshakes sooner than one. */
const WARMUP_CLIENTS = 4;
/** A user's server may retain state for every session, so the step opens at most 110 sessions on it. */
const USER_SESSIONS = { perWindow: 5, windows: 12, measured: 50 };
/** Behind an emulated network, where handshakes are slow and nearly equal. */
const DELAYED_SESSIONS = { maxCount: 5, maxTotalRttMs: 160, warmupWindows: 5 };
/** Of those sessions and of one trace. */
const ROUND_TRIP_ESTIMATE = 40;
const CONVERGENCE_ESTIMATE_MS = 4000;
/** The processes that one round starts on stdio. */
const STDIO_START_ESTIMATE = 8;
/** One round on a reference server, as a multiple of its preflight. */
const REFERENCE_START_ESTIMATES = { stdio: 3, http: 4 };
const WRAPPER_CALL_COUNT = 5;
/** A process that wrote less than this per call did not write the responses. */
const MIN_RESPONSE_BYTES = 30;

export const measure: Measure<'session-cost'> = {
  rounds: (plan) => plan.sessionCost.rounds,

  estimateMs(plan, resolved) {
    const { preflightMs, target } = resolved;
    const stepMs = estimateStepMs(resolved, plan.durationMs);
    const networkMs = ROUND_TRIP_ESTIMATE * (target.network?.rttMs ?? 0);
    const { processPerSession } = getTransport(resolved);
    if (getTargetProperties(target).isDisposable)
      return (
        REFERENCE_START_ESTIMATES[processPerSession ? 'stdio' : 'http'] * preflightMs + networkMs + stepMs
      );
    if (processPerSession) return STDIO_START_ESTIMATE * preflightMs + stepMs;
    return preflightMs + networkMs + 2 * stepMs + (target.start ? CONVERGENCE_ESTIMATE_MS : 1500);
  },

  async run(context) {
    const { processPerSession } = getTransport(context.resolved);
    const callUs = processPerSession ? 0 : await measureHttpConnect(context);
    // Memory is measured on a fresh server: a heap grown by load has free space that would hide new sessions.
    await context.closeSharedEnvironment();
    if (isRepeatedAtHigherRtt(context)) return;
    const profile = await sampleSessionMemory(context, { callUs }, async (environment) => {
      if (processPerSession) await measureConnect(context, environment);
      await measureWrapper(context, environment);
      await context.save();
    });
    if (profile) recordMemoryProfile(context, profile);
  },
};

async function measureHttpConnect(context: MeasureContext<'session-cost'>): Promise<number> {
  if (!startsProcessPerSession(context.resolved))
    return measureConnect(context, (await context.getSharedEnvironment()).environment);
  await using environment = await context.openEnvironment(context.resolved, 'plain');
  return await measureConnect(context, environment);
}

/** Returns the median latency of the calls, without the handshakes. */
async function measureConnect(context: MeasureContext<'session-cost'>, environment: TestEnvironment) {
  const { plan, resolved, recorder, round } = context;
  const rejection = await findReconnectRejection(environment);
  if (rejection) {
    const message = `The server refused a new session after the earlier ones had ended, so connect was not measured. ${rejection}`;
    const remedy = 'Create a transport for each session, and release it when the session ends.';
    recorder.recordWarning('concurrency-limit', message, remedy);
    return resolved.probeLatencyUs;
  }
  const step = await runConnectStep(plan, environment);
  const caveats = recordStep(recorder, environment, step, {}, []);
  const { connect, latency } = step.total.histograms;
  if (connect)
    recorder.recordMetric('connect', readPercentileUs(connect, 50), { samples: connect.totalCount, caveats });
  if (round === 0 && resolved.target.kind === 'user' && getTransport(resolved).processPerSession)
    recorder.recordMetric('firstConnect', resolved.firstContactUs);
  await measureRoundTrips(context, environment);
  return latency ? readPercentileUs(latency, 50) - getRttUs(resolved.target) : 0;
}

/** Some HTTP servers accept one session in their lifetime. */
async function findReconnectRejection(environment: TestEnvironment): Promise<string | undefined> {
  const { isDisposable } = getTargetProperties(environment.resolved.target);
  if (isDisposable || getTransport(environment.resolved).processPerSession) return undefined;
  await environment.closeClients();
  try {
    await environment.prepare({ clients: 1 });
    return undefined;
  } catch (error) {
    if (error instanceof ClientError && error.kind !== 'driver-resources') return error.message;
    throw error;
  }
}

/** Opens a session for each call. */
export async function runConnectStep(plan: Plan, environment: TestEnvironment): Promise<StepResult> {
  const { target, workload } = environment.resolved;
  const churn = { clients: 1, workload: { calls: workload.calls, callsPerSession: 1 } };
  if (startsProcessPerSession(environment.resolved)) {
    // Every session is a cold start, which is the cost to measure.
    await environment.run({ ...churn, maxCalls: 1 });
    return environment.run({ ...churn, maxCalls: PROCESS_START_COUNT, durationMs: plan.startTimeoutMs });
  }
  const rttMs = target.network?.rttMs;
  const delayedLoad = rttMs && {
    ...churn,
    maxCalls: Math.min(DELAYED_SESSIONS.maxCount, Math.ceil(DELAYED_SESSIONS.maxTotalRttMs / rttMs)),
    durationMs: DELAYED_SESSIONS.maxCount * plan.timeoutMs,
  };
  if (target.kind === 'user') {
    const { perWindow, windows, measured } = USER_SESSIONS;
    await environment.warmUp({ ...churn, maxCalls: perWindow }, { maxWindows: windows });
    return environment.run(delayedLoad || { ...churn, maxCalls: measured });
  }
  await environment.warmUp(
    { ...churn, clients: WARMUP_CLIENTS },
    delayedLoad ? { maxWindows: DELAYED_SESSIONS.warmupWindows } : {},
  );
  return delayedLoad
    ? environment.run(delayedLoad)
    : environment.measure({ ...churn, durationMs: plan.durationMs / 2 });
}

/** Memory does not depend on the network, so with several RTTs it is measured at the lowest, which comes first. */
function isRepeatedAtHigherRtt({ plan, resolved: { target } }: MeasureContext): boolean {
  const first = plan.targets.find(({ name }) => removeRttSuffix(name) === removeRttSuffix(target.name));
  return first !== undefined && first.name !== target.name;
}

function readWrittenBytes(pid: number): number {
  return Number(/^wchar: (\d+)/m.exec(readProcFile(pid, 'io') ?? '')?.[1] ?? 0);
}

/**
 * Records what a launcher such as `npx` adds to a stdio server. Process names do not distinguish a launcher from a
 * server with child processes, so the server is taken to be the oldest process that writes during the calls.
 */
async function measureWrapper(
  { plan, resolved, recorder }: MeasureContext<'session-cost'>,
  environment: TestEnvironment,
): Promise<void> {
  if (!HAS_PROCFS || !getTransport(resolved).processPerSession || resolved.target.kind !== 'user') return;
  const workload = { calls: resolved.workload.calls };
  const load = { clients: 1, workload, maxCalls: WRAPPER_CALL_COUNT, durationMs: plan.timeoutMs };
  await environment.prepare(load);
  const group = listProcesses()
    .filter(({ group }) => group === environment.pids[0])
    .sort((a, b) => a.startedUs - b.startedUs)
    .map((stat) => ({ ...stat, writtenBefore: readWrittenBytes(stat.pid) }));
  const launcher = group.find(({ pid }) => pid === environment.pids[0]);
  if (!launcher || group.length === 1) return;

  const { total } = await environment.run(load);
  const server = group.find(
    ({ pid, writtenBefore }) => readWrittenBytes(pid) - writtenBefore >= total.ok * MIN_RESPONSE_BYTES,
  );
  if (!server || server === launcher) return;
  const launcherUsage = await readResourceUsage([launcher.pid]);
  const serverUsage = await readResourceUsage([server.pid]);
  recorder.recordMetric('wrapperMemory', launcherUsage.privateBytes - serverUsage.privateBytes, {
    caveats: launcherUsage.basis === 'rss' ? ['rss'] : [],
  });
  // Start times have a resolution of 10 ms, and a shell can start faster.
  if (server.startedUs > launcher.startedUs)
    recorder.recordMetric('wrapperStartup', server.startedUs - launcher.startedUs);
}
