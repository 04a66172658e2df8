import { getTransport } from '../../client/transports/definitions.ts';
import { openClientsWithinLimit } from '../../harness/client-limit.ts';
import {
  estimateRewarmMs,
  estimateStartMs,
  estimateStepMs,
  hasCountedWarmup,
} from '../../harness/durations.ts';
import type { Plan } from '../../harness/plan.ts';
import { recordStep } from '../../harness/record-step.ts';
import type { ResolvedTarget } from '../../harness/resolved-target.ts';
import type { StepResult } from '../../harness/step.ts';
import { FAST_CALL_US } from '../../harness/warmup.ts';
import { getMeanPauseMs } from '../../load/workload/entries.ts';
import { getTargetProperties } from '../../targets/target.ts';
import type { Measure } from '../measure.ts';
import { canServeAtOnce } from './concurrency-probe.ts';
import { runWitness, WITNESS_WARMUP_MS } from './witness.ts';

// Where each client has a process, each one needs a warm-up, so that sweep is short. A bridge shares a step with it.
const SWEEPS = { processPerSession: [1, 4], sharedProcess: [1, 8, 64], sharedBridge: [1, 4, 64] };
const PIPELINED = { clients: 1, inFlight: 32 };
const METRIC_NAMES = ['rate', 'p50', 'p99', 'driverCpuPerCall', 'serverCpuPerCall', 'failureRate'] as const;

/** They warm up side by side, and stdio has less code to compile than HTTP. */
const FURTHER_PROCESS_SPEEDUP = 3;

type Concurrency = { clients: number; inFlight?: number };

/** The highest concurrency of the default sweep on one server process. */
export function getPeakConcurrency(target: ResolvedTarget): Concurrency {
  return getTransport(target).processPerSession ? PIPELINED : { clients: Math.max(...selectSweep(target)) };
}

function selectSweep(resolved: ResolvedTarget): number[] {
  const { bridge } = getTargetProperties(resolved.target);
  if (bridge) return bridge.processPer === 'bridge' ? SWEEPS.sharedBridge : SWEEPS.processPerSession;
  return SWEEPS[getTransport(resolved).processPerSession ? 'processPerSession' : 'sharedProcess'];
}

/** With `omitsCostlySteps`, a default sweep keeps only one client and the highest concurrency on one process. */
function listLevels(plan: Plan, resolved: ResolvedTarget, omitsCostlySteps = false): Concurrency[] {
  const { processPerSession } = getTransport(resolved);
  const { callsPerSession } = resolved.workload;
  const thinkTimeMs = getMeanPauseMs(resolved.workload);
  const sweep = selectSweep(resolved).filter(
    (clients) => !omitsCostlySteps || clients === 1 || clients === getPeakConcurrency(resolved).clients,
  );
  const levels = (plan.clients ?? plan.defaultClients ?? sweep).map((clients) => ({ clients }));
  return processPerSession && !thinkTimeMs && !callsPerSession ? [...levels, { ...PIPELINED }] : levels;
}

export const measure: Measure<'throughput'> = {
  rounds: (plan) => plan.rounds,

  estimateMs(plan, resolved, omitsCostlySteps) {
    const stepMs = estimateRewarmMs(plan, resolved) + estimateStepMs(resolved, plan.durationMs);
    const levels = listLevels(plan, resolved, omitsCostlySteps);
    const stepCount = levels.length - Number(plan.measures.includes('latency'));
    const hasFurtherProcesses = getTransport(resolved).processPerSession && hasCountedWarmup(plan, resolved);
    const furtherProcessCount = hasFurtherProcesses
      ? Math.max(...levels.map(({ clients }) => clients)) - 1
      : 0;
    const processesMs = (furtherProcessCount * estimateStartMs(plan, resolved)) / FURTHER_PROCESS_SPEEDUP;
    return stepCount * stepMs + processesMs + (plan.witness ? WITNESS_WARMUP_MS + plan.durationMs : 0);
  },

  async run(context) {
    const { plan, resolved, recorder } = context;
    const { environment, measureStep, measureSingleClient } = await context.getSharedEnvironment();
    const { processPerSession } = getTransport(resolved);
    const levels = listLevels(plan, resolved, context.omitsCostlySteps);
    const maxClients = Math.max(...levels.map(({ clients }) => clients));

    const countCallsPerProcess = ({ clients, inFlight }: Concurrency) =>
      inFlight ?? (processPerSession ? 1 : clients);
    let lastStep: StepResult | undefined;
    let processRate = 0;
    let clientLimit = Number.POSITIVE_INFINITY;
    const limitClients = async (clients: number) => {
      if (plan.clients || clients > clientLimit) return Math.min(clients, clientLimit);
      const openCount = await openClientsWithinLimit(environment, recorder, clients);
      if (openCount < clients) clientLimit = openCount;
      return openCount;
    };
    for (const level of levels) {
      const callsPerProcess = countCallsPerProcess(level);
      const isDefaultLevel = !plan.clients || level.inFlight;
      if (isDefaultLevel && processRate > 0 && callsPerProcess > 1) {
        const toLevel = async (count: number) =>
          level.inFlight ? { clients: 1, inFlight: count } : { clients: await limitClients(count) };
        if (!(await canServeAtOnce(context, environment, callsPerProcess, processRate, toLevel))) continue;
      }
      // One warm-up at the highest client count covers the lower ones. A slow server is warmed at each count.
      if (level.clients > 1 && environment.warmMedianUs < FAST_CALL_US) {
        await environment.warmFor({ clients: await limitClients(maxClients) });
      }
      level.clients = await limitClients(level.clients);
      if (!level.inFlight && level.clients === lastStep?.load.clients) continue;
      const isSingleClient = level.clients === 1 && !level.inFlight;
      const step = await (isSingleClient ? measureSingleClient() : measureStep(level, ['throughput']));
      recordStep(recorder, environment, step, level, [...METRIC_NAMES]);
      if (step.serverCpuUnavailableReason) {
        const message = `serverCpuPerCall was not measured. ${step.serverCpuUnavailableReason}`;
        recorder.recordInfo('not-measured', message);
      }
      await context.save();
      lastStep = step;
      if (!processPerSession || level.clients === 1) processRate = step.total.rate;
    }
    // With the most clients the server is the limit, so two drivers of unequal cost should agree there.
    if (plan.witness && lastStep) await runWitness(context, environment, lastStep);
  },
};
