import { MODERN_REVISION } from '../../client/endpoint.ts';
import { getTransport } from '../../client/transports/definitions.ts';
import { MeasureError, ServerDownError } from '../../common/errors.ts';
import { formatQuantity } from '../../common/units.ts';
import { openClientsWithinLimit } from '../../harness/client-limit.ts';
import { ClientError, type LoadRequest, type TestEnvironment } from '../../harness/environment.ts';
import { recordStep } from '../../harness/record-step.ts';
import { getLatencyPercentile, type StepResult } from '../../harness/step.ts';
import { reportUnknownProcess } from '../../harness/unknown-process.ts';
import { getAvailableMemoryBytes, readResourceUsage } from '../../process/resource-usage.ts';
import { createFindingRecorder, type RoundRecorder } from '../../results/builder.ts';
import type { FindingKind } from '../../results/finding-kinds.ts';
import type { Metric, Params } from '../../results/schema.ts';
import { getTargetProperties, type Target } from '../../targets/target.ts';
import type { Measure, MeasureContext } from '../measure.ts';
import {
  type Churn,
  recordDrift,
  recordGrowth,
  recordSeries,
  type SoakSample,
  type SoakWindow,
} from './record.ts';

type SoakRecorder = RoundRecorder<'soak'>;

const MAX_WINDOWS = 30;
const MIN_WINDOW_MS = 100;
/** Of `--soak-duration`, for an automatic warm-up. */
const MAX_WARMUP_RATIO = 0.25;
const STEADY_LOAD = { clients: 4, thinkTimeMs: 10 };
/** Of each window. Steady load fills the rest. */
const MAX_CHURN_RATIO = 0.7;
/** Suppressed for churn, which is not timed. */
const TIMING_CAVEATS: FindingKind[] = ['driver-limited', 'core-contention', 'unsettled-warmup'];
/** Per phase: max(`count`, `perSecond` × duration), or `unmonitored` if the server's memory is unknown. */
const SESSIONS = { count: 3000, perSecond: 100, unmonitored: 200 };
/** Growth at which a phase ends early, well before the server or its machine runs out. */
const MAX_GROWTH = {
  startedBytes: 400 * 2 ** 20,
  runningBytes: 256 * 2 ** 20,
  freeMemoryRatio: 0.25,
  descriptors: 200,
  processes: 12,
};

export const measure: Measure<'soak'> = {
  estimateMs: ({ soak }) => 5000 + soak.durationMs + 2 * soak.cooldownMs,
  async run(context) {
    await using environment = await context.openEnvironment(context.resolved);
    await new Soak(context, environment).run();
  },
};

function choosePhases({ resolved, recorder }: MeasureContext<'soak'>): Churn[] {
  const { processPerSession, endsWithDelete } = getTransport(resolved);
  // A session's process releases all of its resources when it exits.
  if (processPerSession) return ['none'];
  // Legacy SSE and 2026-07-28 have no session DELETE, so the `abandoned` phase is skipped.
  if (!endsWithDelete || resolved.protocol === MODERN_REVISION) return ['closed'];
  if (getTargetProperties(resolved.target).isStartedByRun) return ['closed', 'abandoned'];
  const message = 'No session was abandoned, since this server outlives the run and might keep them.';
  recorder.recordInfo('not-measured', message, 'Give --start to have a server started for the purpose.');
  return ['closed'];
}

/** Every window would otherwise repeat a finding with other numbers. The soak's series replace their timelines. */
function deduplicateFindings(recorder: SoakRecorder, suppressedKinds: FindingKind[] = []): SoakRecorder {
  const recordedKinds = new Set(suppressedKinds);
  const findingRecorder = createFindingRecorder((finding) => {
    if (!recordedKinds.has(finding.kind)) recorder.recordFinding(finding);
    recordedKinds.add(finding.kind);
  });
  return { ...recorder, ...findingRecorder, recordTimeline() {} };
}

function findExcessGrowth(target: Target, first: SoakSample, last: SoakSample): string | undefined {
  const getGrowth = (field: 'privateBytes' | 'descriptors' | 'processes') =>
    (last[field] ?? 0) - (first[field] ?? 0);
  if (getGrowth('processes') > MAX_GROWTH.processes) return `${getGrowth('processes')} processes`;
  if (getGrowth('descriptors') > MAX_GROWTH.descriptors) return `${getGrowth('descriptors')} descriptors`;
  const maxBytes = MAX_GROWTH[getTargetProperties(target).isStartedByRun ? 'startedBytes' : 'runningBytes'];
  const bytes = getGrowth('privateBytes');
  const isLarge = bytes > Math.min(maxBytes, getAvailableMemoryBytes() * MAX_GROWTH.freeMemoryRatio);
  return isLarge ? formatQuantity(bytes, 'bytes') : undefined;
}

