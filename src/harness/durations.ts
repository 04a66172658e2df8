import { getTargetProperties } from '../targets/target.ts';
import type { Plan } from './plan.ts';
import type { ResolvedTarget } from './resolved-target.ts';
import { CALL_MINIMUM, SLOW_TOOL_US, TAIL_MINIMUM } from './warmup.ts';

/** An automatic run has at least this many rounds, if `--max-time` allows. */
export const MIN_ROUNDS = 2;
/** Calls are correlated in time, so no count of them replaces this. A pause every 5 s shows in each of two rounds. */
const OBSERVATION_MS = 15_000;
/** Reached by one long stall or by short ones in two rounds. */
export const RECURRING_STALL_SCORE = 2;
/** Of `--max-time`. */
const MAX_OBSERVATION_RATIO = 0.4;
const MIN_WARMUP_MS = 800;
/** Warm calls take about this part of the time of the cold ones that estimates are made from. */
const WARMUP_SPEEDUP = { first: 0.8, later: 0.5 };
/** The time to compile a server grows with its code, as does the time to load it. */
const COMPILE_TO_START_RATIO = 6;
const MAX_TAIL_WARMUP_CALL_MS = 2;
/** The preflight's calls are cold, and take several times as long as later ones. */
const COUNTED_MAX_COLD_CALL_MS = 30;
/** A reference server's warm-up is a fixed amount of work, so it scales with the machine as its preflight does. */
const REFERENCE_WARMUP_TO_START_RATIO = 3.5;

/** The time for which one step of `round` observes a user's server. 0 if the step's duration suffices. */
export function getObservationMs(plan: Plan, resolved: ResolvedTarget, round: number): number {
  const hasStalls = Number(resolved.stallScore) >= RECURRING_STALL_SCORE;
  const isNeeded = round < MIN_ROUNDS || hasStalls;
  if (!isNeeded || !plan.hasAutomaticDuration || resolved.target.kind === 'reference') return 0;
  const totalMs = Math.min(OBSERVATION_MS, (MAX_OBSERVATION_RATIO * plan.maxTimeMs) / plan.targets.length);
  // A period shows only between the stalls of one step, and the second round may be the last.
  return hasStalls && round === 1 ? totalMs : totalMs / Math.min(MIN_ROUNDS, plan.rounds);
}

export function estimateCallMs({ minMedianUs, probeLatencyUs }: ResolvedTarget): number {
  return (minMedianUs ?? probeLatencyUs) / 1000;
}

/** A step ends with its last call. */
export function estimateStepMs(resolved: ResolvedTarget, durationMs: number): number {
  const callMs = Math.max(1, estimateCallMs(resolved));
  return Math.ceil(durationMs / callMs) * callMs;
}

function hasCompiler(plan: Plan, resolved: ResolvedTarget): boolean {
  const isFast = estimateCallMs(resolved) < CALL_MINIMUM.waivedFromUs / 1000;
  return (
    plan.warmupMs === 'auto' &&
    isFast &&
    !resolved.isInterpreted &&
    !getTargetProperties(resolved.target).rateLimit
  );
}

/** Whether the server is warmed once, under its peak load, with a fixed count of calls. */
export function hasCountedWarmup(plan: Plan, resolved: ResolvedTarget): boolean {
  const isFast = estimateCallMs(resolved) < COUNTED_MAX_COLD_CALL_MS;
  return plan.warmupMs === 'auto' && isFast && Boolean(getTargetProperties(resolved.target).v8Flags);
}

function clampWarmupMs({ warmupCapMs }: Plan, timeMs: number): number {
  return Math.min(warmupCapMs, Math.max(MIN_WARMUP_MS, timeMs));
}

/** For a further load on a server that is warm. */
export function estimateRewarmMs(plan: Plan, resolved: ResolvedTarget): number {
  const callMs = estimateCallMs(resolved);
  if (hasCountedWarmup(plan, resolved)) return 0;
  if (hasCompiler(plan, resolved))
    return clampWarmupMs(plan, CALL_MINIMUM.calls * callMs * WARMUP_SPEEDUP.later);
  if (plan.warmupMs !== 'auto') return plan.warmupMs;
  return Math.min(resolved.probeLatencyUs, 1000 * callMs) >= SLOW_TOOL_US ? 0 : MIN_WARMUP_MS;
}

/** For starting the round's server, its first call, and its warm-up. */
export function estimateStartMs(plan: Plan, resolved: ResolvedTarget): number {
  const { preflightMs } = resolved;
  if (hasCountedWarmup(plan, resolved)) return (1 + REFERENCE_WARMUP_TO_START_RATIO) * preflightMs;
  if (!hasCompiler(plan, resolved)) return preflightMs + estimateRewarmMs(plan, resolved);
  const callMs = estimateCallMs(resolved);
  const firstMs = Math.max(
    COMPILE_TO_START_RATIO * preflightMs,
    CALL_MINIMUM.calls * callMs * WARMUP_SPEEDUP.first,
  );
  const hasTail = callMs < MAX_TAIL_WARMUP_CALL_MS;
  const tailMs = hasTail ? clampWarmupMs(plan, TAIL_MINIMUM.calls * callMs * WARMUP_SPEEDUP.later) : 0;
  return preflightMs + clampWarmupMs(plan, firstMs) + tailMs;
}
