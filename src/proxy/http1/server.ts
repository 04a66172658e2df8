// The side of the proxy that faces clients. With node:http here and undici upstream, the proxy adds about three times
// what nginx does, which distorts the recovery times that it is there to measure.
import type { IncomingHttpHeaders } from 'node:http';
import { createServer, type Socket } from 'node:net';
import { Readable } from 'node:stream';
import { type Framing, getFraming, isPersistent, MessageParser } from './messages.ts';
import { KEEP_ALIVE_SECONDS, ProxyResponse } from './response.ts';
import { MessageWriter } from './writer.ts';

export interface ProxyRequest {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  socket: Socket;
  /** A stream if it is large or chunked. */
  body: Buffer | Readable | undefined;
}

type RequestHandler = (request: ProxyRequest, response: ProxyResponse) => void;

/** Smaller request bodies are read whole, which costs less than streaming them. */
const SMALL_BODY_BYTES = 65_536;
const SWEEP_SECONDS = 5;
const REQUEST_LINE = /^([A-Z-]+) ([!-~]+) HTTP\/(1\.[01])$/;
const BAD_REQUEST = 'HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\nconnection: close\r\n\r\n';

interface OpenExchange {
  request: ProxyRequest;
  response: ProxyResponse;
  stream: Readable | undefined;
  isPersistent: boolean;
  isRequestComplete: boolean;
}

/** Serves one request at a time. */
class ClientConnection {
  idleSeconds = 0;
  exchange: OpenExchange | undefined;
  readonly socket: Socket;
  readonly #writer: MessageWriter;
  readonly #parser = new MessageParser(this);
  readonly #onRequest: RequestHandler;
  /** Pipelined requests. */
  #unparsed: Buffer | undefined;

  constructor(socket: Socket, onRequest: RequestHandler) {
    this.socket = socket;
    this.#writer = new MessageWriter(socket);
    this.#onRequest = onRequest;
    socket
      .on('data', (chunk: Buffer) => this.#receiveChunk(chunk))
      .on('drain', () => this.exchange?.response.emit('drain'))
      .on('end', () => this.exchange && socket.destroy())
      .on('error', () => {})
      .on('close', () => {
        const { stream, response } = this.exchange ?? {};
        stream?.destroy();
        if (!response?.writableEnded) response?.emit('close');
      });
  }

  onHead(startLine: string, headers: IncomingHttpHeaders): Framing {
    const [, method, url, version] = REQUEST_LINE.exec(startLine) ?? [];
    if (!method || !url) throw new Error('invalid request line');
    const framing = getFraming(headers) ?? 0;
    const { socket } = this;
    const stream = framing === 'chunked' || framing > SMALL_BODY_BYTES ? this.#createBodyStream() : undefined;
    const request = { method, url, headers, socket, body: stream };
    const persists = isPersistent(version, headers);
    const response = new ProxyResponse(this.#writer, method, persists).on('close', this.#finishExchange);
    this.exchange = { request, response, stream, isPersistent: persists, isRequestComplete: false };
    if (headers.expect?.toLowerCase() === '100-continue') socket.write('HTTP/1.1 100 Continue\r\n\r\n');
    if (stream) this.#onRequest(request, response);
    return framing;
  }

  onBody(chunk: Buffer): void {
    const { request, stream } = this.exchange as OpenExchange;
    if (!stream) request.body = request.body ? Buffer.concat([request.body as Buffer, chunk]) : chunk;
    else if (!stream.destroyed && !stream.push(chunk)) this.socket.pause();
  }

  /** Once the stream is destroyed, the rest of the body is read and discarded. */
  #createBodyStream(): Readable {
    const resumeSocket = () => void (this.#unparsed || this.socket.resume());
    return new Readable({ read: resumeSocket }).on('close', resumeSocket).on('error', () => {});
  }

  #receiveChunk(chunk: Buffer): void {
    if (this.exchange?.isRequestComplete) return void this.#holdPipelined(chunk);
    let rest: Buffer | undefined;
    try {
      rest = this.#parser.parseChunk(chunk);
    } catch {
      if (!this.exchange?.response.headersSent) this.socket.write(BAD_REQUEST);
      this.socket.destroy();
    }
    const { exchange } = this;
    if (!rest || !exchange) return;
    exchange.isRequestComplete = true;
    if (rest.length > 0) this.#holdPipelined(rest);
    if (!exchange.stream) this.#onRequest(exchange.request, exchange.response);
    else if (exchange.response.writableEnded) this.#finishExchange();
    else exchange.stream.push(null);
  }

  #holdPipelined(chunk: Buffer): void {
    this.#unparsed = this.#unparsed ? Buffer.concat([this.#unparsed, chunk]) : chunk;
    if (this.#unparsed.length > SMALL_BODY_BYTES) this.socket.pause();
  }

  readonly #finishExchange = (): void => {
    const { exchange, socket } = this;
    exchange?.stream?.destroy();
    if (!exchange?.isRequestComplete || socket.destroyed) return;
    if (!exchange.isPersistent) return void socket.destroySoon();
    this.exchange = undefined;
    this.idleSeconds = 0;
    const unparsed = this.#unparsed;
    this.#unparsed = undefined;
    // Through the stream, so that it is parsed in order, and not within the call that ended this response.
    if (unparsed) socket.pause().unshift(unparsed);
    if (unparsed || exchange.stream) socket.resume();
  };
}

/** `close` also destroys the connections. */
export function createProxyServer(onRequest: RequestHandler) {
  const connections = new Set<ClientConnection>();
  const server = createServer({ noDelay: true }, (socket) => {
    const connection = new ClientConnection(socket, onRequest);
    connections.add(connection);
    socket.on('close', () => connections.delete(connection));
  });
  // One timer for all connections, since a socket's own timeout is refreshed by every read and write.
  const sweep = setInterval(() => {
    for (const connection of connections) {
      if (!connection.exchange) connection.idleSeconds += SWEEP_SECONDS;
      if (connection.idleSeconds > KEEP_ALIVE_SECONDS + SWEEP_SECONDS) connection.socket.destroy();
    }
  }, SWEEP_SECONDS * 1000).unref();
  const close = () => {
    clearInterval(sweep);
    server.close();
    for (const { socket } of connections) socket.destroy();
  };
  return { server, close };
}
