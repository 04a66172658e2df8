// Turns the intervals that drivers record into a stored timeline, and into the figures of the live view.
import { sum } from 'simple-statistics';
import { MAX_TIMELINE_INTERVALS } from '../common/limits.ts';
import type { Load, RecentCalls, ShardOutcome } from '../load/shard.ts';
import { decodeInterval, getTimelineIntervalMs, summarizeIntervals } from '../load/timeline.ts';
import type { StepTimeline } from '../results/builder.ts';
import { computeCpuRatio, type ServerSample } from './server-sampler.ts';
import type { StepResult } from './step.ts';

/** With several drivers, the percentiles are those of the slowest. */
export interface LiveStats extends RecentCalls {
  target: string;
  /** 1 is one full core. */
  serverCpuRatio?: number;
}

/** The kernel reports CPU time in ticks of 10 ms. */
const MIN_CPU_SPAN_MS = 100;
const LIVE_CPU_SPAN_MS = 1000;

/** Undefined in a closed loop, and while the last calls of an open loop drain. */
function getOfferedRate(
  { rate, rampFrom = rate, durationMs }: Load,
  atMs: number,
  outcomes: ShardOutcome[],
): number | undefined {
  if (rate === undefined || rampFrom === undefined) return undefined;
  if (atMs > Math.min(durationMs, outcomes[0]?.endedEarlyAtMs ?? durationMs)) return undefined;
  return rampFrom + (2 * (rate - rampFrom) * atMs) / durationMs;
}

export function buildTimeline({ load, outcomes, serverSamples: samples }: StepResult): StepTimeline {
  const elapsedMs = Math.max(...outcomes.map(({ elapsedUs }) => elapsedUs / 1000));
  const driverIntervalMs = getTimelineIntervalMs(load.durationMs);
  // A step overruns its duration by its last calls, which may take as long as the timeout.
  const intervalMs = Math.max(driverIntervalMs, getTimelineIntervalMs(elapsedMs));
  const count = Math.min(MAX_TIMELINE_INTERVALS, Math.max(1, Math.ceil(elapsedMs / intervalMs)));
  const groups = Map.groupBy(
    outcomes.flatMap(({ timeline }) => timeline),
    ({ index }) => Math.min(count - 1, Math.floor((index * driverIntervalMs) / intervalMs)),
  );
  const rows = Array.from({ length: count }, (_, index) => {
    const [startMs, endMs] = [index * intervalMs, Math.min(elapsedMs, (index + 1) * intervalMs)];
    const sample = samples.find((candidate) => candidate.elapsedMs >= endMs) ?? samples.at(-1);
    return {
      ...summarizeIntervals((groups.get(index) ?? []).map(decodeInterval)),
      cpuRatio: endMs - startMs >= MIN_CPU_SPAN_MS ? computeCpuRatio(samples, startMs, endMs) : undefined,
      offeredRate: getOfferedRate(load, (startMs + endMs) / 2, outcomes),
      residentBytes: sample?.residentBytes,
    };
  });
  const selectColumn = (field: keyof (typeof rows)[number]) =>
    rows.map((row) => (row[field] === undefined ? null : Number(row[field].toPrecision(4))));
  return {
    intervalUs: intervalMs * 1000,
    elapsedUs: Math.round(elapsedMs * 1000),
    ...(load.rate !== undefined && { offeredRate: selectColumn('offeredRate') }),
    ok: rows.map(({ ok }) => ok),
    failed: rows.map(({ failed }) => failed),
    p50: selectColumn('p50Us'),
    p99: selectColumn('p99Us'),
    max: selectColumn('maxUs'),
    ...(samples.length > 0 && {
      serverCpuRatio: selectColumn('cpuRatio'),
      serverMemoryBytes: selectColumn('residentBytes'),
    }),
  };
}

export function buildLiveStats(target: string, recent: RecentCalls[], samples: ServerSample[]): LiveStats {
  const findMax = (field: 'p50Us' | 'p99Us') =>
    Math.max(...recent.map((calls) => calls[field] ?? 0)) || undefined;
  const endMs = samples.at(-1)?.elapsedMs ?? 0;
  return {
    target,
    rate: sum(recent.map(({ rate }) => rate)),
    p50Us: findMax('p50Us'),
    p99Us: findMax('p99Us'),
    failedCount: sum(recent.map(({ failedCount }) => failedCount)),
    serverCpuRatio: computeCpuRatio(samples, Math.max(0, endMs - LIVE_CPU_SPAN_MS), endMs),
  };
}
