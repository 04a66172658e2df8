// Estimates the time of rounds, for the budget and for the time left.
import { availableParallelism } from 'node:os';
import { sum } from 'simple-statistics';
import { getTargetPlan } from '../config/load-limits.ts';
import { estimateCallMs, estimateStartMs, estimateStepMs, getObservationMs } from '../harness/durations.ts';
import type { Threshold } from '../results/threshold.ts';
import type { LoadedMeasure } from './round.ts';
import { chooseDurationMs } from './step-size.ts';
import type { ActiveSubject } from './subject.ts';

export interface ScheduledRound {
  round: number;
  measures: LoadedMeasure[];
  subjects: ActiveSubject[];
  openThresholds: Threshold[];
  omitsCostlySteps?: boolean;
}

/** Concurrent warm-ups keep each core busy about this much longer than sequential ones keep one. */
const WARMUP_CONTENTION = 1.3;

/** The start, the warm-up and the observation of the shared servers, which fall to the first measure that uses them. */
function estimateSharedMs({ round, subjects, measures, openThresholds }: ScheduledRound): number {
  const togetherCount = subjects.filter(({ runsAlone }) => !runsAlone).length;
  const isObserved = measures.some(({ hasMetricsForEveryStep }) => hasMetricsForEveryStep);
  return sum(
    subjects.map(({ plan: runPlan, resolved, runsAlone }) => {
      const plan = getTargetPlan(runPlan, resolved.target);
      const groupSize = runsAlone ? 1 : togetherCount;
      const speedup =
        round === 0 && plan.rounds > 1
          ? 1
          : Math.max(1, Math.min(groupSize, availableParallelism()) / WARMUP_CONTENTION);
      const needs = { plan, round, openThresholds, availableMs: plan.maxTimeMs / subjects.length };
      const load = { clients: 1, rate: resolved.target.remoteRateLimit ?? plan.rate };
      const stepMs = Math.max(
        getObservationMs(plan, resolved, round) / (load.rate ? 1 : groupSize),
        chooseDurationMs(needs, resolved, estimateCallMs(resolved), load, ['latency', 'throughput']),
      );
      const isLengthened = isObserved && plan.hasAutomaticDuration;
      const extraMs = isLengthened
        ? estimateStepMs(resolved, stepMs) - estimateStepMs(resolved, plan.durationMs)
        : 0;
      return estimateStartMs(plan, resolved) / speedup + extraMs;
    }),
  );
}

function estimateModelMs(scheduled: ScheduledRound, measure: LoadedMeasure): number {
  const startsServers = measure === scheduled.measures.find(({ sharesServer }) => sharesServer);
  const timesMs = scheduled.subjects.map(({ plan, resolved }) =>
    measure.estimateMs(getTargetPlan(plan, resolved.target), resolved, scheduled.omitsCostlySteps),
  );
  return sum(timesMs) + (startsServers ? estimateSharedMs(scheduled) : 0);
}

export class RunClock {
  readonly #startMs = performance.now();
  /** By measure, how much longer than the model its latest round took. */
  readonly #correctionsMs = new Map<LoadedMeasure, number>();
  /** By measure, in the current round. */
  readonly #spentMs = new Map<LoadedMeasure, number>();
  #running: { measure: LoadedMeasure; startMs: number } | undefined;

  get elapsedMs(): number {
    return performance.now() - this.#startMs;
  }

  estimateRoundMs(scheduled: ScheduledRound): number {
    return sum(scheduled.measures.map((measure) => this.#estimateMeasureMs(scheduled, measure)));
  }

  /** Of the round that is running. */
  estimateRemainingMs(scheduled: ScheduledRound, doneMeasures: Set<LoadedMeasure>): number {
    const getSpentMs = (measure: LoadedMeasure) =>
      (this.#spentMs.get(measure) ?? 0) +
      (this.#running?.measure === measure ? performance.now() - this.#running.startMs : 0);
    const remaining = scheduled.measures.filter((measure) => !doneMeasures.has(measure));
    return sum(
      remaining.map((measure) =>
        Math.max(0, this.#estimateMeasureMs(scheduled, measure) - getSpentMs(measure)),
      ),
    );
  }

  async timeMeasure(measure: LoadedMeasure, run: () => Promise<void>): Promise<void> {
    const startMs = performance.now();
    this.#running = { measure, startMs };
    await run();
    this.#running = undefined;
    this.#spentMs.set(measure, (this.#spentMs.get(measure) ?? 0) + performance.now() - startMs);
  }

  /** Once every target has had `measure`, its time corrects the estimates of later rounds. */
  finishMeasure(scheduled: ScheduledRound, measure: LoadedMeasure): void {
    this.#correctionsMs.set(measure, (this.#spentMs.get(measure) ?? 0) - estimateModelMs(scheduled, measure));
    this.#spentMs.delete(measure);
  }

  #estimateMeasureMs(scheduled: ScheduledRound, measure: LoadedMeasure): number {
    const modelMs = estimateModelMs(scheduled, measure);
    return Math.max(modelMs / 4, modelMs + (this.#correctionsMs.get(measure) ?? 0));
  }
}
