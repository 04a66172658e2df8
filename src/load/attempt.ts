import { performance } from 'node:perf_hooks';
import type { Histogram } from 'hdr-histogram-js';
import { CallFailure, toCallFailure } from '../client/failure.ts';
import type { Call, CallListener } from '../client/transport.ts';
import type { JsonObject } from '../common/json.ts';
import { createCallStats, recordFailure, recordTask, recordTime } from './call-stats.ts';
import type { Client } from './client.ts';
import { computeEventDelayMs } from './event-delay.ts';
import { FlowRun, FlowRuns } from './flow-run.ts';
import { isNoResponse } from './no-response.ts';
import { createResponseTemplate, type ResponseTemplate } from './response-template.ts';
import { RAMP_SEGMENT_COUNT } from './schedule.ts';
import type { CallRecord, CallStats, Failure, Shard } from './shard.ts';
import { TimelineRecorder } from './timeline.ts';
import { isFlow, listSteps } from './workload/entries.ts';
import { GeneratedFlow } from './workload/flow.ts';
import type { GeneratedCall, RequestGenerator } from './workload/request-generator.ts';
import type { WorkloadCall } from './workload/schema.ts';

const DEFAULT_PAUSE_MS = 1000;
const MAX_KEPT_ARRIVALS = 1000;

/** The state that all the attempts of one running shard share. */
export class ShardState {
  readonly shard: Shard;
  readonly generator: RequestGenerator;
  /** By segment of a ramp, of which any other load has one, and then by row of `listRowParams`. */
  readonly segments: CallStats<Histogram>[][];
  /** Undefined unless the shard logs its calls. */
  callRecords: CallRecord[] | undefined;
  readonly responseTemplates: (ResponseTemplate | undefined)[] = [];
  readonly timeline: TimelineRecorder;
  /** See `Slice`. */
  stallMs = 0;
  hasStalled = false;
  maxLatencyMs = 0;
  lost: Failure | undefined;
  renewalFailure: Failure | undefined;
  arrivalsUs: number[] = [];
  /** No further call or flow starts. */
  halted = false;
  /** Since the start of the load, if it was stopped before its duration. */
  endedEarlyAtMs: number | undefined;
  /** The sessions are closing under the calls in flight. */
  isClosing = false;
  /** The flows in progress, which finish even after a halt. */
  readonly flowRuns = new FlowRuns();
  /** By row. Undefined for a flow, and once the row has had its chance of a template. */
  readonly #rowCalls: (WorkloadCall | undefined)[];

  constructor(shard: Shard, generator: RequestGenerator) {
    this.shard = shard;
    this.generator = generator;
    this.timeline = new TimelineRecorder(shard.durationMs);
    this.segments = Array.from({ length: shard.rampFrom === undefined ? 1 : RAMP_SEGMENT_COUNT }, () => []);
    this.callRecords = shard.logsCalls ? [] : undefined;
    const { calls } = shard.workload;
    const plainCalls = calls.map((entry) => (isFlow(entry) ? undefined : entry));
    this.#rowCalls = [...plainCalls, ...calls.filter(isFlow).flatMap(listSteps)];
  }

  getCallStats(index: number, segmentIndex = 0): CallStats<Histogram> {
    const rows = this.segments[segmentIndex] as CallStats<Histogram>[];
    rows[index] ??= createCallStats();
    return rows[index];
  }

  getSegmentIndex(dueAtMs: number): number {
    const { length } = this.segments;
    return Math.min(
      length - 1,
      Math.floor((length * (dueAtMs - this.timeline.originMs)) / this.shard.durationMs),
    );
  }

  logCall(rowIndex: number, outcome: CallRecord[2], atMs: number, latencyMs: number): void {
    this.callRecords?.push([performance.timeOrigin + atMs, rowIndex, outcome, latencyMs]);
  }

  matchResponse({ index, unique }: GeneratedCall, text: string, id: number): JsonObject | undefined {
    const template = this.responseTemplates[index];
    return template && text === template.renderText(id, unique) ? template.result : undefined;
  }

  /** The first result of a row that passes becomes its template. */
  checkResult(
    generated: GeneratedCall,
    result: JsonObject,
    id: number,
    text?: string,
  ): CallFailure | undefined {
    const { index, unique, check } = generated;
    if (result === this.responseTemplates[index]?.result) return undefined;
    const failure = check(result, unique);
    const spec = !failure && text && this.#rowCalls[index];
    if (!spec) return failure;
    this.#rowCalls[index] = undefined;
    this.responseTemplates[index] = createResponseTemplate(spec, { text, id, unique, result });
    return undefined;
  }
}

export interface AttemptListener {
  /** `atMs` is when the attempt ended. */
  onDone(ok: boolean, atMs: number): void;
}

/** One call or flow, from its generation to its single outcome. */
export class Attempt implements CallListener {
  readonly #state: ShardState;
  readonly #client: Client;
  readonly #listener: AttemptListener;
  readonly #entry: GeneratedCall | GeneratedFlow;
  readonly #callStats: CallStats<Histogram>;
  /** Set in an open loop, where latency counts from when the call was due. */
  readonly #dueAtMs: number | undefined;
  #events: { arrivalMs: number; delayMs: number }[] | undefined;
  #eventCount = 0;
  readonly segmentIndex: number;
  /** Set only if calls are logged. */
  readonly #startMs: number | undefined;
  isLeadIn = false;

