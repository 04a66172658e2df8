import { setMaxListeners } from 'node:events';
import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import pMap from 'p-map';
import { hasCommand } from '../client/endpoint.ts';
import { toCallFailure } from '../client/failure.ts';
import { createRequest } from '../client/request.ts';
import { getErrorMessage, MeasureError } from '../common/errors.ts';
import { Client, openSession, prepareSession, waitForStreams } from './client.ts';
import { subscribeToResource, toFanOutShard } from './fan-out-loop.ts';
import { findExitedServer, probeLiveness } from './liveness-probe.ts';
import { createPreciseTimer, type PreciseTimer } from './precise-timer.ts';
import {
  countPartitionClients,
  type Driver,
  type Failure,
  type PrepareOutcome,
  type Shard,
} from './shard.ts';
import { ShardRun } from './shard-run.ts';
import { RequestGenerator } from './workload/request-generator.ts';

/** Limits on the clients that open or close concurrently, so that setup does not overload the server. */
const MAX_CONCURRENT_PROCESSES = 4;
const MAX_CONCURRENT_SESSIONS = 32;
const OPEN_ATTEMPTS = 3;
/** Time for a server to detect closed connections, and to return freed pages to the system. */
const SETTLE_MS = 30;

/** Each has a thread, so the drivers of a process reuse them. */
const idleTimers: PreciseTimer[] = [];

export type DriverApi = Required<Omit<Driver, 'stop' | 'label' | 'pid'>>;

