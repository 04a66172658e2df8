import type { Socket } from 'node:net';
import { performance } from 'node:perf_hooks';
import { urlToHttpOptions } from 'node:url';
import type * as undici from 'undici';
import { DIRECT_READ_OPTIONS, takeUnreadChunk } from '../../client/http/direct-socket.ts';
import { buildConnector, getServerName } from '../../client/http/undici.ts';
import {
  type UpstreamConnection,
  UpstreamExchange,
  type UpstreamHandler,
  type UpstreamRequest,
} from './upstream-exchange.ts';
import { MessageWriter } from './writer.ts';

/** Connections to one origin, each with one request at a time. */
export class UpstreamPool {
  readonly #url: URL;
  readonly #connect: undici.buildConnector.connector;
  readonly #sockets = new Set<Socket>();
  /** The most recently used is last. */
  #idle: UpstreamConnection[] = [];
  #onDrained: (() => void) | undefined;

  constructor(origin: string, connectOptions: undici.buildConnector.BuildOptions) {
    this.#url = new URL(origin);
    this.#connect = buildConnector({ ...connectOptions, onread: DIRECT_READ_OPTIONS });
  }

  dispatch(request: UpstreamRequest, handler: UpstreamHandler): void {
    request.headers.host ??= this.#url.host;
    for (let idle = this.#idle.pop(); idle; idle = this.#idle.pop()) {
      if (idle.socket.writable && performance.now() < idle.expiresAtMs)
        return void this.#startExchange(idle, request, handler);
      idle.socket.destroy();
    }
    this.#openConnection(request, handler);
  }

  /** Lets the requests in flight finish. */
  close(onDrained: () => void): void {
    this.#onDrained = onDrained;
    for (const { socket } of this.#idle) socket.destroy();
    if (this.#sockets.size === 0) onDrained();
  }

  destroy(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  readonly #release = (connection: UpstreamConnection): void => {
    if (this.#onDrained) connection.socket.destroy();
    else this.#idle.push(connection);
  };

  #startExchange(connection: UpstreamConnection, request: UpstreamRequest, handler: UpstreamHandler): void {
    connection.exchange = new UpstreamExchange(connection, request.method, handler, this.#release);
    connection.exchange.sendRequest(request);
  }

  #openConnection(request: UpstreamRequest, handler: UpstreamHandler): void {
    const { host, protocol, port } = this.#url;
    const hostname = urlToHttpOptions(this.#url).hostname ?? '';
    const servername = getServerName(String(request.headers.host));
    const connecting: unknown = this.#connect(
      { host, hostname, protocol, port, servername },
      (error, socket) => {
        if (error) return handler.onResponseError(undefined, error);
        const writer = new MessageWriter(socket);
        const connection: UpstreamConnection = { socket, writer, exchange: undefined, expiresAtMs: 0 };
        socket
          .on('readable', () => {
            const chunk = takeUnreadChunk(socket);
            // At the end of the stream, a read is what emits `end`.
            if (!chunk) socket.read();
            else if (connection.exchange) connection.exchange.receiveChunk(chunk);
            else socket.destroy();
          })
          .on('end', () => connection.exchange?.onSocketEnd())
          .on('error', (cause) => connection.exchange?.abort(cause))
          .on('close', () => connection.exchange?.abort(new Error('the connection closed')));
        this.#startExchange(connection, request, handler);
      },
    );
    const socket = connecting as Socket;
    this.#sockets.add(socket);
    socket.on('close', () => {
      this.#sockets.delete(socket);
      this.#idle = this.#idle.filter((connection) => connection.socket !== socket);
      if (this.#sockets.size === 0) this.#onDrained?.();
    });
  }
}
