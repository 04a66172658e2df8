import type { Socket } from 'node:net';

/** Above this, copying a chunk into the pending text costs more than a second write. */
const MAX_JOINED_BYTES = 8192;

/** Joins the parts of a message that are written in one tick into one write. */
export class MessageWriter {
  readonly socket: Socket;
  #pending = '';
  #isFlushScheduled = false;

  constructor(socket: Socket) {
    this.socket = socket;
  }

  /** `text` is Latin-1. It is written by the next `flush` or `scheduleFlush`. */
  appendText(text: string): void {
    this.#pending += text;
  }

  appendBody(chunk: Buffer, isChunked: boolean): void {
    // An empty chunk would end a chunked body.
    if (chunk.length === 0) return;
    if (isChunked) this.#pending += `${chunk.length.toString(16)}\r\n`;
    if (this.#pending.length + chunk.length <= MAX_JOINED_BYTES) this.#pending += chunk.toString('latin1');
    else {
      this.socket.cork();
      this.flush();
      this.socket.write(chunk);
      this.socket.uncork();
    }
    if (isChunked) this.#pending += '\r\n';
  }

  flush(): void {
    if (this.#pending === '') return;
    this.socket.write(this.#pending, 'latin1');
    this.#pending = '';
  }

  scheduleFlush(): void {
    if (this.#isFlushScheduled) return;
    this.#isFlushScheduled = true;
    process.nextTick(this.#flushScheduled);
  }

  readonly #flushScheduled = () => {
    this.#isFlushScheduled = false;
    this.flush();
  };
}
