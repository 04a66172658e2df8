import { getTransport } from '../client/transports/definitions.ts';
import { InputError } from '../common/errors.ts';
import { MAX_CLIENTS_PER_MACHINE } from '../common/limits.ts';
import { formatNumber, formatQuantity } from '../common/units.ts';
import type { Plan } from '../harness/plan.ts';
import { listAllCalls } from '../load/workload/entries.ts';
import { MEASURES } from '../measures/definitions.ts';
import { parseThreshold, validateSelector } from '../results/threshold.ts';
import { getTargetProperties } from '../targets/target.ts';
import { MIN_THINK_TIMES_PER_STEP } from './load-limits.ts';
import { getSectionValue, SETTINGS } from './measure-settings.ts';

/** The private memory of a warm driver or small Node server. */
const PROCESS_BYTES = 40 * 2 ** 20;

export function validatePlan(plan: Plan, freeBytes = process.availableMemory()): void {
  validateResourceLimits(plan, freeBytes);
  const definitions = plan.measures.map((name) => MEASURES[name]);
  const runsAtRemoteLimit = definitions.some(({ userServerDefault }) => userServerDefault === 'always');
  if (!runsAtRemoteLimit && plan.targets.every(({ remoteRateLimit }) => remoteRateLimit)) {
    throw new InputError(
      'A remote server gets only the latency measure, at a limited rate. If you may load it, set --clients.',
    );
  }
  if ((plan.rates || plan.ramp) && !plan.measures.includes('latency'))
    throw new InputError(
      'rate: only the latency measure runs a list or a ramp. Add it to --measure, or give one rate.',
    );
  if (plan.measures.includes('fan-out') && plan.targets.some(({ kind }) => kind === 'user')) {
    if (
      !plan.fanOut.uri ||
      !plan.workload ||
      listAllCalls({ calls: plan.workload.calls }).every(({ method }) => method !== 'tools/call')
    )
      throw new InputError(
        'fan-out needs a resource and a tool that updates it. Give --subscribe URI and --tool NAME.',
      );
  }
  const minDurationMs = MIN_THINK_TIMES_PER_STEP * (plan.workload?.thinkTimeMs ?? 0);
  if (definitions.some(({ sweepsClients }) => sweepsClients) && plan.durationMs < minDurationMs) {
    throw new InputError(
      `duration: an accurate rate needs ${MIN_THINK_TIMES_PER_STEP} think times per step. Set at least ${minDurationMs}ms, or omit it.`,
    );
  }
  for (const text of plan.thresholds) validateSelector(parseThreshold(text), plan);
}

/** Rejects a plan that exceeds this machine's limit on clients, or whose processes exceed `freeBytes`. */
function validateResourceLimits(plan: Plan, freeBytes: number): void {
  const clientCounts = [
    { key: 'clients', needsProcesses: true, values: plan.clients ?? [] },
    ...SETTINGS.filter(({ counts }) => counts).map(({ section, key, planKey, counts }) => ({
      key,
      needsProcesses: counts === 'sessions',
      values: [getSectionValue(plan, section, planKey) ?? []].flat().map(Number),
    })),
  ];
  const maxClients = MAX_CLIENTS_PER_MACHINE * (plan.broker ? plan.workers : 1);
  const overLimit = clientCounts.find(({ values }) => values.some((count) => count > maxClients));
  if (overLimit) {
    throw new InputError(
      `${overLimit.key}: one machine supports at most ${formatNumber(MAX_CLIENTS_PER_MACHINE)} clients. ` +
        'Use fewer, or distribute them over machines with --broker and --workers.',
    );
  }

  const freeMemory = formatQuantity(freeBytes, 'bytes');
  const maxWorkers = Math.max(1, Math.floor(freeBytes / PROCESS_BYTES));
  if (!plan.broker && plan.workers > maxWorkers) {
    throw new InputError(
      `workers: each is a process, and ${freeMemory} of free memory allows at most ${maxWorkers}. ` +
        'Use fewer: more than one per core adds no load.',
    );
  }

  for (const target of plan.targets) {
    const properties = getTargetProperties(target);
    const hasProcessPerClient = properties.bridge && properties.bridge.processPer !== 'bridge';
    if (!getTransport(properties).processPerSession && !hasProcessPerClient) continue;
    const bytesPerProcess = PROCESS_BYTES + (target.kind === 'reference' ? target.setup.memoryBytes : 0);
    const maxProcesses = Math.floor(freeBytes / bytesPerProcess);
    for (const { key, needsProcesses, values } of clientCounts) {
      const count = values.find((value) => needsProcesses && value > maxProcesses);
      if (count === undefined) continue;
      throw new InputError(
        `${key}: each ${hasProcessPerClient ? 'client of the bridge starts' : 'stdio client is'} a server process, and ${count} of them need about ` +
          `${formatQuantity(count * bytesPerProcess, 'bytes')}, but ${freeMemory} is free. ` +
          `Use at most ${maxProcesses}, or omit ${target.name}.`,
      );
    }
  }
}
