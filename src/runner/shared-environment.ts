import { getTransport } from '../client/transports/definitions.ts';
import { ClientError, type TestEnvironment, throwIfStepFailed } from '../harness/environment.ts';
import type { Plan } from '../harness/plan.ts';
import type { ResolvedTarget } from '../harness/resolved-target.ts';
import { readPercentileUs, type StepResult } from '../harness/step.ts';
import {
  BRIEF_MINIMUM,
  FAST_CALL_US,
  getWaiverUs,
  isSlowAndSteady,
  TAIL_MINIMUM,
  type WarmupResult,
} from '../harness/warmup.ts';
import { getMeanPauseMs } from '../load/workload/entries.ts';
import { MEASURES } from '../measures/definitions.ts';
import type { SharedEnvironment, StepParams } from '../measures/measure.ts';
import { getPeakConcurrency } from '../measures/throughput/run.ts';
import { getTargetProperties } from '../targets/target.ts';
import { createStepMeasurer, type EvidenceNeeds } from './step-size.ts';

/** These run the code paths of a single client, and show whether the tool is fast. */
const PRIMING_CALL_COUNT = 50;
/** Their sessions stay open during the step with one client, which many would slow down. */
const MAX_WARMUP_CLIENTS = 8;

/** Warms the round's server for the measures that share it. */
export async function warmSharedEnvironment(
  environment: TestEnvironment,
  needs: EvidenceNeeds,
): Promise<SharedEnvironment> {
  const { plan, round } = needs;
  const { resolved, scheduler } = environment;
  const firstStep = await environment.run({ clients: 1, maxCalls: 1 });
  throwIfStepFailed(firstStep);
  const { latency } = firstStep.total.histograms;
  const firstCallUs = latency && readPercentileUs(latency, 50);
  const { target } = resolved;
  // A remote server gets no closed loop that the user did not request.
  const rate = getTargetProperties(target).rateLimit ?? (target.isRemote ? plan.rate : undefined);
  if (rate) await environment.pause(1000 / rate);
  const { callsPerSession } = resolved.workload;
  const isPaced = rate || getMeanPauseMs(resolved.workload) || callsPerSession;
  const { v8Flags } = getTargetProperties(target);
  // The warm-up's own time and curve are valid only without those of other targets, so one round runs them in turn.
  const isTimedAlone = round === 0 && plan.rounds > 1 && plan.warmupMs === 'auto';
  const isUnpacedAutomatic = plan.warmupMs === 'auto' && !isPaced;
  const isBrief = scheduler.isConcurrent && v8Flags && isUnpacedAutomatic;
  const maxTailUs = v8Flags ? getWaiverUs(BRIEF_MINIMUM, resolved) : FAST_CALL_US;
  let tailWarmup: Promise<WarmupResult> | undefined;
  const warmTail = async () => {
    const hasColdTail = isUnpacedAutomatic && !resolved.isInterpreted && environment.warmMedianUs < maxTailUs;
    if (hasColdTail) tailWarmup ??= warmUpTail(environment, plan);
    return tailWarmup;
  };
  const warmUp = async () => {
    // V8 would discard code that it optimised under one client, so the second warm-up then does all the work.
    if (isBrief && !isTimedAlone) {
      await environment.warmUp({ clients: 1, maxCalls: PRIMING_CALL_COUNT }, { maxWindows: 1 });
      const result = await warmTail();
      if (result) return result;
    }
    const minimum = isBrief ? BRIEF_MINIMUM : undefined;
    return environment.warmUp({ clients: 1, rate }, { previousUs: firstCallUs, minimum });
  };
  const result = await (isTimedAlone ? scheduler.runExclusively(warmUp) : warmUp());
  const warmup = result.isConcurrent && round > 0 ? undefined : result;
  if (plan.warmupMs === 'auto' && !target.network && isSlowAndSteady(firstCallUs, environment.warmMedianUs))
    resolved.steadyLatencyUs = Number.isFinite(environment.warmMedianUs)
      ? environment.warmMedianUs
      : undefined;

  let singleClientStep: Promise<StepResult> | undefined;
  const measureStep = createStepMeasurer(needs, environment);
  const measureSingleClient = () =>
    (singleClientStep ??= warmTail().then(() => measureStep({ clients: 1 }, ['latency', 'throughput'])));
  return { environment, warmup, firstCallUs, warmTail, measureStep, measureSingleClient };
}

/** JIT compilation continues after the median has settled, and delays enough of a fast server's calls to raise p99. */
async function warmUpTail(environment: TestEnvironment, plan: Plan): Promise<WarmupResult> {
  const { resolved } = environment;
  const { v8Flags } = getTargetProperties(resolved.target);
  const limits = v8Flags ? {} : { minimum: TAIL_MINIMUM };
  const peak = findPeakLoad(plan, resolved);
  if (!peak) return environment.warmUp({ clients: 1 }, limits);
  return environment.warmUp(peak, limits).catch(async (error) => {
    if (!(error instanceof ClientError)) throw error;
    // The sweep will report this error, and the figures of one client do not depend on it.
    await environment.closeClients();
    return environment.warmUp({ clients: 1 }, limits);
  });
}

/** The highest load on one process that a sweep will need a warm-up for anyway, if it is known to be safe. */
function findPeakLoad(plan: Plan, resolved: ResolvedTarget): StepParams | undefined {
  if (!plan.measures.some((name) => MEASURES[name].sweepsClients)) return undefined;
  const clientCounts = plan.clients ?? plan.defaultClients;
  const { v8Flags } = getTargetProperties(resolved.target);
  if (!clientCounts) return v8Flags ? getPeakConcurrency(resolved) : undefined;
  const clients = Math.max(...clientCounts);
  const isSafe = !getTransport(resolved).processPerSession && clients <= MAX_WARMUP_CLIENTS;
  return isSafe ? { clients } : undefined;
}
