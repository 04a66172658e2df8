import { performance } from 'node:perf_hooks';
import type { HttpRequest } from '../connection-pool.ts';
import {
  DEFAULT_WINDOW_BYTES,
  encodeFrame,
  FLAG,
  FRAME,
  FRAME_HEADER_BYTES,
  MAX_FRAME_BYTES,
  writeFrameHeader,
} from './frames.ts';
import { encodeContentLength, HpackEncoder } from './hpack.ts';
import { buildFields, type Http2Stream } from './stream.ts';

/** The sending half of a connection: turns requests into frames under flow control, and batches them into writes. */
export class RequestWriter {
  readonly encoder = new HpackEncoder();
  /** The server's window for the connection. */
  windowBytes = DEFAULT_WINDOW_BYTES;
  readonly #origin: URL;
  /** The streams with an `unsentBody`. */
  readonly #blockedStreams = new Set<Http2Stream>();
  #frames: Buffer[] = [];
  #immediateStreams: Http2Stream[] = [];
  #cached: { request: HttpRequest; fields: string[] } | undefined;

  constructor(origin: URL) {
    this.#origin = origin;
  }

  appendFrame(frame: Buffer): void {
    this.#frames.push(frame);
  }

  /** `isImmediate`: the request has not waited for the server. */
  appendRequest(stream: Http2Stream, isImmediate: boolean): void {
    const { id, request } = stream;
    const { body = '' } = request;
    const bodyBytes = Buffer.byteLength(body);
    const block =
      this.encoder.encodeBlock(this.#getFields(request)) + (body && encodeContentLength(bodyBytes));
    if (isImmediate) this.#immediateStreams.push(stream);
    const maxBodyBytes = Math.min(MAX_FRAME_BYTES, this.windowBytes, stream.sendWindowBytes);
    if (body && bodyBytes <= maxBodyBytes && block.length <= MAX_FRAME_BYTES) {
      const frames = Buffer.allocUnsafe(2 * FRAME_HEADER_BYTES + block.length + bodyBytes);
      let offset = writeFrameHeader(frames, 0, block.length, FRAME.headers, FLAG.endHeaders, id);
      offset += frames.write(block, offset, 'latin1');
      frames.write(body, writeFrameHeader(frames, offset, bodyBytes, FRAME.data, FLAG.endStream, id));
      this.windowBytes -= bodyBytes;
      this.#frames.push(frames);
      return;
    }
    this.#appendHeaders(id, Buffer.from(block, 'latin1'), body ? 0 : FLAG.endStream);
    if (!body) return;
    stream.unsentBody = Buffer.from(body);
    this.#blockedStreams.add(stream);
  }

  discardBody(stream: Http2Stream): void {
    stream.unsentBody = undefined;
    this.#blockedStreams.delete(stream);
  }

  /** Returns everything that can be written now, if there is anything. */
  takeBytes(): Buffer | undefined {
    if (this.#blockedStreams.size > 0) this.#appendBodies();
    const frames = this.#frames;
    if (frames.length === 0) return undefined;
    const bytes = frames.length === 1 ? frames[0] : Buffer.concat(frames);
    const nowMs = performance.now();
    for (const { handler } of this.#immediateStreams) handler.onImmediateWrite(nowMs);
    this.#frames = [];
    this.#immediateStreams = [];
    return bytes;
  }

  #getFields(request: HttpRequest): string[] {
    const last = this.#cached?.request;
    const isSame =
      last?.headers === request.headers && last.path === request.path && last.method === request.method;
    if (!this.#cached || !isSame)
      this.#cached = { request: { ...request, body: undefined }, fields: buildFields(request, this.#origin) };
    return this.#cached.fields;
  }

  #appendHeaders(streamId: number, block: Buffer, flags: number): void {
    for (let start = 0; start < block.length; start += MAX_FRAME_BYTES) {
      const end = start + MAX_FRAME_BYTES;
      const frameFlags = (start === 0 ? flags : 0) | (end >= block.length ? FLAG.endHeaders : 0);
      const type = start === 0 ? FRAME.headers : FRAME.continuation;
      this.#frames.push(encodeFrame(type, frameFlags, streamId, block.subarray(start, end)));
    }
  }

  /** One frame from each stream in turn, so that a large body does not take the whole window from a small one. */
  #appendBodies(): void {
    const streams = this.#blockedStreams;
    // A Set also iterates over the entries that are added meanwhile.
    for (const stream of streams) {
      if (this.windowBytes <= 0) return;
      const body = stream.unsentBody as Buffer;
      const length = Math.min(body.length, MAX_FRAME_BYTES, this.windowBytes, stream.sendWindowBytes);
      if (length <= 0) continue;
      const isLast = length === body.length;
      const header = Buffer.allocUnsafe(FRAME_HEADER_BYTES);
      writeFrameHeader(header, 0, length, FRAME.data, isLast ? FLAG.endStream : 0, stream.id);
      this.#frames.push(header, body.subarray(0, length));
      this.windowBytes -= length;
      stream.sendWindowBytes -= length;
      stream.unsentBody = isLast ? undefined : body.subarray(length);
      streams.delete(stream);
      if (!isLast) streams.add(stream);
    }
  }
}
