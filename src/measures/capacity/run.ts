import { getTransport } from '../../client/transports/definitions.ts';
import { MAX_CLIENTS_PER_MACHINE } from '../../common/limits.ts';
import { openClientsWithinLimit } from '../../harness/client-limit.ts';
import { ClientError, type TestEnvironment, throwIfStepFailed } from '../../harness/environment.ts';
import { getAvailableMemoryBytes, readResourceUsage } from '../../process/resource-usage.ts';
import type { Measure, MeasureContext } from '../measure.ts';
import { confirmCapacity, searchCapacity } from './search.ts';
import { createTrials, getObjective } from './trials.ts';

const MAX_RATE = 10_000_000;
/** The session search ends before opening its sessions would take this multiple of `--duration`. */
const MAX_OPENING_DURATION_FACTOR = 20;

export const measure: Measure<'capacity'> = {
  rounds: (plan) => Math.min(plan.rounds, plan.capacity.rounds),
  estimateMs: ({ durationMs }) => 120 * durationMs,

  async run(context) {
    const objective = getObjective(context).map(({ text }) => text);
    const message = `The objective: ${objective.join(' and ')}. A session makes one call every ${context.plan.capacity.thinkTimeMs} ms on average.`;
    context.recorder.recordInfo('objective', message);

    const rate = await searchRate(context);
    await context.save();
    if (rate) await searchSessions(context, rate);
  },
};

async function searchRate(context: MeasureContext<'capacity'>): Promise<number | undefined> {
  const { plan, resolved, recorder } = context;
  let clients =
    plan.clients?.at(-1) ?? Math.max(plan.workers, getTransport(resolved).processPerSession ? 1 : 8);
  const workload = { calls: resolved.workload.calls };
  const prepareEnvironment = async () => {
    const { environment } = await context.getSharedEnvironment();
    if (!plan.clients) clients = await openClientsWithinLimit(environment, recorder, clients);
    const peak = await environment.measure({ clients, workload, inFlight: Math.ceil(16 / clients) });
    throwIfStepFailed(peak);
    // Warms up the driver's open loop, which the closed loop did not execute.
    await environment.run({ clients, workload, rate: Math.max(1, peak.total.rate / 4) });
    return { environment, peakRate: peak.total.rate };
  };
  let { environment, peakRate } = await prepareEnvironment();

  const trials = createTrials(context, 'rate');
  const runTrial = (rate: number, isLong = false) =>
    trials.run(environment, rate, { clients, workload, rate }, isLong);
  const found = await searchCapacity({
    // A low start also records the flat part of the curve.
    start: peakRate / 4,
    expected: peakRate,
    precision: 0.1,
    maxLevel: MAX_RATE,
    runTrial,
    async restart() {
      await context.closeSharedEnvironment();
      ({ environment } = await prepareEnvironment());
    },
  });
  const searchResult = await confirmCapacity(found, trials.minRate, (rate) => runTrial(rate, true));
  trials.record(searchResult);
  return searchResult?.level;
}

/** A gateway can start a server for each session, and thousands of those at once would exhaust the memory. */
async function mayHaveProcessPerClient({ pids, openClientCount }: TestEnvironment): Promise<boolean> {
  return pids.length > 0 && (await readResourceUsage(pids)).processes > Math.max(1, openClientCount);
}

async function searchSessions(context: MeasureContext<'capacity'>, rate: number): Promise<void> {
  const { plan, resolved } = context;
  const { thinkTimeMs } = plan.capacity;
  const { processPerSession } = getTransport(resolved);
  const workload = { calls: resolved.workload.calls };
  const trials = createTrials(context, 'sessions');
  let { environment } = await context.getSharedEnvironment();
  let openCount = 0;
  let openingMs = 0;

  const restartServer = async () => {
    // Where each session has a process, closing the clients also ends the servers.
    await (processPerSession ? environment.closeClients() : context.closeSharedEnvironment());
    ({ environment } = await context.getSharedEnvironment());
    openCount = 0;
    openingMs = 0;
  };
  const hasResourcesFor = async (sessions: number) => {
    if (openCount === 0) return true;
    if ((openingMs / openCount) * sessions > MAX_OPENING_DURATION_FACTOR * plan.durationMs) return false;
    if (environment.pids.length === 0) return true;
    const { privateBytes } = await readResourceUsage(environment.pids);
    return (privateBytes / openCount) * (sessions - openCount) < getAvailableMemoryBytes() / 2;
  };
  const runTrial = async (sessions: number, isLong = false) => {
    const offeredRate = (1000 * sessions) / thinkTimeMs;
    const load = { clients: sessions, workload, rate: offeredRate, minimizeIdleConnections: true };
    if (sessions > openCount) {
      if (!(await hasResourcesFor(sessions))) return undefined;
      const startMs = performance.now();
      const failureKind = await environment.prepare(load).then(
        () => undefined,
        (error) => (error instanceof ClientError ? error.kind : Promise.reject(error)),
      );
      if (failureKind) return failureKind === 'driver-resources' ? undefined : false;
      openingMs += performance.now() - startMs;
      openCount = sessions;
      // A session's first call opens a connection, which its later calls reuse.
      await trials.warmUp(environment, load);
    }
    return trials.run(environment, sessions, load, isLong);
  };

  const startsProcesses = processPerSession || (await mayHaveProcessPerClient(environment));
  await restartServer();
  // The result is near the count that offers `rate`, on either side. Small steps begin at half of `expected`.
  const expected = (1.25 * rate * thinkTimeMs) / 1000;
  const found = await searchCapacity({
    start: Math.min(startsProcesses ? 16 : 2048, expected / 2),
    expected,
    precision: 0.2,
    maxLevel: MAX_CLIENTS_PER_MACHINE * (plan.broker ? plan.workers : 1),
    runTrial,
    restart: restartServer,
  });
  const minSessions = (trials.minRate * thinkTimeMs) / 1000;
  trials.record(await confirmCapacity(found, minSessions, (sessions) => runTrial(sessions, true)));
}
