// The sending half of an HTTP/2 server connection (RFC 9113).
import type { Writable } from 'node:stream';

export const FRAME_TYPE = {
  data: 0,
  headers: 1,
  reset: 3,
  settings: 4,
  ping: 6,
  windowUpdate: 8,
  continuation: 9,
};
export const END_STREAM = 1;
export const END_HEADERS = 4;
export const MAX_PAYLOAD_BYTES = 16_384;
export const INITIAL_WINDOW_BYTES = 65_535;
/** Of large responses, between two reads of the input. A small response waits behind at most this and the pipe's buffer. */
const BYTES_PER_TURN = 8 * MAX_PAYLOAD_BYTES;

export interface ResponseStream {
  id: number;
  windowBytes: number;
  /** DATA that waits for a window or for its turn. */
  backlog: Buffer[];
  hasHead: boolean;
  /** The last of the body has been passed to `sendBody`. */
  isEnded: boolean;
}

export class ResponseWriter {
  /** The streams whose response is neither complete nor cancelled. */
  readonly streams = new Map<number, ResponseStream>();
  windowBytes = INITIAL_WINDOW_BYTES;
  /** While true, frames wait for `flush`. */
  isCorked = false;
  readonly #output: Writable;
  readonly #backlogged = new Set<ResponseStream>();
  #frames: Buffer[] = [];
  #isAwaitingTurn = false;
  /** The first header block sets the size of the table to 0, which is within any client's limit. */
  #blockPrefix = '\x20';

  constructor(output: Writable) {
    this.#output = output;
  }

  appendFrame(type: number, flags: number, streamId: number, payload: string | Buffer): void {
    const isText = typeof payload === 'string';
    const length = Buffer.byteLength(payload);
    const frame = Buffer.allocUnsafe(isText ? 9 + length : 9);
    frame.writeUIntBE(length, 0, 3);
    frame[3] = type;
    frame[4] = flags;
    frame.writeUInt32BE(streamId, 5);
    this.#frames.push(frame);
    if (isText) frame.write(payload, 9);
    else this.#frames.push(payload);
  }

  sendBody(stream: ResponseStream, status: number, contentType: string, text: string, isLast: boolean): void {
    if (!this.streams.has(stream.id)) return;
    if (!stream.hasHead) {
      // Literals whose names are at 8 and 31 in the static table. Every byte is below 128, so UTF-8 preserves it.
      const block = `${this.#blockPrefix}\x08\x03${status}\x0f\x10${String.fromCharCode(contentType.length)}${contentType}`;
      this.appendFrame(FRAME_TYPE.headers, END_HEADERS, stream.id, block);
      this.#blockPrefix = '';
      stream.hasHead = true;
    }
    stream.isEnded = isLast;
    const length = text.length > MAX_PAYLOAD_BYTES ? text.length : Buffer.byteLength(text);
    if (stream.backlog.length === 0 && length <= this.#getAllowedBytes(stream))
      this.#appendData(stream, text, length);
    else {
      stream.backlog.push(Buffer.from(text));
      this.#backlogged.add(stream);
    }
    this.flush();
  }

  removeStream(stream: ResponseStream): void {
    this.streams.delete(stream.id);
    this.#backlogged.delete(stream);
  }

  flush(): void {
    if (this.isCorked) return;
    const takesTurn = this.#backlogged.size > 0 && !this.#isAwaitingTurn && this.#appendBacklog();
    if (this.#frames.length === 0) return;
    const frames = this.#frames;
    this.#frames = [];
    if (!takesTurn) return void this.#output.write(Buffer.concat(frames));
    // A vectored write, since copying a large response would cost more.
    this.#isAwaitingTurn = true;
    this.#output.cork();
    for (const frame of frames)
      this.#output.write(frame, frame === frames.at(-1) ? this.#endTurn : undefined);
    this.#output.uncork();
  }

  readonly #endTurn = () =>
    setImmediate(() => {
      this.#isAwaitingTurn = false;
      this.flush();
    });

  #getAllowedBytes(stream: ResponseStream): number {
    return Math.max(0, Math.min(MAX_PAYLOAD_BYTES, this.windowBytes, stream.windowBytes));
  }

  #appendData(stream: ResponseStream, data: string | Buffer, length: number): void {
    const isLast = stream.isEnded && stream.backlog.length === 0;
    this.appendFrame(FRAME_TYPE.data, isLast ? END_STREAM : 0, stream.id, data);
    this.windowBytes -= length;
    stream.windowBytes -= length;
    if (isLast) this.streams.delete(stream.id);
  }

  /** Takes a frame from each stream in rotation. Returns whether it appended any. */
  #appendBacklog(): boolean {
    let totalBytes = 0;
    for (const stream of this.#backlogged) {
      const data = stream.backlog[0] as Buffer;
      const length = Math.min(data.length, this.#getAllowedBytes(stream));
      if (length === 0) continue;
      if (length === data.length) stream.backlog.shift();
      else stream.backlog[0] = data.subarray(length);
      this.#appendData(stream, data.subarray(0, length), length);
      this.#backlogged.delete(stream);
      if (stream.backlog.length > 0) this.#backlogged.add(stream);
      totalBytes += length;
      if (totalBytes >= BYTES_PER_TURN) break;
    }
    return totalBytes > 0;
  }
}
