import type { FailureKind } from '../../client/failure.ts';
import { MeasureError } from '../../common/errors.ts';
import { detectCaveats } from '../../harness/caveats.ts';
import { getObservationMs } from '../../harness/durations.ts';
import { type LoadRequest, type TestEnvironment, throwIfStepFailed } from '../../harness/environment.ts';
import { METRIC_READERS } from '../../harness/record-step.ts';
import { describeLoad, getLatencyPercentile, type StepResult } from '../../harness/step.ts';
import { buildTimeline } from '../../harness/timeline.ts';
import { MIN_SERVED_RATIO } from '../../load/backlog.ts';
import {
  matchesTarget,
  PASS_LEVEL,
  parseThreshold,
  satisfiesThreshold,
  type Threshold,
} from '../../results/threshold.ts';
import { countNeededTrials } from '../../stats/binomial.ts';
import { listPoints } from '../../stats/line.ts';
import { supportsPercentile } from '../../stats/percentile.ts';
import { getMetricDefinition } from '../definitions.ts';
import type { MeasureContext } from '../measure.ts';
import type { SearchResult, TrialOutcome } from './search.ts';

/** The duration of a trial, as a multiple of `--duration`. */
const TRIAL_DURATION_FACTOR = 2;
/** The confirming trial lasts this multiple of `--duration`, up to the maximum, or as long as a user's server is observed. */
const LONG_TRIAL = { factor: 10, maxMs: 15_000 };
/** Few enough that an overloaded server soon drains them. */
const MAX_QUEUED_CALLS = 2048;

const RECOVERY_POLL_MS = 250;

const CURVES = {
  rate: { x: { name: 'offered rate', unit: 'calls/s' }, percentBySeries: { p50: 50, p99: 99 } },
  sessions: { x: { name: 'sessions', unit: 'count' }, percentBySeries: { sessionsP99: 99 } },
} as const;

const DEFAULT_LATENCY_OBJECTIVE = 'latency.p99<50ms';
const DEFAULT_FAILURE_OBJECTIVE = 'latency.failureRate<0.1%';
/** A trial that would also pass with its metrics scaled by this factor did not pass by chance. */
const MARGIN_FACTOR = 2;

/** The user's thresholds that one open-loop step can be judged by. */
export function listLatencyThresholds({
  plan,
  resolved,
}: Pick<MeasureContext, 'plan' | 'resolved'>): Threshold[] {
  return plan.thresholds
    .map(parseThreshold)
    .filter(({ measure, name }) => measure === 'latency' && name in METRIC_READERS)
    .filter((threshold) => matchesTarget(threshold, resolved.target.name));
}

export function getObjective(context: Pick<MeasureContext, 'plan' | 'resolved'>): Threshold[] {
  const thresholds = listLatencyThresholds(context);
  const defaults = [
    ...(thresholds.some(({ name }) => name !== 'failureRate') ? [] : [DEFAULT_LATENCY_OBJECTIVE]),
    ...(thresholds.some(({ name }) => name === 'failureRate') ? [] : [DEFAULT_FAILURE_OBJECTIVE]),
  ];
  return [...thresholds, ...defaults.map(parseThreshold)];
}

function countCallsToShow(threshold: Threshold): number {
  const { percent = 100 } = getMetricDefinition(threshold)?.pooled ?? {};
  return percent < 100 ? countNeededTrials(0, 1 - percent / 100, PASS_LEVEL) : 0;
}

function evaluateTrial(objective: Threshold[], step: StepResult): TrialOutcome {
  const passesAtScale = (scale: number) =>
    objective.every((threshold) => isSatisfied(threshold, step, scale));
  // A short trial can meet its objective while a queue is still growing.
  if (!sustainsRate(step) || !passesAtScale(1)) return false;
  return passesAtScale(MARGIN_FACTOR) && passesAtScale(1 / MARGIN_FACTOR) ? 'with-margin' : true;
}

function isSatisfied(threshold: Threshold, step: StepResult, scale: number): boolean {
  const { tool, flow } = threshold.where;
  const part = step.parts.find(
    ({ params }) => (tool ?? flow) && params.tool === tool && (flow === undefined || params.flow === flow),
  );
  const readMetric = METRIC_READERS[threshold.name as keyof typeof METRIC_READERS];
  const reading = readMetric(part?.callStats ?? step.total, step);
  if (!reading || reading.caveats?.includes('at-least')) return false;
  return satisfiesThreshold(threshold, scale * reading.value);
}

/** Stricter than the `overloaded` caveat: a chance failure is retried, but a chance pass overstates capacity. */
function sustainsRate({ outcomes, load }: StepResult): boolean {
  return outcomes.every(({ responseSpanMs = 0 }) => MIN_SERVED_RATIO * responseSpanMs <= load.durationMs);
}

