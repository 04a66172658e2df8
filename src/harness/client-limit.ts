import { getTransport } from '../client/transports/definitions.ts';
import { createListWorkload } from '../load/workload/schema.ts';
import type { RoundRecorder } from '../results/builder.ts';
import { getTargetProperties } from '../targets/target.ts';
import { ClientError, type TestEnvironment } from './environment.ts';
import { SLOW_TOOL_US } from './warmup.ts';

const LOST_SESSION_KINDS = ['session-lost', 'stream-ended', 'server-exited'] as const;

/**
 * Opens `clientCount` clients, or as many as the server holds at once, and returns their number. For counts that the
 * run chose itself: a server may refuse further sessions, evict the oldest, or lock a file against a second process.
 */
export async function openClientsWithinLimit(
  environment: TestEnvironment,
  recorder: RoundRecorder,
  clientCount: number,
): Promise<number> {
  const { isDisposable } = getTargetProperties(environment.resolved.target);
  if (isDisposable || clientCount <= environment.openClientCount) return clientCount;
  const failedOpens = { ...environment.failedHandshakes };
  let clients = clientCount;
  let cause: string | undefined;
  while (clients > 1) {
    const attempt = await tryClients(environment, clients);
    if (!attempt) break;
    cause ??= attempt.cause;
    // Concurrent handshakes can all be refused by a server that takes one.
    clients = Math.max(1, Math.min(clients - 1, attempt.heldCount));
  }
  if (cause === undefined) return clients;

  Object.assign(environment.failedHandshakes, { first: undefined }, failedOpens);
  const unit = getTransport(environment.resolved).processPerSession ? 'process(es)' : 'session(s)';
  const message = `The server held only ${clients} ${unit} at once, so the step with ${clientCount} clients ran with ${clients}. Beyond that: ${cause}`;
  const remedy = 'If the limit is not intended, raise it in the server.';
  recorder.recordWarning('concurrency-limit', message, remedy);
  return clients;
}

/** Undefined if the server holds all `clients`. */
async function tryClients(environment: TestEnvironment, clients: number) {
  const { rateLimit } = getTargetProperties(environment.resolved.target);
  if (rateLimit) await environment.pause((1000 * clients) / rateLimit);
  const { workload: userWorkload, tools } = environment.resolved;
  // Many calls of a slow tool at once could time out.
  const isSlow = environment.warmMedianUs >= SLOW_TOOL_US && Number.isFinite(environment.warmMedianUs);
  const workload = { calls: (isSlow && tools.length > 0 ? createListWorkload('tools') : userWorkload).calls };
  try {
    // An evicted session shows only when it is used.
    const step = await environment.run({
      clients,
      workload,
      maxCalls: 1,
      allowedStdioFailures: ['server-exited'],
    });
    if (step.serverDown) throw step.serverDown;
    const { failed, examples } = step.total;
    const lostKinds = LOST_SESSION_KINDS.filter((kind) => failed[kind]);
    const [firstKind] = lostKinds;
    if (!firstKind) return undefined;
    await environment.closeClients();
    const lostCount = lostKinds.reduce((total, kind) => total + (failed[kind] ?? 0), 0);
    return { heldCount: clients - lostCount, cause: examples[firstKind] ?? firstKind };
  } catch (error) {
    if (!(error instanceof ClientError) || error.kind === 'driver-resources') throw error;
    return { heldCount: environment.openClientCount, cause: error.message };
  }
}
