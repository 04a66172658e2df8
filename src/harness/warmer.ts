import type { LoadRequest, TestEnvironment } from './environment.ts';
import { canWarmWithoutDelay, getRttUs } from './network.ts';
import type { Plan } from './plan.ts';
import { ServerSampler } from './server-sampler.ts';
import { getConcurrency, readPercentileUs, type StepResult } from './step.ts';
import { FAST_CALL_US, runWarmup, SLOW_TOOL_US, type WarmupLimits, type WarmupResult } from './warmup.ts';

type RunUnmeasured = (request: LoadRequest, durationMs: number) => Promise<StepResult>;

const LATENCY_PROBE_MS = 30;
const COMPILER_TIMEOUT_MS = 1500;

/** Warms the server of one environment, and tracks the loads for which it is warm. */
export class Warmer {
  /** Of the last warm-up, which continues the earlier ones. */
  isSettled = true;
  readonly #environment: TestEnvironment;
  readonly #plan: Plan;
  readonly #runUnmeasured: RunUnmeasured;
  #clientCount = 0;
  #concurrency = 0;

  constructor(environment: TestEnvironment, plan: Plan, runUnmeasured: RunUnmeasured) {
    this.#environment = environment;
    this.#plan = plan;
    this.#runUnmeasured = runUnmeasured;
  }

  /** Higher concurrency uses more code paths and heap, and on stdio each client is another process. */
  isCold(request: LoadRequest): boolean {
    return request.clients > this.#clientCount || getConcurrency(request) > this.#concurrency;
  }

  /** For when the warmed processes have exited. */
  reset(): void {
    this.#clientCount = this.#concurrency = 0;
  }

  async warmUp(request: LoadRequest, limits: WarmupLimits = {}): Promise<WarmupResult> {
    const environment = this.#environment;
    const { load } = await environment.prepare(request);
    const { resolved, scheduler, server } = environment;
    const isUndelayed = canWarmWithoutDelay(resolved.target, load);
    await using _undelayed = isUndelayed ? await server.link?.suspendDelay() : undefined;
    const omittedUs = isUndelayed ? getRttUs(resolved.target) : 0;
    // Another workload runs code that the slow tool has not warmed.
    const steadyLatencyUs =
      load.workload.calls === resolved.workload.calls ? resolved.steadyLatencyUs : undefined;
    const runWindow = (durationMs: number, maxCalls = request.maxCalls) =>
      this.#runUnmeasured({ ...request, maxCalls }, durationMs);
    const targetCount = scheduler.isConcurrent ? scheduler.taskCount : 1;
    // The other warm-ups inflate latency, so it is probed while they wait.
    const canProbe =
      targetCount > 1 &&
      !server.link &&
      !steadyLatencyUs &&
      !load.rate &&
      !load.workload.callsPerSession &&
      this.#plan.warmupMs !== 0;
    // A step that renews sessions times no handshake until a first call has used up the open session.
    const maxWindows = steadyLatencyUs ? Number(Boolean(load.workload.callsPerSession)) : limits.maxWindows;
    const subject = { resolved, targetCount, runWindow, omittedUs };
    const result = await runWarmup(this.#plan, subject, load, { ...limits, maxWindows });
    // Compiler threads may still have jobs queued from the warm-up, and would compete with the next timed step.
    if (targetCount > 1)
      await new ServerSampler(environment.pids, COMPILER_TIMEOUT_MS).waitUntilIdle(COMPILER_TIMEOUT_MS);
    const lastWindowUs = result.curve.at(-1)?.[1];
    const lastUs = lastWindowUs ? lastWindowUs + omittedUs : steadyLatencyUs;
    const hasCounted = result.curve.length === 0;
    const needsProbe =
      canProbe &&
      (hasCounted || environment.warmMedianUs >= FAST_CALL_US) &&
      (resolved.minMedianUs ?? 0) < SLOW_TOOL_US;
    const medianUs = needsProbe ? await this.#probeMedianUs() : lastUs;
    environment.warmMedianUs = Math.min(environment.warmMedianUs, medianUs ?? Number.POSITIVE_INFINITY);
    this.isSettled = result.isSettled;
    this.#clientCount = Math.max(this.#clientCount, load.clients);
    this.#concurrency = Math.max(this.#concurrency, getConcurrency(load));
    return result;
  }

  async #probeMedianUs(): Promise<number | undefined> {
    const { resolved, scheduler } = this.#environment;
    const step = await scheduler.runExclusively(() => this.#runUnmeasured({ clients: 1 }, LATENCY_PROBE_MS));
    const { latency } = step.total.histograms;
    const medianUs = latency && readPercentileUs(latency, 50);
    if (medianUs) resolved.minMedianUs = Math.min(medianUs, resolved.minMedianUs ?? medianUs);
    return medianUs;
  }
}
