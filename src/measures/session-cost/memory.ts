import { getTransport } from '../../client/transports/definitions.ts';
import { MeasureError } from '../../common/errors.ts';
import type { TestEnvironment } from '../../harness/environment.ts';
import type { ResolvedTarget } from '../../harness/resolved-target.ts';
import { reportUnknownProcess } from '../../harness/unknown-process.ts';
import { getAvailableMemoryBytes, getSpareDescriptorCount } from '../../process/resource-usage.ts';
import { installGcHook } from '../../targets/gc-hook.ts';
import { getTargetProperties } from '../../targets/target.ts';
import type { MeasureContext } from '../measure.ts';
import {
  fitQuantity,
  growsSteadily,
  hasProcessPerSession,
  isLinear,
  type MemoryProfile,
  type SessionSample,
} from './memory-profile.ts';
import { type CallTiming, SessionLimitError, SessionSampler } from './sampler.ts';

const MIB = 2 ** 20;
// A heap grows in steps of megabytes, so sessions that share a process are measurable only in hundreds.
const SESSION_COUNTS = {
  processPerSession: [1, 2, 3, 4, 5],
  sharedProcess: [60, 120, 180, 240, 300],
  // The first hundred sessions partly fill memory that the process had free. After a forced collection the allocator
  // still takes or returns a megabyte at times, so the counts continue until the last few are linear.
  withForcedGc: {
    processPerSession: [1, 2, 3],
    sharedProcess: [120, 180, 240, 300, 360, 420, 480, 540, 600],
  },
  untilConverged: [64, 128, 256, 512, 1024, 2048, 4096],
};
/** No further count is tried if it would be expected to end later than this. */
const CONVERGENCE_TIMEOUT_MS = 15_000;
const FITTED_SAMPLE_COUNT = 4;
/** A running server's heap may have free space and garbage of tens of MiB, unlike a fresh one's. */
const MIN_GROWTH_BYTES = { started: 8 * MIB, running: 100 * MIB };
/** A session takes about four requests, so this allows a fifth of the slope to be garbage. */
const MAX_CALL_GARBAGE_RATIO = 0.05;
/** For its notification stream, and for the connection of its first call. */
const DESCRIPTORS_PER_SESSION = 2;
const MAX_LIMIT_ATTEMPTS = 4;

/** Whether opening a session starts a process, which V8 flags would delay. */
export function startsProcessPerSession(resolved: ResolvedTarget): boolean {
  const { bridge } = getTargetProperties(resolved.target);
  return bridge ? bridge.processPer !== 'bridge' : getTransport(resolved).processPerSession;
}

type PrepareEnvironment = (environment: TestEnvironment) => Promise<void>;

/**
 * Samples a fresh server at increasing counts of open sessions. `prepare` runs first, in the same environment.
 * Undefined if the server's process is unknown.
 */
export function sampleSessionMemory(
  context: MeasureContext,
  timing: CallTiming,
  prepare?: PrepareEnvironment,
): Promise<MemoryProfile | undefined> {
  const { resolved, scheduler } = context;
  const sample = () => sampleWithinLimits(context, timing, prepare);
  // Processes that start or end meanwhile would change which pages a server shares. The HTTP reference servers
  // start together, and one that ends changes a single interval of the others' samples.
  const canRunConcurrently =
    getTargetProperties(resolved.target).forcedGc && !getTransport(resolved).processPerSession;
  return canRunConcurrently ? sample() : scheduler.runExclusively(sample);
}

/** Starts again with fewer sessions if the server does not keep them all. */
async function sampleWithinLimits(
  context: MeasureContext,
  timing: CallTiming,
  prepare?: PrepareEnvironment,
): Promise<MemoryProfile | undefined> {
  const { plan, resolved, recorder } = context;
  // Memory does not depend on the network, which would only slow the sampling.
  const target = { ...resolved.target, network: undefined };
  const { processPerSession } = getTransport(resolved);
  using gcHook = target.start && !processPerSession ? await installGcHook(target.start) : undefined;
  const hookedTarget = { ...resolved, target: gcHook ? { ...target, start: gcHook.command } : target };

  let profile: MemoryProfile | undefined;
  let limit: { sessionCount: number; cause: string } | undefined;
  // Where each session starts a process, those starts are also timed, and are too short for optimisation.
  const v8Profile = startsProcessPerSession(resolved) ? 'plain' : 'memory-measurement';
  for (let attempt = 1; ; attempt++) {
    try {
      await using environment = await context.openEnvironment(hookedTarget, v8Profile);
      if (!limit) await prepare?.(environment);
      if (reportUnknownProcess(context, environment)) break;
      const sampler = new SessionSampler(context, environment, timing, gcHook);
      profile = await collectSamples(context, environment, sampler, limit?.sessionCount);
      break;
    } catch (error) {
      if (!(error instanceof SessionLimitError)) throw error;
      const sessionCount = Math.max(1, error.sessionCount);
      if (plan.sessionCost.sessions || limit?.sessionCount === 1 || attempt === MAX_LIMIT_ATTEMPTS) {
        const remedy =
          sessionCount > 1
            ? `Give --sessions no count above ${sessionCount}, or omit it.`
            : 'Omit --sessions.';
        const message = `The server kept at most ${sessionCount} concurrent session(s): ${error.message}`;
        throw new MeasureError(plan.sessionCost.sessions ? `${message}\n${remedy}` : message);
      }
      limit = { sessionCount, cause: error.message };
    }
  }
  if (!limit) return profile;
  const message = `The server kept only ${limit.sessionCount} ${processPerSession ? 'process(es)' : 'session(s)'} at once, so memory was measured up to that count. Beyond that: ${limit.cause}`;
  const remedy = 'If the limit is not intended, raise it in the server.';
  recorder.recordWarning('concurrency-limit', message, remedy);
  return profile;
}

