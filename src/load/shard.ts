import type { z } from 'zod';
import type { Endpoint } from '../client/endpoint.ts';
import type { FailureKind } from '../client/failure.ts';
import type { SessionDiagnostics } from '../client/transport.ts';
import type { loadSchema, shardSchema } from './shard-schema.ts';

/** One step's load, over all drivers together. */
export type Load = z.infer<typeof loadSchema>;
/** Plain data: a load, its endpoint, and this driver's partition of it. */
export type Shard = z.infer<typeof shardSchema> & { endpoint: Endpoint };

/** Clients are assigned round-robin, so the counts differ by at most one and sum to `clients`. */
export function countPartitionClients(clients: number, { index, count }: Shard['partition']): number {
  return Math.max(0, Math.ceil((clients - index) / count));
}

export type HistogramName =
  'latency' | 'service' | 'lag' | 'connect' | 'firstEvent' | 'eventDelay' | 'accept';

export interface Failure {
  kind: FailureKind;
  message: string;
}

export interface ProbeFailure extends Failure {
  /** On the probed client. Absent if none of its calls had succeeded. */
  sinceLastSuccessMs?: number;
}

/** The outcomes of one call, flow or step. `H` is a histogram of nanoseconds, encoded or not. */
export interface CallStats<H> {
  sent: number;
  ok: number;
  unfinished: number;
  failed: Partial<Record<FailureKind, number>>;
  /** The first message of each kind. */
  examples: Partial<Record<FailureKind, string>>;
  /** Successes per second. */
  rate: number;
  /** Progress events that arrived for successful calls. */
  events: number;
  /** The `tasks/get` requests of successful tasks. */
  pollCount?: number;
  histograms: Partial<Record<HistogramName, H>>;
}

export interface PrepareOutcome {
  /** The stdio servers of all this driver's clients. */
  pids: number[];
  openClientCount: number;
  /** Handshakes that failed, whether or not a retry succeeded. */
  failedOpenCount: number;
  firstFailure?: Failure;
  /** Every client is open. */
  isReady: boolean;
}

export interface TimelineInterval<H> {
  index: number;
  ok: number;
  failed: number;
  maxMs: number;
  latency: H;
}

/** About the last second of a running step. */
export interface RecentCalls {
  rate: number;
  p50Us?: number;
  p99Us?: number;
  /** Since the start of the step. */
  failedCount: number;
}

/** A part of a closed-loop step. */
export interface Slice {
  /** Includes `leadInMs`. */
  durationMs: number;
  /** Calls sent this early find cold caches and empty queues, so they are counted and checked but not timed. */
  leadInMs: number;
  /** A lead-in call that takes longer is timed anyway: the server may have stalled during another target's slice. */
  stallMs: number;
}

export interface SliceOutcome {
  /** The mean time from one timed call of a client to its next. */
  cycleMs: number;
  /** The slowest call of the step so far. */
  maxLatencyMs: number;
  /** A client lost its session, or the shard was halted. */
  hasEnded: boolean;
}

/** One ended call, flow or step, for the call log. `rowIndex` is into `listRowParams`. */
export type CallRecord = [
  endedAtEpochMs: number,
  rowIndex: number,
  outcome: FailureKind | 'ok',
  latencyMs: number,
];

export interface SegmentReading {
  /** Until `hasEnded`, every figure is a lower bound: a call in flight has the latency that it has reached at least. */
  callStatsList: CallStats<string>[];
  hasEnded: boolean;
}

export interface ShardOutcome {
  /** Ramp only: `callStatsList` again, for each segment. */
  segments?: CallStats<string>[][];
  /** When `endLoad` was called, from the start of the load. */
  endedEarlyAtMs?: number;
  /** Those that `takeCallRecords` has not returned. */
  callRecords?: CallRecord[];
  /** In the order of `listRowParams`. */
  callStatsList: CallStats<string>[];
  elapsedUs: number;
  timeline: TimelineInterval<string>[];
  /** Open loop only: from the first successful response to the last. */
  responseSpanMs?: number;
  cpuUs: number;
  /** The fraction of the time that the driver's event loop was busy. */
  utilization: number;
  /** Why a client had to stop, if one did: its process exited, or its stream ended. */
  lost?: Failure;
  /** The first handshake that failed when `callsPerSession` replaced a session. */
  renewalFailure?: Failure;
  /** The clients whose notification stream was refused, or closed at once. */
  refusedStreams: { count: number; firstMessage?: string };
  /** When each progress event of one call arrived, counted from its send. */
  arrivalsUs: number[];
  diagnostics: Pick<SessionDiagnostics, 'noiseLines' | 'firstNoise' | 'resumptions'>;
}

/** A process that generates load, on this machine or another. Its clients stay open from shard to shard. */
export interface Driver {
  /** Names a remote worker, whose metrics are then also recorded separately. */
  label?: string;
  /** Its process, if that is on this machine. */
  pid?: number;
  /** Opens the clients that the shard needs and that are not open yet. */
  prepare(shard: Shard): Promise<PrepareOutcome>;
  /** Runs the shard last prepared. After `runSlice` it sends nothing more, and returns the outcome of the slices. */
  run(): Promise<ShardOutcome>;
  /** Absent on a remote worker. */
  runSlice?(slice: Slice): Promise<SliceOutcome>;
  /** Undefined between steps. */
  readRecentCalls(): Promise<RecentCalls | undefined>;
  /** Removes and returns the records of the running shard. */
  takeCallRecords(): Promise<CallRecord[]>;
  /** Of the running ramp. Undefined until all the calls of that segment have been sent. */
  readSegment(index: number): Promise<SegmentReading | undefined>;
  /** Ends the running open loop early. Its calls in flight run until their outcomes. */
  endLoad(): Promise<void>;
  /**
   * Undefined unless the server is down. Always reports a stdio server that has exited. With `sendsCalls`, also sends
   * the calls of the shard last prepared.
   */
  probe(sendsCalls: boolean): Promise<ProbeFailure | undefined>;
  /** Closes idle connections. With `collect`, forces a reference server's GC and returns its used heap in bytes. */
  closeIdleConnections(collect: boolean): Promise<number | undefined>;
  /**
   * Also ends a running shard: its flows finish, and its other calls in flight count as unfinished. Returns the first
   * failure of a session's `teardown` since the last call.
   */
  closeClients(): Promise<Failure | undefined>;
  /** Closes the clients, then ends the driver. */
  stop(): Promise<void>;
}
