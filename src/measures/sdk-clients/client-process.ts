import { addAbortListener } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Histogram } from 'hdr-histogram-js';
import type { Endpoint } from '../../client/endpoint.ts';
import { CallFailure, truncateText } from '../../client/failure.ts';
import { getResultText } from '../../client/message.ts';
import { MeasureError } from '../../common/errors.ts';
import { formatQuantity } from '../../common/units.ts';
import { recordFailure, recordTime } from '../../load/call-stats.ts';
import type { CallStats } from '../../load/shard.ts';
import type { GeneratedCall } from '../../load/workload/request-generator.ts';
import { appendStderr, startProcess } from '../../process/group.ts';
import { createTempDirectory } from '../../process/temp-directory.ts';
import type { MeasureContext } from '../measure.ts';
import { createCallSource } from '../plain-calls.ts';
import type { Batch, BatchReply, ClientConfig } from './clients/messages.ts';
import type { InstalledClient } from './installed-clients.ts';

export type ClientProcess = ReturnType<typeof startClientProcess>;

/** The SDKs give a stdio server only a few variables of their own environment, unless they are passed all. */
function expandEnvironment(endpoint: Endpoint): Endpoint {
  if ('url' in endpoint) return endpoint;
  const inherited = Object.entries(process.env).filter(([name]) => !endpoint.unsetEnv?.includes(name));
  return {
    ...endpoint,
    env: { ...(Object.fromEntries(inherited) as Record<string, string>), ...endpoint.env },
  };
}

/** The SDKs take the certificates to trust, and the hosts to reach directly, from the environment. */
function buildClientEnvironment(endpoint: Endpoint, cleanup: AsyncDisposableStack): Record<string, string> {
  if (!('url' in endpoint)) return {};
  const env: Record<string, string> = endpoint.proxiedOrigin ? {} : { no_proxy: '*', NO_PROXY: '*' };
  if (!endpoint.tls?.ca) return env;
  const path = join(cleanup.use(createTempDirectory('ca')).path, 'ca.pem');
  writeFileSync(path, endpoint.tls.ca);
  return { ...env, NODE_EXTRA_CA_CERTS: path, SSL_CERT_FILE: path };
}

function findFailure(call: GeneratedCall, outcome: BatchReply['outcomes'][number], timeoutMs: number) {
  const { result, error = '', elapsedMs } = outcome;
  // A timer can fire up to a millisecond early.
  if (!result)
    return new CallFailure(elapsedMs + 1 >= timeoutMs ? 'timeout' : 'rpc-error', truncateText(error));
  if (result.isError) return new CallFailure('tool-error', truncateText(getResultText(result)));
  return call.check(result, call.unique);
}

/** One client in a process of its own. Its results get the same checks as the driver's. */
export function startClientProcess(context: MeasureContext, client: InstalledClient, endpoint: Endpoint) {
  const { plan, resolved, signal } = context;
  const { timeoutMs, startTimeoutMs } = plan;
  const cleanup = new AsyncDisposableStack();
  const child = startProcess({ ...client, env: buildClientEnvironment(endpoint, cleanup) });
  cleanup.defer(async () => void (await child.stop()));
  cleanup.use(addAbortListener(signal, () => void child.stop()));
  const replies = createInterface(child.stdout)[Symbol.asyncIterator]();
  const generateCall = createCallSource(context);
  const writeMessage = (message: ClientConfig | Batch) => child.stdin.write(`${JSON.stringify(message)}\n`);
  writeMessage({
    endpoint: expandEnvironment(endpoint),
    listsTools: resolved.tools.length > 0,
    timeoutMs,
    startTimeoutMs,
    packageDirectory: client.packageDirectory,
  });

  async function runBatch(batch: Batch): Promise<BatchReply> {
    signal.throwIfAborted();
    writeMessage(batch);
    const limitMs = Math.ceil(batch.durationMs + timeoutMs + startTimeoutMs);
    const timeout = AbortSignal.timeout(limitMs);
    using _ = addAbortListener(timeout, () => void child.kill());
    const { value: line } = await replies.next();
    signal.throwIfAborted();
    if (line !== undefined) return JSON.parse(line);
    const cause = timeout.aborted
      ? `had no result after ${formatQuantity(limitMs * 1000, 'us')}`
      : await child.exited;
    throw new MeasureError(appendStderr(`The ${client.name} client ${cause}`, child.getStderrTail()));
  }

  return {
    /** Sends up to `callCount` calls, and counts them in `callStats`. The first opens a session if none is open. */
    async sendCalls(callStats: CallStats<Histogram>, callCount: number, durationMs = 0): Promise<BatchReply> {
      const calls = Array.from({ length: callCount }, generateCall);
      const requests = calls.map(({ request: { method, members, mirrorHeaders } }) => ({
        method,
        params: JSON.parse(`{${members}}`),
        mirrorHeaders,
      }));
      const reply = await runBatch({ requests, durationMs });
      for (const [index, outcome] of reply.outcomes.entries()) {
        const failure = findFailure(calls[index] as GeneratedCall, outcome, timeoutMs);
        callStats.sent++;
        if (failure) recordFailure(callStats, failure);
        else {
          callStats.ok++;
          recordTime(callStats, 'latency', outcome.elapsedMs);
        }
      }
      return reply;
    },
    closeSession: () => runBatch({ requests: [], durationMs: 0 }),
    [Symbol.asyncDispose]: () => cleanup.disposeAsync(),
  };
}
