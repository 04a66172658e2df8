// The client side of one HTTP/2 connection, with no I/O of its own. With node:http2, whose every stream is a Duplex
// and a native object, a call costs the driver several times what it does on HTTP/1.1.
import { getErrorMessage } from '../../../common/errors.ts';
import { truncateText } from '../../failure.ts';
import {
  createFrameReader,
  DEFAULT_WINDOW_BYTES,
  ERROR_CODE,
  encodeFrame,
  encodeIntegerFrame,
  encodePreface,
  FLAG,
  FRAME,
  formatErrorCode,
  MAX_UINT31,
  SETTING,
} from './frames.ts';
import { type HeaderMap, HpackDecoder } from './hpack.ts';
import { RequestWriter } from './request-writer.ts';
import type { Http2Stream } from './stream.ts';

/** Responses are consumed as they arrive, so the window need not hold a server back, even on a long link. */
const CONNECTION_WINDOW_BYTES = 2 ** 24;
/** Assumed until the server's SETTINGS arrive: the smallest limit that RFC 9113 recommends. */
const INITIAL_MAX_STREAMS = 100;
const MAX_HEADER_BLOCK_BYTES = 256 * 1024;
const MAX_SEND_COUNT = 5;

/** The server's bytes are not valid HTTP/2. */
export class Http2ProtocolError extends Error {}

export interface SessionOwner {
  /** The server has not processed `stream`, and this session takes no more. RFC 9113, section 8.7 allows a resend. */
  onUnprocessed(stream: Http2Stream): void;
  /** The connection is to be closed. Called before its unfinished streams fail with `error`. */
  onClose(error: Error): void;
}

export class Http2Session {
  /** False after a GOAWAY, when the stream ids are used up, and once it is closed. */
  acceptsStreams = true;
  hasServerSettings = false;
  readonly #owner: SessionOwner;
  readonly #streamWindowBytes: number;
  readonly #writer: RequestWriter;
  readonly #decoder = new HpackDecoder();
  readonly #readFrames = createFrameReader(this.#handleFrame.bind(this));
  readonly #openStreams = new Map<number, Http2Stream>();
  readonly #queuedStreams = new Set<Http2Stream>();
  #write: ((bytes: Buffer) => void) | undefined;
  #nextStreamId = 1;
  #maxStreams = INITIAL_MAX_STREAMS;
  #initialSendWindowBytes = DEFAULT_WINDOW_BYTES;
  #unacknowledgedBytes = 0;
  #partialHeaders: { streamId: number; flags: number; block: Buffer } | undefined;
  #isReading = false;
  #isClosed = false;

  constructor(origin: URL, owner: SessionOwner, streamWindowBytes = CONNECTION_WINDOW_BYTES) {
    this.#streamWindowBytes = streamWindowBytes;
    this.#owner = owner;
    this.#writer = new RequestWriter(origin);
  }

  /** Sends the preface, followed by the queued requests. They need not wait for the server's SETTINGS. */
  start(write: (bytes: Buffer) => void): void {
    this.#write = write;
    this.#writer.appendFrame(encodePreface(this.#streamWindowBytes, CONNECTION_WINDOW_BYTES));
    this.#flush();
  }

  sendStream(stream: Http2Stream): void {
    stream.session = this;
    stream.id = 0;
    if (this.#queuedStreams.size === 0 && this.#canOpenStream())
      this.#openStream(stream, this.hasServerSettings && stream.sendCount === 0);
    else this.#queuedStreams.add(stream);
    this.#flush();
  }

  /** The handler receives nothing more. */
  cancelStream(stream: Http2Stream): void {
    if (stream.id !== 0) this.#resetStream(stream, ERROR_CODE.cancel);
    this.#removeStream(stream);
    this.#flush();
  }

  /** The requests that handlers send while `chunk` is read share one write. */
  receiveChunk(chunk: Buffer): void {
    this.#isReading = true;
    try {
      this.#readFrames(chunk);
    } catch (error) {
      this.close(new Http2ProtocolError(`invalid HTTP/2 from the server: ${getErrorMessage(error)}`));
    }
    this.#isReading = false;
    this.#flush();
  }

  /** Fails the unfinished streams. */
  close(error: Error): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.acceptsStreams = false;
    this.#owner.onClose(error);
    for (const stream of [...this.#openStreams.values(), ...this.#queuedStreams])
      this.#failStream(stream, error);
  }

  #canOpenStream(): boolean {
    return this.#write !== undefined && this.acceptsStreams && this.#openStreams.size < this.#maxStreams;
  }

  #openStream(stream: Http2Stream, isImmediate: boolean): void {
    stream.id = this.#nextStreamId;
    stream.sendCount++;
    stream.sendWindowBytes = this.#initialSendWindowBytes;
    this.#openStreams.set(stream.id, stream);
    this.#writer.appendRequest(stream, isImmediate);
    this.#nextStreamId += 2;
    if (this.#nextStreamId > MAX_UINT31) this.#startDraining(MAX_UINT31);
  }

  #flush(): void {
    if (this.#isReading || this.#isClosed || !this.#write) return;
    if (this.#queuedStreams.size > 0) {
      for (const stream of this.#queuedStreams) {
        if (!this.#canOpenStream()) break;
        this.#queuedStreams.delete(stream);
        this.#openStream(stream, false);
      }
    }
    const bytes = this.#writer.takeBytes();
    if (bytes) this.#write(bytes);
    if (!this.acceptsStreams && this.#openStreams.size === 0) this.close(new Error('the server sent GOAWAY'));
  }

  #removeStream(stream: Http2Stream): void {
    stream.session = undefined;
    if (stream.id === 0) this.#queuedStreams.delete(stream);
    else this.#openStreams.delete(stream.id);
    if (stream.unsentBody) this.#writer.discardBody(stream);
  }

  #resetStream({ id }: Http2Stream, errorCode: number): void {
    this.#writer.appendFrame(encodeIntegerFrame(FRAME.rstStream, id, errorCode));
  }

  #failStream(stream: Http2Stream, error: Error): void {
    this.#removeStream(stream);
    stream.handler.onResponseError(stream, error);
  }

