import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  Client,
  type Progress,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { hasCommand, MODERN_REVISION } from '../../client/endpoint.ts';
import { getTransport } from '../../client/transports/definitions.ts';
import { getErrorMessage, MeasureError } from '../../common/errors.ts';
import { manifest } from '../../common/package.ts';
import { appendStderr, type StartedProcess, startProcess } from '../../process/group.ts';
import { type StartOptions, startServer } from '../launcher.ts';
import type { ReferenceTarget } from '../target.ts';

/** The official client, connected to a fresh server. Disposal ends both. */
export interface OfficialSession extends AsyncDisposable {
  client: Client;
  /** Read from the transport, since the client drops an event that arrives with the result or after it. */
  progressEvents: Progress[];
  /** Resolves when there are `count` events, or after a timeout. */
  waitForProgressEvents(count: number): Promise<void>;
  /** Of the response to the latest `tools/call` on Streamable HTTP, without parameters. */
  getCallContentType(): string | undefined;
  getStderrTail(): string;
  /** On stdio, closes the server's stdin and resolves to whether it then exited. */
  endInput?(): Promise<boolean>;
}

const EVENT_POLL = { intervalMs: 20, maxCount: 100 };
const EXIT_TIMEOUT_MS = 10_000;
const EXIT_REPORT_TIMEOUT_MS = 300;

export async function connectOfficialClient(
  target: ReferenceTarget,
  options: StartOptions,
): Promise<OfficialSession> {
  await using stack = new AsyncDisposableStack();
  const server = stack.adopt(await startServer(target, options), ({ kill }) => kill());
  const { endpoint } = server;
  let callContentType: string | undefined;
  const recordingFetch: typeof fetch = async (url, init) => {
    const response = await fetch(url, init);
    if (String(init?.body).includes('"tools/call"'))
      callContentType = response.headers.get('content-type')?.split(';')[0];
    return response;
  };

  let transport: Transport;
  let child: StartedProcess | undefined;
  if (hasCommand(endpoint)) {
    // The framing is the same in both directions, and this way the server is in a process group that the reaper ends.
    child = stack.adopt(startProcess(endpoint), ({ kill }) => kill());
    transport = new StdioServerTransport(child.stdout, child.stdin);
  } else {
    const HttpTransport = getTransport(endpoint).streamIsSession
      ? SSEClientTransport
      : StreamableHTTPClientTransport;
    transport = new HttpTransport(new URL(endpoint.url), { fetch: recordingFetch });
  }
  const { getStderrTail, exited } = child ?? server;

  const { name, version } = manifest;
  const client = new Client(
    { name, version },
    target.protocol === MODERN_REVISION
      ? { versionNegotiation: { mode: { pin: MODERN_REVISION } } }
      : { supportedProtocolVersions: [target.protocol] },
  );
  stack.defer(() => client.close());
  // Opening a legacy SSE stream has no timeout of its own.
  const signal = AbortSignal.any(
    [AbortSignal.timeout(Math.ceil(options.startTimeoutMs)), options.signal ?? []].flat(),
  );
  const connected = client.connect(transport, { timeout: options.startTimeoutMs, signal });
  const aborted = once(signal, 'abort').then(() => 'there was no response within --start-timeout');
  const failure = await Promise.race([
    connected.then(() => undefined, getErrorMessage),
    aborted,
    exited ?? aborted,
  ]);
  options.signal?.throwIfAborted();
  if (failure) {
    // The client notices the closed pipe before the process has been reaped and its stderr read.
    const cause = await Promise.race([
      exited?.then((status) => `the server ${status}`) ?? failure,
      sleep(EXIT_REPORT_TIMEOUT_MS, failure),
    ]);
    throw new MeasureError(appendStderr(`The official client could not connect: ${cause}`, getStderrTail()));
  }

  const progressEvents: Progress[] = [];
  const { onmessage } = transport;
  transport.onmessage = (message, extra) => {
    if ('method' in message && message.method === 'notifications/progress')
      progressEvents.push(message.params as Progress);
    onmessage?.(message, extra);
  };
  const resources = stack.move();
  return {
    client,
    progressEvents,
    async waitForProgressEvents(count) {
      for (let poll = 0; poll < EVENT_POLL.maxCount && progressEvents.length < count; poll++)
        await sleep(EVENT_POLL.intervalMs);
    },
    getCallContentType: () => callContentType,
    getStderrTail,
    endInput: child && (async () => (await child.stop(EXIT_TIMEOUT_MS)) === 'end-of-input'),
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
}
