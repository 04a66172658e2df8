import { getTransport } from '../../client/transports/definitions.ts';
import { MeasureError } from '../../common/errors.ts';
import { ClientError, type LoadRequest, type TestEnvironment } from '../../harness/environment.ts';
import { readPercentileUs, type StepResult } from '../../harness/step.ts';
import { createListWorkload, type WorkloadEntry } from '../../load/workload/schema.ts';
import { readResourceUsage } from '../../process/resource-usage.ts';
import type { GcHook } from '../../targets/gc-hook.ts';
import { getTargetProperties } from '../../targets/target.ts';
import type { MeasureContext } from '../measure.ts';
import type { SessionSample } from './memory-profile.ts';

const SLOW_CALL_US = 4000;
/** Calls are spread out, since the buffers of concurrent ones would count as the memory of sessions. */
const CALL_GAP_MS = { min: 0.2, max: 10, perLatency: 1.5 };
/** A server this slow even to list its tools may spawn a process for each call, so its calls must not overlap. */
const SERIAL_LATENCY_MS = 50;
const SERIAL_SAMPLING_TIME_MS = 3000;
const SOCKET_POLL = { intervalMs: 50, maxCount: 20 };
const GARBAGE_CHECK_TIMEOUT_MS = 2000;
/** Allocators take memory from the system in blocks, so growth up to this size shows no trend. */
const ALLOCATION_STEP_BYTES = 2 ** 20;

/** The server refused or evicted sessions. `sessionCount` is an upper bound on the number that it keeps. */
export class SessionLimitError extends MeasureError {
  readonly sessionCount: number;

  constructor(sessionCount: number, cause: string) {
    super(cause);
    this.sessionCount = sessionCount;
  }
}

export interface CallTiming {
  /** The workload's median latency. If it is high, sessions list the tools instead. */
  callUs?: number;
  /** For calls that keep the server busy, and would time out in its queue if they overlapped. */
  callGapMs?: number;
}

/** Opens sessions in one environment, and reads the server's resource usage at each count. */
export class SessionSampler {
  readonly #context: MeasureContext;
  readonly #environment: TestEnvironment;
  readonly #gcHook: GcHook | undefined;
  readonly #calls: WorkloadEntry[];
  #callGapMs: number;
  #minLatencyMs = Number.POSITIVE_INFINITY;
  #sessionCount = 0;

  constructor(
    context: MeasureContext,
    environment: TestEnvironment,
    { callUs = 0, callGapMs = 0 }: CallTiming,
    gcHook?: GcHook,
  ) {
    const { resolved } = context;
    this.#context = context;
    this.#environment = environment;
    this.#gcHook = gcHook;
    this.#callGapMs = callGapMs;
    // Each session makes a call, since some state is allocated on first use. Hundreds of slow calls could time out.
    const isSlow = callUs > SLOW_CALL_US && resolved.tools.length > 0;
    this.#calls = (isSlow ? createListWorkload('tools') : resolved.workload).calls;
  }