class Soak {
  readonly #context: MeasureContext<'soak'>;
  readonly #environment: TestEnvironment;
  readonly #load: LoadRequest;
  readonly #steadyRecorder: SoakRecorder;
  readonly #churnRecorder: SoakRecorder;
  readonly #windows: SoakWindow[] = [];
  readonly #samples: SoakSample[] = [];
  #isProcessKnown = false;
  #startMs = 0;
  /** No call starts after this, so that slow calls reduce the number of windows and never extend the soak. */
  #phaseEndMs = 0;
  /** The server's error, once abandoned sessions have filled its limit. */
  #sessionLimitCause: string | undefined;

  constructor(context: MeasureContext<'soak'>, environment: TestEnvironment) {
    const { plan, resolved, recorder } = context;
    const { calls, thinkTimeMs = STEADY_LOAD.thinkTimeMs } = resolved.workload;
    const clients =
      plan.clients?.at(-1) ?? (getTransport(resolved).processPerSession ? 1 : STEADY_LOAD.clients);
    this.#context = context;
    this.#environment = environment;
    const workload = { calls, thinkTimeMs };
    this.#load = { clients, rate: plan.rate, workload, minimizeIdleConnections: true };
    this.#steadyRecorder = deduplicateFindings(recorder);
    this.#churnRecorder = deduplicateFindings(recorder, TIMING_CAVEATS);
  }

