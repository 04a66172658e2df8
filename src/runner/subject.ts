import type { Plan } from '../harness/plan.ts';
import type { ResolvedTarget } from '../harness/resolved-target.ts';
import type { ResultBuilder } from '../results/builder.ts';
import type { Target } from '../targets/target.ts';

/** A target, and the result that its figures go into. */
export interface Subject {
  /** Unique within the run. Shown in progress and in errors. */
  label: string;
  target: Target;
  plan: Plan;
  builder: ResultBuilder;
  save(): Promise<void>;
  /** Where the result is stored, if it is. */
  directory?: string;
}

/** A subject that has passed its preflight. */
export interface ActiveSubject extends Subject {
  resolved: ResolvedTarget;
  /** Its server cannot be alive, or under load, together with those of the others. */
  runsAlone: boolean;
}
