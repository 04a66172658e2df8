// A closed loop counts a dead server as one failed call, so failure rates cannot show that a server is down.

import { setTimeout as sleep } from 'node:timers/promises';
import { hasCommand } from '../client/endpoint.ts';
import { type CallFailure, toCallFailure } from '../client/failure.ts';
import { type Client, openSession, prepareSession } from './client.ts';
import { isNoResponse } from './no-response.ts';
import type { ProbeFailure, Shard } from './shard.ts';
import { RequestGenerator } from './workload/request-generator.ts';
import { runTeardown, sendEntry } from './workload/session-steps.ts';

/** More would overload a server that has just been overloaded. */
const MAX_PROBED_CLIENTS = 4;
/** Concurrent attempts at each call, so that a server that drops an occasional call counts as alive. */
const ATTEMPT_COUNT = 3;
const RETRY_DELAY_MS = 1500;

/**
 * Sends each call of the shard's workload on the clients that got no response, or else on any one client.
 * Any response, an error included, shows that the server is alive.
 */
export async function probeLiveness(
  shard: Shard,
  clients: Client[],
  signal: AbortSignal,
): Promise<ProbeFailure | undefined> {
  const unresponsiveClients = clients.filter(({ missedResponse }) => missedResponse);
  for (const client of unresponsiveClients) client.missedResponse = false;
  const probed =
    unresponsiveClients.length > 0 ? unresponsiveClients.slice(0, MAX_PROBED_CLIENTS) : [clients[0]];
  const probes = probed.map(async (client) => {
    const failure = await probeClient(shard, client, signal).then(() => undefined, toCallFailure);
    return failure && isNoResponse(failure) ? toProbeFailure(failure, client) : undefined;
  });
  return (await Promise.all(probes)).find(Boolean);
}

/** Reports a stdio server whose process has ended, whether or not a call was in flight. */
export function findExitedServer(clients: Client[]): ProbeFailure | undefined {
  const client = clients.find(({ session }) => session.ended?.kind === 'server-exited');
  return client?.session.ended && toProbeFailure(client.session.ended, client);
}

function toProbeFailure({ kind, message }: CallFailure, client?: Client): ProbeFailure {
  const sinceLastSuccessMs = client?.lastSuccessAtMs ? performance.now() - client.lastSuccessAtMs : undefined;
  return { kind, message, sinceLastSuccessMs };
}

async function probeClient(shard: Shard, client: Client | undefined, signal: AbortSignal): Promise<void> {
  const { timeoutMs, endpoint, workload, callOffsets } = shard;
  const startTimeoutMs = hasCommand(endpoint) ? shard.startTimeoutMs : timeoutMs;
  const isReusable = client && !client.session.ended;
  const session = isReusable ? client.session : await openSession({ ...shard, startTimeoutMs }, signal);
  const deadlineMs = performance.now() + timeoutMs;
  try {
    if (!isReusable) await prepareSession(session, shard);
    await Promise.all(
      workload.calls.map((call, index) => {
        const generator = new RequestGenerator({ calls: [call] }, shard.seed);
        // Arguments that were sent before might be answered from a cache in front of the fault.
        generator.seek([callOffsets?.[index] ?? 0]);
        const sendProbe = (): Promise<unknown> =>
          sendEntry(session, generator.nextEntry(), { timeoutMs }).catch(async (failure: CallFailure) => {
            if (!isNoResponse(failure)) return;
            // A proxy also answers 503 while it sheds load, which is transient.
            const mayRetry = failure.kind === 'http-error' && performance.now() + RETRY_DELAY_MS < deadlineMs;
            if (!mayRetry) throw failure;
            await sleep(RETRY_DELAY_MS, undefined, { signal });
            return sendProbe();
          });
        // Every attempt is awaited, so that none is still in flight during the next step.
        const attempts = Array.from({ length: ATTEMPT_COUNT }, sendProbe);
        return Promise.allSettled(attempts).then(() => Promise.any(attempts).catch(() => attempts[0]));
      }),
    );
  } finally {
    if (!isReusable) {
      await runTeardown(session, workload.session).catch(() => {});
      await session.close();
    }
  }
}
