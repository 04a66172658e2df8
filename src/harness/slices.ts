// Runs a closed-loop step in short slices, between which the other targets of the round run theirs.

import type { Driver, Load } from '../load/shard.ts';
import { getMeanPauseMs } from '../load/workload/entries.ts';
import type { SliceGroup } from './scheduler.ts';
import type { ServerSampler } from './server-sampler.ts';
import { getConcurrency, getStallThresholdMs } from './step.ts';

export interface SliceOptions {
  load: Load;
  drivers: Driver[];
  sampler: ServerSampler;
  /** The expected latency of a single call. */
  latencyMs: number;
  /** The minimum time over which the server must be observed. */
  observationMs: number;
  /** A reference server has no timers or background work, so only the machine can stall it. */
  isReference: boolean;
  signal: AbortSignal;
  onSliceStart(): void;
}

/** Much shorter than the bursts of a busy neighbour. Deferred work is invisible in an unknown process. */
const MIN_SLICE_MS = { serial: 10, concurrent: 40, unknownProcess: 100 };
const MIN_CALLS_PER_SLICE = { total: 10, perWorker: 4 };
/** Long enough for a compilation or a garbage collection that a slice has triggered. */
const MIN_IDLE_TIMEOUT_MS = 100;
const LEAD_IN_RATIO = 0.25;
const MAX_LEAD_IN_MS = 10;
/** Above the threshold of `stallRatio`, which a busy machine alone can reach. */
const LONG_STALL_FACTOR = 2;
/** Of the step's own time. The minimum is several clock ticks, and more than one garbage collection. */
const MAX_DEFERRED_CPU = { ratio: 0.1, minMs: 50 };

/** A paced load depends on its idle time, and a step of few calls has no room for slices. */
export function canSlice({ rate, maxCalls, workload }: Load, latencyMs: number, durationMs: number): boolean {
  const isPaced = rate || maxCalls || getMeanPauseMs(workload) || workload.callsPerSession;
  return !isPaced && MIN_CALLS_PER_SLICE.total * latencyMs < durationMs;
}

/** `allowedMs` is for the work after the last response of each slice, which its rate already includes. */
function hasDeferredWork({ pausedCpuUs, waitedCpuUs, elapsedMs }: ServerSampler, allowedMs: number): boolean {
  const deferredMs = pausedCpuUs / 1000 + Math.max(0, waitedCpuUs / 1000 - allowedMs);
  return deferredMs > Math.max(MAX_DEFERRED_CPU.minMs, MAX_DEFERRED_CPU.ratio * elapsedMs);
}

/** Returns whether this server worked between its slices. */
export async function* runSlices(options: SliceOptions, group: SliceGroup): AsyncGenerator<number, boolean> {
  const { load, drivers, sampler, observationMs } = options;
  const concurrency = getConcurrency(load);
  const minSliceMs =
    MIN_SLICE_MS[sampler.isProcessKnown ? (concurrency > 1 ? 'concurrent' : 'serial') : 'unknownProcess'];
  const minCycleCount = Math.max(MIN_CALLS_PER_SLICE.perWorker, MIN_CALLS_PER_SLICE.total / concurrency);
  let cycleMs = options.latencyMs;
  let sliceCount = 0;
  while (!group.hasDeferredWork && !options.signal.aborted) {
    // A stall outlasts the short slices of the others, so their time observes this server too.
    const sharesObservation = sampler.isProcessKnown && !group.hasStall;
    const durationMs = Math.max(load.durationMs, observationMs / (sharesObservation ? group.size : 1));
    const remainingMs = durationMs - sampler.elapsedMs;
    if (remainingMs <= 0) break;
    yield sampler.elapsedMs / durationMs;

    const plannedMs = Math.max(minSliceMs, minCycleCount * cycleMs);
    // After a stall the rest is contiguous, or stalls that began in the slices of the others would count twice.
    const sliceMs = group.hasStall || group.size === 1 ? remainingMs : Math.min(remainingMs, plannedMs);
    const leadInMs = Math.min(MAX_LEAD_IN_MS, LEAD_IN_RATIO * plannedMs);
    // Until a slice has shown otherwise, concurrent calls may queue.
    const stallMs = getStallThresholdMs(sliceCount === 0 ? cycleMs * concurrency : cycleMs);
    const slice = { durationMs: leadInMs + sliceMs, leadInMs, stallMs };
    const idleTimeoutMs = Math.max(plannedMs, MIN_IDLE_TIMEOUT_MS);
    const { waitedCpuUs } = sampler;
    // Work that a timer started meanwhile would otherwise vanish in the lead-in.
    if (!options.isReference && sliceCount > 0) await sampler.waitUntilIdle(idleTimeoutMs);
    options.onSliceStart();
    sliceCount++;
    const outcomes = await sampler.sampleDuring(() =>
      Promise.all(drivers.map((driver) => driver.runSlice?.(slice))),
    );
    await sampler.waitUntilIdle(idleTimeoutMs);
    if (outcomes.some((outcome) => outcome?.hasEnded !== false)) break;
    const isStalled = outcomes.some(
      (outcome) => Number(outcome?.maxLatencyMs) > LONG_STALL_FACTOR * slice.stallMs,
    );
    // A pause that uses CPU time between two slices delays no call.
    const hasPaused = sampler.waitedCpuUs - waitedCpuUs > 1000 * stallMs;
    cycleMs = Math.max(...outcomes.map((outcome) => Number(outcome?.cycleMs)));
    if (options.isReference) continue;
    group.hasStall ||= (isStalled || hasPaused) && concurrency === 1;
    if (group.size > 1 && hasDeferredWork(sampler, (sliceCount * cycleMs) / concurrency)) {
      group.hasDeferredWork = true;
      return true;
    }
  }
  return false;
}