async function collectSamples(
  { plan, resolved }: MeasureContext,
  environment: TestEnvironment,
  sampler: SessionSampler,
  maxSessions?: number,
): Promise<MemoryProfile> {
  const { forcedGc, canRestart: isStarted } = getTargetProperties(resolved.target);
  const listQuarters = (count: number) => [
    ...new Set([1, 2, 3, 4].map((quarter) => Math.ceil((count * quarter) / 4))),
  ];
  const chooseSessionCounts = async () => {
    if (maxSessions) return listQuarters(maxSessions);
    const { processPerSession } = getTransport(resolved);
    if (forcedGc)
      return SESSION_COUNTS.withForcedGc[processPerSession ? 'processPerSession' : 'sharedProcess'];
    if (processPerSession) return SESSION_COUNTS.processPerSession;
    // Some HTTP servers are gateways that start a process for each session.
    if (hasProcessPerSession([await sampler.takeSample(1), await sampler.takeSample(2)]))
      return SESSION_COUNTS.processPerSession;
    const maxCountInTime = sampler.getMaxSessionCount();
    if (maxCountInTime) return listQuarters(maxCountInTime);
    return isStarted ? SESSION_COUNTS.untilConverged : SESSION_COUNTS.sharedProcess;
  };
  const sessionCounts = plan.sessionCost.sessions ?? (await chooseSessionCounts());
  await sampler.closeSessions();

  const hasConverged = async (fitted: SessionSample[]) => {
    const slope = fitQuantity(fitted, 'privateBytes')?.slope ?? 0;
    if (hasProcessPerSession(fitted)) return slope > 0;
    if (forcedGc) return growsSteadily(fitted);
    if (!isLinear(fitted, MIN_GROWTH_BYTES[isStarted ? 'started' : 'running'])) return false;
    const bytesPerCall = await sampler.measureBytesPerCall(fitted.at(-1) as SessionSample);
    return bytesPerCall <= slope * MAX_CALL_GARBAGE_RATIO;
  };
  const isOpenEnded = sessionCounts === SESSION_COUNTS.untilConverged;
  const endsWhenLinear = sessionCounts === SESSION_COUNTS.withForcedGc.sharedProcess;
  const samples: SessionSample[] = [];
  const startMs = performance.now();
  const timeoutMs = Math.min(CONVERGENCE_TIMEOUT_MS, plan.maxTimeMs / 4);
  let converged: SessionSample[] | undefined;
  for (const sessions of sessionCounts) {
    const scarceResource = findScarceResource(environment, samples, sessions);
    if (scarceResource && plan.sessionCost.sessions)
      throw new MeasureError(`${sessions} sessions would exhaust ${scarceResource}. Lower --sessions.`);
    // Doubling the count doubles the time.
    if (scarceResource || (isOpenEnded && 2 * (performance.now() - startMs) > timeoutMs)) break;
    const sample = await sampler.takeSample(sessions);
    // Sessions beyond a limit on streams cost less than those before it.
    if (isOpenEnded && sample.hasRefusedStreams && samples.at(-1)?.hasRefusedStreams === false) break;
    samples.push(sample);
    if (samples.length < FITTED_SAMPLE_COUNT) continue;
    const fitted = samples.slice(-FITTED_SAMPLE_COUNT);
    if (endsWhenLinear ? isLinear(fitted, 1) : isOpenEnded && (await hasConverged(fitted)))
      converged = fitted;
    if (converged) break;
  }
  // The open-ended counts have been tested above, unless there were too few of them.
  if (!converged && (!isOpenEnded || samples.length < FITTED_SAMPLE_COUNT) && (await hasConverged(samples)))
    converged = samples;
  // Our own servers evict no session.
  if (!forcedGc) await sampler.verifySessions();
  return { samples, converged };
}

/** The resource that the server would run out of at `sessions`, if any. */
function findScarceResource({ pids }: TestEnvironment, samples: SessionSample[], sessions: number) {
  const last = samples.at(-1);
  if (!last) return undefined;
  const addedCount = sessions - last.sessions;
  const bytesPerSession = fitQuantity(samples, 'privateBytes')?.slope ?? last.privateBytes / last.sessions;
  if (bytesPerSession * addedCount > getAvailableMemoryBytes() / 2) return 'the available memory';
  if (addedCount * DESCRIPTORS_PER_SESSION > getSpareDescriptorCount(pids))
    return "the server's limit on open files";
  return undefined;
}