/** The implementation of `Driver` that runs inside a driver process. */
export function createDriver(): DriverApi {
  const clients: Client[] = [];
  let shard: Shard | undefined;
  let generator: RequestGenerator | undefined;
  let sessionSettings: Shard['workload']['session'];
  let timer: PreciseTimer | undefined;
  let preparing: Promise<unknown> | undefined;
  let shardRun: ShardRun | undefined;
  let isClosing = false;
  let closeController = new AbortController();
  let closed = Promise.resolve<Failure | undefined>(undefined);

  async function openClients(requested: Shard): Promise<PrepareOutcome> {
    const { signal } = closeController;
    setMaxListeners(0, signal);
    const outcome: PrepareOutcome = { pids: [], openClientCount: 0, failedOpenCount: 0, isReady: true };
    const streams: Promise<unknown>[] = [];
    const sleepUnlessAborted = (delayMs: number) => sleep(delayMs, undefined, { signal }).catch(() => {});
    const openClient = async (attempt: number): Promise<void> => {
      if (!outcome.isReady || isClosing || signal.aborted) return;
      try {
        const session = await openSession(requested, signal);
        const stream = session.listen();
        if (requested.workload.session) {
          // The server may send requests for a step of the setup on that stream.
          await waitForStreams([stream]);
          await prepareSession(session, requested);
        }
        const uri = requested.workload.fanOut?.uri;
        if (uri !== undefined) await subscribeToResource(session, uri, requested);
        if (requested.minimizeIdleConnections) {
          await waitForStreams([stream]);
          session.closeIdleConnections();
        } else streams.push(stream);
        clients.push(new Client(session, signal));
      } catch (error) {
        const { kind, message, detail } = toCallFailure(error);
        outcome.failedOpenCount++;
        outcome.firstFailure ??= { kind, message };
        const pauseMs = detail.retryAfterMs ?? (kind === 'throttled' ? 1000 : 10);
        const canRetry =
          ['throttled', 'http-error', 'connection'].includes(kind) && pauseMs <= requested.startTimeoutMs;
        if (attempt === OPEN_ATTEMPTS || !canRetry) outcome.isReady = false;
        else await sleepUnlessAborted(pauseMs).then(() => openClient(attempt + 1));
      }
    };
    const missingCount = countPartitionClients(requested.clients, requested.partition) - clients.length;
    const concurrency = hasCommand(requested.endpoint) ? MAX_CONCURRENT_PROCESSES : MAX_CONCURRENT_SESSIONS;
    await pMap(Array.from({ length: missingCount }), () => openClient(1), { concurrency });
    if (streams.length > 0) await waitForStreams(streams);
    // A Retry-After delay from the previous step would otherwise count against this one.
    const pauseMs =
      clients.reduce((last, { pausedUntilMs }) => Math.max(last, pausedUntilMs), 0) - performance.now();
    if (pauseMs > 0 && pauseMs <= requested.startTimeoutMs) await sleepUnlessAborted(pauseMs + 1);
    outcome.pids = clients.flatMap(({ session }) => session.diagnostics.pid ?? []);
    outcome.openClientCount = clients.length;
    return outcome;
  }

  async function closeAll(): Promise<Failure | undefined> {
    const settings = shard?.workload.session;
    isClosing = true;
    // A session whose setup has begun needs its teardown.
    if (settings?.teardown) await preparing;
    const open = clients.splice(0);
    generator = undefined;
    // A server that never answers a DELETE would otherwise cost one timeout for each batch of sessions.
    let abandon = false;
    let skipsTeardown = false;
    const closeSession = async (client: Client) => {
      if (!skipsTeardown) await client.tearDown(settings);
      skipsTeardown ||= client.teardownFailure?.kind === 'timeout';
      const { session } = client;
      await session.close({ abandon });
      abandon ||= session.diagnostics.deleteTimedOut === true;
    };
    await pMap(open, closeSession, { concurrency: MAX_CONCURRENT_SESSIONS });
    // Also aborts the sessions that are still opening.
    closeController.abort();
    await Promise.all([preparing, ...open.map((client) => client.close())]);
    await Promise.all(clients.splice(0).map((client) => client.close()));
    closeController = new AbortController();
    if (timer) idleTimers.push(timer);
    timer = undefined;
    isClosing = false;
    const failure = open.find(({ teardownFailure }) => teardownFailure)?.teardownFailure;
    return failure && { kind: failure.kind, message: failure.message };
  }

  function getShardRun(): ShardRun {
    if (shardRun) return shardRun;
    if (!shard || !generator) throw new MeasureError('Driver.run() was called before Driver.prepare().');
    const { partition, idleClientCount = 0 } = shard;
    const startIndex = countPartitionClients(idleClientCount, partition);
    const active = clients.slice(startIndex, countPartitionClients(shard.clients, partition));
    shardRun = new ShardRun(shard, generator, active);
    return shardRun;
  }

  return {
    async prepare(requested) {
      const next = toFanOutShard(requested) ?? requested;
      // The position in a setup's rows is kept by the identity of its flow, which the RPC does not preserve.
      if (sessionSettings && isDeepStrictEqual(sessionSettings, next.workload.session))
        next.workload.session = sessionSettings;
      sessionSettings = next.workload.session ?? sessionSettings;
      // The generator keeps its state across steps, so that short steps do not all repeat the same calls.
      if (!generator || !isDeepStrictEqual(shard?.workload, next.workload))
        generator = new RequestGenerator(next.workload, next.seed, next.partition);
      const { index, count } = next.partition;
      generator.seek(next.callOffsets ?? [], { index, count: Math.min(count, next.clients) });
      shard = next;
      shardRun = undefined;
      const opened = openClients(next);
      preparing = opened;
      if (next.rate !== undefined) timer ??= idleTimers.pop() ?? (await createPreciseTimer());
      return opened;
    },

    async run() {
      const outcome = await getShardRun().finish(timer);
      shardRun = undefined;
      return outcome;
    },

    runSlice: async (slice) => getShardRun().runSlice(slice),

    readRecentCalls: async () => shardRun?.readRecentCalls(),

    takeCallRecords: async () => shardRun?.takeCallRecords() ?? [],

    readSegment: async (index) => shardRun?.readSegment(index),

    endLoad: async () => shardRun?.endLoad(),

    async probe(sendsCalls) {
      const exited = findExitedServer(clients);
      const hasWork = shard?.partition.index === 0 || clients.some(({ missedResponse }) => missedResponse);
      if (exited || !sendsCalls || !shard || !hasWork) return exited;
      return probeLiveness(shard, clients, closeController.signal);
    },

    async closeIdleConnections(collect) {
      const sharedServerCount = shard?.partition.index === 0 ? 1 : 0;
      const onePerProcess =
        shard && hasCommand(shard.endpoint) ? clients : clients.slice(0, sharedServerCount);
      const closeIdleConnections = async () => {
        for (const { session } of clients) session.closeIdleConnections();
        await sleep(SETTLE_MS);
      };
      await closeIdleConnections();
      if (!collect) return undefined;
      const request = createRequest('bench/collect-garbage');
      const results = await Promise.all(
        onePerProcess.map(({ session }) => session.request(request, { timeoutMs: session.startTimeoutMs })),
      ).catch((failure) => {
        throw new MeasureError(`The server did not collect its garbage: ${getErrorMessage(failure)}`);
      });
      await closeIdleConnections();
      return results.reduce((sum, { heapUsedBytes }) => sum + Number(heapUsedBytes), 0);
    },

    closeClients() {
      const halted = shardRun?.halt();
      // A second caller must wait too, or the driver could exit before its DELETE requests are sent.
      closed = Promise.all([closed, halted]).then(closeAll);
      return closed;
    },
  };
}
