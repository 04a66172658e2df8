import { type HttpEndpoint, MODERN_REVISION, type Revision } from '../endpoint.ts';
import { CallFailure, truncateText } from '../failure.ts';
import { type HttpConnectionPool, type HttpRequest, openConnectionPool } from '../http/connection-pool.ts';
import type { ExchangeListener, HttpExchange } from '../http/exchange.ts';
import { getRedirectPath, isMessageEvent, type PostRoute, postNotification } from '../http/http-messages.ts';
import { ResponseReader } from '../http/response-reader.ts';
import type { Call, ClientTransport, StreamListener, TransportListener } from '../transport.ts';
import type { TransportName } from './definitions.ts';

const POST_HEADERS = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
const DELETE_TIMEOUT_MS = 2000;
/** Streams that a server leaves open after the response. Each holds a connection. */
const MAX_DRAINING_STREAMS = 16;

/** Required from 2025-06-18. The official client sends it in every revision, and some servers rely on that. */
export function buildVersionHeader(protocol: Revision | undefined): Record<string, string | undefined> {
  return { 'mcp-protocol-version': protocol };
}

export async function openTransport(endpoint: HttpEndpoint, listener: TransportListener) {
  return new StreamableTransport(await openConnectionPool(endpoint, listener.diagnostics), listener);
}

export class StreamableTransport implements ClientTransport, PostRoute {
  readonly pool: HttpConnectionPool;
  readonly listener: TransportListener;
  readonly path: string;
  /** What results call the transport. Absent if that depends on the format of the responses. */
  readonly fixedName: TransportName | undefined;
  readonly #drainingExchanges: { abort(): void }[] = [];
  #cachedPostHeaders?: { protocol?: Revision; sessionId?: string; mirrors?: string[]; headers: string[] };
  /** A different session id from a later response. It replaces the current one once that is refused. */
  #nextSessionId: string | undefined;
  #getStream: { exchange: HttpExchange; lastEventId?: string; retryMs?: number } | undefined;

  constructor(pool: HttpConnectionPool, listener: TransportListener, fixedName?: TransportName) {
    this.fixedName = fixedName;
    this.pool = pool;
    this.path = pool.url.pathname + pool.url.search;
    this.listener = listener;
  }

  /** Whether a GET stream is open or opening. */
  get isListening(): boolean {
    return this.#getStream?.exchange.isFinished === false;
  }

  send(body: string, call: Call): void {
    new ResponseReader(this, call, body).sendPost();
  }

  async notify(body: string): Promise<void> {
    const exchange = await postNotification(this, body).catch((failure) => {
      throw this.classifyFailure(failure);
    });
    this.readSessionId(exchange, 'a notification');
    if (exchange.status === 202) return;
    const message = `A notification was answered with HTTP ${exchange.status}.`;
    this.listener.onDeviation?.('notification-response', message);
  }

  listen({ onOpen, onEnd }: StreamListener): void {
    const previous = this.#getStream;
    const lastEventId = previous?.exchange.lastEventId ?? previous?.lastEventId;
    const retryMs = previous?.exchange.retryMs ?? previous?.retryMs;
    const reportEnd = (failure: CallFailure) => {
      const isPolled = exchange.lastEventId !== undefined || exchange.retryMs !== undefined;
      onEnd(failure, { isPolled, retryMs: exchange.retryMs ?? retryMs });
    };
    const exchange = this.sendGet(lastEventId || undefined, {
      onOpen({ isEventStream, status }) {
        if (isEventStream) return onOpen();
        exchange.abort();
        const contentType = truncateText(exchange.getHeader('content-type') ?? 'no content type');
        reportEnd(new CallFailure('malformed', `HTTP ${status} with ${contentType}, not an event stream`));
      },
      onEvent: (event, { readAtMs }) => isMessageEvent(event) && this.listener.receive(event.data, readAtMs),
      onEnd: () => reportEnd(new CallFailure('stream-ended', 'the server ended the notification stream')),
      onFailure: (failure) => {
        // The SDKs answer 400 or 500 for an event that they no longer have, so only a new stream can open.
        if (!lastEventId || ![400, 500].includes(failure.detail.status ?? 0))
          return reportEnd(this.classifyFailure(failure));
        this.#getStream = { exchange, retryMs };
        this.listen({ onOpen, onEnd });
      },
    });
    this.#getStream = { exchange, lastEventId, retryMs };
  }

