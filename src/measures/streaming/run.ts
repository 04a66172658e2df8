import { MeasureError } from '../../common/errors.ts';
import { formatQuantity } from '../../common/units.ts';
import type { TestEnvironment } from '../../harness/environment.ts';
import { recordStep } from '../../harness/record-step.ts';
import type { StepResult } from '../../harness/step.ts';
import { mapSteps } from '../../load/workload/entries.ts';
import { createToolCall, type Workload } from '../../load/workload/schema.ts';
import type { CaveatKind } from '../../results/findings.ts';
import { getTargetProperties } from '../../targets/target.ts';
import type { Measure, MeasureContext } from '../measure.ts';

type StreamingContext = MeasureContext<'streaming'>;
type StreamingRecorder = StreamingContext['recorder'];

/** Enough that the cost of the call is small relative to that of its events. */
const BURST_EVENTS = 500;
const WARMUP_EVENTS = 2;

export const measure: Measure<'streaming'> = {
  estimateMs: ({ durationMs, streaming }) => 1000 + 2 * durationMs + streaming.events * streaming.intervalMs,

  async run(context) {
    const { environment } = await context.getSharedEnvironment();
    const { referenceTools } = getTargetProperties(context.resolved.target);
    await (referenceTools ? measureProgressTool : measureWorkload)(context, environment);
  },
};

function buildProgressWorkload(steps: number, intervalMs: number): Workload {
  const args = { steps, intervalMs, text: '{{unique}}' };
  return { calls: [createToolCall('progress', args, { progress: true, echoes: true })] };
}

async function measureProgressTool(
  { plan, resolved, recorder }: StreamingContext,
  environment: TestEnvironment,
) {
  const { events } = plan.streaming;
  const intervalMs = Math.round(plan.streaming.intervalMs);
  if (events * intervalMs >= plan.timeoutMs) {
    const duration = formatQuantity(events * intervalMs * 1000, 'us');
    throw new MeasureError(`${events} events take ${duration}, so the call would time out. Raise --timeout.`);
  }

  const shortLoad = { clients: 1, durationMs: plan.durationMs / 2 };
  // Events execute code that is still cold. Short calls also warm up the start of a stream.
  await environment.warmUp({ clients: 1, workload: buildProgressWorkload(WARMUP_EVENTS, 0) });
  const burst = await environment.run({ ...shortLoad, workload: buildProgressWorkload(BURST_EVENTS, 0) });
  recordEventRate(recorder, burst, recordStep(recorder, environment, burst, {}, []));
  if (burst.total.events > 0) {
    const single = await environment.run({ ...shortLoad, workload: buildProgressWorkload(1, 0) });
    recordStep(recorder, environment, single, {}, ['firstEvent']);
  }

  const paced = await environment.run({ clients: 1, workload: buildProgressWorkload(events, intervalMs) });
  const { monotonicClock } = getTargetProperties(resolved.target);
  recordStep(recorder, environment, paced, {}, monotonicClock ? ['eventDelayP50', 'eventDelayP99'] : []);
  if (!monotonicClock && paced.total.events > 0) {
    const message =
      "The delay of events was not measured: this server cannot read the driver's monotonic clock.";
    recorder.recordInfo('not-measured', message);
  }
  recordArrivals(recorder, paced);
  const sentEvents = paced.total.ok * events;
  if (sentEvents > 0)
    recorder.recordMetric('droppedShare', 1 - paced.total.events / sentEvents, { samples: sentEvents });
}

/** Only the server knows how many events it sent and when, so delay and loss stay unknown. */
async function measureWorkload({ resolved, recorder }: StreamingContext, environment: TestEnvironment) {
  const calls = resolved.workload.calls.map((entry) =>
    mapSteps(entry, (call) => ({ ...call, progress: true })),
  );
  const step = await environment.run({ clients: 1, workload: { calls } });
  recordEventRate(recorder, step, recordStep(recorder, environment, step, {}, ['firstEvent']));
  recordArrivals(recorder, step);
  if (step.total.events > 0) return;
  const message = 'Streaming is not applicable: the calls asked for progress events, and none arrived.';
  const remedy =
    'Name a tool that reports progress with --tool. On HTTP the server must answer with a stream, not JSON.';
  recorder.recordInfo('not-measured', message, remedy);
}

function recordEventRate(recorder: StreamingRecorder, step: StepResult, caveats: CaveatKind[]): void {
  const { rate, events, ok } = step.total;
  if (events > 0) recorder.recordMetric('eventRate', (rate * events) / ok, { samples: events, caveats });
}

function recordArrivals(recorder: StreamingRecorder, { outcomes }: StepResult): void {
  const arrivalsUs = outcomes[0]?.arrivalsUs ?? [];
  if (arrivalsUs.length === 0) return;
  const points = arrivalsUs.map((arrivalUs, index): [number, number] => [index + 1, Math.round(arrivalUs)]);
  const y = { name: 'since the call was sent', unit: 'us' } as const;
  recorder.recordSeries('arrival', {}, { name: 'event', unit: 'count' }, y, points);
}
