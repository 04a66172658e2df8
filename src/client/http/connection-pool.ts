import { performance } from 'node:perf_hooks';
import type { CookieJar } from 'tough-cookie';
import { manifest } from '../../common/package.ts';
import type { HttpEndpoint } from '../endpoint.ts';
import { CallFailure } from '../failure.ts';
import type { SessionDiagnostics } from '../transport.ts';
import { Connection, type ConnectionRoute, createConnectionRoute } from './connection.ts';
import { type ExchangeListener, HttpExchange } from './exchange.ts';
import type { TokenLease } from './oauth/token-source.ts';

export interface HttpRequest {
  method: 'GET' | 'POST' | 'DELETE';
  path: string;
  headers: string[];
  body?: string;
  /** False skips undici's scan of its queue, which never holds a second request here. */
  blocking?: false;
  /** Set by the pool, for the dispatcher of a forward proxy. */
  origin?: string;
}

/** These close a connection after 5 s of idleness, and send no Keep-Alive header that says so. */
const SHORT_KEEP_ALIVE_SERVER = /^(?:uvicorn|hypercorn)/;
const SHORT_KEEP_ALIVE_MS = 5000;
/** A request written this close to the server's idle timeout could cross the server's FIN, and fail. */
const IDLE_MARGIN_MS = 500;
/** How long `sendRequest` lets a response stay open after a 2xx status. */
const BODY_TIMEOUT_MS = 250;

const routes = new WeakMap<HttpEndpoint, ConnectionRoute>();

export async function openConnectionPool(endpoint: HttpEndpoint, diagnostics: SessionDiagnostics) {
  const route = routes.getOrInsertComputed(endpoint, createConnectionRoute);
  const jar = endpoint.cookies ? new (await import('tough-cookie')).CookieJar() : undefined;
  const tokens =
    endpoint.oauth && (await (await import('./oauth/token-source.ts')).acquireTokenSource(endpoint));
  return new HttpConnectionPool(route, diagnostics, tokens, jar);
}

/** One client's connections to one origin, with its credentials and cookies. */
export class HttpConnectionPool {
  readonly url: URL;
  readonly #route: ConnectionRoute;
  readonly #tokens: TokenLease | undefined;
  readonly #jar: CookieJar | undefined;
  readonly #diagnostics: SessionDiagnostics;
  readonly #connections = new Set<Connection>();
  /** On HTTP/2 it holds the one connection, busy or not. */
  readonly #idle: Connection[] = [];
  #hasResponse = false;
  #isClosed = false;

  constructor(route: ConnectionRoute, diagnostics: SessionDiagnostics, tokens?: TokenLease, jar?: CookieJar) {
    this.url = new URL(route.endpoint.url);
    this.#route = route;
    this.#tokens = tokens;
    this.#jar = jar;
    this.#diagnostics = diagnostics;
  }

  /** Alternating names and values, for reuse across requests. The endpoint's headers override `extraHeaders`. */
  buildHeaders(extraHeaders: Record<string, string | undefined>): string[] {
    const { acceptGzip, headers: userHeaders } = this.#route.endpoint;
    const all = new Map([
      ['user-agent', `${manifest.name}/${manifest.version}`],
      ['accept-encoding', acceptGzip ? 'gzip' : undefined],
      ...Object.entries(extraHeaders),
      ...Object.entries(userHeaders).map(([name, value]) => [name.toLowerCase(), value] as const),
    ]);
    return [...all].flatMap(([name, value]) => (value === undefined ? [] : [name, value]));
  }

