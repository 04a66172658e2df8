import { EventEmitter } from 'node:events';
import { STATUS_CODES } from 'node:http';
import { formatHeaders, type HeaderMap, isBodyless, LAST_CHUNK } from './messages.ts';
import type { MessageWriter } from './writer.ts';

/** nginx's keep-alive timeout, so that no client races with the closing of an idle connection. */
export const KEEP_ALIVE_SECONDS = 75;

/** A response to a client, named like Node's `ServerResponse`. It emits `close` once it has ended or is cut off. */
export class ProxyResponse extends EventEmitter<{ close: []; drain: [] }> {
  statusCode = 0;
  writableEnded = false;
  readonly #writer: MessageWriter;
  readonly #method: string;
  /** Otherwise the body ends with the connection, which an HTTP/1.0 client needs. */
  readonly #isPersistent: boolean;
  #hasBody = false;
  #isChunked = false;

  constructor(writer: MessageWriter, method: string, isPersistent: boolean) {
    super();
    // Each middleware may listen for the end of the exchange.
    this.setMaxListeners(0);
    this.#writer = writer;
    this.#method = method;
    this.#isPersistent = isPersistent;
  }

  get headersSent(): boolean {
    return this.statusCode !== 0;
  }

  get destroyed(): boolean {
    return this.#writer.socket.destroyed;
  }

  /** The head is sent at the end of this tick, with any of the body that is written by then. */
  writeHead(status: number, headers: HeaderMap): this {
    this.statusCode = status;
    this.#hasBody = !isBodyless(this.#method, status);
    this.#isChunked = this.#hasBody && this.#isPersistent && headers['content-length'] === undefined;
    const connection = this.#isPersistent ? `keep-alive: timeout=${KEEP_ALIVE_SECONDS}` : 'connection: close';
    const encoding = this.#isChunked ? 'transfer-encoding: chunked\r\n' : '';
    const startLine = `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ''}`;
    this.#writer.appendText(`${startLine}\r\n${formatHeaders(headers)}${encoding}${connection}\r\n\r\n`);
    this.#writer.scheduleFlush();
    return this;
  }

  /** Returns false if the caller should wait for `drain`. */
  write(chunk: Buffer): boolean {
    if (this.#hasBody) this.#writer.appendBody(chunk, this.#isChunked);
    this.#writer.scheduleFlush();
    return !this.#writer.socket.writableNeedDrain;
  }

  end(text?: string): void {
    if (text) this.write(Buffer.from(text));
    if (this.#isChunked) this.#writer.appendText(LAST_CHUNK);
    this.#writer.flush();
    this.writableEnded = true;
    this.emit('close');
  }

  destroy(): void {
    this.#writer.flush();
    this.#writer.socket.destroy();
  }
}