  async run(): Promise<void> {
    const { plan, resolved, recorder } = this.#context;
    const phases = choosePhases(this.#context);
    if (!plan.clients)
      this.#load.clients = await openClientsWithinLimit(this.#environment, recorder, this.#load.clients);
    const capMs = plan.soak.durationMs * MAX_WARMUP_RATIO;
    const workload = { calls: resolved.workload.calls };
    await this.#environment.warmUp({ ...this.#load, workload }, { capMs });
    this.#isProcessKnown = !reportUnknownProcess(this.#context, this.#environment);
    this.#startMs = performance.now();
    this.#phaseEndMs = this.#startMs;
    try {
      for (const churn of phases) {
        if (!(await this.#runPhase(churn, plan.soak.durationMs / phases.length, MAX_WINDOWS / phases.length)))
          break;
      }
    } finally {
      // The windows so far remain valid after a server failure or Ctrl-C.
      this.#recordProgress();
      recordDrift(recorder, this.#windows);
    }
  }

  #recordProgress(): void {
    const { recorder } = this.#context;
    recordSeries(recorder, this.#windows, this.#samples);
    // Findings are recorded only at the end, since they cannot be withdrawn.
    recordDrift({ ...recorder, ...createFindingRecorder(() => {}) }, this.#windows);
  }

  /** False if the server grew so much that the soak must end. */
  async #runPhase(churn: Churn, durationMs: number, maxWindows: number): Promise<boolean> {
    const { plan, resolved, recorder } = this.#context;
    const windowCount = Math.max(1, Math.min(maxWindows, Math.floor(durationMs / MIN_WINDOW_MS)));
    const windowMs = durationMs / windowCount;
    const phaseStart = this.#samples.length;
    const first = await this.#takeSample(0);
    const maxSessions = first
      ? Math.max(SESSIONS.count, (SESSIONS.perSecond * durationMs) / 1000)
      : SESSIONS.unmonitored;
    let count = 0;
    this.#phaseEndMs += durationMs;
    const getRemainingMs = () => this.#phaseEndMs - performance.now();
    let excess: string | undefined;
    const addCount = async (addedCount: number) => {
      count += addedCount;
      const last = await this.#takeSample(count);
      excess = first && last && findExcessGrowth(resolved.target, first, last);
    };
    const canContinue = () => !excess && !this.#sessionLimitCause;
    while (getRemainingMs() > 0 && canContinue()) {
      const windowStartMs = performance.now();
      const dueRatio = Math.min(1, 1 + (windowMs - getRemainingMs()) / durationMs);
      const dueSessions = Math.ceil(maxSessions * dueRatio);
      const getChurnRemainingMs = () =>
        Math.min(getRemainingMs(), windowStartMs + windowMs * MAX_CHURN_RATIO - performance.now());
      // Batches at most double the count, so that a costly session is noticed while there are few.
      while (churn !== 'none' && count < dueSessions && getChurnRemainingMs() > 0 && canContinue()) {
        const batchSize = Math.min(dueSessions - count, Math.max(2, count));
        await addCount(await this.#runChurn(churn, batchSize, getChurnRemainingMs()));
      }
      const windowRemainingMs = windowMs * (1 - MAX_CHURN_RATIO) + Math.max(0, getChurnRemainingMs());
      const steadyMs = Math.min(getRemainingMs(), windowRemainingMs);
      if (steadyMs <= 0 || this.#sessionLimitCause) break;
      const callCount = await this.#runSteadyLoad(churn, steadyMs);
      if (churn === 'none') await addCount(callCount);
      this.#recordProgress();
      await this.#context.save();
    }
    if (this.#sessionLimitCause) {
      const message = `About ${count} abandoned session(s) filled the server's limit, which ended the phase: ${this.#sessionLimitCause}`;
      const remedy = 'Expire idle sessions, since many hosts never send DELETE.';
      recorder.recordWarning('concurrency-limit', message, remedy);
      return false;
    }
    if (churn === 'abandoned') {
      const message = `${count} sessions were deliberately abandoned without a DELETE. They ended with the server, which was started for this soak.`;
      recorder.recordInfo('sessions-abandoned', message);
    }
    if (excess) {
      const message = `The soak ended early, before resources ran out: the server had grown by ${excess}.`;
      recorder.recordWarning('soak-stopped', message);
    }
    if (!first) return true;
    await this.#environment.pause(plan.soak.cooldownMs);
    this.#phaseEndMs += plan.soak.cooldownMs;
    await this.#takeSample(count);
    recordGrowth(this.#context, churn, this.#samples.slice(phaseStart));
    return !excess;
  }

  /** One client opens consecutive sessions of one call each. Returns the number that ended. */
  async #runChurn(churn: Churn, sessions: number, durationMs: number): Promise<number> {
    const { plan, resolved } = this.#context;
    const thinkTimeMs = plan.rate && 1000 / plan.rate;
    const workload = { calls: resolved.workload.calls, callsPerSession: 1, thinkTimeMs };
    const step = await this.#environment.run({
      clients: 1,
      workload,
      durationMs,
      maxCalls: sessions,
      minimizeIdleConnections: true,
      abandonSessions: churn === 'abandoned',
    });
    const { sent, ok, histograms } = step.total;
    // The loop pauses between its calls, but not after the last one.
    if (thinkTimeMs) await this.#environment.pause(thinkTimeMs);
    if (this.#reachesSessionLimit(churn, step)) return ok;
    this.#recordStep(this.#churnRecorder, step, { sessions: churn });
    // A handshake that failed may have left the client with no session for the steady load.
    if (ok < sent) await this.#environment.closeClients();
    return (histograms.connect?.totalCount ?? 0) + sent - ok;
  }

  async #runSteadyLoad(churn: Churn, durationMs: number): Promise<number> {
    const step = await this.#environment.run({ ...this.#load, durationMs });
    if (this.#reachesSessionLimit(churn, step)) return 0;
    const p50Us = getLatencyPercentile(step.total, 50, step.timeoutMs)?.valueUs;
    const { sent, ok, unfinished, failed } = step.total;
    const caveats = this.#recordStep(this.#steadyRecorder, step, {});
    const calls = { sent, ok, unfinished, failed };
    this.#windows.push({ elapsedUs: this.#getElapsedUs(), p50Us, calls, caveats });
    return sent;
  }

  /** A server with a limit refuses the next session or evicts an old one. The soak provoked that, so it is no failure. */
  #reachesSessionLimit(churn: Churn, { outcomes, total, serverDown }: StepResult): boolean {
    if (churn !== 'abandoned' || serverDown) return false;
    const rejection = outcomes.find(({ renewalFailure }) => renewalFailure)?.renewalFailure;
    const isRejected = rejection && ['http-error', 'rpc-error', 'throttled'].includes(rejection.kind);
    this.#sessionLimitCause = isRejected ? rejection.message : total.examples['session-lost'];
    return this.#sessionLimitCause !== undefined;
  }

  /** A window in which every call fails is still recorded. Only a lost client or server ends the soak. */
  #recordStep(recorder: SoakRecorder, step: StepResult, params: Params): Metric['caveats'] {
    try {
      return recordStep(recorder, this.#environment, step, params, []);
    } catch (error) {
      const isFatal = error instanceof ClientError || error instanceof ServerDownError;
      if (isFatal || !(error instanceof MeasureError)) throw error;
      return [];
    }
  }

  async #takeSample(count: number): Promise<SoakSample | undefined> {
    if (!this.#isProcessKnown || this.#sessionLimitCause) return undefined;
    await this.#environment.prepare(this.#load);
    await this.#environment.collectGarbage();
    const usage = await readResourceUsage(this.#environment.pids);
    const sample = { ...usage, count, elapsedUs: this.#getElapsedUs() };
    this.#samples.push(sample);
    return sample;
  }

  #getElapsedUs(): number {
    return Math.round((performance.now() - this.#startMs) * 1000);
  }
}
