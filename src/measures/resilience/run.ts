import { addAbortListener } from 'node:events';
import { join } from 'node:path';
import pMap from 'p-map';
import { LATEST_LEGACY_REVISION } from '../../client/endpoint.ts';
import { getTransport } from '../../client/transports/definitions.ts';
import { ENTRY_POINTS } from '../../common/entry-points.ts';
import type { Plan } from '../../harness/plan.ts';
import { spawnRpcChild } from '../../process/rpc-child.ts';
import { createTempDirectory } from '../../process/temp-directory.ts';
import { type FaultSpec, findFault } from '../../proxy/fault-spec.ts';
import { IDLE_SCALE } from '../../proxy/presets.ts';
import { startProxyProcess } from '../../proxy/proxy-process.ts';
import { Replicas } from '../../proxy/replicas.ts';
import {
  copyConnection,
  createReferenceTarget,
  getTargetProperties,
  type Target,
} from '../../targets/target.ts';
import type { Measure, MeasureContext } from '../measure.ts';
import type { ClientsApi } from './clients/main.ts';
import type { ResilienceContext } from './context.ts';
import { omitUndefinedEvidence } from './evidence.ts';
import { runStorm } from './inject-fault.ts';
import { recordOverhead } from './proxy-overhead.ts';
import { verifyServers } from './server-checks.ts';
import {
  CONTROL_TRIAL,
  type Control,
  parseTrials,
  type ResilienceRow,
  runControl,
  runTrial,
  type Trial,
} from './trial.ts';
import { getDefaultClientCount, hasPersistentFault } from './trial-config.ts';

const SDK_HEARTBEAT_MS = 15_000;
/** Trials mostly wait, so a reference server, and the proxy that all targets share, handle this many at once. */
const MAX_CONCURRENT_TRIALS = { perTarget: 6, total: 14 };
const REMOTE_REASON =
  'The server is remote, so it gets only one client. If you may load it, give --clients or --rate.';

type SaveRow = (trial: Trial, row: ResilienceRow) => Promise<void>;

/** Measures the effect of each fault on clients that recover as well as their revision allows. */
export const measure: Measure<'resilience'> = {
  extraTargets({ targets }) {
    // The resumable variant is compared with the default implementation, so a run without that does not get it.
    const references = targets
      .filter((target) => target.kind === 'reference')
      .filter(({ implementation }) => !implementation);
    const model = references.find(({ transport }) => getTransport(transport).supportsProxy) ?? references[0];
    if (!model) return [];
    const options = {
      transport: 'http-stream',
      protocol: LATEST_LEGACY_REVISION,
      setup: model.setup,
    } as const;
    const resumable = copyConnection(createReferenceTarget(options, 'resumable'), model);
    return targets.some(({ name }) => name === resumable.name)
      ? []
      : [{ ...resumable, servesAgentTools: model.servesAgentTools }];
  },

  estimateMs(plan, { target }) {
    const specs = listTrials(plan, target).flatMap(({ spec }) => (getSkipReason(spec, target) ? [] : spec));
    const stormCount = specs.filter((spec) => hasStorm(plan, target, spec)).length;
    const serialCount = specs.filter((spec) => !canRunConcurrently(spec, target)).length;
    return specs.length === 0 ? 0 : 1500 + 150 * specs.length + 1500 * (stormCount + serialCount);
  },

  async run(context) {
    const { target } = context.resolved;
    const trials = listTrials(context.plan, target);
    const rows = new Map<Trial, ResilienceRow>();
    const skipTrial = (trial: Trial, reason: string) =>
      rows.set(trial, {
        fault: trial.name,
        params: trial.spec.params,
        verdict: 'not-applicable',
        reason,
        evidence: {},
      });
    for (const trial of trials) {
      const reason = getSkipReason(trial.spec, target);
      if (reason) skipTrial(trial, reason);
    }
    const applicableTrials = trials.filter((trial) => !rows.has(trial));
    if (target.remoteRateLimit !== undefined) skipTrial(CONTROL_TRIAL, REMOTE_REASON);
    else if (applicableTrials.length === 0 && !getTransport(context.resolved).supportsProxy)
      skipTrial(CONTROL_TRIAL, getNoProxyReason(target));

    // Concurrent trials end in any order, but rows are stored in the order of the plan.
    const recordRows = (skipsMissing: boolean) => {
      for (const trial of [CONTROL_TRIAL, ...trials]) {
        const row = rows.get(trial);
        if (row) context.recorder.recordResilience(row);
        else if (!skipsMissing) return;
      }
    };
    const saveRow: SaveRow = async (trial, row) => {
      rows.set(trial, row);
      recordRows(false);
      await context.save();
    };
    try {
      const runAll = () => runTrials(context, applicableTrials, saveRow);
      if (rows.has(CONTROL_TRIAL)) return;
      await (getTargetProperties(target).isDisposable ? runAll() : context.scheduler.runExclusively(runAll));
    } finally {
      recordRows(true);
    }
  },
};

function listTrials(plan: Plan, target: Target): Trial[] {
  const trials = plan.resilience.faults.flatMap((text) => parseTrials(text, target));
  return trials.filter(({ spec }) => spec.faults.length > 0);
}

function getNoProxyReason(target: Target): string {
  return getTargetProperties(target).bridge
    ? 'Faults are injected next to the client, which reaches this bridge over pipes.'
    : 'stdio runs over pipes, so there is no proxy or network to fail.';
}

