import type { Histogram } from 'hdr-histogram-js';
import { sum } from 'simple-statistics';
import type { FailureKind } from '../client/failure.ts';
import { MeasureError } from '../common/errors.ts';
import { formatQuantity } from '../common/units.ts';
import type { CallStats, HistogramName } from '../load/shard.ts';
import { getMetricDefinition, type MeasureName, type MetricName } from '../measures/definitions.ts';
import { appendStderr } from '../process/group.ts';
import type { FindingRecorder, RoundRecorder } from '../results/builder.ts';
import type { CaveatKind } from '../results/findings.ts';
import { countFailures } from '../results/identity.ts';
import { hasFewSamples } from '../results/rounds.ts';
import type { Params } from '../results/schema.ts';
import { detectCaveats, detectLatencyGrowth, isOverloaded } from './caveats.ts';
import { type TestEnvironment, throwIfStepFailed } from './environment.ts';
import {
  computeStallRatio,
  getConcurrency,
  getLatencyPercentile,
  readPercentileUs,
  type StepResult,
} from './step.ts';
import { buildTimeline } from './timeline.ts';

export interface MetricReading {
  value: number;
  samples: number;
  caveats?: CaveatKind[];
  /** Whether the caveats of the step's timing apply to it. */
  isTiming: boolean;
}

/** With fewer calls, the machine's other processes could account for the forks. */
const PER_CALL = { minCalls: 5, minRatio: 0.9 };

type MetricReader = (callStats: CallStats<Histogram>, step: StepResult) => MetricReading | undefined;

const createPercentileReader =
  (percent: number, name: HistogramName = 'latency'): MetricReader =>
  (callStats, { timeoutMs }) => {
    const percentile = getLatencyPercentile(callStats, percent, timeoutMs, name);
    const samples = callStats.histograms[name]?.totalCount ?? 0;
    const caveats: CaveatKind[] = percentile?.atLeast ? ['at-least'] : [];
    if (hasFewSamples(samples, percent)) caveats.push('few-samples');
    return percentile && { value: percentile.valueUs, samples, caveats, isTiming: true };
  };

const createLagReader =
  (percent: number): MetricReader =>
  ({ histograms, sent }) =>
    histograms.lag && { value: readPercentileUs(histograms.lag, percent), samples: sent, isTiming: false };

/** A task that timed out may have been accepted at once, so timeouts are not ranked. */
const createAcceptReader =
  (percent: number): MetricReader =>
  ({ histograms: { accept } }) =>
    accept && {
      value: readPercentileUs(accept, percent),
      samples: accept.totalCount,
      caveats: hasFewSamples(accept.totalCount, percent) ? ['few-samples'] : [],
      isTiming: true,
    };

const readRate: MetricReader = (callStats) =>
  callStats.ok > 0 ? { value: callStats.rate, samples: callStats.ok, isTiming: true } : undefined;

const createCpuReader =
  (getCpuUs: (step: StepResult) => number | undefined): MetricReader =>
  (callStats, step) => {
    const totalUs = callStats === step.total && callStats.ok > 0 ? getCpuUs(step) : undefined;
    const samples = callStats.sent;
    return totalUs ? { value: totalUs / samples, samples, isTiming: false } : undefined;
  };

/** How each figure is read from a step, for the measures that share it. */
export const METRIC_READERS = {
  p50: createPercentileReader(50),
  p90: createPercentileReader(90),
  p99: createPercentileReader(99),
  p999: createPercentileReader(99.9),
  max: createPercentileReader(100),
  serviceP50: createPercentileReader(50, 'service'),
  serviceP99: createPercentileReader(99, 'service'),
  firstEvent: createPercentileReader(50, 'firstEvent'),
  eventDelayP50: createPercentileReader(50, 'eventDelay'),
  eventDelayP99: createPercentileReader(99, 'eventDelay'),
  lagP50: createLagReader(50),
  lagP99: createLagReader(99),
  acceptP50: createAcceptReader(50),
  acceptP99: createAcceptReader(99),
  pollsPerTask: ({ histograms: { accept }, pollCount = 0 }): MetricReading | undefined =>
    accept && { value: pollCount / accept.totalCount, samples: accept.totalCount, isTiming: false },
  rate: readRate,
  achievedRate: readRate,
  failureRate: (callStats): MetricReading | undefined =>
    callStats.sent > 0
      ? { value: countFailures(callStats) / callStats.sent, samples: callStats.sent, isTiming: false }
      : undefined,
  stallRatio(callStats, step): MetricReading | undefined {
    const value = callStats === step.total ? computeStallRatio(step) : undefined;
    return value === undefined ? undefined : { value, samples: callStats.sent, isTiming: false };
  },
  driverCpuPerCall: createCpuReader(({ outcomes }) => sum(outcomes.map(({ cpuUs }) => cpuUs))),
  serverCpuPerCall: createCpuReader(({ serverCpuUs }) => serverCpuUs),
} satisfies Record<string, MetricReader>;

/**
 * Records a step's calls, the metrics in `names`, and its findings. Returns the caveats on its timings.
 * Throws, after recording the calls, if no call succeeded or if a client or the server was lost.
 */
