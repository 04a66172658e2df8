// The shape of a measure's definition.ts, and the building blocks of its metrics.

import type { Unit } from '../common/units.ts';

export interface MetricDefinition {
  /** The heading of its column in a report. */
  label: string;
  /** Markdown, for its row in docs/measures.md. */
  description: string;
  unit: Unit;
  better: 'lower' | 'higher';
  /** Over rounds. Counts, slopes and differences can be zero or negative, so they have no geometric mean. */
  mean: 'geometric' | 'arithmetic';
  /** Set when the value is this percentile of the calls of all rounds, and not the mean over rounds. */
  pooled?: { percent: number; histogram: 'latency' | 'service' | 'lag' | 'eventDelay' };
  /** Set when each round's value is the median of this histogram. */
  median?: { percent: 50; histogram: 'latency' | 'service' | 'eventDelay' };
  /** In an open loop, the highest recorded service-time percentile that cannot exceed the true value. */
  serviceMetric?: string;
  /** Gated unless `--gate` is given. Keep these few: each one makes the test of the others stricter. */
  isGated?: boolean;
  /** Automatic rounds go on until its 95% interval is within this ratio of its value. */
  precision?: number;
  /** Constant for one build, so the gate decides on a single round. */
  isExact?: boolean;
  /** Recorded only where the platform, the flags or the server allow, so its absence is no regression. */
  isOptional?: boolean;
  /** Differs severalfold between valid rounds, so no round is an outlier. */
  isErratic?: boolean;
  /** Varies far more between rounds than a median, so the gate multiplies its tolerance. */
  isTail?: boolean;
  /** Between 0 and 1, and so is its interval. */
  isProportion?: boolean;
  /** Measured before the first step, so it cannot be part of an objective. */
  isStartup?: boolean;
  /** Derived from times or rates. A metric whose unit is a time or a rate needs no flag. */
  dependsOnMachine?: boolean;
}

export type SettingType =
  | { type: 'integer'; min: number; max?: number }
  /** In milliseconds. */
  | { type: 'duration'; min: 0 | 1 }
  /** In bytes. */
  | { type: 'size'; max: number }
  | { type: 'string' }
  | { type: 'choice'; values: readonly string[] }
  /** A fault, a preset or a combination, with any parameters; `all` and `presets` are expanded. */
  | { type: 'fault' };

export type SettingDefinition = SettingType & {
  /** Its key in the measure's section of the Plan. */
  planKey: string;
  /** One or more distinct values. Numbers are sorted in ascending order. */
  isList?: boolean;
  /** Rejects a list of one value, with this message. */
  singleValueError?: string;
  default?: number | string | readonly (number | string)[];
  /** A top-level key whose value, if the user sets it, takes precedence over `default`. */
  defaultFrom?: 'duration';
  /** A top-level key whose value is both the default and the maximum. */
  cappedBy?: 'rounds';
  /** Sets the value and selects the measure. `name` is in camel case, as in RunOptions. */
  flag?: { name: string; placeholder: string; description: string };
  /** Setting it in a scenario file that lists no `measures` selects the measure. */
  selectsMeasure?: boolean;
  /** Subject to the limit on clients per machine; `sessions` also to the memory of a process per session. */
  counts?: 'clients' | 'sessions';
};

export interface MeasureDefinition {
  /** The heading of its section in a report. */
  title: string;
  summary: string;
  /** Within a round, measures run in ascending order. Those that degrade a server come last. */
  runOrder: number;
  /** Uses the round's warmed server, which is stopped before a measure that starts its own. */
  sharesServer?: boolean;
  /** Runs on all targets of a round at once. It must do all timed work through the environment or the scheduler. */
  isConcurrent?: boolean;
  /** Runs once, after all rounds. */
  runsOnce?: boolean;
  /** The key of its settings in both a scenario and the Plan. */
  section?: string;
  /** By key in the scenario's section. */
  settings?: Record<string, SettingDefinition>;
  /** The params that a threshold may select by, besides `target`. */
  params?: readonly string[];
  /**
   * When a built-in scenario runs it on a user's server: `always`, even at the remote rate limit; `closed-loop`,
   * if the load is not limited to a rate; `local-closed-loop`, if the server is also local. Absent: never.
   */
  userServerDefault?: 'always' | 'closed-loop' | 'local-closed-loop';
  /** Sends no more than `--rate` in any phase. */
  obeysRateLimit?: boolean;
  /** Selecting it requests load, as `--clients` does, which lifts the remote rate limit. */
  liftsRemoteLimit?: boolean;
  /** Runs one closed-loop step for each value of `--clients`. */
  sweepsClients?: boolean;
  /** Every step with a successful call has metrics, so a threshold fails on a step without them. */
  hasMetricsForEveryStep?: boolean;
  /** Failed calls are expected: in every step, or only in the steps without a given param. */
  provokesFailures?: true | { withoutParam: string };
  /** On a reference server it calls dedicated tools instead of the workload. */
  ignoresWorkload?: boolean;
  /** Thresholds on that measure are the objective of this one's search. */
  objectiveMeasure?: string;
  /** Records rows of `result.resilience`, which thresholds select as `verdict`. */
  hasVerdicts?: boolean;
  /** Every metric that it may record, which is also what a threshold may name. */
  metrics: Record<string, MetricDefinition>;
}

export const TIME = { unit: 'us', better: 'lower', mean: 'geometric' } as const;
export const TIME_DIFFERENCE = { unit: 'us', better: 'lower', mean: 'arithmetic' } as const;
export const RATE = { unit: 'calls/s', better: 'higher', mean: 'geometric' } as const;
export const RATIO = { unit: 'ratio', better: 'lower', mean: 'arithmetic' } as const;
export const BYTES = { unit: 'bytes', better: 'lower', mean: 'arithmetic' } as const;
export const COUNT = { unit: 'count', better: 'lower', mean: 'arithmetic' } as const;
export const FAILURE_RATE = {
  ...RATIO,
  label: 'Failed',
  isProportion: true,
  description: 'Failed calls divided by calls sent.',
} as const;

export function definePercentile(
  label: string,
  percent: number,
  histogram: NonNullable<MetricDefinition['pooled']>['histogram'] = 'latency',
): Omit<MetricDefinition, 'description'> {
  return { ...TIME, label, pooled: { percent, histogram }, isTail: percent >= 99 };
}

export function defineMedian(
  label: string,
  histogram: NonNullable<MetricDefinition['median']>['histogram'] = 'latency',
): Omit<MetricDefinition, 'description'> {
  return { ...TIME, label, median: { percent: 50, histogram } };
}
