// Node's streams cost about a sixth of a call: a new 64 KiB buffer and a queue operation for each read,
// and a vectored write for each request. undici reads and writes synchronously, so it needs neither.
import { type OnReadOpts, Socket } from 'node:net';
import { performance } from 'node:perf_hooks';

/** Above this, copying a body into the header's string costs more than a second write. */
const MAX_JOINED_BYTES = 8192;

const { read, write } = Socket.prototype;
const readBuffer = Buffer.allocUnsafe(256 * 1024);

// Shared by all sockets, since each is consumed before control returns to the event loop.
let unread: { socket: Socket; chunk: Buffer } | undefined;
let corked: string | undefined;
let readAtMs: number | undefined;

/** When the bytes that are now being parsed were read. For a socket without direct I/O, the current time. */
export function getCurrentReadTimeMs(): number {
  return readAtMs ?? performance.now();
}

/** For bytes that have just been read from another source: `parse` sees the present as their read time. */
export function runWithReadTime(parse: () => void): void {
  readAtMs = performance.now();
  parse();
  readAtMs = undefined;
}

/** The `onread` option for a socket that will be passed to `enableDirectIo`. */
export const DIRECT_READ_OPTIONS: OnReadOpts = {
  buffer: readBuffer,
  callback(this: Socket, length) {
    readAtMs = performance.now();
    const chunk = Buffer.allocUnsafe(length);
    chunk.set(new Uint8Array(readBuffer.buffer, readBuffer.byteOffset, length));
    unread = { socket: this, chunk };
    this.emit('readable');
    unread = undefined;
    readAtMs = undefined;
    return true;
  },
};

/** Within a `readable` event of a socket with `DIRECT_READ_OPTIONS`, the bytes that caused it. */
export function takeUnreadChunk(socket: Socket): Buffer | null {
  if (unread?.socket !== socket) return null;
  const { chunk } = unread;
  unread = undefined;
  return chunk;
}

const directIoMethods = {
  read(this: Socket, size?: number): Buffer | null {
    return size === 0 ? read.call(this, 0) : takeUnreadChunk(this);
  },
  cork(): void {
    corked = '';
  },
  write(this: Socket, data: string | Buffer, encoding: BufferEncoding): boolean {
    if (
      corked !== undefined &&
      (encoding === 'latin1' || (typeof data !== 'string' && data.length <= MAX_JOINED_BYTES))
    ) {
      corked += data.toString('latin1');
      return true;
    }
    this.uncork();
    return write.call(this, data, encoding);
  },
  uncork(this: Socket): void {
    const text = corked;
    corked = undefined;
    if (text) write.call(this, text, 'latin1');
  },
};

/** For a connected TCP or TLS socket whose reader calls `read` on each `readable` event, as undici does. */
export function enableDirectIo(socket: Socket): Socket {
  return Object.assign(socket, directIoMethods);
}
