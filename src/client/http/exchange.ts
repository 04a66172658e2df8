import { performance } from 'node:perf_hooks';
import type { Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip, createZstdDecompress } from 'node:zlib';
import type { EventSourceMessage } from 'eventsource-parser';
import type { Dispatcher } from 'undici';
import { parseJson, toObject } from '../../common/json.ts';
import { MAX_MESSAGE_BYTES } from '../../common/limits.ts';
import { CallFailure, createSystemFailure, type FailureKind, truncateText } from '../failure.ts';
import { type ChunkReader, createEventReader, createOversizedMessageFailure } from '../framing.ts';
import { createRpcFailure } from '../message.ts';
import type { Connection } from './connection.ts';
import type { HttpConnectionPool } from './connection-pool.ts';
import { getCurrentReadTimeMs } from './direct-socket.ts';
import type { StreamHandler } from './http2/stream.ts';

export interface ExchangeListener {
  /** The request is being written, and only the driver's event loop has delayed it. */
  onImmediateWrite?(atMs: number): void;
  /** The headers of a 2xx response have arrived. */
  onOpen?(exchange: HttpExchange): void;
  onEvent?(event: EventSourceMessage, exchange: HttpExchange): void;
  /** A 2xx response is complete. The body is empty if it was a stream of events. */
  onEnd(body: string, exchange: HttpExchange): void;
  /** Any other outcome, except a call of `abort`. */
  onFailure(failure: CallFailure): void;
}

const FAILURE_BY_STATUS: Record<number, FailureKind> = {
  401: 'unauthorized',
  403: 'unauthorized',
  413: 'too-large',
  429: 'throttled',
};

/** As in `fetch`, a body with any other `Content-Encoding`, such as the mistaken `utf-8`, is read unchanged. */
const DECODERS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
  ['zstd', createZstdDecompress],
]);

const ABORT_ERROR = new Error('The client aborted the request.');
/** As in the official client, letter case, surrounding whitespace and malformed parameters are ignored. */
const EVENT_STREAM = /^\s*text\/event-stream/i;

type ResponseHeaders = Dispatcher.ResponseData['headers'];
type Controller = Pick<Dispatcher.DispatchController, 'abort'>;

/** One HTTP request and its response. */
export class HttpExchange implements Dispatcher.DispatchHandler, StreamHandler {
  readonly connection: Connection;
  status = 0;
  isEventStream = false;
  encoding: string | undefined;
  /** The stream's latest `retry` field. */
  retryMs: number | undefined;
  /** The stream's latest `id` field, also from a block with no data. An empty string resets the id. */
  lastEventId: string | undefined;
  isFinished = false;
  /** When the latest part of the response was read. */
  readAtMs = 0;
  readonly #pool: HttpConnectionPool;
  readonly #listener: ExchangeListener;
  #headers: ResponseHeaders | undefined;
  #controller: Controller | undefined;
  #decoder: Transform | undefined;
  #readEvents: ChunkReader | undefined;
  #events: EventSourceMessage[] | undefined;
  #chunks: Buffer[] | undefined;
  #bodyBytes = 0;

  constructor(connection: Connection, pool: HttpConnectionPool, listener: ExchangeListener) {
    this.connection = connection;
    this.#pool = pool;
    this.#listener = listener;
  }

  /** `name` is in lower case. */
  getHeader(name: string): string | undefined {
    const value = this.#headers?.[name];
    return Array.isArray(value) ? value[0] : value;
  }

