import { formatNumber, formatQuantity } from '../common/units.ts';
import { MEASURES } from '../measures/definitions.ts';
import {
  countFailures,
  findTargetError,
  formatLabel,
  formatMetricLabel,
  isBreakdown,
} from '../results/identity.ts';
import {
  type Metric,
  type Params,
  type Resilience,
  type Result,
  type TargetInfo,
  VERDICTS,
} from '../results/schema.ts';
import {
  isOnlyObjective,
  matchesParams,
  matchesTarget,
  parseStoredThreshold,
  type Selector,
  satisfiesThreshold,
  type Threshold,
} from '../results/threshold.ts';
import { VARIANTS } from '../targets/implementations/definitions.ts';
import { findServiceTimeUs, findStepMetric, isServerOverloaded, listBoundingCaveats } from './bounds.ts';
import { countNeededCalls, type Evidence, gatherEvidence, needsMoreCalls } from './evidence.ts';

const UNMEASURED_TARGET_MESSAGE =
  'nothing that was measured on this target matches it; to exclude the target, narrow the threshold with target=NAME';

/** One threshold evaluated on one metric or verdict, or on nothing when none matched. */
export interface ThresholdCheck {
  threshold: string;
  outcome: 'passed' | 'failed' | 'unjudged';
  target?: string;
  /** What was measured, such as `latency.p99{clients=1} is 61 ms`. */
  observed: string;
  /** Unjudged only for too few calls, which does not hide another failure behind exit code 3. */
  lacksEvidence?: true;
}

export function judgeThresholds(result: Result, texts: readonly string[]): ThresholdCheck[] {
  return texts.flatMap((text) => {
    const threshold = parseStoredThreshold(text);
    if (!threshold) return createUnjudgedCheck({ text }, 'this release does not define its metric');
    if (isOnlyObjective(threshold, result.plan.measures)) return checkObjective(threshold, result);
    const checks =
      threshold.name === 'verdict'
        ? checkVerdicts(threshold, result)
        : selectMetrics(threshold, result).map((metric) => checkMetric(threshold, metric, result));
    if (checks.length === 0) return createUnjudgedCheck(threshold, 'nothing that was measured matches it');
    return [
      ...checks.map((check) => withholdPass(check, result)),
      ...checkUnmeasuredTargets(threshold, result, checks),
      ...checkUnmeasuredSteps(threshold, result),
    ];
  });
}

/** A threshold that only sets the objective of a search fails if the search found no load at which it holds. */
function checkObjective(threshold: Threshold, { metrics }: Result): ThresholdCheck[] {
  return metrics
    .filter(
      ({ unit, value, target }) => unit === 'calls/s' && value === 0 && matchesTarget(threshold, target),
    )
    .map(({ target }) => ({
      threshold: threshold.text,
      outcome: 'failed',
      target,
      observed: 'the objective that it sets held at no tested rate',
    }));
}

function createUnjudgedCheck({ text }: { text: string }, observed: string, target?: string): ThresholdCheck {
  return { threshold: text, outcome: 'unjudged', ...(target !== undefined && { target }), observed };
}

/** The figures from before a crash or an interruption can fail a threshold, but cannot pass it. */
function withholdPass(check: ThresholdCheck, result: Result): ThresholdCheck {
  if (check.outcome !== 'passed') return check;
  const error = check.target === undefined ? undefined : findTargetError(result, check.target);
  if (!error && result.status === 'complete') return check;
  const cause = error ? `the target has the error ${error.kind}` : 'the run did not finish';
  return { ...check, outcome: 'unjudged', observed: `${check.observed}, but ${cause}` };
}

/** A threshold must hold on every target that it selects, including those for which nothing matches it. */
function checkUnmeasuredTargets(
  threshold: Threshold,
  result: Result,
  checks: ThresholdCheck[],
): ThresholdCheck[] {
  const isExempt = ({ name, reference, variant }: TargetInfo) =>
    // A variant of `--with` exists for one measure, and a reference target's steps follow from its transport.
    variant?.split('+').some((suffix) => VARIANTS.includes(suffix)) ||
    (threshold.name === 'verdict'
      ? selectVerdicts(threshold, result).some(({ target }) => target === name)
      : reference &&
        selectMetrics({ ...threshold, where: {} }, result).some(({ target }) => target === name));
  return result.targets
    .filter(({ name }) => matchesTarget(threshold, name) && !checks.some(({ target }) => target === name))
    .filter((target) => !isExempt(target))
    .map(({ name }) => createUnjudgedCheck(threshold, UNMEASURED_TARGET_MESSAGE, name));
}

/** A step or a tool with no successful call has no latency or rate. */
function checkUnmeasuredSteps(threshold: Threshold, result: Result): ThresholdCheck[] {
  if (threshold.name === 'failureRate' || !MEASURES[threshold.measure].hasMetricsForEveryStep) return [];
  const isSelected = createStepMatcher(threshold, result);
  const hasBreakdown = selectMetrics(threshold, result).some(isBreakdown);
  return result.calls
    .filter((calls) => calls.ok === 0 && countFailures(calls) > 0 && isSelected(calls))
    .filter((calls) => hasBreakdown || !isBreakdown(calls))
    .map(({ target, measure, params, sent }) => {
      const observed = `none of the ${sent} calls of ${formatLabel(measure, params)} succeeded`;
      return createUnjudgedCheck(threshold, observed, target);
    });
}

