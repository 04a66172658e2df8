// How a report presents caveats and bottlenecks. finding-kinds.ts lists every kind of finding.

export interface CaveatDefinition {
  /** Follows a value in a report. A bound is shown as ≥ or ≤ instead, and an outlier widens the interval. */
  mark?: string;
  /** The report's legend for `mark`. */
  note: string;
}

// biome-ignore format: one caveat to a line
const CAVEAT_DEFINITIONS = {
  'at-least': { note: 'A lower bound.' },
  'at-most': { note: 'An upper bound.' },
  'driver-limited': { mark: '†', note: 'The driver was at its limit, so the target may do better.' },
  'core-contention': { mark: '‡', note: 'Driver and server competed for cores.' },
  'emulator-limited': { mark: '~', note: 'The network emulator added more than the requested delay.' },
  'unsettled-warmup': { mark: '°', note: 'The warm-up ended before the figures had settled.' },
  'few-samples': { mark: '§', note: 'Too few calls for this percentile.' },
  'driver-resources': { mark: '¶', note: 'The driver ran short of ports or file descriptors.' },
  rss: { mark: 'ʳ', note: 'Resident memory, which counts shared pages once per process.' },
  'uncollected-garbage': { mark: '≈', note: 'The server could not be made to collect its garbage first.' },
  'outlier-round': { note: 'One round was far from the others; it is included.' },
  'witness-gap': { mark: '¤', note: 'autocannon measured a different rate.' },
  // Of an open loop whose queue grows for as long as the step lasts.
  overloaded: { mark: '↑', note: 'The requested rate was not sustained, so latency grows with the duration.' },
  'latency-growth': { mark: '↗', note: 'Latency was still rising with the calls served.' },
  'failed-calls': { mark: '!', note: 'Over 1% of the calls failed, and the figure leaves them out.' },
};

/** A kind of finding that limits a metric, and is listed in its `caveats`. */
export type CaveatKind = keyof typeof CAVEAT_DEFINITIONS;

export const CAVEATS: ReadonlyMap<string, CaveatDefinition> = new Map(Object.entries(CAVEAT_DEFINITIONS));

/** The causes of a server's speed. A limit on sessions is also a `concurrency-limit`. */
export const BOTTLENECK_TITLES = {
  'blocked-event-loop': 'calls block each other',
  'concurrency-limit': 'a limit on concurrency',
  'process-per-call': 'a process for each call',
  'periodic-stall': 'a periodic stall',
  'latency-growth': 'latency grows with the calls served',
  'cpu-bound': 'CPU time limits the rate',
  'throughput-plateau': 'throughput stops growing',
};
