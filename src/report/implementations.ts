import { groupBy } from '../common/lists.ts';
import type { Result, TargetInfo } from '../results/schema.ts';
import { getImplementation } from '../targets/implementations/definitions.ts';

/** The part of a result that one implementation gave on one runtime, without bridges. */
export interface ImplementationResult {
  /** Such as `python-sdk` or `typescript-sdk on bun`. */
  label: string;
  /** False for `bare`, which stands for no server that anyone would deploy. */
  hasSdk: boolean;
  /** Its targets have a `variant` only if `--with` gave them one, so that they are ranked among themselves. */
  result: Result;
}

/** A result stored without `implementation` names it only as a variant. */
const getImplementationName = ({ implementation, variant }: TargetInfo) =>
  implementation ?? getImplementation(variant).name;

function formatLabel(target: TargetInfo): string {
  const { runtime = 'node' } = target;
  return getImplementationName(target) + (['node', 'python'].includes(runtime) ? '' : ` on ${runtime}`);
}

function stripImplementation(target: TargetInfo): TargetInfo {
  const implied = [getImplementationName(target), target.runtime];
  const suffixes = target.variant?.split('+').filter((suffix) => !implied.includes(suffix));
  return { ...target, variant: suffixes?.join('+') || undefined };
}

/** A user's targets form one part. */
export function splitByImplementation(result: Result): ImplementationResult[] {
  const directTargets = result.targets.filter(({ bridge }) => !bridge);
  return groupBy(directTargets, formatLabel).map((targets) => {
    const isIncluded = ({ target }: { target: string }) => targets.some(({ name }) => name === target);
    return {
      label: formatLabel(targets[0]),
      hasSdk: Boolean(getImplementation(getImplementationName(targets[0])).capabilities.sdk),
      result: {
        ...result,
        targets: targets.map(stripImplementation),
        metrics: result.metrics.filter(isIncluded),
        resilience: result.resilience.filter(isIncluded),
      },
    };
  });
}
