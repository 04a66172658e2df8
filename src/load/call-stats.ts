import {
  decodeFromCompressedBase64,
  encodeIntoCompressedBase64,
  Float64Histogram,
  type Histogram,
} from 'hdr-histogram-js';
import type { CallFailure } from '../client/failure.ts';
import type { Call } from '../client/transport.ts';
import type { CallStats, HistogramName } from './shard.ts';

const NS_PER_MS = 1e6;
const MINUTE_NS = 60e9;

const POWERS_OF_TWO = Array.from({ length: 64 }, (_, exponent) => 2 ** exponent);

/** Of nanoseconds. It resizes for values above one minute, so none is clamped. */
export class TimeHistogram extends Float64Histogram {
  constructor(significantDigits: 2 | 3 = 3) {
    super(1, MINUTE_NS, significantDigits);
    this.autoResize = true;
  }

  /** The library calls `Math.pow` here, which costs 5% of the driver's CPU per call on stdio. */
  override getSubBucketIndex(value: number, bucketIndex: number): number {
    return Math.floor(value / Number(POWERS_OF_TWO[bucketIndex]));
  }
}

export function createCallStats<H>(): CallStats<H> {
  return { sent: 0, ok: 0, unfinished: 0, failed: {}, examples: {}, rate: 0, events: 0, histograms: {} };
}

export function recordTime({ histograms }: CallStats<Histogram>, name: HistogramName, timeMs: number): void {
  histograms[name] ??= new TimeHistogram();
  histograms[name].recordValue(toNanoseconds(timeMs));
}

export function recordTask(
  callStats: CallStats<Histogram>,
  { acceptMs, pollCount }: NonNullable<Call['taskStats']>,
): void {
  recordTime(callStats, 'accept', acceptMs);
  callStats.pollCount = (callStats.pollCount ?? 0) + pollCount;
}

export function toNanoseconds(timeMs: number): number {
  return Math.max(1, Math.round(timeMs * NS_PER_MS));
}

export function recordFailure(callStats: CallStats<Histogram>, { kind, message }: CallFailure): void {
  callStats.failed[kind] = (callStats.failed[kind] ?? 0) + 1;
  callStats.examples[kind] ??= message;
}

export function encodeCallStats(callStats: CallStats<Histogram>): CallStats<string> {
  const encoded = listEntries(callStats.histograms).map(([name, histogram]) => [
    name,
    encodeIntoCompressedBase64(histogram),
  ]);
  return { ...callStats, histograms: Object.fromEntries(encoded) };
}

/** Adds counts and histograms, which is exact. Percentiles are taken afterwards, never averaged. */
export function mergeCallStats(callStatsList: CallStats<string>[]): CallStats<Histogram> {
  const sum = createCallStats<Histogram>();
  for (const callStats of callStatsList) {
    for (const field of ['sent', 'ok', 'unfinished', 'rate', 'events'] as const)
      sum[field] += callStats[field];
    for (const [kind, count] of listEntries(callStats.failed))
      sum.failed[kind] = (sum.failed[kind] ?? 0) + count;
    if (callStats.pollCount) sum.pollCount = (sum.pollCount ?? 0) + callStats.pollCount;
    sum.examples = { ...callStats.examples, ...sum.examples };
    for (const [name, encoded] of listEntries(callStats.histograms)) {
      sum.histograms[name] ??= new TimeHistogram();
      sum.histograms[name].add(decodeFromCompressedBase64(encoded, 64));
    }
  }
  return sum;
}

function listEntries<K extends string, V>(record: Partial<Record<K, V>>): [K, V][] {
  return Object.entries(record) as [K, V][];
}
