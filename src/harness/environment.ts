import { addAbortListener } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from 'simple-statistics';
import type { Endpoint } from '../client/endpoint.ts';
import { getTransport } from '../client/transports/definitions.ts';
import { MeasureError, type ServerDownError } from '../common/errors.ts';
import { isNoResponse } from '../load/no-response.ts';
import { countCalls } from '../load/schedule.ts';
import type { Driver, Failure, Load, ShardOutcome } from '../load/shard.ts';
import { pinToSeparateCores } from '../process/cpu-affinity.ts';
import type { V8Profile } from '../process/node-flags.ts';
import { type LinkedServer, startLinkedServer } from '../proxy/network/emulator.ts';
import { countFailures } from '../results/identity.ts';
import { getTargetProperties } from '../targets/target.ts';
import type { CallLog } from './call-log.ts';
import type { Caveat } from './caveats.ts';
import { type OpenDrivers, openLocalDrivers } from './drivers.ts';
import { LivenessMonitor } from './liveness.ts';
import type { Plan } from './plan.ts';
import { type SegmentPredicate, watchSegments } from './ramp-watcher.ts';
import { type ResolvedTarget, resolveEndpoint } from './resolved-target.ts';
import { Scheduler, type SliceGroup } from './scheduler.ts';
import { canSlice, runSlices } from './slices.ts';
import { carryOverViolations, getConcurrency, type StepResult } from './step.ts';
import { type PreparedLoad, type StepMeter, startStepMeter } from './step-meter.ts';
import { Warmer } from './warmer.ts';
import { FAST_CALL_US, type WarmupLimits, type WarmupResult } from './warmup.ts';

export interface EnvironmentOptions {
  plan: Plan;
  round: number;
  signal: AbortSignal;
  openDrivers?: OpenDrivers;
  /** Shared by the targets that are alive together. */
  scheduler?: Scheduler;
  /** Called whenever a step or a slice starts. */
  onLoadStart?(readLiveStats: StepMeter['readLiveStats']): void;
  callLog?: CallLog;
  onTeardownFailure?(failure: Failure): void;
  /** By default, early optimisation. */
  v8Profile?: V8Profile;
}

/** By default the load has the target's workload and the plan's duration. */
export interface LoadRequest extends Partial<Load> {
  clients: number;
  /** For a load that probes a limit: on stdio these end only one session's process. The caller closes the clients. */
  allowedStdioFailures?: Failure['kind'][];
  /** Replaces the plan's. */
  timeoutMs?: number;
  /** For `measure`: the minimum time over which the server must be observed. */
  observationMs?: number;
  /** Leaves the load out of the call log. */
  isUnmeasured?: boolean;
  /** For `run`: ends a ramp once this holds for two segments in a row. */
  isFailedSegment?: SegmentPredicate;
}

/** A client could not be opened, or lost its session. */
export class ClientError extends MeasureError {
  readonly kind: Failure['kind'];

  constructor(summary: string, { kind, message }: Failure) {
    super(`${summary}: ${message}`);
    this.kind = kind;
  }
}

/** Opens connections and fills queues before a step on a server that is already warm. */
const LEAD_IN_MS = 75;
/** For work that a server defers until after a contiguous step, while other targets wait. */
const IDLE_TIMEOUT_MS = 500;

/** One fresh server and the drivers that load it. */
export class TestEnvironment implements AsyncDisposable {
  readonly resolved: ResolvedTarget;
  readonly server: LinkedServer;
  /** Handshakes that failed and were retried. */
  readonly failedHandshakes: { count: number; first?: Failure } = { count: 0 };
  readonly warmupFailures: { count: number; first?: string } = { count: 0 };
  /** The maximum over steps of the clients whose notification stream was refused. */
  refusedStreams: ShardOutcome['refusedStreams'] = { count: 0 };
  /** Once detected, it limits every later step too. */
  latencyGrowth: Caveat | undefined;
  openClientCount = 0;
  /** The server's known processes. */
  pids: number[] = [];
  /** The lowest final median of any warm-up. */
  warmMedianUs = Number.POSITIVE_INFINITY;
  readonly scheduler: Scheduler;
  readonly #options: EnvironmentOptions;
  readonly #endpoint: Endpoint;
  readonly #drivers: Driver[];
  readonly #abortListener: Disposable;
  readonly #liveness: LivenessMonitor;
  readonly #warmer: Warmer;
  #stepCount = 0;

