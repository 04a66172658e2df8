// What a larger catalog does to a reference server: to its listing, a call, a handshake and a session's memory.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { getTransport } from '../../client/transports/definitions.ts';
import { MeasureError } from '../../common/errors.ts';
import { recordStep } from '../../harness/record-step.ts';
import type { ResolvedTarget } from '../../harness/resolved-target.ts';
import { readPercentileUs } from '../../harness/step.ts';
import { REFERENCE_WORKLOAD } from '../../load/workload/match-tools.ts';
import { createTempDirectory } from '../../process/temp-directory.ts';
import type { MeasureContext } from '../measure.ts';
import { sampleSessionMemory, startsProcessPerSession } from '../session-cost/memory.ts';
import { estimateMemoryPerSession } from '../session-cost/memory-profile.ts';
import { runConnectStep } from '../session-cost/run.ts';
import { generateTools } from './generate-tools.ts';
import { measureListing } from './listing.ts';

type CatalogContext = MeasureContext<'catalog'>;

/** Hundreds of slower calls at once could time out in the server's queue. */
const MAX_OVERLAPPING_CALL_US = 10_000;

export async function measureToolCount(context: CatalogContext, toolCount: number): Promise<void> {
  const { resolved } = context;
  using directory = createTempDirectory('catalog');
  const extraToolsPath = join(directory.path, 'tools.json');
  await writeFile(extraToolsPath, JSON.stringify(generateTools(toolCount - resolved.tools.length)));
  const target = { ...resolved.target, extraToolsPath };
  // Earlier warm-ups were of a server with fewer tools.
  const extended: ResolvedTarget = {
    ...resolved,
    target,
    workload: REFERENCE_WORKLOAD,
    minMedianUs: undefined,
    steadyLatencyUs: undefined,
  };
  const extendedContext = { ...context, resolved: extended };
  const callUs = await measureTimes(extendedContext, toolCount);
  await context.save();

  const profile = await sampleSessionMemory(extendedContext, {
    callGapMs: callUs > MAX_OVERLAPPING_CALL_US ? callUs / 1000 : 0,
  });
  const memory = profile && estimateMemoryPerSession(profile);
  const params = { tools: toolCount };
  if (memory) context.recorder.recordMetric('memoryPerSession', memory.value, { ...memory, params });
}

/** Returns the median latency of a call. */
async function measureTimes(context: CatalogContext, toolCount: number): Promise<number> {
  const { plan, resolved, recorder } = context;
  const params = { tools: toolCount };
  await using environment = await context.openEnvironment(resolved);
  await environment.warmUp({ clients: 1 });
  const callStep = await environment.measure({ clients: 1 });
  recordStep(recorder, environment, callStep, params, ['p50']);

  const listedCount = await measureListing(context, environment, params);
  if (listedCount !== toolCount)
    throw new MeasureError(`The server was given ${toolCount} tools, but listed ${listedCount ?? 0}.`);

  await using plainEnvironment = startsProcessPerSession(resolved)
    ? await context.openEnvironment(resolved, 'plain')
    : undefined;
  const connectEnvironment = plainEnvironment ?? environment;
  const connectStep = await runConnectStep(plan, connectEnvironment);
  const caveats = recordStep(recorder, connectEnvironment, connectStep, params, []);
  const { connect } = connectStep.total.histograms;
  if (connect) {
    const details = { params, samples: connect.totalCount, caveats };
    recorder.recordMetric('connect', readPercentileUs(connect, 50), details);
  }
  const { latency } = callStep.total.histograms;
  return latency && !getTransport(resolved).processPerSession ? readPercentileUs(latency, 50) : 0;
}
