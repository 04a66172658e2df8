// Infers why a user's server is slow from what a result already holds.
import { sum } from 'simple-statistics';
import { groupBy, maxBy } from '../../common/lists.ts';
import type { Finding, Result, TargetInfo, Timeline } from '../../results/schema.ts';
import { findRepeatedGrowth } from './latency-growth.ts';
import { findPeriodicStall } from './periodic-stall.ts';
import { findSaturation } from './saturation.ts';

/** Those that no step has reported already. */
export function findBottlenecks(result: Result): Finding[] {
  return result.targets
    .filter(({ reference }) => !reference)
    .flatMap((target) => {
      const hasFinding = (kind: Finding['kind']) =>
        result.findings.some((each) => each.target === target.name && each.kind === kind);
      const timelines = selectLongestStep(result, target);
      const growth = hasFinding('latency-growth') ? undefined : findRepeatedGrowth(timelines);
      // Either cause distorts the evidence of the sweep for any other.
      const isExplained = growth || hasFinding('latency-growth') || hasFinding('process-per-call');
      return [growth, isExplained ? undefined : findSaturation(result, target), findPeriodicStall(timelines)];
    })
    .filter((finding) => finding !== undefined);
}

/** The rounds of the step that observed the server for the longest time. */
function selectLongestStep({ timelines = [] }: Result, target: TargetInfo): Timeline[] {
  const ownTimelines = timelines.filter(
    (each) => each.target === target.name && (each.measure === 'latency' || each.measure === 'throughput'),
  );
  const steps = groupBy(ownTimelines, ({ measure, params }) => [measure, params]);
  return maxBy(steps, (rounds) => sum(rounds.map(({ elapsedUs }) => elapsedUs))) ?? [];
}
