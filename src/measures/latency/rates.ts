// Runs a list or a ramp of rates, and finds where the objective first fails.

import { formatNumber, formatQuantity } from '../../common/units.ts';
import { isOverloaded } from '../../harness/caveats.ts';
import type { Plan } from '../../harness/plan.ts';
import type { SegmentPredicate } from '../../harness/ramp-watcher.ts';
import { METRIC_READERS } from '../../harness/record-step.ts';
import { mergeOutcomes, type StepResult } from '../../harness/step.ts';
import { RAMP_SEGMENT_COUNT } from '../../load/schedule.ts';
import type { Load } from '../../load/shard.ts';
import type { CaveatKind } from '../../results/findings.ts';
import { formatLabel } from '../../results/identity.ts';
import type { Params } from '../../results/schema.ts';
import { matchesParams, satisfiesThreshold, type Threshold } from '../../results/threshold.ts';
import { getObjective, listLatencyThresholds } from '../capacity/trials.ts';
import { getMetricDefinition } from '../definitions.ts';
import type { MeasureContext, SharedEnvironment } from '../measure.ts';

type LatencyContext = MeasureContext<'latency'>;
/** Returns the caveats on the step's timings. */
type StepRecorder = (step: StepResult, params: Params) => Promise<CaveatKind[]>;
type Violation = ReturnType<typeof listViolations>[number];

/** Those that can be read from the calls of a segment alone. */
const OBJECTIVE_METRICS = [
  'p50',
  'p90',
  'p99',
  'p999',
  'max',
  'failureRate',
  'serviceP50',
  'serviceP99',
  'acceptP50',
  'acceptP99',
] as const;

/** A default beside the user's thresholds could end the load, or mark a segment, before they were put to the test. */
function getRateObjective(context: LatencyContext): Threshold[] {
  const thresholds = listLatencyThresholds(context);
  return thresholds.length > 0 ? thresholds : getObjective(context);
}

/** A threshold is applied to the same rows as in the verdict of the run. */
function listViolations(
  context: LatencyContext,
  calls: Pick<StepResult, 'total' | 'parts'>,
  stepParams: Params,
) {
  const rows = [{ params: {}, callStats: calls.total }, ...calls.parts];
  const isMix = rows.some(({ params }) => 'tool' in params);
  return getRateObjective(context).flatMap((threshold) => {
    const name = OBJECTIVE_METRICS.find((metric) => metric === threshold.name);
    const { tool, flow } = threshold.where;
    return rows.flatMap(({ params, callStats }) => {
      const allParams = { ...(!isMix && tool && { tool }), ...stepParams, ...params };
      if (!name || !matchesParams(threshold, allParams) || (flow && !tool && 'tool' in params)) return [];
      const reading = METRIC_READERS[name](callStats, { timeoutMs: context.plan.timeoutMs } as StepResult);
      return reading && !satisfiesThreshold(threshold, reading.value)
        ? { threshold, name, params, reading }
        : [];
    });
  });
}

function describeViolation({ threshold, name, params, reading }: Violation): string {
  const value = formatQuantity(reading.value, getMetricDefinition(threshold)?.unit ?? 'us');
  return `${formatLabel(name, params)} was ${value}, against ${threshold.text}`;
}

function recordObjective(
  context: LatencyContext,
  maxRate: number,
  failure?: { rates: string; cause: string },
): void {
  const { recorder, plan, signal } = context;
  if (signal.aborted) return;
  if (failure) {
    const message = `The objective first failed at ${failure.rates}: ${failure.cause}.`;
    recorder.recordWarning(
      'objective-failed',
      message,
      plan.thresholds.length > 0 ? undefined : 'Set your own objective with --threshold.',
    );
  } else {
    const objective = getRateObjective(context)
      .map(({ text }) => text)
      .join(' and ');
    const message = `No sustained failure of the objective (${objective}) up to ${formatQuantity(maxRate, 'calls/s', 6)}.`;
    recorder.recordInfo('objective-held', message);
  }
}

export async function measureRateList(
  context: LatencyContext,
  { measureStep }: SharedEnvironment,
  clients: number,
  rates: number[],
  recordStep: StepRecorder,
): Promise<void> {
  let failure: Parameters<typeof recordObjective>[2];
  for (const rate of rates) {
    const params = { clients, rate };
    const step = await measureStep(params, ['latency']);
    const [violation] = listViolations(context, step, params);
    const shortfall = isOverloaded(step) && `only ${formatQuantity(step.total.rate, 'calls/s')} were served`;
    const cause = !failure && (violation ? describeViolation(violation) : shortfall);
    if (cause) {
      failure = { rates: formatQuantity(rate, 'calls/s', 6), cause };
      recordObjective(context, rate, failure);
    }
    await recordStep({ ...step, objectiveFailedAtUs: cause ? 0 : undefined }, params);
    if (failure && context.plan.stopOnFailure) return;
  }
  if (!failure) recordObjective(context, Math.max(...rates));
}

/** One slow call can fail a segment of few calls, so a failure counts if it lasts for two segments, or ends the ramp. */
function findFailedSegment(violations: Violation[][]): number {
  return violations.findIndex(
    ({ length }, index) => length > 0 && (index === RAMP_SEGMENT_COUNT - 1 || violations[index + 1]?.length),
  );
}

export async function measureRamp(
  context: LatencyContext,
  { environment }: SharedEnvironment,
  clients: number,
  { from, to, durationMs }: NonNullable<Plan['ramp']>,
  recordStep: StepRecorder,
): Promise<void> {
  const { plan, resolved, recorder } = context;
  const params = { clients, rate: (from + to) / 2, ramp: `${from}..${to}` };
  const load: Load = { clients, rate: params.rate, rampFrom: from, durationMs, workload: resolved.workload };
  const judgeSegment = (outcomes: Parameters<SegmentPredicate>[0]) =>
    listViolations(context, mergeOutcomes(load, [], outcomes), params);
  const isFailedSegment: SegmentPredicate = (outcomes) => judgeSegment(outcomes).length > 0;

  await environment.warmFor({ clients, rate: plan.rate });
  const step = await environment.run({ ...load, ...(plan.stopOnFailure && { isFailedSegment }) });
  const violations = Array.from({ length: RAMP_SEGMENT_COUNT }, (_, index) =>
    judgeSegment(step.outcomes.map(({ segments }) => ({ callStatsList: segments?.[index] ?? [] }))),
  );
  const index = findFailedSegment(violations);
  const [first] = violations[index] ?? [];
  const getRate = (boundary: number) => from + ((to - from) * boundary) / RAMP_SEGMENT_COUNT;
  const rates = `${formatNumber(getRate(index))} to ${formatQuantity(getRate(index + 1), 'calls/s')}`;
  const maxRate =
    from + (to - from) * Math.min(1, (step.outcomes[0]?.endedEarlyAtMs ?? durationMs) / durationMs);
  if (first || !step.serverDown)
    recordObjective(context, maxRate, first && { rates, cause: describeViolation(first) });
  const objectiveFailedAtUs = first && (1000 * step.load.durationMs * index) / RAMP_SEGMENT_COUNT;
  const caveats = await recordStep({ ...step, objectiveFailedAtUs }, params);
  // The figures of the whole ramp can meet a threshold that its high rates fail, so that segment gets its own.
  for (const { name, params: rowParams, reading } of violations[index] ?? []) {
    recorder.recordMetric(name, reading.value, {
      params: { ...params, ...rowParams, segment: index + 1 },
      samples: reading.samples,
      caveats: [...(reading.caveats ?? []), ...(reading.isTiming ? caveats : [])],
    });
  }
}
