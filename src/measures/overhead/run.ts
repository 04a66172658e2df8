import { MODERN_REVISION } from '../../client/endpoint.ts';
import { getTransport } from '../../client/transports/definitions.ts';
import { ENTRY_POINTS } from '../../common/entry-points.ts';
import { MeasureError } from '../../common/errors.ts';
import type { LoadRequest, TestEnvironment } from '../../harness/environment.ts';
import { METRIC_READERS, type MetricReading, recordStep } from '../../harness/record-step.ts';
import type { StepResult } from '../../harness/step.ts';
import { encodeCallStats, mergeCallStats } from '../../load/call-stats.ts';
import { isReplayable } from '../../load/workload/entries.ts';
import { spawnRpcChild } from '../../process/rpc-child.ts';
import type { Params } from '../../results/schema.ts';
import { DEFAULT_IMPLEMENTATION } from '../../targets/implementations/definitions.ts';
import {
  copyConnection,
  createReferenceTarget,
  getTargetProperties,
  NO_SETUP,
  type ReferenceTarget,
} from '../../targets/target.ts';
import type { Measure, MeasureContext } from '../measure.ts';
import type { InProcessApi } from './in-process-main.ts';

type OverheadContext = MeasureContext<'overhead'>;
type SliceMetricName = keyof typeof SLICE_RATIOS;
type Reading = Required<MetricReading>;

const SLICE_COUNT = 3;
/** A slice's duration over `--duration`. CPU time needs longer ones, since full collections are rare and costly. */
const SLICE_RATIOS = { p50: 0.2, serverCpuPerCall: 0.7 };
const IN_PROCESS_WARMUP_MS = 600;

export const measure: Measure<'overhead'> = {
  estimateMs: ({ durationMs }) => 4000 + durationMs,

  async run(context) {
    const { plan, resolved, recorder } = context;
    const { target, workload } = resolved;
    if (getTargetProperties(target).bridge) {
      const message =
        'Overhead is not applicable: a bridge is compared with its direct route, not with a twin.';
      return recorder.recordInfo('not-measured', message);
    }
    if (target.kind === 'user' || !getTargetProperties(target).sdk) {
      const reason =
        target.kind === 'user' || (target.implementation && !target.implementation.runtime)
          ? 'only a built-in reference server has a twin with no SDK'
          : 'this server has no SDK';
      return recorder.recordInfo('not-measured', `Overhead is not applicable: ${reason}.`);
    }
    if (!isReplayable(workload) || target.servesAgentTools) {
      const message =
        'Overhead is not applicable: it needs calls that are single, independent requests to the basic tools.';
      return recorder.recordInfo('not-measured', message);
    }
    if (target.implementation && target.implementation.runtime !== 'node') {
      const message =
        'Overhead is not applicable: the twin with no SDK runs on Node, so the difference would include the runtime.';
      return recorder.recordInfo('not-measured', message);
    }
    const { environment } = await context.getSharedEnvironment();
    // The shared warm-up used one unthrottled client, unless the user has limited the load.
    const isThrottled = plan.rate || workload.thinkTimeMs || workload.callsPerSession;
    if (isThrottled) await environment.warmUp(buildSliceLoad(context, 'p50'));
    const [roundTrip, transport] = await compareWithTwin(context, target, 'bare', 'p50');
    recorder.recordMetric('roundTrip', roundTrip.value, roundTrip);
    recorder.recordMetric('transport', transport.value, transport);
    recorder.recordMetric('sdk', roundTrip.value - transport.value, mergeDetails(roundTrip, transport));
    const { endsWithDelete, processPerSession, eventStreamNames } = getTransport(resolved);
    const { variants } = target.implementation ?? DEFAULT_IMPLEMENTATION;
    if (endsWithDelete && target.protocol !== MODERN_REVISION && !target.variant && variants.sessionless) {
      // Much of this cost comes after the response or in garbage collection, which a median latency omits.
      const [stateful, twin] = await compareWithTwin(context, target, 'sessionless', 'serverCpuPerCall');
      recorder.recordMetric('serverPerRequest', twin.value - stateful.value, mergeDetails(twin, stateful));
    }

    if (target.implementation) {
      const message = `The in-memory call and the framing are timed only for ${DEFAULT_IMPLEMENTATION.name}.`;
      return recorder.recordInfo('not-measured', message);
    }
    // Within a run these depend only on the round and the revision.
    const key = `in-process costs ${context.round} ${target.protocol}`;
    const costs = await context.getSharedResource(key, () => measureInProcess(context, target));
    const httpFraming = eventStreamNames.includes(target.transport) ? 'event' : 'body';
    const framing = costs.framing[processPerSession ? 'line' : httpFraming];
    recorder.recordMetric('inMemory', costs.inMemory.valueUs, costs.inMemory);
    recorder.recordMetric('framing', framing.valueUs, framing);
  },
};

