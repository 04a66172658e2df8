import { createRandom } from '../stats/random.ts';

/** Calls per second. */
export interface RateRange {
  from: number;
  to: number;
}

/** A ramp is judged in this many parts of equal duration. A call belongs to the part in which it was due. */
export const RAMP_SEGMENT_COUNT = 20;

/** The time by which `callRatio` of a ramp's calls are due, as a part of its duration. `slope` is from 0 to 1. */
function toRampTime(callRatio: number, slope: number): number {
  // Solves callRatio = (1 - slope) t + slope t², in the form that is stable for a small slope.
  return callRatio && (2 * callRatio) / (1 - slope + Math.sqrt((1 - slope) ** 2 + 4 * slope * callRatio));
}

/** The number of calls that an open loop sends. */
export function countCalls(rate: number, durationMs: number): number {
  return Math.max(1, Math.round((rate * durationMs) / 1000));
}

/**
 * When each call is due, in milliseconds from the start: Poisson arrivals, given that exactly `rate × duration`
 * of them happen. Those are sorted uniform draws, which can be generated incrementally. With `rampFrom`, the rate rises
 * linearly from that, and `rate` is its mean.
 */
export function* generateSchedule(
  rate: number,
  durationMs: number,
  seed: number,
  rampFrom?: number,
): Generator<number> {
  const random = createRandom(seed);
  let dueMs = 0;
  for (let remaining = countCalls(rate, durationMs); remaining > 0; remaining--) {
    dueMs += (durationMs - dueMs) * (1 - random() ** (1 / remaining));
    yield rampFrom === undefined ? dueMs : durationMs * toRampTime(dueMs / durationMs, 1 - rampFrom / rate);
  }
}
