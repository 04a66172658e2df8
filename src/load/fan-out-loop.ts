// Updates a resource, and times the notification of each subscriber.
import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { MODERN_REVISION } from '../client/endpoint.ts';
import { CallFailure, nameFailedRequest } from '../client/failure.ts';
import { createRequest } from '../client/request.ts';
import type { Session } from '../client/session.ts';
import { Attempt, type ShardState } from './attempt.ts';
import { recordTime } from './call-stats.ts';
import type { Client } from './client.ts';
import type { RunningLoop } from './closed-loop.ts';
import type { Shard } from './shard.ts';
import { runTeardown } from './workload/session-steps.ts';

/** Between updates, so that a duplicate of one notification is not taken for the next. */
const UPDATE_GAP_MS = 10;

/** Sending and arrival must be timed on one clock, so the first driver holds every subscriber. */
export function toFanOutShard(shard: Shard): Shard | undefined {
  const { fanOut } = shard.workload;
  if (!fanOut || shard.partition.index > 0) return undefined;
  return { ...shard, clients: fanOut.subscriberCount, partition: { index: 0, count: 1 } };
}

/** Closes `session` if it cannot receive the updates of `uri`. */
export async function subscribeToResource(session: Session, uri: string, shard: Shard): Promise<void> {
  try {
    if (!(await Promise.race([session.listen(), sleep(shard.startTimeoutMs, false, { ref: false })]))) {
      const reason = session.diagnostics.notificationStreamFailure ?? 'no response within --start-timeout';
      throw new CallFailure('stream-ended', `the notification stream did not open: ${reason}`);
    }
    if (session.protocol === MODERN_REVISION) return;
    await session.request(createRequest('resources/subscribe', { uri })).catch((failure) => {
      throw nameFailedRequest('resources/subscribe', failure);
    });
  } catch (failure) {
    await runTeardown(session, shard.workload.session).catch(() => {});
    await session.close();
    throw failure;
  }
}

/**
 * A notification does not name its update, so one update is in progress at a time: until every client has been
 * notified, or the timeout has passed. The first row counts deliveries in `events`, and times them in `eventDelay`.
 */
export function startFanOutLoop(state: ShardState, clients: Client[], uri: string): RunningLoop {
  const { durationMs, timeoutMs, maxCalls = Number.POSITIVE_INFINITY } = state.shard;
  const startMs = performance.now();
  const arrivalsMs = new Map<Client, number>();
  let onAllArrived = () => {};
  for (const client of clients) {
    client.session.onResourceUpdate = (updatedUri, readAtMs) => {
      if (updatedUri !== uri || arrivalsMs.has(client)) return;
      if (arrivalsMs.set(client, readAtMs).size === clients.length) onAllArrived();
    };
  }

  let successCount = 0;
  async function sendUpdate(publisher: Client): Promise<void> {
    const allArrived = Promise.withResolvers<void>();
    onAllArrived = allArrived.resolve;
    arrivalsMs.clear();
    using _timer = setTimeout(allArrived.resolve, timeoutMs);
    const sentAtMs = performance.now();
    if (!(await new Promise((onDone) => new Attempt(state, publisher, { onDone }).start()))) return;
    successCount++;
    const callStats = state.getCallStats(0);
    // Counted as delivered until shown otherwise, so that an interruption makes no notification a missed one.
    callStats.events += clients.length;
    await allArrived.promise;
    callStats.events -= clients.length - arrivalsMs.size;
    for (const atMs of arrivalsMs.values()) recordTime(callStats, 'eventDelay', atMs - sentAtMs);
  }

  /** A notification that is late, or that follows a failed call, would be timed from the next update. */
  async function waitForLateArrivals(): Promise<void> {
    if (arrivalsMs.size === clients.length) return;
    const allArrived = Promise.withResolvers<void>();
    onAllArrived = allArrived.resolve;
    using _timer = setTimeout(allArrived.resolve, timeoutMs);
    await allArrived.promise;
  }

  async function sendUpdates(publisher: Client | undefined): Promise<void> {
    for (let count = 0; publisher && count < maxCalls && !state.halted && !publisher.session.ended; count++) {
      await sendUpdate(publisher);
      const isLastUpdate = count + 1 >= maxCalls || performance.now() - startMs >= durationMs;
      if (!isLastUpdate && !state.halted) await waitForLateArrivals();
      const pauseMs = Math.max(UPDATE_GAP_MS, publisher.pausedUntilMs - performance.now());
      await sleep(Math.min(pauseMs, Math.max(UPDATE_GAP_MS, durationMs)));
      if (performance.now() - startMs >= durationMs) return;
    }
  }
  return {
    done: sendUpdates(clients[0]),
    getRate: () => (1000 * successCount) / (performance.now() - startMs),
  };
}
