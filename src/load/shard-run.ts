import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Histogram } from 'hdr-histogram-js';
import { countFailures } from '../results/identity.ts';
import { ShardState } from './attempt.ts';
import { encodeCallStats, mergeCallStats, TimeHistogram, toNanoseconds } from './call-stats.ts';
import type { Client } from './client.ts';
import { type RunningLoop, startClosedLoop } from './closed-loop.ts';
import { startFanOutLoop } from './fan-out-loop.ts';
import { startOpenLoop } from './open-loop.ts';
import type { PreciseTimer } from './precise-timer.ts';
import type {
  CallRecord,
  CallStats,
  RecentCalls,
  SegmentReading,
  Shard,
  ShardOutcome,
  Slice,
  SliceOutcome,
} from './shard.ts';
import { runSliceLoop, SliceTotals } from './slice-loop.ts';
import { getMeanPauseMs, listRowParams } from './workload/entries.ts';
import type { RequestGenerator } from './workload/request-generator.ts';

const RECENT_SPAN_MS = 1000;
const DRAIN_POLL_MS = 10;

const countUnfinished = (row: CallStats<unknown>) => row.sent - row.ok - countFailures(row);

/** Of all the drivers in this process. */
let runningLoadCount = 0;

/** One execution of a shard, contiguous or in slices. */
export class ShardRun {
  readonly #state: ShardState;
  readonly #clients: Client[];
  readonly #sliceTotals = new SliceTotals();
  #loop: RunningLoop | undefined;
  #onHalt: (() => void) | undefined;
  #hasStarted = false;
  #isRunning = false;
  #elapsedMs = 0;
  #activeMs = 0;
  #cpuUs = 0;

  constructor(shard: Shard, generator: RequestGenerator, clients: Client[]) {
    this.#state = new ShardState(shard, generator);
    this.#clients = clients;
  }

  /** Resolves once the flows in progress have finished, so that what they created is deleted. */
  async halt(): Promise<void> {
    this.#state.halted = this.#state.isClosing = true;
    await this.#state.flowRuns.drain();
    this.#onHalt?.();
  }

  /** See `Driver`. */
  async endLoad(): Promise<void> {
    const state = this.#state;
    state.halted = true;
    state.endedEarlyAtMs = performance.now() - state.timeline.originMs;
    while (!state.isClosing && state.segments.flat().some((row) => countUnfinished(row) > 0))
      await sleep(DRAIN_POLL_MS);
    if (!state.isClosing) this.#onHalt?.();
  }

  takeCallRecords(): CallRecord[] | undefined {
    return this.#state.callRecords?.splice(0);
  }

  /** See `Driver`. */
  readSegment(index: number): SegmentReading | undefined {
    const { segments, shard, timeline } = this.#state;
    // Calls are sent in order, so one in a later segment shows that this one has all of its own.
    if (!segments.slice(index + 1).some((rows) => rows.length > 0)) return undefined;
    const rows = this.#listRows(index);
    if (rows.every((row) => countUnfinished(row) === 0))
      return { callStatsList: rows.map(encodeCallStats), hasEnded: true };

    const { calls, session } = shard.workload;
    const sinceEndMs =
      performance.now() - timeline.originMs - (shard.durationMs * (index + 1)) / segments.length;
    const callStatsList = calls.map((entry, rowIndex) => {
      const row = rows[rowIndex] as CallStats<Histogram>;
      // The number of delayed answers in a call is unknown, so those give no bound.
      const pauseMs = session?.answers?.delayMs ? sinceEndMs : getMeanPauseMs({ calls: [entry] });
      const latency: Histogram = new TimeHistogram();
      if (row.histograms.latency) latency.add(row.histograms.latency);
      const unfinishedCount = countUnfinished(row);
      if (unfinishedCount > 0)
        latency.recordValueWithCount(toNanoseconds(sinceEndMs - pauseMs), unfinishedCount);
      return encodeCallStats({ ...row, histograms: latency.totalCount > 0 ? { latency } : {} });
    });
    return { callStatsList, hasEnded: false };
  }

