import type { Threshold } from '../results/threshold.ts';
import type { LoadedMeasure } from './round.ts';
import type { Subject } from './subject.ts';

export interface Budget {
  /** Since the start of the run. */
  elapsedMs: number;
  /** The number of rounds, up to `maxCount`, with which the run would end within `budgetMs` of its start. */
  countAffordableRounds(budgetMs: number, maxCount: number): number;
}

/** What to do after a number of rounds. */
export interface RoundPlan {
  /** The total that is now expected. The rounds end when it is no more than those done. */
  roundCount: number;
  /** Those for which steps must be long enough. */
  openThresholds: Threshold[];
}

export interface Schedule {
  seed: number;
  maxTimeMs: number;
  /** Those of the repeated rounds. */
  subjects: Subject[];
  selectMeasures(round: number, openThresholds: Threshold[]): LoadedMeasure[];
  omitsCostlySteps?(round: number, openThresholds: Threshold[]): boolean;
  formatRound(round: number, roundCount: number): string;
  /** Called before each round. Looks at the results so far. */
  planRounds(doneCount: number, budget: Budget): RoundPlan;
  /** For the time left: the likely total, given the latest plan's. By default that. */
  estimateRoundCount?(roundCount: number, budget: Budget): number;
  /** These follow the repeated rounds. */
  singleRounds: { measure: LoadedMeasure; subjects: Subject[] }[];
}
