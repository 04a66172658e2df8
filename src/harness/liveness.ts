import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from 'simple-statistics';
import { ServerDownError } from '../common/errors.ts';
import { formatQuantity } from '../common/units.ts';
import { isNoResponse } from '../load/no-response.ts';
import type { CallStats, Failure, ProbeFailure } from '../load/shard.ts';
import type { WorkloadEntry } from '../load/workload/schema.ts';
import { appendStderr, isProcessRunning } from '../process/group.ts';
import type { RunningServer } from '../targets/launcher.ts';
import type { EnvironmentOptions } from './environment.ts';
import type { ResolvedTarget } from './resolved-target.ts';
import { describeLoad, type StepResult } from './step.ts';

const MIN_PROBE_TIMEOUT_MS = 2000;
/** A connection is reset before the exit of its process is reported. */
const EXIT_EVENT_TIMEOUT_MS = 500;

type ProbeDrivers = (calls: WorkloadEntry[], timeoutMs: number) => Promise<(ProbeFailure | undefined)[]>;

function countMissingResponses({ failed, examples }: CallStats<unknown>): number {
  const failures = Object.entries(examples).map(([kind, message]) => ({ kind, message }) as Failure);
  return sum(failures.filter(isNoResponse).map(({ kind }) => failed[kind] ?? 0));
}

/** Decides whether one environment's server has exited or stopped responding. */
export class LivenessMonitor {
  serverDown: ServerDownError | undefined;
  readonly #server: RunningServer;
  readonly #resolved: ResolvedTarget;
  readonly #options: EnvironmentOptions;
  readonly #probeDrivers: ProbeDrivers;
  readonly #startedAtMs = Date.now();
  #exit: { description: string; atMs: number } | undefined;
  #isExitProbed = false;
  #maxLatencyMs: number;

  constructor(
    server: RunningServer,
    resolved: ResolvedTarget,
    options: EnvironmentOptions,
    probeDrivers: ProbeDrivers,
  ) {
    this.#server = server;
    this.#resolved = resolved;
    this.#options = options;
    this.#probeDrivers = probeDrivers;
    this.#maxLatencyMs = resolved.probeLatencyUs / 1000;
    void server.exited?.then((description) => {
      this.#exit = { description, atMs: Date.now() };
    });
  }

  /** Probes with the workload's version of each call that got no response, since the step's may be oversized. */
  async probeAfter({ load, total, parts }: StepResult, phase: string, warmMedianUs: number): Promise<void> {
    this.#maxLatencyMs = Math.max(this.#maxLatencyMs, (total.histograms.latency?.maxValue ?? 0) / 1e6);
    const missingCount = countMissingResponses(total);
    if (missingCount === 0) return;
    const { workload, probeLatencyUs } = this.#resolved;
    const suspectCalls = workload.calls.filter(({ label }) =>
      parts.some(
        ({ params, callStats }) =>
          (params.flow ?? params.tool) === label && countMissingResponses(callStats) > 0,
      ),
    );
    const backlogMs = (missingCount * Math.min(warmMedianUs, probeLatencyUs)) / 1000;
    const calls = suspectCalls.length > 0 ? suspectCalls : workload.calls;
    await this.probe(`during ${phase} ${describeLoad(load).toLowerCase()}`, calls, backlogMs);
  }

  /** Sets `serverDown` if the server has exited, or does not respond to `calls`. */
  async probe(phase: string, calls: WorkloadEntry[], backlogMs = 0): Promise<void> {
    const { plan, signal } = this.#options;
    if (this.serverDown || signal.aborted) return;
    // An exit alone proves nothing, since a launcher may leave its server running.
    const isNewExit = !this.#isExitProbed && this.#getExit() !== undefined;
    this.#isExitProbed ||= isNewExit;
    // Long enough for the slowest response so far, and for an overloaded server to drain its backlog.
    const neededMs = Math.max(MIN_PROBE_TIMEOUT_MS, 3 * this.#maxLatencyMs, 2 * backlogMs);
    const timeoutMs = Math.ceil(Math.min(neededMs, Math.max(plan.timeoutMs, plan.startTimeoutMs)));
    const failures = await this.#probeDrivers(isNewExit ? this.#resolved.workload.calls : calls, timeoutMs);
    const failure = failures.find(Boolean);
    if (failure && !signal.aborted) this.serverDown = await this.createError(failure, phase);
  }

  /** `phase` completes "…in round 1, ", as in "during the warm-up". */
  async createError(failure: ProbeFailure, phase: string): Promise<ServerDownError> {
    const lastSuccessAtMs = failure.sinceLastSuccessMs && Date.now() - failure.sinceLastSuccessMs;
    await Promise.race([this.#server.exited, sleep(EXIT_EVENT_TIMEOUT_MS, undefined, { ref: false })]);
    const exit = this.#getExit();
    const when = `in round ${this.#options.round + 1}, ${phase}`;
    const lastResponse = lastSuccessAtMs
      ? ` Its last successful response came ${this.#formatTime(lastSuccessAtMs)}.`
      : ` That was detected ${this.#formatTime(Date.now())}.`;
    const kind = exit || failure.kind === 'server-exited' ? 'server-exited' : 'server-unresponsive';
    const withoutExitStatus =
      kind === 'server-exited'
        ? `exited ${when}.${lastResponse} Cause: ${failure.message}`
        : `stopped responding ${when}.${lastResponse} The latest request to it failed too, as ${failure.kind}: ${failure.message}`;
    const event = exit ? `${exit.description} ${when}, ${this.#formatTime(exit.atMs)}` : withoutExitStatus;
    const message = `The server ${event}`.replace(/\.$/, '');
    return new ServerDownError(kind, appendStderr(message, this.#server.getStderrTail()));
  }

  #formatTime(atMs: number): string {
    const elapsed = formatQuantity(Math.max(0, atMs - this.#startedAtMs) * 1000, 'us');
    return `at ${new Date(atMs).toISOString().slice(11, 19)} UTC, ${elapsed} after the run began to use this server`;
  }

  /** The process of `--pid` is not a child of this one, so it is polled. */
  #getExit() {
    const { pid, exited } = this.#server;
    if (pid && !exited && !isProcessRunning(pid))
      this.#exit ??= { description: `process ${pid} was found to have exited`, atMs: Date.now() };
    return this.#exit;
  }
}
