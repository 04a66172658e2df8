import { getTransport } from '../../client/transports/definitions.ts';
import { MeasureError } from '../../common/errors.ts';
import { type TestEnvironment, throwIfStepFailed } from '../../harness/environment.ts';
import type { Plan } from '../../harness/plan.ts';
import { recordStep } from '../../harness/record-step.ts';
import type { ResolvedTarget } from '../../harness/resolved-target.ts';
import { readPercentileUs, type StepResult } from '../../harness/step.ts';
import { createToolCall, type Workload } from '../../load/workload/schema.ts';
import type { CaveatKind } from '../../results/findings.ts';
import { hasFewSamples } from '../../results/rounds.ts';
import { getTargetProperties } from '../../targets/target.ts';
import type { Measure, MeasureContext } from '../measure.ts';

const DEFAULT_COUNTS = { reference: [1, 10, 100, 1000], user: [1, 10, 100] };
const REFERENCE_RESOURCE = { uri: 'bench://counter', calls: [createToolCall('increment', {})] };
/** Each update yields only one sample of the time to notify everyone. */
const MIN_AUTOMATIC_DURATION_MS = 1500;
const MAX_MISSED_RATIO = 0.01;

function listSubscriberCounts({ fanOut }: Plan, { target }: ResolvedTarget): number[] {
  return fanOut.subscriberCounts ?? DEFAULT_COUNTS[target.kind];
}

function getDurationMs({ durationMs, hasAutomaticDuration }: Plan): number {
  return hasAutomaticDuration ? Math.max(durationMs, MIN_AUTOMATIC_DURATION_MS) : durationMs;
}

function getSkipReason(resolved: ResolvedTarget): string | undefined {
  const { target } = resolved;
  if (getTransport(resolved).processPerSession) return 'each client has its own server process';
  if (target.kind === 'user') return undefined;
  if (target.bridge && target.bridge.processPer !== 'bridge')
    return `the bridge starts a server for each ${target.bridge.processPer}`;
  if (target.variant === 'sessionless') return 'a server without sessions has no notification stream';
  return getTargetProperties(target).agentTools ? undefined : 'this server has no resource to subscribe to';
}

export const measure: Measure<'fan-out'> = {
  estimateMs: (plan, resolved) =>
    getSkipReason(resolved)
      ? 0
      : resolved.preflightMs + listSubscriberCounts(plan, resolved).length * 2 * getDurationMs(plan),

  async run(context) {
    const { plan, resolved, recorder } = context;
    const skipReason = getSkipReason(resolved);
    if (skipReason) return recorder.recordInfo('not-measured', `Fan-out is not applicable: ${skipReason}.`);
    const { target } = resolved;
    const isReference = target.kind === 'reference';
    const { uri = '', calls } = isReference
      ? REFERENCE_RESOURCE
      : { uri: plan.fanOut.uri, calls: resolved.workload.calls };
    await using environment = await context.openEnvironment(
      isReference
        ? { ...resolved, target: { ...target, servesAgentTools: true }, workload: { calls } }
        : resolved,
    );
    const buildWorkload = (subscriberCount: number): Workload => ({
      // Progress events would be counted as deliveries.
      calls: calls.map((call) => ({ ...call, progress: false })),
      fanOut: { uri, subscriberCount },
    });

    const probe = await environment.run({
      clients: 1,
      workload: buildWorkload(1),
      maxCalls: 1,
      isUnmeasured: true,
    });
    throwIfStepFailed(probe);
    if (probe.total.ok > 0 && probe.total.events === 0) {
      throw new MeasureError(
        `${calls[0]?.label} succeeded, but no notifications/resources/updated for ${uri} arrived within --timeout. Check --subscribe, and that the tool updates that resource.`,
      );
    }
    const durationMs = getDurationMs(plan);
    const warmupMs = plan.warmupMs === 'auto' ? durationMs / 2 : plan.warmupMs;
    for (const subscribers of listSubscriberCounts(plan, resolved)) {
      const load = { clients: 1, workload: buildWorkload(subscribers) };
      if (warmupMs > 0)
        throwIfStepFailed(await environment.run({ ...load, durationMs: warmupMs, isUnmeasured: true }));
      recordDeliveries(context, environment, await environment.run({ ...load, durationMs }), subscribers);
      await context.save();
    }
  },
};

function recordDeliveries(
  { recorder }: MeasureContext<'fan-out'>,
  environment: TestEnvironment,
  step: StepResult,
  subscribers: number,
): void {
  const params = { subscribers };
  // The rows of a mix would have no deliveries of their own.
  const stepCaveats = recordStep(recorder, environment, { ...step, parts: [] }, params, []);
  const { ok, events, histograms } = step.total;
  const expectedCount = ok * subscribers;
  if (expectedCount === 0) return;
  const missedRatio = 1 - events / expectedCount;
  if (missedRatio > 0) {
    const message = `With ${subscribers} subscriber(s), ${expectedCount - events} of ${expectedCount} notifications had not arrived within --timeout. The percentiles are of the others.`;
    recorder.recordWarning(
      'missed-notifications',
      message,
      'With several replicas, check that an update reaches the subscribers of all of them.',
    );
  }
  const { eventDelay } = histograms;
  if (eventDelay) recorder.recordHistogram('eventDelay', params, eventDelay);
  for (const [name, percent] of [
    ['p50', 50],
    ['p99', 99],
  ] as const) {
    if (!eventDelay) break;
    const samples = eventDelay.totalCount;
    const caveats: CaveatKind[] = [...stepCaveats];
    if (hasFewSamples(samples, percent)) caveats.push('few-samples');
    if (missedRatio > MAX_MISSED_RATIO) caveats.push('failed-calls');
    recorder.recordMetric(name, readPercentileUs(eventDelay, percent), { params, samples, caveats });
  }
  // Last, since the report's headline takes the first gated metric.
  recorder.recordMetric('missedRatio', missedRatio, { params, samples: expectedCount });
}
