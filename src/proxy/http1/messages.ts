// HTTP/1.1 messages (RFC 9112), for both sides of the proxy. Every head is serialized again and every body framed
// again, so the two sides cannot disagree on where a message ends.
import type { IncomingHttpHeaders } from 'node:http';

export type HeaderMap = Record<string, string | string[] | undefined>;
/** A body's length in bytes, which is infinite if it ends with the connection. */
export type Framing = number | 'chunked';

export interface MessageListener {
  onHead(startLine: string, headers: IncomingHttpHeaders): Framing;
  onBody(chunk: Buffer): void;
}

export const LAST_CHUNK = '0\r\n\r\n';
export const EMPTY_CHUNK = Buffer.alloc(0);
const MAX_CACHED_HEADS = 256;
const MAX_HEAD_BYTES = 64 * 1024;
const VALID_HEAD = /^[ -~\t\x80-\xff]+(?:\r\n[\w!#$%&'*+.^`|~-]+:[ -~\t\x80-\xff]*)*$/;
const CHUNK_SIZE = /^[\da-f]{1,12}(?=$|[ \t;])/i;
const CLOSE_TOKEN = /\bclose\b/i;

/** Undefined if the head names no framing. Throws if it is ambiguous. */
export function getFraming(headers: IncomingHttpHeaders): Framing | undefined {
  const { 'content-length': length, 'transfer-encoding': encoding } = headers;
  if (encoding === undefined && length === undefined) return undefined;
  if (length === undefined && encoding?.toLowerCase() === 'chunked') return 'chunked';
  if (encoding === undefined && /^\d{1,15}$/.test(length ?? '')) return Number(length);
  throw new Error('invalid Content-Length or Transfer-Encoding');
}

export function isPersistent(version: string | undefined, { connection }: IncomingHttpHeaders): boolean {
  return version === '1.1' && !(connection && CLOSE_TOKEN.test(connection));
}

export function isBodyless(method: string, status: number): boolean {
  return method === 'HEAD' || status < 200 || status === 204 || status === 304;
}

/** Each line ends with CRLF. */
export function formatHeaders(headers: HeaderMap): string {
  let text = '';
  for (const name in headers) {
    const value = headers[name];
    if (Array.isArray(value)) for (const item of value) text += `${name}: ${item}\r\n`;
    else if (value !== undefined) text += `${name}: ${value}\r\n`;
  }
  return text;
}

function appendHeader(headers: IncomingHttpHeaders, name: string, value: string): void {
  if (name === 'set-cookie') headers[name] = [...(headers[name] ?? []), value];
  else if (Object.hasOwn(headers, name)) headers[name] += `${name === 'cookie' ? ';' : ','} ${value}`;
  else headers[name] = value;
}

function parseHead(text: string) {
  // A client may send an empty line after a body.
  const head = text.startsWith('\r\n') ? text.slice(2) : text;
  if (!VALID_HEAD.test(head)) throw new Error('invalid HTTP/1.1 head');
  const [startLine = '', ...lines] = head.split('\r\n');
  const headers: IncomingHttpHeaders = {};
  for (const line of lines) {
    const colon = line.indexOf(':');
    appendHeader(headers, line.slice(0, colon).toLowerCase(), line.slice(colon + 1).trim());
  }
  return { startLine, headers };
}

/** By their text, which the calls of a session mostly repeat. */
const parsedHeads = new Map<string, ReturnType<typeof parseHead>>();

/** Reads the messages of one direction of a connection. */
export class MessageParser {
  readonly #listener: MessageListener;
  #state: 'head' | 'body' | 'chunk-size' | 'chunk' | 'chunk-end' | 'trailers' | 'complete' = 'head';
  #remainingBytes = 0;
  /** The start of a head or a line. */
  #partial: Buffer | undefined;

  constructor(listener: MessageListener) {
    this.#listener = listener;
  }

  /** Undefined until a message is complete, and then the bytes that follow it, which may be none. Throws on invalid input. */
  parseChunk(chunk: Buffer): Buffer | undefined {
    const bytes = this.#partial ? Buffer.concat([this.#partial, chunk]) : chunk;
    this.#partial = undefined;
    let offset = 0;
    while (this.#state !== 'complete') {
      if (offset === bytes.length) return undefined;
      offset = this.#remainingBytes > 0 ? this.#readBody(bytes, offset) : this.#readText(bytes, offset);
    }
    this.#state = 'head';
    return offset === bytes.length ? EMPTY_CHUNK : bytes.subarray(offset);
  }

  #readBody(bytes: Buffer, offset: number): number {
    const end = Math.min(bytes.length, offset + this.#remainingBytes);
    this.#remainingBytes -= end - offset;
    if (this.#remainingBytes === 0) this.#state = this.#state === 'chunk' ? 'chunk-end' : 'complete';
    this.#listener.onBody(bytes.subarray(offset, end));
    return end;
  }

  #readText(bytes: Buffer, offset: number): number {
    const isHead = this.#state === 'head';
    const terminator = isHead ? '\r\n\r\n' : '\r\n';
    // Searching text is faster than searching the buffer, for a message that is small enough to convert whole.
    const text = bytes.toString('latin1', offset, offset + (isHead ? 1024 : 16));
    let length = text.indexOf(terminator);
    if (length < 0) length = bytes.indexOf(terminator, offset, 'latin1') - offset;
    if ((length < 0 ? bytes.length - offset : length) > MAX_HEAD_BYTES)
      throw new Error(`a head or a line exceeds ${MAX_HEAD_BYTES} bytes`);
    if (length < 0) {
      this.#partial = bytes.subarray(offset);
      return bytes.length;
    }
    const content =
      length <= text.length ? text.slice(0, length) : bytes.toString('latin1', offset, offset + length);
    if (isHead) this.#startMessage(content);
    else this.#parseLine(content);
    return offset + length + terminator.length;
  }

  #startMessage(text: string): void {
    if (parsedHeads.size === MAX_CACHED_HEADS) parsedHeads.clear();
    const { startLine, headers } = parsedHeads.getOrInsertComputed(text, parseHead);
    const framing = this.#listener.onHead(startLine, { ...headers });
    if (framing === 'chunked') this.#state = 'chunk-size';
    else {
      this.#state = framing > 0 ? 'body' : 'complete';
      this.#remainingBytes = framing;
    }
  }

  /** Trailers are dropped. */
  #parseLine(line: string): void {
    if (this.#state === 'chunk-size') {
      const [size] = CHUNK_SIZE.exec(line) ?? [];
      if (size === undefined) throw new Error('invalid chunk size');
      this.#remainingBytes = Number.parseInt(size, 16);
      this.#state = this.#remainingBytes > 0 ? 'chunk' : 'trailers';
    } else if (line === '') this.#state = this.#state === 'trailers' ? 'complete' : 'chunk-size';
    else if (this.#state === 'chunk-end') throw new Error('a chunk exceeds its size');
  }
}
