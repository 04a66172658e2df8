import type { Histogram } from 'hdr-histogram-js';
import type { FailureKind } from '../client/failure.ts';
import type { ServerDownError } from '../common/errors.ts';
import { formatQuantity } from '../common/units.ts';
import { mergeCallStats } from '../load/call-stats.ts';
import type { CallStats, Driver, HistogramName, Load, ShardOutcome } from '../load/shard.ts';
import { listRowParams } from '../load/workload/entries.ts';
import { getPercentileUs, sumAbove } from '../results/histogram.ts';
import { countTimeouts } from '../results/identity.ts';
import type { Params } from '../results/schema.ts';
import type { ServerSample } from './server-sampler.ts';

/** The outcome of one load, merged over all drivers. */
export interface StepResult {
  load: Load;
  timeoutMs: number;
  total: CallStats<Histogram>;
  /** The same calls again, by tool of a mix, by flow and step, and by remote worker. */
  parts: { params: Params; callStats: CallStats<Histogram> }[];
  /** One for each driver that had clients. */
  outcomes: ShardOutcome[];
  /** Absent when the server's processes are not known. */
  serverCpuUs?: number;
  serverCpuUnavailableReason?: string;
  /** The processes that the server started and reaped. 0 if its own are unknown. */
  serverChildCount: number;
  /** The utilisation of this machine's cores, by all processes. */
  machineBusyRatio: number;
  /** How the network emulator fell behind, if it did. */
  emulatorLimit?: string;
  /** Empty when the server's CPU time is unknown. */
  serverSamples: ServerSample[];
  /** The server worked between its slices, so the step ran contiguously instead. */
  hasDeferredWork?: boolean;
  /** False after an automatic warm-up that reached its cap. */
  isWarmupSettled: boolean;
  /** In a list or a ramp of rates. */
  objectiveFailedAtUs?: number;
  /** Set if the server exited or stopped responding. */
  serverDown?: ServerDownError;
}

export function mergeOutcomes<Outcome extends Pick<ShardOutcome, 'callStatsList'>>(
  load: Load,
  drivers: Driver[],
  outcomes: Outcome[],
) {
  const { workload } = load;
  const rows = listRowParams(workload);
  const byRow = (rows.length > 1 ? rows : []).map((params, index) => ({
    params,
    callStats: mergeCallStats(outcomes.flatMap(({ callStatsList }) => callStatsList[index] ?? [])),
  }));
  // The steps of a flow are in no total, where the flow counts once.
  const entryRows = outcomes.map(({ callStatsList }) => callStatsList.slice(0, workload.calls.length));
  const byWorker = drivers.flatMap(({ label }, index) =>
    label === undefined
      ? []
      : { params: { worker: label }, callStats: mergeCallStats(entryRows[index] ?? []) },
  );
  return { load, outcomes, total: mergeCallStats(entryRows.flat()), parts: [...byRow, ...byWorker] };
}

/** Adds to `step` the failed calls and the slowest call of the step that it replaces, so that no threshold misses them. */
export function carryOverViolations(replaced: StepResult, step: StepResult): StepResult {
  const listRows = ({ total, parts }: StepResult) => [total, ...parts.map(({ callStats }) => callStats)];
  const replacedRows = listRows(replaced);
  for (const [index, row] of listRows(step).entries()) {
    const { failed = {}, examples, histograms } = replacedRows[index] ?? {};
    for (const [kind, count] of Object.entries(failed) as [FailureKind, number][]) {
      row.failed[kind] = (row.failed[kind] ?? 0) + count;
      row.sent += count;
    }
    row.examples = { ...examples, ...row.examples };
    const maxNs = histograms?.latency?.maxValue ?? 0;
    if (maxNs > Number(row.histograms.latency?.maxValue)) row.histograms.latency?.recordValue(maxNs);
  }
  return step;
}

export interface Percentile {
  valueUs: number;
  /** It falls among the calls that timed out, so the value is the timeout, and a lower bound. */
  atLeast: boolean;
}

/**
 * The nearest-rank percentile of the successes in `callStats`. Calls that timed out record no latency, but rank
 * above every success: leaving them out would make a server look faster the more calls it dropped.
 */
export function getLatencyPercentile(
  callStats: CallStats<Histogram>,
  percent: number,
  timeoutMs: number,
  name: HistogramName = 'latency',
): Percentile | undefined {
  const histogram = callStats.histograms[name];
  if (!histogram) return undefined;
  const valueUs = getPercentileUs(histogram, percent, countTimeouts(callStats));
  return { valueUs: valueUs ?? timeoutMs * 1000, atLeast: valueUs === undefined };
}

export function readPercentileUs(histogram: Histogram, percent: number): number {
  return histogram.getValueAtPercentile(percent) / 1000;
}

export function describeLoad({ clients, inFlight, rate, rampFrom, workload }: Partial<Load>): string {
  if (workload?.fanOut) return `With ${workload.fanOut.subscriberCount} subscriber(s)`;
  if (rampFrom !== undefined) return 'During the ramp';
  if (rate !== undefined) return `At ${formatQuantity(rate, 'calls/s')}`;
  return inFlight ? `With ${inFlight} calls in flight` : `With ${clients} client${clients === 1 ? '' : 's'}`;
}

export function getConcurrency({ clients, inFlight = 1 }: Pick<Load, 'clients' | 'inFlight'>): number {
  return clients * inFlight;
}

/** A call that takes longer is a stall. */
export function getStallThresholdMs(medianMs: number): number {
  return Math.max(50, 10 * medianMs);
}

/**
 * The part of the step's time that was spent in stalled calls. In an open loop, where calls overlap and are due at
 * random times, that is the part of the calls that stalled.
 */
export function computeStallRatio({ total, load, outcomes, timeoutMs }: StepResult): number | undefined {
  const { latency } = total.histograms;
  if (!latency) return undefined;
  const stalls = sumAbove(latency, 1000 * getStallThresholdMs(readPercentileUs(latency, 50) / 1000));
  const timeoutCount = countTimeouts(total);
  if (load.rate) return (stalls.count + timeoutCount) / (latency.totalCount + timeoutCount);
  const workerUs = getConcurrency(load) * Math.max(...outcomes.map(({ elapsedUs }) => elapsedUs));
  return Math.min(1, (stalls.totalUs + timeoutCount * timeoutMs * 1000) / workerUs);
}
