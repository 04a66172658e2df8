import { Socket } from 'node:net';
import type * as undici from 'undici';
import type { HttpEndpoint } from '../endpoint.ts';
import type { HttpRequest } from './connection-pool.ts';
import { DIRECT_READ_OPTIONS, enableDirectIo } from './direct-socket.ts';
import type { HttpExchange } from './exchange.ts';
import { Http2Client } from './http2/client.ts';
import { buildEndpointConnector } from './link-connector.ts';
import { Client, EnvHttpProxyAgent, getServerName } from './undici.ts';

type Connector = undici.buildConnector.connector;

const CLOSE_ERROR = new Error('the client closed the connection');
const MAX_IDLE_MS = 3_600_000;

const CLIENT_OPTIONS = {
  // The session enforces the timeouts, and an idle stream is not a failure.
  headersTimeout: 0,
  bodyTimeout: 0,
  // Closing a connection would add a handshake to the next call's latency. So it stays open until
  // the server closes it, or until just before the timeout in the server's Keep-Alive header.
  keepAliveTimeout: MAX_IDLE_MS,
  keepAliveMaxTimeout: MAX_IDLE_MS,
  keepAliveTimeoutThreshold: 500,
} satisfies undici.Client.Options;

function getConnectOptions({ tls, http2 = false }: HttpEndpoint) {
  // With no TLS session cache, each client pays for a full handshake, as separate hosts would.
  return { ...tls, allowH2: http2, preferH2: http2, maxCachedSessions: 0, timeout: 0 };
}

export interface RequestDispatcher {
  dispatch(request: HttpRequest, exchange: HttpExchange): unknown;
  destroy(): unknown;
}

/** The state that all connections to one endpoint share. */
export type ConnectionRoute = ReturnType<typeof createConnectionRoute> & {
  /** Set once the server is known to close idle connections without a Keep-Alive header. */
  maxIdleMs?: number;
  /** Carries the requests in place of a socket. */
  dispatcher?: RequestDispatcher;
};

export function createConnectionRoute(endpoint: HttpEndpoint) {
  const { origin } = new URL(endpoint.url);
  const isPlain = origin.startsWith('http:');
  const isProxied = endpoint.proxiedOrigin === origin;
  const readOptions = !isProxied && { onread: DIRECT_READ_OPTIONS };
  const connectDirectly = buildEndpointConnector(endpoint, {
    ...getConnectOptions(endpoint),
    ...readOptions,
  });
  // As undici does on HTTP/1.1, TLS names the host in the user's Host header.
  const [, hostHeader] = Object.entries(endpoint.headers).find(([name]) => /^host$/i.test(name)) ?? [];
  const servername = hostHeader && getServerName(hostHeader);
  return { endpoint, origin, servername, isPlain, isProxied, connectDirectly };
}

/** One HTTP connection, direct or through a forward proxy. Its socket is reopened when a request needs it. */
export class Connection {
  readonly dispatcher: RequestDispatcher;
  readonly isHttp2: boolean;
  /** The unfinished exchanges. Undefined on HTTP/1.1. */
  readonly exchanges: Set<HttpExchange> | undefined;
  /** A socket was opened for the request that is about to be written. */
  hasNewSocket = false;
  /** When its latest response ended, on HTTP/1.1. */
  idleSinceMs: number | undefined;
  readonly #route: ConnectionRoute;
  readonly #proxyController: AbortController | undefined;
  /** The dispatcher does not destroy a socket that is still connecting. */
  #sockets: Socket[] = [];

  constructor(route: ConnectionRoute) {
    this.#route = route;
    this.isHttp2 = route.endpoint.http2 ?? false;
    this.exchanges = this.isHttp2 ? new Set() : undefined;
    if (!route.isProxied) {
      this.dispatcher = route.dispatcher ?? this.#createClient(route.origin, route.connectDirectly);
      return;
    }
    this.#proxyController = new AbortController();
    const { signal } = this.#proxyController;
    this.dispatcher = new EnvHttpProxyAgent({
      connect: route.connectDirectly,
      requestTls: getConnectOptions(route.endpoint),
      proxyTls: { timeout: 0, signal },
      proxyTunnel: route.endpoint.http2,
      factory: (origin, options) =>
        this.#createClient(origin, (options as { connect: Connector }).connect) as undici.Dispatcher,
    });
  }

  destroy(): void {
    // Newest first, so that no queued request takes a stream that has just been freed.
    for (const exchange of [...(this.exchanges ?? [])].reverse()) exchange.failConnection(CLOSE_ERROR);
    void this.dispatcher.destroy();
    this.#proxyController?.abort();
    for (const socket of this.#sockets.splice(0)) socket.destroy();
  }

  #createClient(origin: string | URL, connector: Connector): RequestDispatcher {
    const { isPlain, isProxied } = this.#route;
    const connect: Connector = (options, callback) => {
      this.hasNewSocket = true;
      const connecting: unknown = connector(options, (error, socket) => {
        if (error) return callback(error, null);
        if (isProxied) this.#trackSocket(socket);
        // Without TLS there is nothing to negotiate: HTTP/2 starts by prior knowledge.
        if (!this.isHttp2 || isPlain || ('alpnProtocol' in socket && socket.alpnProtocol === 'h2'))
          return callback(null, isProxied ? socket : enableDirectIo(socket));
        socket.destroy();
        callback(new Error('the server did not agree to HTTP/2'), null);
      });
      if (connecting instanceof Socket) this.#trackSocket(connecting);
    };
    if (!this.isHttp2) return new Client(origin, { ...CLIENT_OPTIONS, connect });
    const url = new URL(origin);
    const { host, protocol, port } = url;
    const hostname = url.hostname.replace(/^\[|\]$/g, '');
    const { servername } = this.#route;
    return new Http2Client(url, (callback) =>
      connect({ host, hostname, protocol, port, servername }, callback),
    );
  }

  #trackSocket(socket: Socket): void {
    this.#sockets = [...this.#sockets.filter(({ destroyed }) => !destroyed), socket];
  }
}
