import { once } from 'node:events';
import { createInterface } from 'node:readline';
import getPort from 'get-port';
import type { Endpoint, HttpEndpoint } from '../client/endpoint.ts';
import { getTransport, isUrlTransport } from '../client/transports/definitions.ts';
import { MeasureError } from '../common/errors.ts';
import { formatQuantity } from '../common/units.ts';
import { appendStderr, type Command, type StartedProcess, startProcess } from '../process/group.ts';
import type { V8Profile } from '../process/node-flags.ts';
import { buildBridgeCommand } from './bridges/bridged-target.ts';
import { writeCertificateFile } from './certificate.ts';
import { probeListener, waitForListener } from './listeners.ts';
import { checkPortOwnership, type Ownership, validatePid } from './ownership.ts';
import { buildServerCommand } from './reference-server.ts';
import type { ReferenceTarget, Target } from './target.ts';

/** Another process can bind a free port before the server does, so a `{port}` is chosen up to this many times. */
const MAX_PORT_ATTEMPTS = 3;
const LOOPBACK_URL = /^https?:\/\/127\.0\.0\.1:\d+(?:\/|$)/;
const ADDRESS_IN_USE = /EADDRINUSE|address (already )?in use/i;

export interface StartOptions {
  startTimeoutMs: number;
  /** Aborts a start in progress, which then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** For an implementation with the `executionLog` capability. */
  executionLogPath?: string;
  /** For a restart at the same address. Absent: a free port. */
  port?: number;
  env?: Record<string, string>;
  /** For a reference server. Absent: `plain`. */
  v8Profile?: V8Profile;
}

export interface RunningServer {
  endpoint: Endpoint;
  /** Absent on stdio, where each client starts a server, and for a server whose process is unknown. */
  pid?: number;
  /** The process that this run started, even if it only relays traffic to the server. */
  startedPid?: number;
  /** Why `pid` is absent although the target has `pid` or `start`, as a sentence. */
  unknownPidReason?: string;
  getStderrTail(): string;
  /** Resolves to how the process ended, such as "exited with code 1". Absent unless this run started it. */
  exited?: Promise<string>;
  /** SIGTERM, then SIGKILL. Like `kill`, it does nothing to a server that this run did not start. */
  stop(): Promise<void>;
  kill(): Promise<void>;
}

export async function startServer(target: Target, options: StartOptions): Promise<RunningServer> {
  options.signal?.throwIfAborted();
  if (target.kind === 'reference') {
    const { bridge, start } = target;
    return bridge && start
      ? startBridge({ ...target, bridge, start }, options)
      : startReferenceServer(target, options);
  }
  const { endpoint, start, pid } = target;
  if (!('url' in endpoint))
    return createUnmanagedServer({ ...endpoint, env: { ...options.env, ...endpoint.env } });
  return start ? startUserServer(endpoint, start, options) : attachToServer(endpoint, pid);
}

async function attachToServer(endpoint: HttpEndpoint, pid?: number): Promise<RunningServer> {
  if (pid === undefined) return createUnmanagedServer(endpoint);
  const url = new URL(endpoint.url);
  const destination = await probeListener(url);
  // If nothing listens, the first request reports that.
  const unknownPidReason = destination
    ? await validatePid(pid, destination)
    : `Nothing listens on ${url.host}.`;
  return { ...createUnmanagedServer(endpoint), ...(unknownPidReason ? { unknownPidReason } : { pid }) };
}

function createUnmanagedServer(endpoint: Endpoint): RunningServer {
  return { endpoint, getStderrTail: () => '', stop: async () => {}, kill: async () => {} };
}

async function startReferenceServer(target: ReferenceTarget, options: StartOptions): Promise<RunningServer> {
  const { protocol } = target;
  const transportType = getTransport(target.transport).type;
  const { port, executionLogPath, v8Profile, env } = options;
  using certificate = target.tls ? await writeCertificateFile() : undefined;
  const serving = {
    ...(certificate && { tls: { ca: certificate.cert } }),
    ...(target.http2 && { http2: true }),
  };
  const command = buildServerCommand(
    { ...target, port, executionLogPath, tlsPath: certificate?.path },
    v8Profile,
  );
  Object.assign(command.env, env, target.env, target.servesAgentTools && { MCP_BENCH_AGENT_TOOLS: '1' });
  if (!isUrlTransport(transportType)) return createUnmanagedServer({ transportType, protocol, ...command });
  return await launchServer(command, options, async ({ stdout }, signal) => {
    const [url] = await once(createInterface(stdout), 'line', { signal });
    // A reference server gets unlimited load, so a descriptor must not direct that to another machine.
    if (!LOOPBACK_URL.test(url))
      throw new MeasureError(
        `The first line of the server's stdout must be its URL on 127.0.0.1, but was ${JSON.stringify(url.slice(0, 200))}. Log to stderr.`,
      );
    return { transportType, protocol, url, headers: {}, ...serving };
  });
}

