import { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import type { HttpRequest } from '../connection-pool.ts';
import { Http2Session } from './session.ts';
import { Http2Stream, type StreamHandler } from './stream.ts';

type SocketCallback = (...result: [error: Error, socket: null] | [error: null, socket: Socket]) => void;

/**
 * HTTP/2 to one origin, on one connection that is replaced once it closes or drains. It has the shape of an undici
 * dispatcher, events included, so that undici's proxy agent can route requests to it.
 */
export class Http2Client extends EventEmitter {
  readonly #origin: URL;
  readonly #connect: (callback: SocketCallback) => void;
  #session: Http2Session | undefined;

  constructor(origin: URL, connect: (callback: SocketCallback) => void) {
    super();
    this.#origin = origin;
    this.#connect = connect;
  }

  dispatch(request: HttpRequest, handler: StreamHandler): boolean {
    const stream = new Http2Stream(request, handler);
    handler.onRequestStart(stream);
    this.#sendStream(stream);
    return true;
  }

  /** Connections that are draining end with their last stream. */
  async destroy(): Promise<void> {
    this.#session?.close(new Error('the client closed the connection'));
  }

  #sendStream(stream: Http2Stream): void {
    if (this.#session?.acceptsStreams) this.#session.sendStream(stream);
    else this.#openSession(stream);
  }

  #openSession(firstStream: Http2Stream): void {
    const closing = Promise.withResolvers<void>();
    const session = new Http2Session(this.#origin, {
      onUnprocessed: (stream) => this.#sendStream(stream),
      onClose: () => closing.resolve(),
    });
    this.#session = session;
    session.sendStream(firstStream);
    this.#connect((error, socket) => {
      if (error) return session.close(error);
      void closing.promise.then(() => socket.destroy());
      socket
        .on('readable', () => {
          for (let chunk = socket.read(); chunk; chunk = socket.read()) session.receiveChunk(chunk);
        })
        .on('error', (cause) => session.close(cause))
        .on('close', () => session.close(new Error('the server closed the connection')));
      session.start((bytes) => socket.write(bytes));
    });
  }
}
