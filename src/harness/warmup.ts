import { availableParallelism } from 'node:os';
import { median, sum } from 'simple-statistics';
import { getTransport } from '../client/transports/definitions.ts';
import type { Load } from '../load/shard.ts';
import { getMeanPauseMs } from '../load/workload/entries.ts';
import { getTargetProperties } from '../targets/target.ts';
import type { Plan } from './plan.ts';
import type { ResolvedTarget } from './resolved-target.ts';
import { getConcurrency, readPercentileUs, type StepResult } from './step.ts';

export interface WarmupWindow {
  medianUs: number;
  /** Successful calls per server process. */
  calls: number;
}

/** A JIT compiler optimises code after thousands of executions, and until then the curve can look flat. */
export interface WarmupMinimum {
  calls: number;
  /** The minimum is waived if no window's median is below this. A cold SDK alone can take 5 ms on a slow machine. */
  waivedFromUs: number;
}

export interface WarmupLimits {
  minimum?: WarmupMinimum;
  maxWindows?: number;
  /** Lowers the plan's cap on an automatic warm-up. */
  capMs?: number;
  /** The latency of the call just before, which for a slow tool counts as a window. */
  previousUs?: number;
}

export interface WarmupResult {
  elapsedUs: number;
  /** The end of each window, and its median latency. */
  curve: [elapsedUs: number, medianUs: number][];
  /** False if an automatic warm-up reached its cap while latency was still falling. */
  isSettled: boolean;
  /** Whether other targets were warmed at the same time, which lengthens it and its calls. */
  isConcurrent: boolean;
}

const WINDOW_MS = 125;
const MIN_WINDOWS = 6;
/** Windows with no successful call. The measured step then reports the cause. */
const MAX_FAILED_WINDOWS = 2;
const STEADY_TOLERANCE = 0.04;
/** Of `--max-time`, for one automatic warm-up. */
const MAX_BUDGET_RATIO = 0.2;
/** A total decrease in latency by this ratio indicates a JIT compiler. */
const JIT_DECREASE_RATIO = 0.25;

/** Above this latency, CPU affinity has no measurable effect. */
export const FAST_CALL_US = 1000;
/** No compiler changes a call this slow, so two equal windows end its warm-up. */
export const SLOW_TOOL_US = 100_000;
const SLOW_TOOL_TOLERANCE = 0.1;

export const CALL_MINIMUM: WarmupMinimum = { calls: 4000, waivedFromUs: 10_000 };
/** With early optimisation. Further calls change neither p50 nor p99. */
export const REFERENCE_MINIMUM: WarmupMinimum = { ...CALL_MINIMUM, calls: 2500 };
/** With early optimisation, this settles the median but not the tail. */
export const BRIEF_MINIMUM: WarmupMinimum = { ...CALL_MINIMUM, calls: 1500 };
/** For the second warm-up of a server without early optimisation. */
export const TAIL_MINIMUM: WarmupMinimum = { ...CALL_MINIMUM, calls: 16_000 };
/** A handshake runs code that no call has run. */
const HANDSHAKE_MINIMUM: WarmupMinimum = { calls: 2500, waivedFromUs: 20_000 };
const REFERENCE_HANDSHAKE_MINIMUM: WarmupMinimum = { ...HANDSHAKE_MINIMUM, calls: 900 };

/** A bridge, or a reference server's `echo`, is slow only while it is cold, which on a slow machine can exceed the waiver. */
const FAST_TOOL_WAIVER_FACTOR = 5;

/** The latency from which `minimum` is waived on this target. */
export function getWaiverUs({ waivedFromUs }: WarmupMinimum, { target, workload }: ResolvedTarget): number {
  const { bridge, isDisposable } = getTargetProperties(target);
  const isEcho = isDisposable && !target.network && workload.calls.every(({ label }) => label === 'echo');
  return bridge || isEcho ? FAST_TOOL_WAIVER_FACTOR * waivedFromUs : waivedFromUs;
}

const getMedianUs = (windows: WarmupWindow[]) => median(windows.map(({ medianUs }) => medianUs));

/**
 * The relative decrease in latency from the second-last quarter of the windows to the last. The curve has plateaus,
 * so the compared span must grow with the time that the server has needed.
 */
function computeRecentDecrease(windows: WarmupWindow[]): number {
  const span = Math.max(MIN_WINDOWS / 2, Math.floor(windows.length / 4));
  return 1 - getMedianUs(windows.slice(-span)) / getMedianUs(windows.slice(-2 * span, -span));
}

function isBelowMinimum(windows: WarmupWindow[], minimum?: WarmupMinimum): boolean {
  if (!minimum || sum(windows.map(({ calls }) => calls)) >= minimum.calls) return false;
  return windows.some(({ medianUs }) => medianUs < minimum.waivedFromUs);
}

export function isSlowAndSteady(previousUs: number | undefined, latestUs: number | undefined): boolean {
  if (previousUs === undefined || latestUs === undefined) return false;
  return latestUs >= SLOW_TOOL_US && previousUs <= latestUs * (1 + SLOW_TOOL_TOLERANCE);
}

export function isSteady(windows: WarmupWindow[], minimum?: WarmupMinimum): boolean {
  return (
    windows.length >= MIN_WINDOWS &&
    !isBelowMinimum(windows, minimum) &&
    computeRecentDecrease(windows) <= STEADY_TOLERANCE
  );
}