  #rejectResponse(stream: Http2Stream, problem: string): void {
    this.#resetStream(stream, ERROR_CODE.protocol);
    this.#failStream(stream, new Error(`the HTTP/2 response ${problem}`));
  }

  /** For a stream that the server says it has not processed. */
  #resendStream(stream: Http2Stream, reason: string): void {
    if (stream.hasResponse || stream.sendCount >= MAX_SEND_COUNT)
      return void this.#failStream(stream, new Error(`the server refused the request with ${reason}`));
    this.#removeStream(stream);
    if (this.acceptsStreams) this.sendStream(stream);
    else this.#owner.onUnprocessed(stream);
  }

  #startDraining(lastStreamId: number): void {
    this.acceptsStreams = false;
    const unprocessed = this.#openStreams.values().filter(({ id }) => id > lastStreamId);
    for (const stream of [...unprocessed, ...this.#queuedStreams]) this.#resendStream(stream, 'GOAWAY');
  }

  #handleFrame(
    type: number,
    flags: number,
    streamId: number,
    bytes: Buffer,
    start: number,
    end: number,
  ): void {
    if (this.#isClosed) return;
    if ((type === FRAME.continuation) !== (this.#partialHeaders !== undefined))
      throw new Error('a CONTINUATION frame is missing or out of order');
    if (type !== FRAME.data && type !== FRAME.headers)
      return void this.#handleControlFrame(type, flags, streamId, bytes.subarray(start, end));
    const isPadded = (flags & FLAG.padded) !== 0;
    const priorityBytes = type === FRAME.headers && flags & FLAG.priority ? 5 : 0;
    const contentStart = start + (isPadded ? 1 : 0) + priorityBytes;
    const contentEnd = end - (isPadded ? (bytes[start] ?? 0) : 0);
    if (contentStart > contentEnd) throw new Error('the padding of a frame exceeds its length');
    if (type === FRAME.data)
      this.#handleData(streamId, flags, bytes.subarray(contentStart, contentEnd), end - start);
    else if (flags & FLAG.endHeaders)
      this.#handleHeaders(streamId, flags, this.#decoder.decodeBlock(bytes, contentStart, contentEnd));
    else this.#partialHeaders = { streamId, flags, block: bytes.subarray(contentStart, contentEnd) };
  }

  #handleHeaders(streamId: number, flags: number, headers: HeaderMap): void {
    const stream = this.#openStreams.get(streamId);
    if (!stream) return;
    // A later block holds trailers.
    if (!stream.hasResponse) {
      const status = Number(headers[':status']);
      if (!(status >= 100)) return void this.#rejectResponse(stream, 'has no valid :status');
      stream.hasResponse = status >= 200;
      stream.expectedBytes = Number(headers['content-length']);
      stream.handler.onResponseStart(stream, status, headers);
    }
    if (flags & FLAG.endStream) this.#endStream(stream);
  }

  /** `frameBytes` includes the padding, which counts against the windows too. */
  #handleData(streamId: number, flags: number, data: Buffer, frameBytes: number): void {
    this.#unacknowledgedBytes = this.#replenishWindow(0, this.#unacknowledgedBytes + frameBytes);
    const stream = this.#openStreams.get(streamId);
    if (!stream) return;
    if (!stream.hasResponse) return void this.#rejectResponse(stream, 'has DATA before its HEADERS');
    stream.receivedBytes += data.length;
    stream.unacknowledgedBytes = this.#replenishWindow(streamId, stream.unacknowledgedBytes + frameBytes);
    if (data.length > 0) stream.handler.onResponseData(stream, data);
    if (flags & FLAG.endStream) this.#endStream(stream);
  }

  /** Returns the bytes that remain unacknowledged. */
  #replenishWindow(streamId: number, unacknowledgedBytes: number): number {
    const windowBytes = streamId === 0 ? CONNECTION_WINDOW_BYTES : this.#streamWindowBytes;
    if (unacknowledgedBytes < windowBytes / 4) return unacknowledgedBytes;
    this.#writer.appendFrame(encodeIntegerFrame(FRAME.windowUpdate, streamId, unacknowledgedBytes));
    return 0;
  }

  #endStream(stream: Http2Stream): void {
    const { session, hasResponse, expectedBytes, receivedBytes } = stream;
    // The handler may have cancelled it.
    if (session !== this) return;
    if (!hasResponse) return void this.#rejectResponse(stream, 'ended before a final status');
    if (expectedBytes >= 0 && receivedBytes !== expectedBytes)
      return void this.#rejectResponse(
        stream,
        `has ${receivedBytes} bytes, but a Content-Length of ${expectedBytes}`,
      );
    if (stream.unsentBody) this.#resetStream(stream, ERROR_CODE.cancel);
    this.#removeStream(stream);
    stream.handler.onResponseEnd();
  }

  /** A payload that is too short makes a read throw. Unknown types are ignored, as RFC 9113 requires. */
  #handleControlFrame(type: number, flags: number, streamId: number, payload: Buffer): void {
    const stream = this.#openStreams.get(streamId);
    if (type === FRAME.windowUpdate) {
      const increment = payload.readUInt32BE() & MAX_UINT31;
      if (streamId === 0) this.#writer.windowBytes += increment;
      else if (stream) stream.sendWindowBytes += increment;
    } else if (type === FRAME.rstStream && stream) {
      const code = payload.readUInt32BE();
      if (code === ERROR_CODE.refusedStream) this.#resendStream(stream, formatErrorCode(code));
      else this.#failStream(stream, new Error(`the server reset the stream with ${formatErrorCode(code)}`));
    } else if (type === FRAME.goaway) this.#handleGoaway(payload);
    else if (type === FRAME.continuation) this.#handleContinuation(streamId, flags, payload);
    else if (type === FRAME.pushPromise) throw new Error('PUSH_PROMISE, although push is disabled');
    else if (flags & FLAG.ack) return;
    else if (type === FRAME.settings) this.#applySettings(payload);
    else if (type === FRAME.ping) this.#writer.appendFrame(encodeFrame(FRAME.ping, FLAG.ack, 0, payload));
  }

  #handleGoaway(payload: Buffer): void {
    const code = payload.readUInt32BE(4);
    if (code !== ERROR_CODE.none) {
      const debugText = truncateText(payload.toString('utf8', 8));
      const message = `the server sent GOAWAY with ${formatErrorCode(code)}${debugText && `: ${debugText}`}`;
      return void this.close(new Error(message));
    }
    this.#startDraining(payload.readUInt32BE() & MAX_UINT31);
  }

  #handleContinuation(streamId: number, flags: number, payload: Buffer): void {
    const partial = this.#partialHeaders;
    if (partial?.streamId !== streamId) throw new Error('a CONTINUATION frame is on another stream');
    const block = Buffer.concat([partial.block, payload]);
    if (block.length > MAX_HEADER_BLOCK_BYTES)
      throw new Error(`a header block exceeds ${MAX_HEADER_BLOCK_BYTES} bytes`);
    this.#partialHeaders = flags & FLAG.endHeaders ? undefined : { ...partial, block };
    if (!this.#partialHeaders)
      this.#handleHeaders(streamId, partial.flags, this.#decoder.decodeBlock(block, 0, block.length));
  }

  #applySettings(payload: Buffer): void {
    if (!this.hasServerSettings) this.#maxStreams = MAX_UINT31;
    this.hasServerSettings = true;
    for (let offset = 0; offset < payload.length; offset += 6) {
      const [id, value] = [payload.readUInt16BE(offset), payload.readUInt32BE(offset + 2)];
      if (id === SETTING.maxStreams) this.#maxStreams = value;
      else if (id === SETTING.headerTableSize) this.#writer.encoder.limitTable(value);
      else if (id === SETTING.initialWindowSize) {
        for (const stream of this.#openStreams.values())
          stream.sendWindowBytes += value - this.#initialSendWindowBytes;
        this.#initialSendWindowBytes = value;
      }
    }
    this.#writer.appendFrame(encodeFrame(FRAME.settings, FLAG.ack, 0));
  }
}