export function recordStep<M extends MeasureName>(
  recorder: RoundRecorder<M>,
  environment: TestEnvironment,
  step: StepResult,
  params: Params,
  names: (keyof typeof METRIC_READERS & MetricName<M>)[],
): CaveatKind[] {
  const { total } = step;
  const rows = [
    { params, callStats: total },
    ...step.parts.map((part) => ({ ...part, params: { ...params, ...part.params } })),
  ];
  for (const row of rows) recorder.recordCalls(row.params, row.callStats);
  const timeline = buildTimeline(step);
  recorder.recordTimeline(params, { ...timeline, objectiveFailedAtUs: step.objectiveFailedAtUs });
  recordObservations(recorder, environment, step);
  throwIfStepFailed(step);

  recordProcessPerCall(recorder, step);
  environment.latencyGrowth ??= detectLatencyGrowth(step, timeline);
  const caveatFindings = detectCaveats(step).concat(environment.latencyGrowth ?? []);
  const stepCaveats = caveatFindings.map(({ kind }) => kind);
  for (const finding of caveatFindings) recorder.recordFinding(finding);
  if ((names as string[]).includes('achievedRate') && isOverloaded(step)) stepCaveats.push('overloaded');
  const pooledHistogramNames = new Set(
    names.flatMap(
      (name) => getMetricDefinition({ measure: recorder.measure, name })?.pooled?.histogram ?? [],
    ),
  );
  for (const row of rows) {
    for (const name of pooledHistogramNames) {
      const histogram = row.callStats.histograms[name];
      if (histogram) recorder.recordHistogram(name, row.params, histogram);
    }
    for (const name of names) {
      const reading = METRIC_READERS[name](row.callStats, step);
      if (!reading) continue;
      const caveats = [...(reading.caveats ?? []), ...(reading.isTiming ? stepCaveats : [])];
      recorder.recordMetric(name, reading.value, { params: row.params, samples: reading.samples, caveats });
      if (reading.caveats?.includes('at-least')) recordTimeoutWarning(recorder, name);
    }
  }
  if (total.sent === 0)
    throw new MeasureError('No requests were sent: the Retry-After delay of HTTP 429 exceeds --duration.');
  if (total.ok === 0 && countFailures(total) > 0) {
    const message = `No samples: every call failed, the first with: ${Object.values(total.examples)[0]}`;
    throw new MeasureError(appendStderr(message, environment.server.getStderrTail()));
  }
  return stepCaveats;
}

function recordProcessPerCall(
  recorder: FindingRecorder,
  { load, total, serverChildCount }: StepResult,
): void {
  const { latency } = total.histograms;
  // A gateway starts a process for each session, so only a step with one lasting session is evidence.
  const isSerial = getConcurrency(load) === 1 && !load.workload.callsPerSession;
  if (!isSerial || !latency || total.sent < PER_CALL.minCalls) return;
  if (serverChildCount < PER_CALL.minRatio * total.sent) return;
  const message = `The server started a process for each of ${total.sent} calls, which took ${formatQuantity(readPercentileUs(latency, 50), 'us', 2)} at the median.`;
  const remedy = 'Call a library instead of the program, or keep the process running between calls.';
  recorder.recordWarning('process-per-call', message, remedy);
}

function recordTimeoutWarning(recorder: FindingRecorder, name: string): void {
  const message = `In a round, ${name} fell among calls that timed out, so it was at least the timeout.`;
  recorder.recordWarning('at-least', message, 'Raise --timeout to see its value.');
}

function recordObservations(
  recorder: RoundRecorder,
  environment: TestEnvironment,
  { total, outcomes, hasDeferredWork }: StepResult,
): void {
  if (hasDeferredWork) {
    const message =
      'The server used CPU time between its slices, so the step ran contiguously on every target.';
    recorder.recordInfo('deferred-work', message);
  }
  for (const [kind, example] of Object.entries(total.examples) as [FailureKind, string][]) {
    const stderrTail = kind === 'connection' ? environment.server.getStderrTail() : '';
    const message = appendStderr(`Calls failed as ${kind}, first with: ${example}`, stderrTail);
    const remedy = 'If that text is a valid result, accept it with --expect TEXT.';
    recorder.recordWarning(kind, message, kind === 'error-text' ? remedy : undefined);
  }
  const { count, first } = environment.failedHandshakes;
  if (first) {
    const message = `${count} handshake(s) failed and were retried, the first with: ${first.message}`;
    recorder.recordWarning('failed-handshakes', message);
  }
  const warmupFailures = environment.warmupFailures;
  if (warmupFailures.first && countFailures(total) === 0) {
    const message = `${warmupFailures.count} call(s) failed during the warm-up, and are in no figure. The first: ${warmupFailures.first}`;
    recorder.recordWarning('warmup-failures', message);
  }
  const diagnostics = outcomes.map((outcome) => outcome.diagnostics);
  const firstNoise = diagnostics.find((session) => session.firstNoise)?.firstNoise;
  const noiseLineCount = sum(diagnostics.map(({ noiseLines }) => noiseLines));
  if (firstNoise) recorder.recordFinding(createStdoutNoiseFinding(noiseLineCount, firstNoise));
  const resumptions = sum(diagnostics.map((session) => session.resumptions));
  if (resumptions > 0) {
    const message = `The server ended ${resumptions} stream(s) before the response. They were resumed, and the wait is in the latency.`;
    recorder.recordInfo('streams-resumed', message);
  }
}

export function createStdoutNoiseFinding(lineCount: number, firstLine: string) {
  const message = `The server wrote ${lineCount} line(s) to stdout that are not MCP messages. The first: ${firstLine}`;
  const remedy = 'Log to stderr. Some hosts disconnect at such a line.';
  return { kind: 'stdout-noise', severity: 'warning', message, remedy } as const;
}