function getSkipReason(spec: FaultSpec, target: Target): string | undefined {
  const { transportType, canRestart } = getTargetProperties(target);
  const { replicaCount, faults } = spec;
  if (target.remoteRateLimit !== undefined) return REMOTE_REASON;
  if (!getTransport(transportType).supportsProxy)
    return faults.every(({ name }) => name === 'restart') ? undefined : getNoProxyReason(target);
  const endpoint = 'endpoint' in target && 'url' in target.endpoint ? target.endpoint : undefined;
  const http2 = target.kind === 'reference' ? target.http2 : endpoint?.http2;
  if (http2 && faults.some(({ name }) => name === 'per-connection'))
    return "Over HTTP/2 a session uses one connection, but the proxy's clients use HTTP/1.1. Omit --http2 to test this fault.";
  if (!canRestart && (replicaCount > 1 || findFault(spec, 'restartsServers')))
    return `This fault needs ${replicaCount > 1 ? 'replicas' : 'a restart'} of the server, which this run did not start. Give --start.`;
  if (replicaCount > 1 && endpoint && !endpoint.url.includes('{port}'))
    return 'Each replica needs its own port. Write {port} in both --url and --start.';
  return undefined;
}

/** Hundreds of clients go only to a server that this run started, and that relays to no remote one. */
function hasStorm(plan: Plan, target: Target, spec: FaultSpec): boolean {
  if (!getTargetProperties(target).canRestart || target.isRemote) return false;
  return (
    plan.resilience.stormClients > 0 && !hasPersistentFault(spec) && Boolean(findFault(spec, 'causesStorm'))
  );
}

/** A user's server may slow down under more clients than the control had, which would be attributed to a fault. */
function canRunConcurrently(spec: FaultSpec, target: Target): boolean {
  return getTargetProperties(target).isDisposable && !findFault(spec, 'restartsServers');
}

async function runTrials(
  base: MeasureContext<'resilience'>,
  trials: Trial[],
  saveRow: SaveRow,
): Promise<void> {
  const { plan, signal } = base;
  const { target } = base.resolved;
  // The trials of a workload on the agent tools run that workload, as on a user's server.
  const usesAgentTools = target.kind === 'reference' && target.servesAgentTools;
  const properties = {
    ...getTargetProperties(target),
    ...(usesAgentTools && { referenceTools: false, executionLog: false }),
  };
  const proxyProcess = await base.getSharedResource('resilience proxy', startProxyProcess);
  const clients = await base.getSharedResource('resilience clients', () =>
    spawnRpcChild<ClientsApi>(ENTRY_POINTS.resilienceClients),
  );
  using logDirectory = properties.executionLog ? createTempDirectory('execution-log') : undefined;
  const executionLogPath = logDirectory && join(logDirectory.path, 'executions.log');
  const heartbeatMs = String(SDK_HEARTBEAT_MS / IDLE_SCALE);
  const env = properties.scaledHeartbeat ? { MCP_BENCH_HEARTBEAT_MS: heartbeatMs } : undefined;
  const { startTimeoutMs } = plan;
  await using replicas = new Replicas(target, { startTimeoutMs, signal, executionLogPath, env });
  using _abortListener = addAbortListener(signal, () => void clients.api.abort().catch(() => {}));
  const clientCount = getDefaultClientCount({ ...base, properties });
  const context = { ...base, properties, proxyProcess, clients, replicas, executionLogPath, clientCount };

  await replicas.scaleTo(Math.max(1, ...trials.map(({ spec }) => spec.replicaCount)));
  await base.scheduler.runExclusively(() => recordOverhead(context));
  const { control, row } = await runControl(context);
  await saveRow(CONTROL_TRIAL, row);
  await verifyServers(context, CONTROL_TRIAL.description, false);
  for (const batch of splitIntoBatches(trials, target)) {
    const runThisBatch = () => runBatch(context, batch, control, saveRow);
    // A restart is timed, so it must not compete with the trials of other targets.
    const isConcurrent = batch.every(({ spec }) => canRunConcurrently(spec, target));
    await (isConcurrent ? runThisBatch() : base.scheduler.runExclusively(runThisBatch));
  }
}

async function runBatch(context: ResilienceContext, batch: Trial[], control: Control, saveRow: SaveRow) {
  async function runAndSave(trial: Trial) {
    const { row, hadFailures } = await runTrial(context, trial, control);
    if (!hadFailures) await saveRow(trial, row);
    await verifyServers(context, trial.description, hadFailures);
    if (hadFailures) await saveRow(trial, row);
    return { trial, row };
  }
  // After an error the other trials must finish, since their servers are stopped next.
  const { perTarget, total } = MAX_CONCURRENT_TRIALS;
  const concurrency = Math.max(
    1,
    Math.min(perTarget, Math.floor(total / Math.max(1, context.scheduler.taskCount))),
  );
  const options = { concurrency, stopOnError: false };
  const outcomes = await pMap(batch, runAndSave, options).catch(({ errors }) => Promise.reject(errors[0]));

  for (const { trial, row } of outcomes) {
    if (!hasStorm(context.plan, context.resolved.target, trial.spec)) continue;
    const storm = await context.scheduler.runExclusively(() => runStorm(context, trial.spec));
    await verifyServers(context, `the storm after ${trial.description}`, false);
    const evidence = omitUndefinedEvidence({ ...row.evidence, ...storm.evidence });
    await saveRow(trial, { ...row, reason: `${row.reason} ${storm.note}`, evidence });
  }
}

/** Adjacent concurrent trials share a batch. Any other trial has its own. */
function splitIntoBatches(trials: Trial[], target: Target): Trial[][] {
  const batches: Trial[][] = [];
  for (const trial of trials) {
    const last = batches.at(-1);
    if (last && [...last, trial].every(({ spec }) => canRunConcurrently(spec, target))) last.push(trial);
    else batches.push([trial]);
  }
  return batches;
}