/** Runs the trials of one search, and records their calls and their latency by level. */
export function createTrials(context: MeasureContext<'capacity'>, name: 'rate' | 'sessions') {
  const { plan, recorder } = context;
  const objective = getObjective(context);
  const levelNoun = name === 'rate' ? 'rate' : 'session count';
  /** The last trial at each level, which is the one that decided it. */
  const stepsByLevel = new Map<number, StepResult>();
  let lastLevel = 0;

  const trialMs = TRIAL_DURATION_FACTOR * plan.durationMs;
  const longTrialMs = Math.max(
    trialMs,
    Math.min(LONG_TRIAL.maxMs, LONG_TRIAL.factor * plan.durationMs),
    getObservationMs(plan, context.resolved, 0),
  );

  async function runLoad(
    environment: TestEnvironment,
    load: LoadRequest,
    durationMs = trialMs,
  ): Promise<StepResult> {
    // A slow tool needs many calls in flight, and `maxInFlight` must not be mistaken for the server's limit.
    const { warmMedianUs } = environment;
    const roundTripUs = Number.isFinite(warmMedianUs) ? warmMedianUs : plan.timeoutMs * 1000;
    const maxInFlight = Math.ceil(MAX_QUEUED_CALLS + (2 * (load.rate ?? 0) * roundTripUs) / 1e6);
    const step = await environment.run({ ...load, durationMs, maxInFlight });
    recorder.recordCalls({ search: name }, step.total);
    throwIfStepFailed(step);
    const { shed, 'driver-resources': exhausted, ...serverFailures } = step.total.failed;
    if (Object.keys(serverFailures).length > 0) await waitForRecovery(environment, step);
    return step;
  }

  /** Overload ends with the load. Failures that continue are a fault, which must not be reported as a capacity. */
  async function waitForRecovery(environment: TestEnvironment, trial: StepResult): Promise<void> {
    const deadlineMs = performance.now() + plan.startTimeoutMs;
    for (;;) {
      const step = await environment.run({ clients: 1, workload: trial.load.workload, maxCalls: 1 });
      throwIfStepFailed(step);
      const [cause] = Object.values(step.total.examples);
      // A client that is paused by HTTP 429 sends nothing.
      if (step.total.ok > 0 || cause === undefined || step.total.failed.throttled) return;
      if (performance.now() > deadlineMs) {
        throw new MeasureError(
          `Calls began to fail ${describeLoad(trial.load).toLowerCase()}, and still failed after --start-timeout (${plan.startTimeoutMs} ms) with no load: ${cause}`,
        );
      }
      await environment.pause(RECOVERY_POLL_MS);
    }
  }

  function recordCurves(): void {
    const { x, percentBySeries } = CURVES[name];
    for (const [seriesName, percent] of Object.entries(percentBySeries)) {
      const rows = [...stepsByLevel].map(([level, { total, timeoutMs }]) => ({
        level,
        valueUs: supportsPercentile(total.sent, percent)
          ? getLatencyPercentile(total, percent, timeoutMs)?.valueUs
          : undefined,
      }));
      const points = listPoints(rows, 'level', 'valueUs').sort(([a], [b]) => a - b);
      recorder.recordSeries(seriesName, {}, x, { name: `p${percent}`, unit: 'us' }, points);
    }
  }

  return {
    /** Runs a trial's load without evaluating it. */
    warmUp: runLoad,

    /** The lowest rate at which a long trial has enough calls to show each percentile of the objective. */
    minRate: (1000 * Math.max(0, ...objective.map(countCallsToShow))) / longTrialMs,

    async run(environment: TestEnvironment, level: number, load: LoadRequest, isLong = false) {
      const step = await runLoad(environment, load, isLong ? longTrialMs : trialMs);
      if (isLong) recorder.recordTimeline({ search: name, level }, buildTimeline(step));
      if (step.total.failed['driver-resources']) return undefined;
      stepsByLevel.set(level, step);
      lastLevel = level;
      recordCurves();
      await context.save();
      return evaluateTrial(objective, step);
    },

    record(searchResult: SearchResult | undefined): void {
      if (stepsByLevel.size === 0)
        throw new MeasureError(
          `The first trial of capacity.${name} could not run. Raise the limit on open files (ulimit -n), and check that the server accepts new sessions.`,
        );
      const limitingStep = stepsByLevel.get(searchResult ? Number(searchResult.failedAt) : lastLevel);
      for (const [kind, example] of Object.entries(limitingStep?.total.examples ?? {})) {
        const message = `At the first ${levelNoun} that missed the objective, calls failed as ${kind}: ${example}`;
        recorder.recordInfo(kind as FailureKind, message);
      }
      if (!searchResult) {
        recorder.recordMetric(name, 0);
        const message = `No tested ${levelNoun} met ${objective.map(({ text }) => text).join(' and ')}; the last was ${lastLevel}.`;
        recorder.recordWarning('objective-unmet', message, 'Set another objective with --threshold.');
        return;
      }
      const { level, failedAt } = searchResult;
      // Driver lag or core contention can only make a trial fail, so the caveats are those of the failed trial.
      const failed = failedAt === undefined ? undefined : stepsByLevel.get(failedAt);
      const caveats = failed ? detectCaveats(failed).filter(({ kind }) => kind !== 'failed-calls') : [];
      if (failedAt === undefined) {
        caveats.push({
          kind: 'at-least',
          severity: 'info',
          message: `The objective was still met at the highest ${levelNoun} that this machine's memory, descriptors or time allowed.`,
          remedy: 'A longer --duration, or more machines, takes the search further.',
        });
      }
      for (const caveat of caveats) recorder.recordFinding(caveat);
      const samples = stepsByLevel.get(level)?.total.ok;
      recorder.recordMetric(name, level, { samples, caveats: caveats.map(({ kind }) => kind) });
    },
  };
}