/** Whether a finished warm-up was still decreasing by more than noise, or ended on a plateau before its minimum. */
export function isUnsettled(windows: WarmupWindow[], minimum?: WarmupMinimum): boolean {
  if (windows.length < MIN_WINDOWS) return false;
  const span = MIN_WINDOWS / 2;
  const totalDecrease = 1 - getMedianUs(windows.slice(-span)) / getMedianUs(windows.slice(0, span));
  return (
    computeRecentDecrease(windows) > 2 * STEADY_TOLERANCE ||
    (totalDecrease > JIT_DECREASE_RATIO && isBelowMinimum(windows, minimum))
  );
}

/** Undefined when `rate`, `maxCalls` or `thinkTimeMs` limits the load, since the minimum may be unreachable. */
export function getWarmupMinimum(
  { rate, maxCalls, workload }: Load,
  resolved: ResolvedTarget,
): WarmupMinimum | undefined {
  if (rate || maxCalls || getMeanPauseMs(workload)) return undefined;
  const { v8Flags } = getTargetProperties(resolved.target);
  if (!workload.callsPerSession) return v8Flags ? REFERENCE_MINIMUM : CALL_MINIMUM;
  // Each new process starts cold, however long the warm-up is.
  if (getTransport(resolved).processPerSession) return undefined;
  return v8Flags ? REFERENCE_HANDSHAKE_MINIMUM : HANDSHAKE_MINIMUM;
}

/** What a warm-up needs of its test environment. */
export interface WarmupSubject {
  resolved: ResolvedTarget;
  /** The number of targets that are warmed at the same time. */
  targetCount: number;
  /** The emulated round trip, if the windows run without it. */
  omittedUs?: number;
  runWindow(durationMs: number, maxCalls?: number): Promise<StepResult>;
}

/** Runs windows of `load` for the plan's warm-up time: by default, until latency stops decreasing. */
export async function runWarmup(
  { warmupMs, warmupCapMs, maxTimeMs }: Plan,
  { resolved, targetCount, runWindow, omittedUs = 0 }: WarmupSubject,
  load: Load,
  limits: WarmupLimits,
): Promise<WarmupResult> {
  const { maxWindows = Number.POSITIVE_INFINITY, capMs = warmupCapMs, previousUs } = limits;
  const required = resolved.isInterpreted ? undefined : (limits.minimum ?? getWarmupMinimum(load, resolved));
  const minimum = required && { ...required, waivedFromUs: getWaiverUs(required, resolved) };
  const isAutomatic = warmupMs === 'auto' && resolved.target.remoteRateLimit === undefined;
  // Concurrent warm-ups share the cores, so each needs more time for the same work.
  const contention = Math.max(1, targetCount / availableParallelism());
  const automaticMs = Math.min(contention * Math.min(warmupCapMs, capMs), MAX_BUDGET_RATIO * maxTimeMs);
  const limitMs = warmupMs !== 'auto' ? contention * warmupMs : isAutomatic ? automaticMs : WINDOW_MS;
  const { bridge } = getTargetProperties(resolved.target);
  const processCount =
    getTransport(resolved).processPerSession || bridge?.processPer === 'session' ? load.clients : 1;
  const startMs = performance.now();
  const getElapsedMs = () => performance.now() - startMs;
  const isCounted =
    isAutomatic &&
    targetCount > 1 &&
    getTargetProperties(resolved.target).v8Flags &&
    !resolved.target.network &&
    Number(resolved.minMedianUs) < getWaiverUs(CALL_MINIMUM, resolved);
  // The other warm-ups hide the trend of the latency, and the calls that a reference server needs are known.
  if (isCounted && minimum) {
    const callCount = minimum.calls * processCount;
    const { total } = await runWindow(limitMs, Math.ceil(callCount / getConcurrency(load)));
    const elapsedUs = getElapsedMs() * 1000;
    return { elapsedUs, curve: [], isSettled: total.sent >= callCount, isConcurrent: true };
  }
  const windows: (WarmupWindow & { endUs: number })[] = [];
  let failedWindowCount = 0;
  while (getElapsedMs() < limitMs && windows.length < maxWindows && failedWindowCount < MAX_FAILED_WINDOWS) {
    const { ok, sent, histograms } = (await runWindow(Math.min(WINDOW_MS, limitMs - getElapsedMs()))).total;
    const { connect, latency, service = latency } = histograms;
    const histogram = (load.workload.callsPerSession === 1 && connect) || service;
    const endUs = Math.round(getElapsedMs() * 1000);
    if (histogram)
      windows.push({ endUs, medianUs: readPercentileUs(histogram, 50), calls: ok / processCount });
    else if (sent > 0) failedWindowCount++;
    const medianUs = windows.at(-1)?.medianUs;
    if (medianUs) resolved.minMedianUs = Math.min(medianUs + omittedUs, resolved.minMedianUs ?? Infinity);
    if (!isAutomatic) continue;
    if (isSteady(windows, minimum)) break;
    const isSlowTool = resolved.probeLatencyUs >= SLOW_TOOL_US;
    if (isSlowTool && isSlowAndSteady(windows.at(-2)?.medianUs ?? previousUs, medianUs)) break;
  }
  return {
    elapsedUs: getElapsedMs() * 1000,
    curve: windows.map(({ endUs, medianUs }) => [endUs, medianUs]),
    isSettled: !(isAutomatic && isUnsettled(windows, minimum)),
    isConcurrent: targetCount > 1,
  };
}
