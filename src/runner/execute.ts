import { findBottlenecks } from '../analysis/bottlenecks/index.ts';
import type { Plan } from '../harness/plan.ts';
import { MEASURES } from '../measures/definitions.ts';
import { BRIEF_ROUNDS } from '../measures/measure.ts';
import type { ResultBuilder } from '../results/builder.ts';
import type { Result } from '../results/schema.ts';
import type { Target } from '../targets/target.ts';
import { startResultBuilder } from './header.ts';
import { loadMeasures } from './round.ts';
import { executeSchedule, type RunnerOptions } from './runner.ts';
import type { Schedule } from './schedule.ts';
import { countPrecisionRounds, PRECISION_ROUNDS, planRunRounds } from './stopping.ts';
import type { Subject } from './subject.ts';

export interface ExecuteOptions extends RunnerOptions {
  /** Awaited after every step, and once more at the end. */
  onResult?(result: Result): Promise<void> | void;
  /** A new one by default. */
  builder?: ResultBuilder;
  /** For the files that measures write. */
  directory?: string;
}

/** The schedule of `run`. */
export async function executePlan(plan: Plan, options: ExecuteOptions = {}): Promise<Result> {
  const builder = options.builder ?? (await startResultBuilder(plan));
  const saveRunningResult = async () => options.onResult?.(builder.buildResult('running'));
  const subjects = new Map<string, Subject>();
  const getSubject = (target: Target) =>
    subjects.getOrInsert(target.name, {
      label: target.name,
      target,
      plan,
      builder,
      save: saveRunningResult,
      directory: options.directory,
    });
  const allMeasures = await loadMeasures(plan.measures);
  const defaultRoundCount = plan.hasAutomaticRounds ? BRIEF_ROUNDS : plan.rounds;

  const schedule: Schedule = {
    seed: plan.seed,
    maxTimeMs: plan.maxTimeMs,
    subjects: plan.targets.map(getSubject),
    selectMeasures: (round, openThresholds) =>
      allMeasures.filter(({ name, runsOnce, rounds }) => {
        const roundCount = rounds?.(plan);
        const isOpen = !roundCount && openThresholds.some(({ measure }) => measure === name);
        return !runsOnce && (isOpen || round < (roundCount ?? defaultRoundCount));
      }),
    omitsCostlySteps: (round, openThresholds) =>
      round >= defaultRoundCount && !openThresholds.some(({ measure }) => MEASURES[measure].sweepsClients),
    formatRound: (round) => `round ${round + 1}${plan.hasAutomaticRounds ? '' : `/${plan.rounds}`}`,
    planRounds: (doneCount, budget) => planRunRounds(plan, builder.buildResult('running'), doneCount, budget),
    estimateRoundCount: (roundCount, budget) =>
      plan.hasAutomaticRounds
        ? Math.max(roundCount, countPrecisionRounds(plan, budget, PRECISION_ROUNDS.typical))
        : roundCount,
    singleRounds: allMeasures
      .filter(({ runsOnce }) => runsOnce)
      .map((measure) => ({
        measure,
        subjects: [...plan.targets, ...(measure.extraTargets?.(plan) ?? [])].map(getSubject),
      })),
  };
  const status = await executeSchedule(schedule, options);
  for (const finding of findBottlenecks(builder.buildResult(status))) builder.recordFinding(finding);
  const result = builder.buildResult(status);
  await options.onResult?.(result);
  return result;
}
