// Lengthens the steps of a round until they can show what its thresholds need.
import { getAllowedRatio, STOP_LEVEL } from '../analysis/evidence.ts';
import { isOverloaded } from '../harness/caveats.ts';
import { getObservationMs, MIN_ROUNDS, RECURRING_STALL_SCORE } from '../harness/durations.ts';
import { type TestEnvironment, throwIfStepFailed } from '../harness/environment.ts';
import type { Plan } from '../harness/plan.ts';
import type { ResolvedTarget } from '../harness/resolved-target.ts';
import { carryOverViolations, computeStallRatio, getConcurrency, type StepResult } from '../harness/step.ts';
import { getMeanPauseMs, listSteps } from '../load/workload/entries.ts';
import type { Workload } from '../load/workload/schema.ts';
import type { MeasureName } from '../measures/definitions.ts';
import type { StepParams } from '../measures/measure.ts';
import { matchesParams, matchesTarget, PASS_LEVEL, type Threshold } from '../results/threshold.ts';
import { countNeededTrials } from '../stats/binomial.ts';

export interface EvidenceNeeds {
  plan: Plan;
  round: number;
  /** Those that earlier rounds have not settled. */
  openThresholds: Threshold[];
  /** What is left of `--max-time` for each target. */
  availableMs: number;
}

/** A median needs this many calls, for which a slow tool gets up to this long. */
const MEDIAN_MINIMUM = { calls: 20, maxMs: 3000 };
/** Behind an emulated network, so that a client's rate does not rest on one call. */
const MIN_ROUND_TRIPS = 5;
/**
 * The ratio of two transports drifts with the state of the machine, by far more than it differs between two fresh
 * processes. So time in the step that rankings rest on narrows their intervals more cheaply than further rounds do.
 */
const COMPARED_STEP_FACTOR = 2.5;
/** Leaves time for starts and warm-ups. */
const MAX_BUDGET_RATIO = 0.8;
/** For calls that take longer on average than their median. */
const CALL_COUNT_MARGIN = 1.1;
/** Longer than a busy machine delays a call. */
const LONG_STALL_NS = 100e6;
/** Of a server that handles its calls serially. */
const MAX_SAFE_UTILISATION = 0.5;

/** The smallest part of the workload's calls that `threshold` judges on its own. */
function getCallRatio({ where }: Threshold, { calls }: Workload): number {
  const weights = calls
    .filter((entry) => entry.label === (where.flow ?? entry.label))
    .filter((entry) => listSteps(entry).some(({ label }) => label === (where.tool ?? label)))
    .map(({ weight }) => weight);
  return Math.min(...weights) / calls.reduce((total, { weight }) => total + weight, 0);
}

export function chooseDurationMs(
  { plan, round, openThresholds, availableMs }: EvidenceNeeds,
  resolved: ResolvedTarget,
  latencyMs: number,
  load: StepParams,
  measures: MeasureName[],
): number {
  const cycleMs = latencyMs + getMeanPauseMs(resolved.workload);
  const timePerCallMs = load.rate ? 1000 / load.rate : cycleMs / getConcurrency(load);
  const plannedRounds = plan.hasAutomaticRounds ? MIN_ROUNDS : plan.rounds;
  const budgetMs =
    (MAX_BUDGET_RATIO * availableMs) / Math.max(1, plannedRounds - round) / (plan.clients?.length ?? 1);
  const evidenceTimesMs = openThresholds
    .filter(
      (threshold) => measures.includes(threshold.measure) && matchesTarget(threshold, resolved.target.name),
    )
    .flatMap((threshold) => {
      const { tool, flow, worker, ...where } = threshold.where;
      const allowedRatio = getAllowedRatio(threshold);
      if (!allowedRatio || !matchesParams({ ...threshold, where }, load)) return [];
      const perCallMs = (CALL_COUNT_MARGIN * timePerCallMs) / getCallRatio(threshold, resolved.workload);
      const levels = plan.hasAutomaticRounds ? [STOP_LEVEL, PASS_LEVEL] : [PASS_LEVEL];
      const timesMs = levels.map(
        (level) => (countNeededTrials(0, allowedRatio, level) * perCallMs) / plannedRounds,
      );
      // Time that could not settle the threshold is not spent on it.
      return timesMs.find((timeMs) => timeMs <= budgetMs) ?? [];
    });
  const medianMs = load.rate
    ? 0
    : Math.min(MEDIAN_MINIMUM.maxMs, MEDIAN_MINIMUM.calls * timePerCallMs, budgetMs);
  const isCompared =
    plan.hasAutomaticRounds && plan.targets.length > 1 && !load.rate && getConcurrency(load) === 1;
  const comparedMs = isCompared ? Math.min(budgetMs, COMPARED_STEP_FACTOR * plan.durationMs) : 0;
  const networkMs = MIN_ROUND_TRIPS * (resolved.target.network?.rttMs ?? 0);
  return Math.max(plan.durationMs, comparedMs, medianMs, networkMs, ...evidenceTimesMs);
}

/** Returns the `measureStep` of one round's environment. Its first step observes a user's server for longer. */
export function createStepMeasurer(needs: EvidenceNeeds, environment: TestEnvironment) {
  const { plan, round } = needs;
  const { resolved } = environment;
  let isFirstStep = true;
  return async (load: StepParams, measures: MeasureName[]): Promise<StepResult> => {
    if (!plan.hasAutomaticDuration) return environment.measure(load);
    const isObserving = isFirstStep;
    isFirstStep = false;
    const observationMs = isObserving ? getObservationMs(plan, resolved, round) : 0;
    const durationMs = chooseDurationMs(needs, resolved, environment.expectedLatencyMs, load, measures);
    let shortStep: StepResult | undefined;
    const mayOverload = (Number(load.rate) * environment.warmMedianUs) / 1e6 > MAX_SAFE_UTILISATION;
    if (mayOverload && Math.max(durationMs, observationMs) > 2 * plan.durationMs) {
      // A long step would only grow the queue of an overloaded server, until its calls timed out.
      shortStep = await environment.measure(load);
      if (isOverloaded(shortStep) || shortStep.serverDown) return shortStep;
      throwIfStepFailed(shortStep);
    }
    const step = await environment.measure({ ...load, durationMs, observationMs });
    if (isObserving) {
      const isLong = Number(step.total.histograms.latency?.maxValue) > LONG_STALL_NS;
      const change = computeStallRatio(step) ? (isLong ? RECURRING_STALL_SCORE : 1) : -1;
      resolved.stallScore = Math.max(0, (resolved.stallScore ?? 0) + change);
    }
    return shortStep ? carryOverViolations(shortStep, step) : step;
  };
}