async function startBridge(
  target: ReferenceTarget & Required<Pick<ReferenceTarget, 'bridge' | 'start'>>,
  options: StartOptions,
): Promise<RunningServer> {
  const { bridge, protocol } = target;
  const direct = { ...target, transport: bridge.direct.transport };
  if (bridge.serves === 'stdio') {
    const server = await startReferenceServer(direct, options);
    const command = buildBridgeCommand(target, (server.endpoint as HttpEndpoint).url, options.v8Profile);
    return { ...server, endpoint: { transportType: 'stdio', protocol, ...command } };
  }
  // A server that lives for one request gains nothing from V8 flags, which lengthen its start.
  const v8Profile = bridge.processPer === 'request' ? 'plain' : options.v8Profile;
  const { endpoint } = await startReferenceServer(direct, { ...options, port: undefined, v8Profile });
  const [transportType, path] =
    target.transport === 'sse' ? (['sse', 'sse'] as const) : (['http', 'mcp'] as const);
  const url = `http://127.0.0.1:{port}/${path}`;
  const command = buildBridgeCommand(target, endpoint as Command, options.v8Profile);
  return startUserServer({ transportType, protocol, url, headers: {} }, command, options);
}

async function startUserServer(
  endpoint: HttpEndpoint,
  start: Command,
  options: StartOptions,
  attempt = 1,
): Promise<RunningServer> {
  const canRetry =
    options.port === undefined && endpoint.url.includes('{port}') && attempt < MAX_PORT_ATTEMPTS;
  const retryStart = () => startUserServer(endpoint, start, options, attempt + 1);
  const port = String(options.port ?? (await getPort({ host: '127.0.0.1' })));
  const insertPort = (text: string) => text.replaceAll('{port}', port);
  const insertPortInValues = (texts: Record<string, string>) =>
    Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, insertPort(text)]));
  const url = new URL(insertPort(endpoint.url));
  if (await probeListener(url)) {
    if (canRetry) return retryStart();
    throw new MeasureError(
      `Something already listens on ${url.host}, and would be measured in place of the server to be started. ` +
        'Stop it, or write {port} in both the URL and the start command.',
    );
  }
  const env = { ...options.env, ...insertPortInValues(start.env) };
  const command = { ...start, args: start.args.map(insertPort), env };
  let ownership: Ownership | undefined;
  let server: RunningServer;
  try {
    server = await launchServer(command, options, async ({ pid = 0 }, signal) => {
      ownership = await checkPortOwnership(pid, await waitForListener(url, signal));
      signal.throwIfAborted();
      return { ...endpoint, url: url.href, headers: insertPortInValues(endpoint.headers) };
    });
  } catch (error) {
    if (canRetry && error instanceof MeasureError && ADDRESS_IN_USE.test(error.message)) return retryStart();
    throw error;
  }
  if (!ownership || ownership.kind === 'owned') return server;
  // A foreign listener on every attempt is not a port race: the command delegates to a daemon or to another user.
  if (ownership.isRelayed || !canRetry)
    return { ...server, pid: undefined, unknownPidReason: ownership.reason };
  await server.stop();
  return retryStart();
}

async function launchServer(
  command: Command,
  { startTimeoutMs, signal }: StartOptions,
  waitUntilReady: (server: StartedProcess, signal: AbortSignal) => Promise<HttpEndpoint>,
): Promise<RunningServer> {
  signal?.throwIfAborted();
  const server = startProcess(command);
  const { pid, getStderrTail, exited, kill } = server;
  const stop = async () => void (await server.terminate());
  const timeout = AbortSignal.timeout(Math.ceil(startTimeoutMs));
  const exit = new AbortController();
  void exited.then((status) => exit.abort(pid === undefined ? status : `${status} before it was listening`));
  const waitSignal = AbortSignal.any([timeout, exit.signal, signal ?? []].flat());
  try {
    const endpoint = await waitUntilReady(server, waitSignal);
    return { endpoint, pid, startedPid: pid, getStderrTail, exited, kill, stop };
  } catch (error) {
    const timeoutReason = `was not listening after ${formatQuantity(startTimeoutMs * 1000, 'us')}; check its port, or raise --start-timeout`;
    const reason = timeout.aborted ? timeoutReason : exit.signal.reason;
    await stop();
    signal?.throwIfAborted();
    throw reason ? new MeasureError(appendStderr(`The server ${reason}`, getStderrTail())) : error;
  }
}
