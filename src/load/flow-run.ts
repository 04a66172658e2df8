import { performance } from 'node:perf_hooks';
import type { Histogram } from 'hdr-histogram-js';
import type { CallFailure } from '../client/failure.ts';
import type { Session } from '../client/session.ts';
import type { Call, CallListener } from '../client/transport.ts';
import type { JsonObject } from '../common/json.ts';
import type { Attempt, ShardState } from './attempt.ts';
import { recordFailure, recordTask, recordTime } from './call-stats.ts';
import type { CallStats } from './shard.ts';
import { type CompiledStep, type GeneratedFlow, nameFailedStep } from './workload/flow.ts';
import type { GeneratedCall } from './workload/request-generator.ts';
import { sessionVariables } from './workload/session-steps.ts';

/** Counts the flows in progress of one shard. */
export class FlowRuns {
  count = 0;
  /** Each ends the think time of one flow. */
  readonly resumeCallbacks = new Set<() => void>();
  #drained: PromiseWithResolvers<void> | undefined;

  /** Ends all think times, and resolves once no flow is in progress. */
  async drain(): Promise<void> {
    if (this.count === 0) return;
    this.#drained ??= Promise.withResolvers();
    for (const resume of this.resumeCallbacks) resume();
    await this.#drained.promise;
  }

  onFlowEnd(): void {
    if (--this.count === 0) this.#drained?.resolve();
  }
}

/**
 * Sends the stages of one flow on one session. The flow's latency is the sum of those of its stages, so think time
 * and the driver's work between stages are left out. It uses no promises, so that stdio can batch its writes.
 */
export class FlowRun {
  readonly state: ShardState;
  readonly flow: GeneratedFlow;
  readonly attempt: Attempt;
  readonly #session: Session;
  readonly #startMs = performance.now();
  #stageIndex = 0;
  #pendingCount = 0;
  #stageStartMs = 0;
  #stageEndMs = 0;
  #activeMs = 0;
  #failure: CallFailure | undefined;

  constructor(state: ShardState, session: Session, flow: GeneratedFlow, attempt: Attempt) {
    this.state = state;
    this.#session = session;
    this.flow = flow;
    this.attempt = attempt;
  }

  start(): void {
    this.state.flowRuns.count++;
    this.#startStage();
  }

  onStepSuccess({ writtenAtMs, receivedAtMs }: Call, latencyMs: number): void {
    this.#stageStartMs = Math.min(this.#stageStartMs, writtenAtMs);
    this.#stageEndMs = Math.max(this.#stageEndMs, writtenAtMs + latencyMs);
    if (--this.#pendingCount === 0) this.#endStage(receivedAtMs);
  }

  /** The other steps of the stage are awaited, so that a closed loop never has more than one flow in progress. */
  onStepFailure(failure: CallFailure): void {
    this.#failure ??= failure;
    if (--this.#pendingCount === 0) this.#endStage(performance.now());
  }

  #startStage(): void {
    const steps = this.flow.stages[this.#stageIndex]?.steps ?? [];
    if (steps.length === 0) return void this.#pauseAfterStage(performance.now());
    this.#pendingCount = steps.length;
    this.#stageStartMs = Number.POSITIVE_INFINITY;
    this.#stageEndMs = 0;
    const variables = sessionVariables.get(this.#session);
    for (const step of steps) {
      const generated = this.flow.generateCall(step, variables);
      this.#session.send(
        generated.request,
        new StepListener(this, step, generated),
        this.state.shard.timeoutMs,
      );
    }
  }

  #endStage(atMs: number): void {
    if (this.#failure) {
      this.attempt.onFailure(this.#failure);
      this.state.flowRuns.onFlowEnd();
    } else {
      this.#activeMs += this.#stageEndMs - this.#stageStartMs;
      this.#pauseAfterStage(atMs);
    }
  }

  #pauseAfterStage(atMs: number): void {
    const { halted, flowRuns } = this.state;
    const thinkTimeMs = this.flow.stages[this.#stageIndex]?.thinkTimeMs;
    if (!thinkTimeMs || halted) return void this.#advance(atMs);
    const resume = () => {
      clearTimeout(timer);
      flowRuns.resumeCallbacks.delete(resume);
      this.#advance(performance.now());
    };
    const timer = setTimeout(resume, thinkTimeMs);
    flowRuns.resumeCallbacks.add(resume);
  }

  #advance(atMs: number): void {
    if (++this.#stageIndex < this.flow.stages.length) return void this.#startStage();
    const startMs = this.#startMs;
    const timing = { sentAtMs: startMs, writtenAtMs: startMs, receivedAtMs: atMs };
    this.attempt.onSuccess(timing, atMs - startMs - this.#activeMs);
    this.state.flowRuns.onFlowEnd();
  }
}

class StepListener implements CallListener {
  readonly #run: FlowRun;
  readonly #step: CompiledStep;
  readonly #generated: GeneratedCall;
  /** Undefined for a plain call that reads variables, whose row the attempt records. */
  readonly #callStats: CallStats<Histogram> | undefined;

  constructor(run: FlowRun, step: CompiledStep, generated: GeneratedCall) {
    this.#run = run;
    this.#step = step;
    this.#generated = generated;
    this.#callStats =
      step.index === run.flow.index
        ? undefined
        : run.state.getCallStats(step.index, run.attempt.segmentIndex);
    if (this.#callStats) this.#callStats.sent++;
  }

  matchResponse(text: string, { id }: Call): JsonObject | undefined {
    return this.#run.state.matchResponse(this.#generated, text, id);
  }

  onProgress(progress: JsonObject, call: Call): void {
    this.#run.attempt.onProgress(progress, call);
  }

  onResult(result: JsonObject, call: Call, text?: string): void {
    const { state, attempt } = this.#run;
    const failure = state.checkResult(this.#generated, result, call.id, text);
    if (failure) return void this.onFailure(failure, call);
    if (call.taskStats)
      recordTask(state.getCallStats(this.#step.index, attempt.segmentIndex), call.taskStats);
    const latencyMs = call.receivedAtMs - call.writtenAtMs - call.excludedMs;
    const callStats = this.#callStats;
    if (callStats) {
      callStats.ok++;
      state.logCall(this.#step.index, 'ok', call.receivedAtMs, latencyMs);
      state.hasStalled ||= latencyMs > state.stallMs;
      if (!attempt.isLeadIn || state.hasStalled) recordTime(callStats, 'latency', latencyMs);
    }
    this.#run.onStepSuccess(call, latencyMs);
  }

  onFailure(cause: CallFailure, { writtenAtMs }: Call): void {
    const failure = this.#run.flow.redactFailure(cause);
    if (this.#callStats) {
      recordFailure(this.#callStats, failure);
      const nowMs = performance.now();
      this.#run.state.logCall(this.#step.index, failure.kind, nowMs, nowMs - writtenAtMs);
    }
    this.#run.onStepFailure(this.#callStats ? nameFailedStep(this.#step.call.label, failure) : failure);
  }
}
