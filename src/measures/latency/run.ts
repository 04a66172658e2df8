import { formatNumber, formatQuantity } from '../../common/units.ts';
import { estimateStepMs } from '../../harness/durations.ts';
import { recordStep } from '../../harness/record-step.ts';
import { readPercentileUs, type StepResult } from '../../harness/step.ts';
import { listPlainCalls } from '../../load/workload/entries.ts';
import type { Params } from '../../results/schema.ts';
import { getTargetProperties } from '../../targets/target.ts';
import type { Measure, MeasureContext } from '../measure.ts';
import { measureRamp, measureRateList } from './rates.ts';

const METRIC_NAMES = ['p50', 'p90', 'p99', 'p999', 'max', 'stallRatio', 'failureRate'] as const;
const TASK_METRIC_NAMES = ['acceptP50', 'acceptP99', 'pollsPerTask'] as const;
const OPEN_LOOP_METRIC_NAMES = ['serviceP50', 'serviceP99', 'lagP50', 'lagP99', 'achievedRate'] as const;

/** A first call this many times slower than the median may be the only one that missed a cache. */
const MIN_FIRST_CALL_RATIO = 5;
const VARYING_PLACEHOLDER = /\{\{\s*(?:unique|seq|uuid)\s*\}\}/;
const FINITE_PLACEHOLDER = /\{\{\s*(?:int|pick)\s*:/;

export const measure: Measure<'latency'> = {
  rounds: (plan) => plan.rounds,
  estimateMs: ({ durationMs, rates, ramp }, resolved) =>
    (rates?.length ?? 1) * (estimateStepMs(resolved, ramp?.durationMs ?? durationMs) + 150),

  async run(context) {
    const { plan, resolved, recorder, getSharedEnvironment } = context;
    const shared = await getSharedEnvironment();
    const { environment, warmup, firstCallUs, warmTail, measureStep, measureSingleClient } = shared;
    if (firstCallUs) recorder.recordMetric('firstCall', firstCallUs);
    if (warmup && (warmup.curve.length > 0 || (warmup.isConcurrent && plan.warmupMs !== 0))) {
      recorder.recordMetric('warmup', warmup.elapsedUs, { caveats: warmup.isConcurrent ? ['at-most'] : [] });
      const x = { name: 'elapsed', unit: 'us' } as const;
      const y = { name: 'median latency', unit: 'us' } as const;
      if (!warmup.isConcurrent) recorder.recordSeries('warmup', {}, x, y, warmup.curve);
    }

    await warmTail();
    const { remoteRateLimit } = resolved.target;
    const rate = remoteRateLimit ?? plan.rate;
    // Every worker needs at least one client to send its part of the rate.
    const clientCounts = rate === undefined || remoteRateLimit ? [1] : (plan.clients ?? [plan.workers]);
    const names = [
      ...METRIC_NAMES,
      ...TASK_METRIC_NAMES,
      ...(rate === undefined ? [] : OPEN_LOOP_METRIC_NAMES),
    ];
    const recordLatencyStep = async (step: StepResult, params: Params) => {
      const caveats = recordStep(recorder, environment, step, params, names);
      recordRepeatedArguments(context, step, firstCallUs);
      await context.save();
      return caveats;
    };
    for (const clients of clientCounts) {
      if (plan.ramp) await measureRamp(context, shared, clients, plan.ramp, recordLatencyStep);
      else if (plan.rates) await measureRateList(context, shared, clients, plan.rates, recordLatencyStep);
      else {
        const params = { clients, ...(rate !== undefined && { rate }) };
        const step = await (rate === undefined ? measureSingleClient() : measureStep(params, ['latency']));
        await recordLatencyStep(step, params);
      }
    }
  },
};

/** Reports a tool whose median may be that of its cache. The latency headline carries the finding. */
function recordRepeatedArguments(
  { resolved, recorder }: MeasureContext,
  step: StepResult,
  firstCallUs = 0,
): void {
  const { latency } = step.total.histograms;
  if (getTargetProperties(resolved.target).referenceTools || !latency) return;
  // A server that was running already had its first call in the preflight.
  const slowestFirstUs = Math.max(firstCallUs, resolved.probeLatencyUs);
  if (slowestFirstUs < MIN_FIRST_CALL_RATIO * readPercentileUs(latency, 50)) return;

  const call = listPlainCalls(resolved.workload).find(
    ({ method, label, params }) =>
      !method.endsWith('/list') &&
      (resolved.sentCounts.get(label) ?? 0) > 2 * params.length &&
      !VARYING_PLACEHOLDER.test(JSON.stringify(params[0])),
  );
  if (!call) return;
  const repeated =
    call.params.length > 1
      ? `${formatNumber(call.params.length, 7)} sets of arguments were`
      : FINITE_PLACEHOLDER.test(JSON.stringify(call.params[0]))
        ? 'A limited choice of arguments was'
        : 'One set of arguments was';
  const message = `${repeated} repeated, and the first call took ${formatQuantity(slowestFirstUs, 'us')}. If ${call.label} caches its results, put {{unique}} in an argument to measure the uncached call.`;
  recorder.recordInfo('repeated-arguments', message);
}
