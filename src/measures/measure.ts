import type { TestEnvironment } from '../harness/environment.ts';
import type { Plan } from '../harness/plan.ts';
import type { ResolvedTarget } from '../harness/resolved-target.ts';
import type { Scheduler } from '../harness/scheduler.ts';
import type { StepResult } from '../harness/step.ts';
import type { WarmupResult } from '../harness/warmup.ts';
import type { V8Profile } from '../process/node-flags.ts';
import type { RoundRecorder } from '../results/builder.ts';
import type { Target } from '../targets/target.ts';
import type { MeasureName } from './definitions.ts';

/** A load, as the params of its metrics. */
export type StepParams = { clients: number; inFlight?: number; rate?: number };

/** The server that the measures of one round share, after a warm-up with one client. */
export interface SharedEnvironment {
  environment: TestEnvironment;
  /** Absent if an earlier round has timed it without the warm-ups of other targets. */
  warmup?: WarmupResult;
  /** The latency of the server's first call. */
  firstCallUs?: number;
  /** Extends the warm-up until p99 is stable. Memoized per round. */
  warmTail(): Promise<unknown>;
  /** Measures the workload, for as long as the thresholds on `measures` need. */
  measureStep(params: StepParams, measures: MeasureName[]): Promise<StepResult>;
  /** Runs a closed loop with one client. Memoized per round. */
  measureSingleClient(): Promise<StepResult>;
}

/** One round of one measure on one target. */
export interface MeasureContext<M extends MeasureName = MeasureName> {
  plan: Plan;
  resolved: ResolvedTarget;
  round: number;
  /** Set in the automatic rounds of `run` beyond `BRIEF_ROUNDS`. */
  omitsCostlySteps: boolean;
  signal: AbortSignal;
  recorder: RoundRecorder<M>;
  /** For a measure with `isConcurrent`. */
  scheduler: Scheduler;
  /** Only for a measure with `sharesServer`. */
  getSharedEnvironment(): Promise<SharedEnvironment>;
  /** Stops the shared server, which frees its port and memory. */
  closeSharedEnvironment(): Promise<void>;
  /** Starts a fresh server and fresh drivers, for `await using`. */
  openEnvironment(target: ResolvedTarget, v8Profile?: V8Profile): Promise<TestEnvironment>;
  /** Memoizes `create` for the whole run. An AsyncDisposable value is disposed when the run ends. */
  getSharedResource<T>(key: string, create: () => T | Promise<T>): Promise<T>;
  /** Like `getSharedResource`, with a separate value for each target. */
  getTargetState<T>(key: string, create: () => T | Promise<T>): Promise<T>;
  /** Stores what has been recorded so far. The runner also saves after `run`. */
  save(): Promise<void>;
  /** Into the result's directory, if it has one. */
  writeFiles?(files: { name: string; content: string }[]): Promise<unknown>;
}

/** Enough for an interval. Automatic rounds beyond these repeat only the figures that rankings rest on. */
export const BRIEF_ROUNDS = 3;

/** What run.ts exports as `measure`. */
export interface Measure<M extends MeasureName = MeasureName> {
  /** The number of rounds in which `run` includes it. By default all, or with automatic rounds, `BRIEF_ROUNDS`. */
  rounds?(plan: Plan): number | undefined;
  /** Targets for this measure alone. */
  extraTargets?(plan: Plan): Target[];
  /** The approximate duration without the shared warm-up and observation, until a round has timed it. */
  estimateMs(plan: Plan, resolved: ResolvedTarget, omitsCostlySteps?: boolean): number;
  /** A `MeasureError` becomes an error finding, and the run continues. */
  run(context: MeasureContext<M>): Promise<void>;
}
