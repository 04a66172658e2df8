import { estimatePairedDifference, estimateRatio, estimateWelchDifference } from '../stats/comparison.ts';
import type { Estimate } from '../stats/interval.ts';
import { buildKey } from './identity.ts';
import { getRoundValues } from './rounds.ts';
import type { Metric, Result, TargetComparison } from './schema.ts';

/** From the values of the rounds, so for a pooled metric it need not match the two `value` fields. */
export interface MetricComparison {
  /** Metric ÷ baseline. Absent when a compared round has a value of 0 or less. */
  ratio?: Estimate;
  /** Metric − baseline, in their unit. */
  difference: Estimate;
}

type Rounds = Pick<Metric, 'rounds'>;

/** For two metrics of one result. Uses the rounds that both have, and is undefined if there is none. */
export function comparePairedMetrics(metric: Rounds, baseline: Rounds): MetricComparison | undefined {
  const selectPaired = ({ rounds }: Rounds, other: Rounds) =>
    getRoundValues({ rounds: rounds.filter((_, round) => typeof other.rounds[round] === 'number') });
  return compareValues(
    selectPaired(metric, baseline),
    selectPaired(baseline, metric),
    estimatePairedDifference,
  );
}

/** For metrics of two results, whose rounds are independent. Undefined if either has no round. */
export function compareUnpairedMetrics(metric: Rounds, baseline: Rounds): MetricComparison | undefined {
  return compareValues(getRoundValues(metric), getRoundValues(baseline), estimateWelchDifference);
}

function compareValues(
  values: number[],
  baselines: number[],
  estimateDifference: typeof estimatePairedDifference,
): MetricComparison | undefined {
  if (values.length === 0 || baselines.length === 0) return undefined;
  return {
    ratio: estimateRatio(values, baselines, estimateDifference),
    difference: estimateDifference(values, baselines),
  };
}

/** `plan.baseline`, or else the first target. */
export function getBaselineName({ plan, targets }: Pick<Result, 'plan' | 'targets'>): string | undefined {
  return plan.baseline ?? targets[0]?.name;
}

/** Every other target against the baseline, and each bridge against its direct route. */
export function listComparisons(result: Result): TargetComparison[] {
  const baselineName = getBaselineName(result);
  const bridged = result.targets.filter(({ direct }) => direct && direct !== baselineName);
  return [
    ...compareWithBaseline(result.metrics, baselineName),
    ...bridged.flatMap(({ name, direct }) =>
      compareWithBaseline(
        result.metrics.filter(({ target }) => target === name || target === direct),
        direct,
      ),
    ),
  ];
}

/** Each metric against the same metric of the baseline, where their ratio is defined. */
function compareWithBaseline(metrics: Metric[], baselineName?: string): TargetComparison[] {
  const buildStepKey = ({ measure, name, params }: Metric) => buildKey([measure, name], params);
  const baselines = new Map(
    metrics.filter(({ target }) => target === baselineName).map((each) => [buildStepKey(each), each]),
  );
  return metrics.flatMap((metric) => {
    const { target, measure, name, params } = metric;
    const baseline = target === baselineName ? undefined : baselines.get(buildStepKey(metric));
    const comparison = baseline && comparePairedMetrics(metric, baseline);
    if (!baseline || !comparison?.ratio) return [];
    const { ratio, difference } = comparison;
    return {
      target,
      baseline: baseline.target,
      measure,
      name,
      params,
      ratio: ratio.value,
      ...(ratio.low !== undefined && { low: ratio.low, high: ratio.high }),
      difference: difference.value,
      ...(difference.low !== undefined && { differenceLow: difference.low, differenceHigh: difference.high }),
    };
  });
}