  constructor(state: ShardState, client: Client, listener: AttemptListener, dueAtMs?: number) {
    this.#state = state;
    this.#client = client;
    this.#listener = listener;
    this.#dueAtMs = dueAtMs;
    this.#entry = state.generator.nextEntry();
    this.segmentIndex =
      dueAtMs !== undefined && state.segments.length > 1 ? state.getSegmentIndex(dueAtMs) : 0;
    this.#startMs = state.callRecords && (dueAtMs ?? performance.now());
    this.#callStats = state.getCallStats(this.#entry.index, this.segmentIndex);
    this.#callStats.sent++;
  }

  start(): void {
    const client = this.#client;
    const { shard } = this.#state;
    if (client.acquire(shard.workload.callsPerSession)) {
      const entry = this.#entry;
      if (entry instanceof GeneratedFlow) new FlowRun(this.#state, client.session, entry, this).start();
      else client.session.send(entry.request, this, shard.timeoutMs);
      return;
    }
    client.renew(shard).then(
      () => {
        const waitedMs = this.#dueAtMs === undefined ? 0 : performance.now() - this.#dueAtMs;
        if (waitedMs > shard.timeoutMs)
          this.fail(new CallFailure('timeout', 'the call timed out waiting for a new session'));
        else if (!this.#state.isClosing) this.start();
      },
      (error) => {
        const failure = toCallFailure(error);
        this.#state.renewalFailure ??= { kind: failure.kind, message: failure.message };
        this.fail(failure);
      },
    );
  }

  recordLag(nowMs: number): void {
    recordTime(this.#callStats, 'lag', nowMs - (this.#dueAtMs ?? nowMs));
  }

  fail(failure: CallFailure): void {
    if (this.#isDiscarded()) return;
    recordFailure(this.#callStats, failure);
    this.#client.missedResponse ||= isNoResponse(failure);
    const nowMs = performance.now();
    this.#state.timeline.recordFailure(nowMs);
    this.#state.logCall(this.#entry.index, failure.kind, nowMs, nowMs - (this.#startMs ?? nowMs));
    if (failure.kind === 'throttled') {
      this.#client.pausedUntilMs = nowMs + (failure.detail.retryAfterMs || DEFAULT_PAUSE_MS);
    }
    this.#listener.onDone(false, nowMs);
  }

  onFailure(failure: CallFailure): void {
    this.#client.release();
    this.#client.openingSinceMs = undefined;
    const { ended } = this.#client.session;
    if (ended) this.#state.lost ??= { kind: ended.kind, message: ended.message };
    this.fail(failure);
  }

  onProgress(progress: JsonObject, call: Call): void {
    this.#events ??= [];
    if (this.#eventCount++ >= MAX_KEPT_ARRIVALS) return;
    const delayMs = computeEventDelayMs(progress, call);
    this.#events.push({ arrivalMs: call.receivedAtMs - call.writtenAtMs, delayMs });
  }

  matchResponse(text: string, { id }: Call): JsonObject | undefined {
    return this.#state.matchResponse(this.#entry as GeneratedCall, text, id);
  }

  onResult(result: JsonObject, call: Call, text?: string): void {
    const failure = this.#state.checkResult(this.#entry as GeneratedCall, result, call.id, text);
    if (failure) return void this.onFailure(failure);
    if (call.taskStats) recordTask(this.#callStats, call.taskStats);
    this.onSuccess(call, call.excludedMs);
  }

  /** A halt closes the sessions under the plain calls in flight, which then count as unfinished. */
  #isDiscarded(): boolean {
    return this.#state.isClosing && !(this.#entry instanceof GeneratedFlow);
  }

  /** `excludedMs` is the time within `timing` for which the client made the server wait. */
  onSuccess(timing: Pick<Call, 'sentAtMs' | 'writtenAtMs' | 'receivedAtMs'>, excludedMs: number): void {
    const client = this.#client;
    client.release();
    if (this.#isDiscarded()) return;
    const callStats = this.#callStats;
    const { sentAtMs, writtenAtMs, receivedAtMs } = timing;
    callStats.ok++;
    client.lastSuccessAtMs = receivedAtMs;
    const state = this.#state;
    const latencyMs = receivedAtMs - (this.#dueAtMs ?? writtenAtMs) - excludedMs;
    // From the first stall on, all calls are timed: timing only the slow lead-in calls would inflate the tail.
    state.hasStalled ||= latencyMs > state.stallMs;
    const isTimed = !this.isLeadIn || state.hasStalled;
    if (isTimed) recordTime(callStats, 'latency', latencyMs);
    state.timeline.recordSuccess(receivedAtMs, isTimed ? latencyMs : undefined);
    state.logCall(this.#entry.index, 'ok', receivedAtMs, latencyMs);
    if (latencyMs > state.maxLatencyMs) state.maxLatencyMs = latencyMs;
    if (this.#dueAtMs !== undefined) recordTime(callStats, 'service', receivedAtMs - sentAtMs - excludedMs);
    if (client.openingSinceMs !== undefined) {
      recordTime(callStats, 'connect', receivedAtMs - client.openingSinceMs - excludedMs);
      client.openingSinceMs = undefined;
    }
    if (this.#events) this.#recordEvents(this.#events);
    this.#listener.onDone(true, receivedAtMs);
  }

  #recordEvents(events: { arrivalMs: number; delayMs: number }[]): void {
    this.#callStats.events += this.#eventCount;
    for (const [i, { arrivalMs, delayMs }] of events.entries()) {
      if (i === 0) recordTime(this.#callStats, 'firstEvent', arrivalMs);
      if (delayMs >= 0) recordTime(this.#callStats, 'eventDelay', delayMs);
    }
    this.#state.arrivalsUs = events.map(({ arrivalMs }) => arrivalMs * 1000);
  }
}