  /** For a server whose calls must not overlap, the number of sessions that there is time for. */
  getMaxSessionCount(): number | undefined {
    return this.#callGapMs > CALL_GAP_MS.max
      ? Math.max(4, Math.floor(SERIAL_SAMPLING_TIME_MS / this.#callGapMs))
      : undefined;
  }

  /** Opens further sessions up to `sessions`. Throws a `SessionLimitError` if the server does not keep them. */
  async takeSample(sessions: number): Promise<SessionSample> {
    const step = await this.#callOnce(sessions, this.#sessionCount);
    this.#sessionCount = sessions;
    if (findSessionLoss(step)) await this.verifySessions();
    const { total } = step;
    this.#context.recorder.recordCalls({ sessions }, total);
    if (total.ok === 0 && total.sent > 0)
      throw new MeasureError(
        `Every call failed at ${sessions} sessions, the first with: ${Object.values(total.examples)[0]}`,
      );
    if (!getTargetProperties(this.#context.resolved.target).forcedGc && total.histograms.latency) {
      const latencyMs = readPercentileUs(total.histograms.latency, 50) / 1000;
      this.#minLatencyMs = Math.min(this.#minLatencyMs, latencyMs);
      const maxGapMs = this.#minLatencyMs > SERIAL_LATENCY_MS ? Number.POSITIVE_INFINITY : CALL_GAP_MS.max;
      this.#callGapMs = Math.min(maxGapMs, CALL_GAP_MS.perLatency * this.#minLatencyMs);
    }
    return this.#readUsage();
  }

  /** Calls on every open session, since an evicted one shows only when it is used. */
  async verifySessions(): Promise<void> {
    const step = await this.#callOnce(this.#sessionCount, 0);
    const cause = findSessionLoss(step);
    if (cause) throw new SessionLimitError(Math.min(step.total.ok, this.#sessionCount - 1), cause);
  }

  /** The growth in private memory since `last` for each of up to `last.sessions` calls that open no session. */
  async measureBytesPerCall(last: SessionSample): Promise<number> {
    const bounds = { maxCalls: last.sessions, durationMs: GARBAGE_CHECK_TIMEOUT_MS };
    const { total } = await this.#run({ clients: 1, workload: { calls: this.#calls }, ...bounds });
    const growthBytes = (await this.#readUsage()).privateBytes - last.privateBytes;
    return Math.max(0, growthBytes - ALLOCATION_STEP_BYTES) / Math.max(1, total.sent);
  }

  async closeSessions(): Promise<void> {
    await this.#environment.closeClients();
    this.#sessionCount = 0;
  }

  async #callOnce(clients: number, idleClientCount: number): Promise<StepResult> {
    const thinkTimeMs = (clients - idleClientCount) * Math.max(CALL_GAP_MS.min, this.#callGapMs);
    const durationMs = thinkTimeMs + this.#context.plan.startTimeoutMs;
    const workload = { calls: this.#calls, thinkTimeMs };
    try {
      return await this.#run({ clients, idleClientCount, workload, maxCalls: 1, durationMs });
    } catch (error) {
      if (!(error instanceof ClientError) || error.kind === 'driver-resources' || clients === 1) throw error;
      throw new SessionLimitError(Math.min(this.#environment.openClientCount, clients - 1), error.message);
    }
  }

  async #run(request: LoadRequest): Promise<StepResult> {
    const step = await this.#environment.run({ ...request, minimizeIdleConnections: true });
    if (step.serverDown) throw step.serverDown;
    return step;
  }

  async #readUsage(): Promise<SessionSample> {
    const { resolved, signal } = this.#context;
    const heapBytes = await this.#environment.collectGarbage();
    if (!getTargetProperties(resolved.target).forcedGc && !getTransport(resolved).processPerSession)
      await this.#waitForClosedSockets();
    await this.#gcHook?.collectGarbage();
    const usage = await readResourceUsage(this.#environment.pids);
    // An interruption closes the sessions, which invalidates this reading.
    signal.throwIfAborted();
    const hasRefusedStreams = this.#environment.refusedStreams.count > 0;
    return { ...usage, sessions: this.#sessionCount, heapBytes, hasRefusedStreams };
  }

  /** A slow server takes a while to close its side of the idle connections that the clients dropped. */
  async #waitForClosedSockets(): Promise<void> {
    let previousCount: number | undefined;
    for (let poll = 0; poll < SOCKET_POLL.maxCount; poll++) {
      const { sockets } = await readResourceUsage(this.#environment.pids);
      if (sockets === previousCount) return;
      previousCount = sockets;
      await this.#environment.pause(SOCKET_POLL.intervalMs);
    }
  }
}

/** The first failure that shows an evicted session. Servers reject an unknown session with 404 or 400. */
function findSessionLoss({ total: { examples }, outcomes }: StepResult): string | undefined {
  const badRequest = examples['http-error']?.includes('HTTP 400') ? examples['http-error'] : undefined;
  return examples['session-lost'] ?? badRequest ?? outcomes.find(({ lost }) => lost)?.lost?.message;
}