export function selectMetrics(selector: Selector, result: Result): Metric[] {
  const isSelected = createStepMatcher(selector, result);
  // Rates by tool or worker sum to the step's rate, so each would fail a limit meant for the whole step.
  const isRateBreakdown = (metric: Metric) => metric.unit === 'calls/s' && isBreakdown(metric);
  const selectsBreakdown = isBreakdown({ params: selector.where });
  return result.metrics.filter(
    (metric) =>
      metric.name === selector.name && isSelected(metric) && (selectsBreakdown || !isRateBreakdown(metric)),
  );
}

export function createStepMatcher(selector: Selector, result: Result) {
  // Only a mix is broken down by tool. Any other step calls one tool, which `validateSelector` has checked.
  const isMix = [...result.metrics, ...result.calls].some(({ params }) => 'tool' in params);
  const implied: Params = isMix || selector.where.tool === undefined ? {} : { tool: selector.where.tool };
  return ({ target, measure, params }: Pick<Metric, 'target' | 'measure' | 'params'>) =>
    measure === selector.measure &&
    matchesTarget(selector, target) &&
    // A flow's label alone selects the whole flow, and not each of its steps.
    !('flow' in selector.where && !('tool' in selector.where) && 'tool' in params) &&
    matchesParams(selector, { ...implied, ...params });
}

function checkMetric(threshold: Threshold, metric: Metric, result: Result): ThresholdCheck {
  const check = { threshold: threshold.text, target: metric.target };
  const lowerCaveats = listBoundingCaveats(metric, 'lower');
  const higherCaveats = listBoundingCaveats(metric, 'higher');
  const isLowerBound = higherCaveats.length > 0 && lowerCaveats.length === 0;
  const qualifier = lowerCaveats.includes('at-most') ? 'at most ' : isLowerBound ? 'at least ' : '';
  const observed = `${formatMetricLabel(metric)} is ${qualifier}${formatQuantity(metric.value, metric.unit, 4)}`;

  if (metric.unit === 'us' && isServerOverloaded(result, metric)) {
    const achievedRate = findStepMetric(result, metric, 'achievedRate')?.value ?? 0;
    return {
      ...check,
      outcome: satisfiesThreshold(threshold, Number.POSITIVE_INFINITY) ? 'passed' : 'failed',
      observed: `${observed} and grows without bound, since only ${formatQuantity(achievedRate, 'calls/s')} were served`,
    };
  }

  const isLagOnly = lowerCaveats.length === 1 && lowerCaveats[0] === 'driver-limited';
  const serviceUs = isLagOnly ? findServiceTimeUs(result, metric) : undefined;
  const lowest = lowerCaveats.length > 0 ? (serviceUs ?? Number.NEGATIVE_INFINITY) : metric.value;
  const highest = higherCaveats.length > 0 ? Number.POSITIVE_INFINITY : metric.value;
  const passCount = [lowest, highest].filter((value) => satisfiesThreshold(threshold, value)).length;
  if (passCount === 2) {
    const shortfall = describeShortfall(gatherEvidence(threshold, metric, result));
    if (!shortfall) return { ...check, outcome: 'passed', observed };
    return {
      ...check,
      outcome: 'unjudged',
      observed: `for ${formatMetricLabel(metric)}, ${shortfall}`,
      lacksEvidence: true,
    };
  }
  if (passCount === 0 && !lowerCaveats.includes('at-most')) return { ...check, outcome: 'failed', observed };
  const serviceNote =
    serviceUs === undefined ? '' : ` (${formatQuantity(serviceUs, 'us', 4)} without the driver's lag)`;
  const caveats = [...new Set([...lowerCaveats, ...higherCaveats])].join(', ');
  const reason = `that bound does not decide the limit (${caveats})`;
  return { ...check, outcome: 'unjudged', observed: `${observed}${serviceNote}, and ${reason}` };
}

function describeShortfall(evidence: Evidence | undefined): string | undefined {
  const neededCount = evidence ? countNeededCalls(evidence) : 0;
  if (!evidence || evidence.callCount >= neededCount) return undefined;
  const { callCount, timePerCallMs } = evidence;
  const time = timePerCallMs
    ? `, or about ${formatQuantity(neededCount * timePerCallMs * 1000, 'us', 2)} of measuring`
    : '';
  return `${formatNumber(callCount, 9)} calls are too few. It needs at least ${formatNumber(neededCount, 9)} calls${time}. Raise --max-time, or any --duration or --rounds that you set`;
}

/** The thresholds for which further rounds within `availableMs` could change or confirm the outcome. */
export function listOpenThresholds(result: Result, look: number, availableMs: number): Threshold[] {
  return result.plan.thresholds
    .flatMap((text) => parseStoredThreshold(text) ?? [])
    .filter((threshold) =>
      selectMetrics(threshold, result).some((metric) => {
        // One call over a limit on all calls has settled it.
        const isAbsolute = metric.name === 'max' || threshold.limit === 0;
        if (isAbsolute && !satisfiesThreshold(threshold, metric.value)) return false;
        const evidence = gatherEvidence(threshold, metric, result);
        return evidence && needsMoreCalls(evidence, look, availableMs);
      }),
    );
}

function selectVerdicts(threshold: Threshold, { resilience }: Result): Resilience[] {
  return resilience.filter(
    ({ target, fault }) => matchesTarget(threshold, target) && matchesParams(threshold, { fault }),
  );
}

function checkVerdicts(threshold: Threshold, result: Result): ThresholdCheck[] {
  return selectVerdicts(threshold, result)
    .filter(({ verdict }) => verdict !== 'not-applicable')
    .map(({ target, fault, params, verdict }) => ({
      threshold: threshold.text,
      outcome: satisfiesThreshold(threshold, VERDICTS.indexOf(verdict)) ? 'passed' : 'failed',
      target,
      observed: `${formatLabel(fault, params)} is ${verdict}`,
    }));
}