function buildSliceLoad({ plan, resolved }: OverheadContext, name: SliceMetricName): LoadRequest {
  const durationMs = plan.durationMs * SLICE_RATIOS[name];
  return { clients: 1, workload: { calls: resolved.workload.calls }, durationMs };
}

/** Interleaves slices on the target and its twin, both warm, so that a slowdown of the machine affects both. */
async function compareWithTwin(
  context: OverheadContext,
  target: ReferenceTarget,
  variant: string,
  name: SliceMetricName,
) {
  const { environment } = await context.getSharedEnvironment();
  const load = buildSliceLoad(context, name);
  const implementation = variant === 'bare' ? undefined : target.implementation;
  const twinOptions = { ...target, implementation, setup: NO_SETUP };
  const twinTarget = copyConnection(createReferenceTarget(twinOptions, variant), target);
  await using twin = await context.openEnvironment({ ...context.resolved, target: twinTarget });
  await twin.warmUp(load);
  let targetStep = await environment.run(load);
  let twinStep = await twin.run(load);
  for (let slice = 1; slice < SLICE_COUNT; slice++) {
    targetStep = mergeSteps(targetStep, await environment.run(load));
    twinStep = mergeSteps(twinStep, await twin.run(load));
  }

  const readMetric = (source: TestEnvironment, step: StepResult, params: Params): Reading => {
    const caveats = recordStep(context.recorder, source, step, params, []);
    context.signal.throwIfAborted();
    const reading = METRIC_READERS[name](step.total, step);
    if (reading && !reading.caveats?.includes('at-least'))
      return { ...reading, caveats: [...caveats, ...(reading.caveats ?? [])] };
    throw new MeasureError(
      `A step gave no ${name} to compare. Raise --duration, or --timeout if calls timed out.`,
    );
  };
  return [readMetric(environment, targetStep, {}), readMetric(twin, twinStep, { twin: variant })] as const;
}

function mergeSteps(earlier: StepResult, later: StepResult): StepResult {
  return {
    ...later,
    total: mergeCallStats([earlier.total, later.total].map(encodeCallStats)),
    parts: [],
    // Summed too, or the CPU time of all slices would be divided by the duration of one.
    outcomes: later.outcomes.map((outcome, index) => ({
      ...outcome,
      cpuUs: outcome.cpuUs + (earlier.outcomes[index]?.cpuUs ?? 0),
      elapsedUs: outcome.elapsedUs + (earlier.outcomes[index]?.elapsedUs ?? 0),
    })),
    serverCpuUs: earlier.serverCpuUs && later.serverCpuUs && earlier.serverCpuUs + later.serverCpuUs,
  };
}

/** The sample count and the caveats of a difference between two readings. */
function mergeDetails(total: Reading, part: Reading) {
  return { samples: Math.min(total.samples, part.samples), caveats: [...total.caveats, ...part.caveats] };
}

async function measureInProcess(
  { plan, resolved: { workload } }: OverheadContext,
  { protocol }: ReferenceTarget,
) {
  await using child = spawnRpcChild<InProcessApi>(ENTRY_POINTS.inProcessOverhead);
  const warmupMs = plan.warmupMs === 'auto' ? IN_PROCESS_WARMUP_MS : plan.warmupMs;
  const durationMs = plan.durationMs / 2;
  return await child.api.measureCosts({ protocol, workload, seed: plan.seed, warmupMs, durationMs });
}
