// A draft of the MCP transports working group: "HTTP/2 over STDIO" in modelcontextprotocol/transports-wg, at ca7257c.
// This is its pipe profile with prior knowledge. It carries 2026-07-28 messages, as revision 2027-03-30 does not exist.
import { appendStderr, startProcess } from '../../process/group.ts';
import type { HttpEndpoint, StdioEndpoint } from '../endpoint.ts';
import { CallFailure, createSystemFailure } from '../failure.ts';
import { createConnectionRoute, type RequestDispatcher } from '../http/connection.ts';
import { HttpConnectionPool } from '../http/connection-pool.ts';
import { runWithReadTime } from '../http/direct-socket.ts';
import { Http2ProtocolError, Http2Session, type SessionOwner } from '../http/http2/session.ts';
import { Http2Stream } from '../http/http2/stream.ts';
import type { ClientTransport, TransportListener } from '../transport.ts';
import { StreamableTransport } from './streamable.ts';

/** The draft fixes this URL. It is never resolved. */
const PIPE_ENDPOINT: HttpEndpoint = {
  transportType: 'http',
  protocol: 'auto',
  url: 'http://mcp.stdio.invalid/',
  headers: {},
  http2: true,
};
/** A server library may write all that the window allows at once, and a small response then waits behind that. */
const STREAM_WINDOW_BYTES = 512 * 1024;
const NO_SETTINGS_HINT =
  'the server sent no HTTP/2 SETTINGS frame, so it may not implement the stdio-h2 draft';

export async function openTransport(
  endpoint: StdioEndpoint,
  listener: TransportListener,
): Promise<ClientTransport> {
  const { diagnostics } = listener;
  const server = startProcess(endpoint);
  diagnostics.transport = 'stdio-h2';
  diagnostics.pid = server.pid;
  const describeOutput = (message: string) => appendStderr(message, server.getStderrTail());

  let stopping: ReturnType<typeof server.stop> | undefined;
  const stopServer = () => (stopping ??= server.stop());
  const goawayError = new Error('the server sent GOAWAY, and takes no more requests');
  const owner: SessionOwner = {
    onUnprocessed: (stream) => stream.handler.onResponseError(stream, goawayError),
    // The pipes carry only one connection, so its end is the end of the session.
    onClose(error) {
      const kind = error instanceof Http2ProtocolError ? 'malformed' : 'connection';
      listener.failSession(new CallFailure(kind, describeOutput(error.message)));
      void stopServer();
    },
  };
  const session = new Http2Session(new URL(PIPE_ENDPOINT.url), owner, STREAM_WINDOW_BYTES);
  server.stdout
    .on('data', (chunk: Buffer) => runWithReadTime(() => session.receiveChunk(chunk)))
    .on('end', stopServer);
  void server.exited.then((exitDescription) => {
    const { kind } = createSystemFailure('server-exited', exitDescription);
    listener.failSession(new CallFailure(kind, describeOutput(`the server ${exitDescription}`)));
  });
  session.start((bytes) => server.stdin.write(bytes));

  const dispatcher: RequestDispatcher = {
    dispatch(request, handler) {
      const stream = new Http2Stream(request, handler);
      handler.onRequestStart(stream);
      if (session.acceptsStreams) session.sendStream(stream);
      else handler.onResponseError(stream, goawayError);
    },
    destroy: () => session.close(new Error('the client closed the connection')),
  };
  const pool = new HttpConnectionPool({ ...createConnectionRoute(PIPE_ENDPOINT), dispatcher }, diagnostics);
  const transport = new StreamableTransport(pool, listener, 'stdio-h2');
  return {
    send: (body, call) => transport.send(body, call),
    notify: (body) => transport.notify(body),
    describeOutput: (message) =>
      session.hasServerSettings ? message : describeOutput(`${message}; ${NO_SETTINGS_HINT}`),
    async close() {
      // Deferred, so that the session first fails its pending calls as `closed`.
      await Promise.resolve();
      pool.close();
      diagnostics.endedBy = await stopServer();
    },
  };
}