  #listRows(segmentIndex: number): CallStats<Histogram>[] {
    const state = this.#state;
    return listRowParams(state.shard.workload).map((_, index) => state.getCallStats(index, segmentIndex));
  }

  async runSlice(slice: Slice): Promise<SliceOutcome> {
    const state = this.#state;
    const totals = this.#sliceTotals;
    await this.#meterLoad(() => runSliceLoop(state, this.#clients, slice, totals));
    return {
      cycleMs: totals.byWorker.timeMs / Math.max(1, totals.byWorker.callCount),
      maxLatencyMs: state.maxLatencyMs,
      hasEnded: state.halted || state.lost !== undefined,
    };
  }

  /** Runs the whole load, unless it has run in slices. */
  async finish(timer: PreciseTimer | undefined): Promise<ShardOutcome> {
    const state = this.#state;
    const { rate, workload } = state.shard;
    if (!this.#hasStarted) {
      await this.#meterLoad(() => {
        if (workload.fanOut) this.#loop = startFanOutLoop(state, this.#clients, workload.fanOut.uri);
        this.#loop ??=
          rate !== undefined && timer
            ? startOpenLoop(state, this.#clients, rate, timer, () => runningLoadCount === 1)
            : startClosedLoop(state, this.#clients);
        return this.#loop.done;
      });
    }
    return this.#buildOutcome();
  }

  readRecentCalls(): RecentCalls {
    const { timeline, shard } = this.#state;
    const callStatsList = this.#state.segments.flatMap((rows) => rows.slice(0, shard.workload.calls.length));
    const elapsedMs = this.#isRunning ? performance.now() - timeline.originMs : this.#elapsedMs;
    return {
      ...timeline.summarizeSince(elapsedMs - RECENT_SPAN_MS, elapsedMs),
      failedCount: callStatsList.reduce((sum, callStats) => sum + countFailures(callStats), 0),
    };
  }

  async #meterLoad(startLoad: () => Promise<unknown>): Promise<void> {
    if (this.#state.halted) return;
    const halted = Promise.withResolvers<void>();
    this.#onHalt = halted.resolve;
    this.#hasStarted = this.#isRunning = true;
    const startCpu = process.cpuUsage();
    const startUtilization = performance.eventLoopUtilization();
    const startMs = performance.now();
    this.#state.timeline.originMs = startMs - this.#elapsedMs;
    runningLoadCount++;
    await Promise.race([startLoad(), halted.promise]);
    runningLoadCount--;
    const { user, system } = process.cpuUsage(startCpu);
    this.#cpuUs += user + system;
    this.#elapsedMs += performance.now() - startMs;
    this.#activeMs += performance.eventLoopUtilization(startUtilization).active;
    this.#isRunning = false;
  }

  #getRate(): number {
    const workerCount = this.#clients.length * (this.#state.shard.inFlight ?? 1);
    return this.#loop?.getRate() ?? this.#sliceTotals.getRate(workerCount);
  }

  #buildOutcome(): ShardOutcome {
    const state = this.#state;
    const { workload } = state.shard;
    const segments =
      state.segments.length > 1
        ? state.segments.map((_, index) => this.#listRows(index).map(encodeCallStats))
        : undefined;
    const callStatsList = this.#listRows(0).map((row, index) =>
      segments ? mergeCallStats(segments.flatMap((rows) => rows[index] ?? [])) : row,
    );
    const entryRows = callStatsList.slice(0, workload.calls.length);
    const ratePerSuccess = this.#getRate() / entryRows.reduce((sum, { ok }) => sum + ok, 0);
    for (const callStats of callStatsList) {
      callStats.unfinished = countUnfinished(callStats);
      callStats.rate = Number.isFinite(ratePerSuccess) ? callStats.ok * ratePerSuccess : 0;
    }
    const diagnostics = this.#clients.map(({ session }) => session.diagnostics);
    const refused = diagnostics.filter(({ notificationStream }) => notificationStream === 'refused');
    return {
      callStatsList: callStatsList.map(encodeCallStats),
      segments,
      endedEarlyAtMs: this.#state.endedEarlyAtMs,
      callRecords: this.takeCallRecords(),
      elapsedUs: this.#elapsedMs * 1000,
      timeline: state.timeline.encode(),
      responseSpanMs: this.#loop?.getResponseSpanMs?.(),
      cpuUs: this.#cpuUs,
      utilization: this.#activeMs && this.#activeMs / this.#elapsedMs,
      lost: state.lost,
      renewalFailure: state.renewalFailure,
      refusedStreams: { count: refused.length, firstMessage: refused[0]?.notificationStreamFailure },
      arrivalsUs: state.arrivalsUs,
      diagnostics: {
        noiseLines: diagnostics.reduce((sum, { noiseLines }) => sum + noiseLines, 0),
        firstNoise: diagnostics.find(({ firstNoise }) => firstNoise)?.firstNoise,
        resumptions: diagnostics.reduce((sum, { resumptions }) => sum + resumptions, 0),
      },
    };
  }
}
