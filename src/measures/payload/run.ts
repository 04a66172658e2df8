import { MAX_MESSAGE_BYTES } from '../../common/limits.ts';
import { type TestEnvironment, throwIfStepFailed } from '../../harness/environment.ts';
import { METRIC_READERS, recordStep } from '../../harness/record-step.ts';
import { listPlainCalls } from '../../load/workload/entries.ts';
import { createToolCall } from '../../load/workload/schema.ts';
import { getTargetProperties } from '../../targets/target.ts';
import type { Measure, MeasureContext } from '../measure.ts';
import { formatSize, probeLimit, type SizedCall } from './size-limit.ts';

const TEXT_PLACEHOLDER = /\{\{\s*text\s*:\s*\d+\s*\}\}/;
/** Above every default limit of the SDK. */
const REFERENCE_MAX_BYTES = 16 * 2 ** 20;
/** Leaves room for the envelope, so that the client's limit is never mistaken for the server's. */
const MAX_TEXT_BYTES = MAX_MESSAGE_BYTES - 1024;
const WARMUP_BYTES = 1024;
/** A median needs 20 calls. */
const MIN_CALL_COUNT = 24;

const REFERENCE_CALLS: SizedCall[] = [
  {
    direction: 'request',
    buildWorkload: (bytes) => ({
      calls: [createToolCall('bytes', { size: 0, padding: `{{text:${bytes}}}` })],
    }),
  },
  { direction: 'response', buildWorkload: (size) => ({ calls: [createToolCall('bytes', { size })] }) },
];

export const measure: Measure<'payload'> = {
  estimateMs: ({ durationMs, payload }) => 4000 + payload.sizesBytes.length * durationMs,

  async run(context) {
    // A limit does not change between rounds, so it is probed once.
    const calls = await context.getTargetState('payload limits', () => probeLimits(context));
    if (calls.length === 0) return;
    await using environment = await context.openEnvironment(context.resolved);
    const smallCalls = calls.flatMap(
      (call) => call.buildWorkload(Math.min(WARMUP_BYTES, call.largestBytes)).calls,
    );
    await environment.warmUp({ clients: 1, workload: { calls: smallCalls } });
    // Pinned once for all sizes.
    await using _pins = await environment.pinProcesses();
    for (const bytes of context.plan.payload.sizesBytes) {
      for (const call of calls) {
        if (bytes <= call.largestBytes) await measureSize(context, environment, call, bytes);
        else {
          const message = `Left out ${call.direction}s of ${formatSize(bytes)}: the largest accepted size is ${formatSize(call.largestBytes)}.`;
          context.recorder.recordInfo('step-skipped', message);
        }
      }
      await context.save();
    }
  },
};

async function probeLimits(context: MeasureContext<'payload'>) {
  const { plan, resolved } = context;
  const { referenceTools, isDisposable } = getTargetProperties(resolved.target);
  const calls = referenceTools ? REFERENCE_CALLS : listResizableCalls(context);
  if (calls.length === 0) return [];
  // A user's server is sent nothing larger than the largest of `--sizes`.
  const requestedBytes = Math.max(...plan.payload.sizesBytes, isDisposable ? REFERENCE_MAX_BYTES : 0);
  const maxBytes = Math.min(requestedBytes, MAX_TEXT_BYTES);
  // A probe can crash the server, so probes use a separate one.
  await using environment = await context.openEnvironment(resolved);
  return await Array.fromAsync(calls, async (call) => ({
    ...call,
    largestBytes: await probeLimit(context, environment, call, maxBytes),
  }));
}

/** Resizes the first `{{text:N}}` in the workload. The size of a user's response cannot be controlled. */
function listResizableCalls({ resolved, recorder }: MeasureContext<'payload'>): SizedCall[] {
  const call = listPlainCalls(resolved.workload).find(({ params }) =>
    TEXT_PLACEHOLDER.test(JSON.stringify(params[0])),
  );
  if (!call) {
    const message = 'Payload is not applicable: no argument of the workload can be given a size.';
    const remedy = `Put {{text:64}} where the tool takes a text of any length, as in --args '{"text":"{{text:64}}"}'.`;
    recorder.recordInfo('not-measured', message, remedy);
    return [];
  }
  const message = `Only the size of the request was varied. If ${call.label} repeats the text, the times include the response that carries it.`;
  recorder.recordInfo('not-measured', message);
  const buildParams = (bytes: number) =>
    JSON.parse(JSON.stringify(call.params[0]).replace(TEXT_PLACEHOLDER, `{{text:${bytes}}}`));
  const buildWorkload = (bytes: number) => ({ calls: [{ ...call, params: [buildParams(bytes)] }] });
  return [{ direction: 'request', buildWorkload }];
}

async function measureSize(
  { plan, recorder }: MeasureContext<'payload'>,
  environment: TestEnvironment,
  call: SizedCall,
  bytes: number,
): Promise<void> {
  const load = { clients: 1, workload: call.buildWorkload(bytes) };
  const leadIn = await environment.run({ ...load, durationMs: plan.durationMs / 10 });
  throwIfStepFailed(leadIn);
  // There are many sizes, so each gets a short step, unless its calls are too slow for that.
  const shortMs = plan.durationMs / 4;
  const isSlow = (leadIn.total.rate * shortMs) / 1000 < 1.5 * MIN_CALL_COUNT;
  const slowBounds = { maxCalls: MIN_CALL_COUNT, durationMs: 2 * plan.durationMs };
  const step = await environment.run({ ...load, ...(isSlow ? slowBounds : { durationMs: shortMs }) });

  const params = { direction: call.direction, bytes };
  const caveats = recordStep(recorder, environment, step, params, ['p50', 'driverCpuPerCall']);
  const median = METRIC_READERS.p50(step.total, step);
  if (!median || median.caveats?.includes('at-least')) return;
  recorder.recordMetric('bandwidth', (bytes * 1e6) / median.value, {
    params,
    samples: median.samples,
    caveats: [...caveats, ...(median.caveats ?? [])],
  });
}
