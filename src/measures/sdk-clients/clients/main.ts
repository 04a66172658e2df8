// The process of a client that runs on Node: the TypeScript SDK's, or the benchmark's own.
import { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { MODERN_REVISION } from '../../../client/endpoint.ts';
import { Session } from '../../../client/session.ts';
import { getErrorMessage } from '../../../common/errors.ts';
import { enableEarlyOptimisation } from '../../../process/node-flags.ts';
import type { Batch, BatchReply, ClientConfig, ClientSession } from './messages.ts';
import { loadTypescriptSdk } from './typescript-sdk.ts';

const LIST_TOOLS = { method: 'tools/list', params: {}, mirrorHeaders: ['mcp-method', 'tools/list'] };

const lines = createInterface(process.stdin)[Symbol.asyncIterator]();
const config: ClientConfig = JSON.parse(String((await lines.next()).value));
const { endpoint, packageDirectory, timeoutMs } = config;
const sockets = new Set<Socket>();
let connectionCount = 0;
let session: ClientSession | undefined;

/** Counts connections and leads them through the emulator below `fetch`, whose connection pool is being measured. */
function interceptConnections(linkPort?: number): void {
  const { connect } = Socket.prototype;
  Socket.prototype.connect = function (this: Socket, ...args: unknown[]) {
    connectionCount++;
    sockets.add(this.once('close', () => sockets.delete(this)));
    // `net.connect` passes its options in an array, and `tls.connect` passes them directly.
    const [options, listener] = args.flat() as [object, unknown];
    const linkedArgs = [{ ...options, host: '127.0.0.1', port: linkPort }, listener];
    return Reflect.apply(connect, this, linkPort ? linkedArgs : args);
  };
}

async function openDriverSession(): Promise<ClientSession> {
  const opened = await Session.open(endpoint, { timeoutMs, startTimeoutMs: config.startTimeoutMs });
  if (opened.protocol !== MODERN_REVISION) void opened.listen();
  return {
    protocol: opened.protocol,
    send: ({ method, params, mirrorHeaders }) =>
      opened.request({
        method,
        members: JSON.stringify(params).slice(1, -1),
        mirrorHeaders,
        progress: false,
      }),
    close: () => opened.close(),
  };
}

const openSession = packageDirectory ? await loadTypescriptSdk(config, packageDirectory) : openDriverSession;

async function runBatch({ requests, durationMs }: Batch): Promise<BatchReply> {
  connectionCount = 0;
  if (requests.length === 0) {
    await session?.close();
    session = undefined;
    // The pool of `fetch` outlives a session, and the next one must start as a new host does.
    for (const socket of sockets) socket.destroy();
  }
  const outcomes: BatchReply['outcomes'] = [];
  const endsAtMs = performance.now() + durationMs;
  for (const request of requests) {
    const startMs = performance.now();
    if (!session) {
      session = await openSession();
      if (config.listsTools) await session.send(LIST_TOOLS);
    }
    const outcome = await session.send(request).then(
      (result) => ({ result }),
      (error) => ({ error: getErrorMessage(error) }),
    );
    outcomes.push({ ...outcome, elapsedMs: performance.now() - startMs });
    if (performance.now() >= endsAtMs) break;
  }
  return { outcomes, connectionCount, protocol: session?.protocol };
}

enableEarlyOptimisation();
interceptConnections('url' in endpoint ? endpoint.linkPort : undefined);
try {
  for await (const line of lines) console.log(JSON.stringify(await runBatch(JSON.parse(line))));
} catch (error) {
  console.error(getErrorMessage(error));
  process.exitCode = 1;
}
process.exit();
