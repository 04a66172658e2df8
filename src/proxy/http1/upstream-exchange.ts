import { once } from 'node:events';
import type { IncomingHttpHeaders } from 'node:http';
import type { Socket } from 'node:net';
import { performance } from 'node:perf_hooks';
import type { Readable } from 'node:stream';
import type * as undici from 'undici';
import {
  type Framing,
  formatHeaders,
  getFraming,
  type HeaderMap,
  isBodyless,
  isPersistent,
  LAST_CHUNK,
  MessageParser,
} from './messages.ts';
import type { MessageWriter } from './writer.ts';

export interface UpstreamRequest {
  origin: string;
  method: string;
  path: string;
  headers: HeaderMap;
  body: Buffer | Readable | undefined;
}

export type UpstreamController = Pick<undici.Dispatcher.DispatchController, 'abort' | 'pause' | 'resume'>;

export interface UpstreamHandler {
  onRequestStart(controller: UpstreamController): void;
  onResponseStart(controller: UpstreamController, status: number, headers: HeaderMap): void;
  onResponseData(controller: UpstreamController, chunk: Buffer): void;
  onResponseEnd(): void;
  onResponseError(controller: UpstreamController | undefined, error: Error): void;
}

/** Without a Keep-Alive header. Several servers close a connection after 5 s, and a request could cross their FIN. */
const DEFAULT_MAX_IDLE_MS = 4000;
const IDLE_MARGIN_MS = 1000;
const STATUS_LINE = /^HTTP\/(1\.[01]) ([1-9]\d\d)(?: |$)/;

export interface UpstreamConnection {
  socket: Socket;
  writer: MessageWriter;
  exchange: UpstreamExchange | undefined;
  expiresAtMs: number;
}

/** One request on a connection. Once it has ended, its methods leave that connection alone. */
export class UpstreamExchange implements UpstreamController {
  readonly #connection: UpstreamConnection;
  readonly #method: string;
  readonly #handler: UpstreamHandler;
  readonly #onReusable: (connection: UpstreamConnection) => void;
  readonly #parser = new MessageParser(this);
  #status = 0;
  #framing: Framing = 0;
  #maxIdleMs = 0;
  #isRequestSent = false;
  #isPaused = false;

  constructor(
    connection: UpstreamConnection,
    method: string,
    handler: UpstreamHandler,
    onReusable: (connection: UpstreamConnection) => void,
  ) {
    this.#connection = connection;
    this.#method = method;
    this.#handler = handler;
    this.#onReusable = onReusable;
  }

  get #isActive(): boolean {
    return this.#connection.exchange === this;
  }

  sendRequest({ method, path, headers, body }: UpstreamRequest): void {
    this.#handler.onRequestStart(this);
    if (!this.#isActive) return;
    const { writer } = this.#connection;
    const isChunked = body !== undefined && headers['content-length'] === undefined;
    const encoding = isChunked ? 'transfer-encoding: chunked\r\n' : '';
    writer.appendText(`${method} ${path} HTTP/1.1\r\n${formatHeaders(headers)}${encoding}\r\n`);
    if (body && !Buffer.isBuffer(body)) {
      this.#sendStream(body, isChunked).catch((error) => this.abort(error));
      return;
    }
    if (body) writer.appendBody(body, false);
    writer.flush();
    this.#isRequestSent = true;
  }

  receiveChunk(chunk: Buffer): void {
    try {
      let rest = this.#parser.parseChunk(chunk);
      while (rest && this.#status < 200) rest = this.#parser.parseChunk(rest);
      if (rest) this.#finish(rest.length === 0 && this.#isRequestSent && this.#maxIdleMs > 0);
    } catch (error) {
      this.abort(error as Error);
    }
  }

  onHead(startLine: string, headers: IncomingHttpHeaders): Framing {
    const [, version, status] = STATUS_LINE.exec(startLine) ?? [];
    if (!status) throw new Error('the response is not HTTP/1.1');
    this.#status = Number(status);
    const isEmpty = isBodyless(this.#method, this.#status);
    this.#framing = isEmpty ? 0 : (getFraming(headers) ?? Number.POSITIVE_INFINITY);
    const [, seconds] = /timeout=(\d+)/.exec(String(headers['keep-alive'])) ?? [];
    const maxIdleMs = seconds ? 1000 * Number(seconds) - IDLE_MARGIN_MS : DEFAULT_MAX_IDLE_MS;
    this.#maxIdleMs = isPersistent(version, headers) ? maxIdleMs : 0;
    if (this.#isActive) this.#handler.onResponseStart(this, this.#status, headers);
    return this.#framing;
  }

  onBody(chunk: Buffer): void {
    if (this.#isActive) this.#handler.onResponseData(this, chunk);
  }

  onSocketEnd(): void {
    if (this.#framing === Number.POSITIVE_INFINITY) this.#finish(false);
    else this.abort(new Error('the server closed the connection'));
  }

  abort(error: Error): void {
    if (!this.#isActive) return;
    this.#connection.exchange = undefined;
    this.#connection.socket.destroy();
    this.#handler.onResponseError(this, error);
  }

  pause(): void {
    if (!this.#isActive) return;
    this.#isPaused = true;
    this.#connection.socket.pause();
  }

  resume(): void {
    if (this.#isActive && this.#isPaused) this.#connection.socket.resume();
    this.#isPaused = false;
  }

  async #sendStream(body: Readable, isChunked: boolean): Promise<void> {
    const { writer, socket } = this.#connection;
    writer.scheduleFlush();
    for await (const chunk of body) {
      if (!this.#isActive) return;
      writer.appendBody(chunk, isChunked);
      writer.flush();
      if (socket.writableNeedDrain) await once(socket, 'drain');
    }
    if (isChunked) writer.appendText(LAST_CHUNK);
    writer.flush();
    this.#isRequestSent = true;
  }

  #finish(isReusable: boolean): void {
    if (!this.#isActive) return;
    const connection = this.#connection;
    this.resume();
    connection.exchange = undefined;
    this.#handler.onResponseEnd();
    connection.expiresAtMs = performance.now() + this.#maxIdleMs;
    if (isReusable) this.#onReusable(connection);
    else connection.socket.destroy();
  }
}