  startExchange(request: HttpRequest, listener: ExchangeListener): HttpExchange {
    const tokens = this.#tokens;
    if (tokens) request.headers = [...request.headers, 'authorization', tokens.source.getHeader()];
    const cookie = this.#jar?.getCookieStringSync(this.url.origin + request.path);
    if (cookie) request.headers = [...request.headers, 'cookie', cookie];
    if (this.#route.isProxied) request.origin = this.#route.origin;
    const connection = this.#takeConnection();
    const exchange = new HttpExchange(connection, this, listener);
    if (connection.isHttp2) this.#idle.push(connection);
    connection.exchanges?.add(exchange);
    connection.dispatcher.dispatch(request, exchange);
    return exchange;
  }

  /** Resolves to the exchange if its status is 2xx, even if its body fails or times out. Discards the body. */
  sendRequest(request: HttpRequest, timeoutMs: number, onBodyTimeout?: () => void): Promise<HttpExchange> {
    const { promise, resolve, reject } = Promise.withResolvers<HttpExchange>();
    let isAccepted = false;
    const exchange = this.startExchange(request, {
      onOpen() {
        isAccepted = true;
        clearTimeout(timer);
        timer = setTimeout(() => {
          onBodyTimeout?.();
          exchange.abort();
          resolve(exchange);
        }, BODY_TIMEOUT_MS);
      },
      onEnd: () => resolve(exchange),
      onFailure: (failure) => (isAccepted ? resolve(exchange) : reject(failure)),
    });
    let timer = setTimeout(() => {
      exchange.abort();
      reject(new CallFailure('timeout', `no answer to a ${request.method} within ${timeoutMs} ms`));
    }, timeoutMs).unref();
    return promise.finally(() => clearTimeout(timer));
  }

  /** Whether an HTTP/1.1 request has waited for a new connection. */
  hasAwaitedSocket({ connection }: HttpExchange): boolean {
    const { hasNewSocket } = connection;
    connection.hasNewSocket = false;
    if (hasNewSocket) connection.idleSinceMs = undefined;
    return hasNewSocket;
  }

  onHead(exchange: HttpExchange): void {
    this.#diagnostics.contentEncoding = exchange.encoding;
    if (exchange.status === 401) this.#tokens?.source.onUnauthorized();
    if (!this.#hasResponse && SHORT_KEEP_ALIVE_SERVER.test(exchange.getHeader('server') ?? '')) {
      this.#route.maxIdleMs ??= SHORT_KEEP_ALIVE_MS - IDLE_MARGIN_MS;
    }
    this.#hasResponse = true;
    if (exchange.getHeader('set-cookie') === undefined) return;
    this.#diagnostics.cookieOffered = true;
    for (const cookie of exchange.getHeaderValues('set-cookie')) {
      this.#jar?.setCookieSync(cookie, this.url, { ignoreError: true });
    }
  }

  onConnectionError({ connection: { idleSinceMs }, status }: HttpExchange): void {
    if (status !== 0 || idleSinceMs === undefined) return;
    // The server closed a reused connection without a response, most likely at its idle timeout.
    const maxIdleMs = performance.now() - idleSinceMs - IDLE_MARGIN_MS;
    if (maxIdleMs >= IDLE_MARGIN_MS)
      this.#route.maxIdleMs = Math.min(maxIdleMs, this.#route.maxIdleMs ?? maxIdleMs);
  }

  onFinish(exchange: HttpExchange, reusable: boolean): void {
    const { connection } = exchange;
    if (connection.isHttp2) return void connection.exchanges?.delete(exchange);
    connection.idleSinceMs = exchange.readAtMs;
    if (reusable) this.#idle.push(connection);
    else this.#destroyConnection(connection);
  }

  closeIdleConnections(): void {
    if (this.#route.endpoint.http2) return;
    for (const connection of this.#idle.splice(0)) this.#destroyConnection(connection);
  }

  close(): void {
    for (const connection of this.#connections) this.#destroyConnection(connection);
    if (!this.#isClosed) this.#tokens?.release();
    this.#isClosed = true;
  }

  #takeConnection(): Connection {
    const { maxIdleMs } = this.#route;
    const idle = this.#idle.pop();
    if (idle) {
      const { idleSinceMs } = idle;
      if (maxIdleMs === undefined || idleSinceMs === undefined) return idle;
      if (performance.now() - idleSinceMs < maxIdleMs) return idle;
      // The others have been idle for longer still.
      this.#destroyConnection(idle);
      this.closeIdleConnections();
    }
    const connection = new Connection(this.#route);
    this.#connections.add(connection);
    return connection;
  }

  #destroyConnection(connection: Connection): void {
    this.#connections.delete(connection);
    connection.destroy();
  }
}
