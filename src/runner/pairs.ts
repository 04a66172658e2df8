import { join } from 'node:path';
import { findBottlenecks } from '../analysis/bottlenecks/index.ts';
import { comparePairs, needsAnotherLook } from '../analysis/compare.ts';
import type { GatePolicy } from '../analysis/policy.ts';
import { openDriverPool } from '../harness/drivers.ts';
import { MIN_ROUNDS } from '../harness/durations.ts';
import type { Plan } from '../harness/plan.ts';
import type { Result } from '../results/schema.ts';
import type { Target } from '../targets/target.ts';
import { openResultStore, type ResultStore } from './result-store.ts';
import { loadMeasures } from './round.ts';
import type { RunControls } from './run-plan.ts';
import { executeSchedule } from './runner.ts';
import type { Budget, RoundPlan, Schedule } from './schedule.ts';
import { findOpenThresholds } from './stopping.ts';
import type { Subject } from './subject.ts';

type Side = 'base' | 'candidate';
const SIDES: Side[] = ['base', 'candidate'];

/** With automatic rounds, the numbers of pairs after which the gate may decide. */
export const AUTOMATIC_LOOKS = [4, 6, 9, 13, 20, 30];
/** Most gates are decided at the first look or the second. */
const TYPICAL_PAIR_COUNT = 5;

/**
 * The schedule of `ab`: rounds of both builds, until a look decides the gate or the budget ends.
 * The candidate's result is stored where `run` would store it, and the base's in base/ beside it.
 */
export async function runPairs(
  plans: Record<Side, Plan>,
  policy: GatePolicy,
  { out, signal, onProgress }: RunControls & { signal: AbortSignal },
) {
  using candidateStore = await openResultStore(plans.candidate, out);
  using baseStore = await openResultStore(plans.base, join(candidateStore.directory, 'base'));
  await using pool = await openDriverPool(plans.candidate, signal);
  const stores: Record<Side, ResultStore> = { base: baseStore, candidate: candidateStore };
  const plan = plans.candidate;
  const looks = plan.hasAutomaticRounds ? AUTOMATIC_LOOKS : [plan.rounds, 2 * plan.rounds];
  const measures = await loadMeasures(plan.measures);
  const repeatedMeasures = measures.filter(({ runsOnce }) => !runsOnce);
  let pairCount = 0;
  let needsLook = true;

  function buildResult(side: Side, status: Result['status'] = 'running'): Result {
    const { git, plan: stored, ...result } = stores[side].builder.buildResult(status);
    // The commit of the working directory can only be the candidate's.
    return { ...result, git: side === 'candidate' ? git : undefined, plan: { ...stored, rounds: pairCount } };
  }
  const compareSides = () => comparePairs(buildResult('base'), buildResult('candidate'), policy, looks);
  const createSubject = (side: Side): Subject => ({
    label: side,
    target: plans[side].targets[0] as Target,
    plan: plans[side],
    builder: stores[side].builder,
    directory: stores[side].directory,
    save: () => stores[side].save(buildResult(side)),
  });
  const subjects = SIDES.map(createSubject);

  function planRounds(doneCount: number, budget: Budget): RoundPlan {
    if (repeatedMeasures.length === 0) return { roundCount: 0, openThresholds: [] };
    const openThresholds = findOpenThresholds(plan, buildResult('candidate'), doneCount, budget);
    // The gate is consulted only at a look, since each further one would be another chance of a wrong decision.
    if (looks.includes(doneCount)) needsLook &&= needsAnotherLook(compareSides());
    const nextLook = looks.find((look) => look > doneCount);
    let roundCount = needsLook ? (nextLook ?? doneCount) : doneCount;
    if (plan.hasAutomaticRounds) {
      if (openThresholds.length > 0) roundCount = Math.max(roundCount, doneCount + 1);
      roundCount = Math.max(MIN_ROUNDS, budget.countAffordableRounds(plan.maxTimeMs, roundCount));
    }
    pairCount = Math.min(roundCount, doneCount + 1);
    return { roundCount, openThresholds };
  }

  const schedule: Schedule = {
    seed: plan.seed,
    maxTimeMs: plan.maxTimeMs,
    subjects,
    selectMeasures: () => repeatedMeasures,
    formatRound: (round, roundCount) => `pair ${round + 1}/${roundCount}`,
    planRounds,
    estimateRoundCount: (roundCount, budget) =>
      Math.max(
        roundCount,
        plan.hasAutomaticRounds ? budget.countAffordableRounds(plan.maxTimeMs, TYPICAL_PAIR_COUNT) : 0,
      ),
    singleRounds: measures.filter(({ runsOnce }) => runsOnce).map((measure) => ({ measure, subjects })),
  };
  // The builds share one driver process, so its speed cancels in every ratio. Reusing it keeps its compiled code.
  const { endRound, ...keptPool } = pool;
  const status = await executeSchedule(schedule, {
    signal,
    onProgress,
    pool: keptPool,
    stopsOnFailure: true,
  });
  for (const side of SIDES)
    for (const finding of findBottlenecks(buildResult(side))) stores[side].builder.recordFinding(finding);
  const results = { base: buildResult('base', status), candidate: buildResult('candidate', status) };
  for (const side of SIDES) await stores[side].save(results[side]);
  return { ...results, comparison: compareSides(), pairCount, directory: candidateStore.directory };
}