  private constructor(
    resolved: ResolvedTarget,
    server: LinkedServer,
    drivers: Driver[],
    options: EnvironmentOptions,
  ) {
    this.resolved = resolved;
    this.server = server;
    this.#drivers = drivers;
    this.#options = options;
    this.scheduler = options.scheduler ?? new Scheduler();
    this.#endpoint = resolveEndpoint(server.endpoint, resolved);
    this.#liveness = new LivenessMonitor(server, resolved, options, async (calls, timeoutMs) => {
      if (calls.length > 0)
        await this.#prepareDrivers({ clients: 0, durationMs: 0, workload: { calls } }, timeoutMs);
      return Promise.all(drivers.map((driver) => driver.probe(calls.length > 0)));
    });
    this.#warmer = new Warmer(this, options.plan, (request, durationMs) =>
      this.#runUnmeasured(request, durationMs),
    );
    this.#abortListener = addAbortListener(options.signal, () => void this.closeClients().catch(() => {}));
  }

  static async open(resolved: ResolvedTarget, options: EnvironmentOptions): Promise<TestEnvironment> {
    const { plan, round, signal, openDrivers = openLocalDrivers, v8Profile = 'early-optimisation' } = options;
    // The size of the environment variables shifts the stack, so varying it varies the memory layout between rounds.
    const env = { MCP_BENCH_PADDING: '.'.repeat((round * 1499) % 4096) };
    await using cleanup = new AsyncDisposableStack();
    const drivers = await openDrivers(plan, signal);
    for (const driver of drivers) cleanup.defer(() => driver.stop());
    const { startTimeoutMs } = plan;
    const server = await startLinkedServer(
      resolved.target,
      { startTimeoutMs, signal, env, v8Profile },
      plan.seed + round,
    );
    cleanup.move();
    return new TestEnvironment(resolved, server, drivers, options);
  }

  /** Opens the clients that a load needs. They stay open until `closeClients`. */
  async prepare({
    allowedStdioFailures,
    timeoutMs,
    observationMs,
    isUnmeasured,
    isFailedSegment,
    ...request
  }: LoadRequest): Promise<PreparedLoad> {
    const { plan, signal } = this.#options;
    signal.throwIfAborted();
    if (this.serverDown) throw this.serverDown;
    const load: Load = { workload: this.resolved.workload, durationMs: plan.durationMs, ...request };
    // An open loop sends a whole number of calls, which in a short step would exceed its rate.
    const { rate, durationMs } = load;
    if (rate) load.durationMs = Math.max(durationMs, (1000 * countCalls(rate, durationMs)) / rate);
    await using _undelayed =
      load.clients > this.openClientCount ? await this.server.link?.suspendDelay() : undefined;
    const callLog = isUnmeasured ? undefined : this.#options.callLog;
    const prepared = await this.#prepareDrivers(load, timeoutMs ?? plan.timeoutMs, callLog && true);
    signal.throwIfAborted();
    this.pids = [...prepared.flatMap(({ pids }) => pids), ...(this.server.pid ? [this.server.pid] : [])];
    this.openClientCount = sum(prepared.map(({ openClientCount }) => openClientCount));
    for (const { failedOpenCount, firstFailure } of prepared) {
      this.failedHandshakes.count += failedOpenCount;
      this.failedHandshakes.first ??= firstFailure;
    }
    const failure = prepared.find(({ isReady }) => !isReady)?.firstFailure;
    const drivers = this.#drivers.slice(0, load.clients);
    if (!failure)
      return {
        load,
        drivers,
        isFailedSegment,
        startCallLog: callLog && (() => callLog.startStep(load, drivers, signal)),
      };

    // While other clients are open, a failed handshake may indicate only a limit on sessions or processes.
    const phase = `while opening ${load.clients} client(s)`;
    if (isNoResponse(failure) && this.openClientCount > 0)
      await this.checkLiveness({ phase, sendsCalls: true });
    else if (isNoResponse(failure) && failure.kind !== 'http-error')
      throw await this.#liveness.createError(failure, phase);
    throw new ClientError(`Could not open ${load.clients} client(s)`, failure);
  }

  #prepareDrivers(load: Load, timeoutMs: number, logsCalls?: boolean) {
    const { plan, round } = this.#options;
    const shard = {
      ...load,
      workload: { ...load.workload, session: this.resolved.workload.session },
      endpoint: this.#endpoint,
      // Differs between steps, and is reproducible from the plan's seed.
      seed: plan.seed + round * 1_000_003 + ++this.#stepCount * 1009,
      callOffsets: load.workload.calls.map(({ label }) => this.resolved.sentCounts.get(label) ?? 0),
      logsCalls,
      timeoutMs,
      startTimeoutMs: plan.startTimeoutMs,
    };
    const count = this.#drivers.length;
    return Promise.all(
      this.#drivers.map((driver, index) => driver.prepare({ ...shard, partition: { index, count } })),
    );
  }

  /** Throws a `ServerDownError` if the server has exited or, with `sendsCalls`, does not respond to the workload. */
  async checkLiveness({ phase = 'between steps', sendsCalls = false } = {}): Promise<void> {
    await this.#liveness.probe(phase, sendsCalls ? this.resolved.workload.calls : []);
    if (this.serverDown) throw this.serverDown;
  }

  /** What clients connect to. */
  get endpoint(): Endpoint {
    return this.#endpoint;
  }

  /** Of a single call: from a warm-up, or else from the preflight. */
  get expectedLatencyMs(): number {
    return (Number.isFinite(this.warmMedianUs) ? this.warmMedianUs : this.resolved.probeLatencyUs) / 1000;
  }

  /** Once set, no further load is sent. */
  get serverDown(): ServerDownError | undefined {
    return this.#liveness.serverDown;
  }

  /**
   * Runs a load with no warm-up, while no other target has any. An interruption ends it early, and the partial step
   * is returned. If the server went down, the step still has its counts, and `throwIfStepFailed` throws.
   */
  async run(request: LoadRequest): Promise<StepResult> {
    const prepared = await this.prepare(request);
    const step = await this.scheduler.runExclusively(() => this.#runContiguously(prepared));
    return this.#checkStep(request, step);
  }

  /** Runs a load after any warm-up that it needs: in slices if other targets are alive, or else like `run`. */
  async measure(request: LoadRequest): Promise<StepResult> {
    const wasCold = await this.warmFor(request);
    const { plan } = this.#options;
    const { observationMs = 0, durationMs = plan.durationMs } = request;
    const contiguousRequest = { ...request, durationMs: Math.max(durationMs, observationMs) };
    const measureContiguously = (needsLeadIn: boolean) =>
      this.scheduler.runExclusively(async () => {
        if (needsLeadIn && plan.warmupMs !== 0 && !this.resolved.steadyLatencyUs)
          await this.#runUnmeasured(request, LEAD_IN_MS);
        return this.run(contiguousRequest);
      });
    if (!this.scheduler.isConcurrent) return measureContiguously(!wasCold);

    const prepared = await this.prepare(request);
    const latencyMs = this.expectedLatencyMs;
    if (!canSlice(prepared.load, latencyMs, contiguousRequest.durationMs)) return measureContiguously(true);
    const { step, group } = await this.scheduler.interleave((sliceGroup) =>
      this.#runInSlices(prepared, { latencyMs, observationMs }, sliceGroup),
    );
    const checkedStep = await this.#checkStep(request, step);
    if (!group.hasDeferredWork) return checkedStep;
    throwIfStepFailed(checkedStep);
    const repeatedStep = carryOverViolations(checkedStep, await measureContiguously(true));
    return { ...repeatedStep, hasDeferredWork: step.hasDeferredWork };
  }

  async #checkStep({ allowedStdioFailures = [] }: LoadRequest, step: StepResult): Promise<StepResult> {
    const { processPerSession } = getTransport(this.resolved);
    if (!(processPerSession && allowedStdioFailures.some((kind) => step.total.failed[kind])))
      await this.#liveness.probeAfter(step, 'a step', this.warmMedianUs);
    return { ...step, serverDown: this.serverDown };
  }

  /** Pins the first driver and a fast server to separate cores, for a load with one call in flight. */
  async pinProcesses(load?: Load): Promise<AsyncDisposable | undefined> {
    const driverPid = this.#drivers[0]?.pid;
    const { isStartedByRun } = getTargetProperties(this.resolved.target);
    const isSerial = !load || (getConcurrency(load) === 1 && !load.workload.callsPerSession);
    const isFast = this.warmMedianUs < FAST_CALL_US;
    return isStartedByRun && isSerial && isFast && driverPid
      ? pinToSeparateCores(driverPid, this.pids)
      : undefined;
  }

  async #runContiguously(prepared: PreparedLoad): Promise<StepResult> {
    await using _pins = await this.pinProcesses(prepared.load);
    // With session churn on stdio, the CPU time of the processes that exited is lost.
    const isChurn = prepared.load.workload.callsPerSession && getTransport(this.resolved).processPerSession;
    return await this.#runPrepared(prepared, isChurn ? [] : this.pids);
  }

  async #runPrepared(prepared: PreparedLoad, pids: number[] = []): Promise<StepResult> {
    this.#options.signal.throwIfAborted();
    const meter = await startStepMeter(this.resolved.target, prepared, pids, this.server.link);
    this.#options.onLoadStart?.(meter.readLiveStats);
    const outcomes = await meter.sampler.sampleDuring(() => runDrivers(prepared));
    if (this.scheduler.taskCount > 1) await meter.sampler.waitUntilIdle(IDLE_TIMEOUT_MS);
    return this.#finishStep(meter, outcomes);
  }

  async *#runInSlices(
    prepared: PreparedLoad,
    timing: { latencyMs: number; observationMs: number },
    group: SliceGroup,
  ): AsyncGenerator<number, { step: StepResult; group: SliceGroup }> {
    this.#options.signal.throwIfAborted();
    await using _pins = await this.pinProcesses(prepared.load);
    const meter = await startStepMeter(this.resolved.target, prepared, this.pids, this.server.link);
    const { sampler, readLiveStats } = meter;
    const isReference = getTargetProperties(this.resolved.target).isDisposable;
    const onSliceStart = () => this.#options.onLoadStart?.(readLiveStats);
    const { signal } = this.#options;
    const hasDeferredWork = yield* runSlices(
      { ...prepared, ...timing, sampler, isReference, signal, onSliceStart },
      group,
    );
    const step = await this.#finishStep(meter, await runDrivers(prepared));
    return { step: { ...step, hasDeferredWork }, group };
  }

  async #finishStep(meter: StepMeter, outcomes: ShardOutcome[]): Promise<StepResult> {
    const step = await meter.finish(outcomes);
    const refusals = outcomes.map(({ refusedStreams }) => refusedStreams).filter(({ count }) => count > 0);
    const refusedCount = sum(refusals.map(({ count }) => count));
    if (refusedCount > this.refusedStreams.count)
      this.refusedStreams = { ...refusals[0], count: refusedCount };
    // Drivers take argument rows round-robin, so the next step starts after the highest row that any of them sent.
    const { sentCounts } = this.resolved;
    for (const [index, { label }] of step.load.workload.calls.entries()) {
      const maxSent = Math.max(...outcomes.map(({ callStatsList }) => callStatsList[index]?.sent ?? 0));
      sentCounts.set(label, (sentCounts.get(label) ?? 0) + maxSent * outcomes.length);
    }
    return { ...step, timeoutMs: this.#options.plan.timeoutMs, isWarmupSettled: this.#warmer.isSettled };
  }

  /** Runs at the same time as the warm-ups of other targets. */
  warmUp(request: LoadRequest, limits?: WarmupLimits): Promise<WarmupResult> {
    return this.#warmer.warmUp(request, limits);
  }

  /** Warms the server unless an earlier warm-up covers `request`, and returns whether it did. */
  async warmFor(request: LoadRequest): Promise<boolean> {
    const isCold = this.#warmer.isCold(request);
    if (isCold) await this.warmUp(request);
    return isCold;
  }

  async #runUnmeasured(request: LoadRequest, durationMs: number): Promise<StepResult> {
    const step = await this.#runPrepared(await this.prepare({ ...request, durationMs, isUnmeasured: true }));
    await this.#liveness.probeAfter(step, 'the warm-up', this.warmMedianUs);
    throwIfStepFailed({ ...step, serverDown: this.serverDown });
    this.warmupFailures.count += countFailures(step.total);
    this.warmupFailures.first ??= Object.values(step.total.examples)[0];
    return step;
  }

  /** Sends nothing for `durationMs`. Rejects when the run is interrupted. */
  pause(durationMs: number): Promise<void> {
    return sleep(durationMs, undefined, { signal: this.#options.signal });
  }

  /** Closes idle connections. With the `forcedGc` capability, returns the used heap after a full collection. */
  async collectGarbage(): Promise<number | undefined> {
    const { forcedGc = false } = getTargetProperties(this.resolved.target);
    const heaps = await Promise.all(this.#drivers.map((driver) => driver.closeIdleConnections(forcedGc)));
    return heaps.every((bytes) => bytes !== undefined) ? sum(heaps) : undefined;
  }

  async closeClients(): Promise<void> {
    await using _undelayed = await this.server.link?.suspendDelay();
    const failures = await Promise.all(this.#drivers.map((driver) => driver.closeClients()));
    const teardownFailure = failures.find(Boolean);
    if (teardownFailure) this.#options.onTeardownFailure?.(teardownFailure);
    this.openClientCount = 0;
    if (getTransport(this.resolved).processPerSession) this.#warmer.reset();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** First checks that the server is still running: see `serverDown`. */
  async close(): Promise<void> {
    await this.checkLiveness().catch(() => {});
    this.#abortListener[Symbol.dispose]();
    if (this.resolved.workload.session?.teardown) await this.closeClients().catch(() => {});
    await this.server.link?.suspendDelay().catch(() => {});
    await Promise.allSettled(this.#drivers.map((driver) => driver.stop()));
    await this.server.stop();
  }
}

/** A step that lost a client or its server did not run at the concurrency in its params. */
export function throwIfStepFailed({ outcomes, serverDown }: StepResult): void {
  if (serverDown) throw serverDown;
  const lost = outcomes.find((outcome) => outcome.lost)?.lost;
  if (lost) throw new ClientError('A client lost its session', lost);
}

async function runDrivers({ drivers, isFailedSegment }: PreparedLoad): Promise<ShardOutcome[]> {
  const outcomes = Promise.all(drivers.map((driver) => driver.run()));
  await Promise.all([outcomes, isFailedSegment && watchSegments(drivers, outcomes, isFailedSegment)]);
  return outcomes;
}