  getHeaderValues(name: string): string[] {
    return [this.#headers?.[name] ?? []].flat();
  }

  abort(): void {
    if (this.isFinished) return;
    this.#finish(false);
    this.#events = undefined;
    this.#decoder?.destroy();
    this.#controller?.abort(ABORT_ERROR);
  }

  failConnection(error: Error & { code?: string }): void {
    const code = error.code && !error.message.includes(error.code) ? ` (${error.code})` : '';
    this.#fail(createSystemFailure('connection', `${error.message}${code}`.trim()));
  }

  onRequestStart(controller: Controller): void {
    // A second call means that undici is about to send the request again, which the server may have executed.
    if (this.#controller)
      this.#fail(new CallFailure('connection', 'the connection closed during the request'));
    if (this.isFinished) controller.abort(ABORT_ERROR);
    else this.#controller = controller;
    if (!this.connection.isHttp2 && !this.#pool.hasAwaitedSocket(this))
      this.onImmediateWrite(performance.now());
  }

  onImmediateWrite(atMs: number): void {
    this.#listener.onImmediateWrite?.(atMs);
  }

  onResponseStart(_: Controller, status: number, headers: ResponseHeaders): void {
    if (status < 200) return;
    this.status = status;
    this.#headers = headers;
    this.isEventStream = status < 300 && EVENT_STREAM.test(this.getHeader('content-type') ?? '');
    if (this.isEventStream) this.#startEvents();
    this.encoding = this.getHeader('content-encoding');
    if (this.encoding !== undefined) this.#startDecoder(this.encoding);
    this.#pool.onHead(this);
    if (status < 300) this.#listener.onOpen?.(this);
  }

  onResponseData(_: Controller, chunk: Buffer): void {
    this.readAtMs = getCurrentReadTimeMs();
    if (this.#decoder) this.#decoder.write(chunk);
    else this.#consumeChunk(chunk);
  }

  onResponseEnd(): void {
    this.readAtMs = getCurrentReadTimeMs();
    if (this.#decoder) this.#decoder.end();
    else this.#complete();
  }

  onResponseError(_: Controller, error: Error): void {
    if (!this.isFinished) this.#pool.onConnectionError(this);
    this.failConnection(error);
  }

  #startEvents(): void {
    this.#readEvents = createEventReader(
      (event) => {
        // Waits for the rest of this read: if that ends the response, the next call can reuse the connection.
        if (this.#events) return void this.#events.push(event);
        this.#events = [event];
        process.nextTick(HttpExchange.#deliverEvents, this);
      },
      (retryMs) => {
        this.retryMs = retryMs;
      },
      (id) => {
        this.lastEventId = id;
      },
    );
  }

  static #deliverEvents(exchange: HttpExchange): void {
    const events = exchange.#events;
    exchange.#events = undefined;
    if (events) for (const event of events) exchange.#listener.onEvent?.(event, exchange);
  }

  #startDecoder(encoding: string): void {
    this.#decoder = DECODERS.get(encoding.toLowerCase())?.()
      .on('data', (chunk: Buffer) => this.#consumeChunk(chunk))
      .on('end', () => this.#complete())
      .on('error', ({ message }) =>
        this.#fail(new CallFailure('malformed', `cannot decode a body in ${encoding} encoding: ${message}`)),
      );
  }

  #consumeChunk(chunk: Buffer): void {
    if (this.isFinished) return;
    if (this.#readEvents) {
      if (!this.#readEvents(chunk)) this.#fail(createOversizedMessageFailure());
      return;
    }
    if (this.#chunks) this.#chunks.push(chunk);
    else this.#chunks = [chunk];
    this.#bodyBytes += chunk.length;
    if (this.#bodyBytes > MAX_MESSAGE_BYTES) this.#fail(createOversizedMessageFailure());
  }

  #complete(): void {
    if (this.isFinished) return;
    this.#finish(true);
    HttpExchange.#deliverEvents(this);
    const chunks = this.#chunks;
    const body = chunks ? String(chunks.length === 1 ? chunks[0]?.toString() : Buffer.concat(chunks)) : '';
    if (this.status < 300) this.#listener.onEnd(body, this);
    else this.#listener.onFailure(this.#createStatusFailure(body));
  }

  #fail(failure: CallFailure): void {
    if (this.isFinished) return;
    HttpExchange.#deliverEvents(this);
    this.abort();
    // undici reports a request that it will not send before `dispatch` returns.
    queueMicrotask(() => this.#listener.onFailure(failure));
  }

  #finish(reusable: boolean): void {
    this.isFinished = true;
    this.#pool.onFinish(this, reusable);
  }

  #createStatusFailure(body: string): CallFailure {
    const { status } = this;
    const location = status < 400 ? this.getHeader('location') : undefined;
    const kind = location ? 'redirected' : (FAILURE_BY_STATUS[status] ?? 'http-error');
    const { error } = toObject(parseJson(body));
    const rpc = typeof toObject(error).code === 'number' ? createRpcFailure(error) : undefined;
    const contentType = this.getHeader('content-type');
    const emptyBodyText = contentType && `an empty body of type ${truncateText(contentType)}`;
    const bodyText = rpc?.message ?? (truncateText(body) || emptyBodyText);
    const description = [bodyText, this.getHeader('www-authenticate')].filter(Boolean).join('; ');
    const retryAfter = this.getHeader('retry-after') ?? '';
    const retryAfterMs = /^\d+$/.test(retryAfter)
      ? Number(retryAfter) * 1000
      : Date.parse(retryAfter) - Date.now();
    return new CallFailure(kind, `HTTP ${status}${description && `: ${description}`}`, {
      ...rpc?.detail,
      status,
      location,
      retryAfterMs: retryAfterMs >= 0 ? retryAfterMs : undefined,
    });
  }
}