  buildRequest(body: string, path: string, mirrorHeaders?: string[]): HttpRequest {
    return { method: 'POST', path, headers: this.#getPostHeaders(mirrorHeaders), body, blocking: false };
  }

  sendGet(lastEventId: string | undefined, listener: ExchangeListener): HttpExchange {
    const headers = this.#buildHeaders({ accept: 'text/event-stream', 'last-event-id': lastEventId });
    return this.pool.startExchange({ method: 'GET', path: this.path, headers }, listener);
  }

  getResendPath(failure: CallFailure, path: string): string | undefined {
    const { status } = failure.detail;
    if (this.#nextSessionId === undefined || (status !== 400 && status !== 404))
      return getRedirectPath(this, failure, path);
    this.listener.diagnostics.sessionId = this.#nextSessionId;
    this.#nextSessionId = undefined;
    return path;
  }

  readSessionId(exchange: HttpExchange, method: string): void {
    const { diagnostics, protocol, onDeviation } = this.listener;
    const sessionId = exchange.getHeader('mcp-session-id');
    if (!sessionId || sessionId === diagnostics.sessionId) return;
    if (method !== 'initialize') {
      if (protocol === MODERN_REVISION) return;
      onDeviation?.('session-id-change', `The response to ${method} has a new Mcp-Session-Id.`);
    }
    if (diagnostics.sessionId === undefined) diagnostics.sessionId = sessionId;
    else this.#nextSessionId = sessionId;
  }

  /** Leaves a stream open after its JSON-RPC response, so that its connection is reusable once it ends. */
  drainInBackground(exchange: { abort(): void }): void {
    if (this.#drainingExchanges.push(exchange) <= MAX_DRAINING_STREAMS) return;
    this.#drainingExchanges.shift()?.abort();
  }

  classifyFailure(failure: CallFailure): CallFailure {
    const isLost = failure.detail.status === 404 && this.listener.diagnostics.sessionId !== undefined;
    return isLost ? new CallFailure('session-lost', failure.message, failure.detail) : failure;
  }

  closeIdleConnections(): void {
    this.pool.closeIdleConnections();
  }

  async close(abandon: boolean): Promise<void> {
    if (this.listener.diagnostics.sessionId !== undefined && !abandon) {
      const request = { method: 'DELETE', path: this.path, headers: this.#buildHeaders({}) } as const;
      await this.pool.sendRequest(request, DELETE_TIMEOUT_MS).catch(({ kind }: CallFailure) => {
        this.listener.diagnostics.deleteTimedOut = kind === 'timeout';
      });
    }
    this.pool.close();
  }

  #buildHeaders(extraHeaders: Record<string, string | undefined>): string[] {
    const { protocol, diagnostics } = this.listener;
    const sessionHeaders = { ...buildVersionHeader(protocol), 'mcp-session-id': diagnostics.sessionId };
    return this.pool.buildHeaders({ ...extraHeaders, ...sessionHeaders });
  }

  #getPostHeaders(mirrorHeaders?: string[]): string[] {
    const { protocol } = this.listener;
    const { sessionId } = this.listener.diagnostics;
    const mirrors = protocol === MODERN_REVISION ? mirrorHeaders : undefined;
    const last = this.#cachedPostHeaders;
    if (last && last.protocol === protocol && last.sessionId === sessionId && last.mirrors === mirrors) {
      return last.headers;
    }
    const headers = this.#buildHeaders(POST_HEADERS).concat(mirrors ?? []);
    this.#cachedPostHeaders = { protocol, sessionId, mirrors, headers };
    return headers;
  }
}
