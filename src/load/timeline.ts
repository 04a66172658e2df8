import { decodeFromCompressedBase64, encodeIntoCompressedBase64, type Histogram } from 'hdr-histogram-js';
import { MAX_TIMELINE_INTERVALS } from '../common/limits.ts';
import { TimeHistogram, toNanoseconds } from './call-stats.ts';
import type { TimelineInterval } from './shard.ts';

const MIN_INTERVAL_MS = 250;
const SIGNIFICANT_DIGITS = 2;
const MIN_P99_CALLS = 100;

export function getTimelineIntervalMs(durationMs: number): number {
  const factor = durationMs / (MIN_INTERVAL_MS * MAX_TIMELINE_INTERVALS);
  return MIN_INTERVAL_MS * 2 ** Math.max(0, Math.ceil(Math.log2(factor)));
}

function createInterval(index: number): TimelineInterval<Histogram> {
  return { index, ok: 0, failed: 0, maxMs: 0, latency: new TimeHistogram(SIGNIFICANT_DIGITS) };
}

/** Counts each call in the interval in which it ended. Intervals without a call are not stored. */
export class TimelineRecorder {
  readonly intervalMs: number;
  /** When the step would have started, had it run without pauses between its slices. */
  originMs = 0;
  readonly #intervals = [createInterval(0)];
  #current = this.#intervals[0] as TimelineInterval<Histogram>;

  constructor(durationMs: number) {
    this.intervalMs = getTimelineIntervalMs(durationMs);
  }

  /** `latencyMs` is undefined for a lead-in call. */
  recordSuccess(atMs: number, latencyMs: number | undefined): void {
    const interval = this.#getInterval(atMs);
    interval.ok++;
    if (latencyMs === undefined) return;
    interval.latency.recordValue(toNanoseconds(latencyMs));
    if (latencyMs > interval.maxMs) interval.maxMs = latencyMs;
  }

  recordFailure(atMs: number): void {
    this.#getInterval(atMs).failed++;
  }

  encode(): TimelineInterval<string>[] {
    return this.#intervals.map((interval) => ({
      ...interval,
      latency: encodeIntoCompressedBase64(interval.latency),
    }));
  }

  /** The calls from the start of the interval that holds `startMs` until `endMs`. */
  summarizeSince(startMs: number, endMs: number) {
    const firstIndex = Math.max(0, Math.floor(startMs / this.intervalMs));
    const { ok, p50Us, p99Us } = summarizeIntervals(
      this.#intervals.filter(({ index }) => index >= firstIndex),
    );
    return { rate: ok && (1000 * ok) / (endMs - firstIndex * this.intervalMs), p50Us, p99Us };
  }

  #getInterval(atMs: number): TimelineInterval<Histogram> {
    const index = Math.floor((atMs - this.originMs) / this.intervalMs);
    if (index > this.#current.index) {
      this.#current = createInterval(index);
      this.#intervals.push(this.#current);
    }
    return this.#current;
  }
}

export function decodeInterval(interval: TimelineInterval<string>): TimelineInterval<Histogram> {
  return { ...interval, latency: decodeFromCompressedBase64(interval.latency, 64) };
}

/** Adds counts and histograms, over drivers or over adjacent intervals, and then takes the percentiles. */
export function summarizeIntervals(intervals: TimelineInterval<Histogram>[]) {
  const merged = createInterval(0);
  for (const { ok, failed, maxMs, latency } of intervals) {
    merged.ok += ok;
    merged.failed += failed;
    merged.maxMs = Math.max(merged.maxMs, maxMs);
    merged.latency.add(latency);
  }
  const { ok, failed, maxMs, latency } = merged;
  // The histogram rounds up, by up to 1%.
  const readPercentileUs = (percent: number, minCalls: number) =>
    latency.totalCount >= minCalls
      ? Math.min(1000 * maxMs, latency.getValueAtPercentile(percent) / 1000)
      : undefined;
  const p50Us = readPercentileUs(50, 1);
  return { ok, failed, p50Us, p99Us: readPercentileUs(99, MIN_P99_CALLS), maxUs: p50Us && 1000 * maxMs };
}
