import { Readable } from 'node:stream';
import { isEventStream, type ProxyExchange, type ResponseBody, type ResponseHead } from './exchange.ts';
import type { ProxyMiddleware } from './fault.ts';
import { EMPTY_CHUNK, type HeaderMap } from './http1/messages.ts';
import type { UpstreamController, UpstreamHandler, UpstreamRequest } from './http1/upstream-exchange.ts';
import type { TokenInjector } from './token-injector.ts';

export interface UpstreamDispatcher {
  dispatch(request: UpstreamRequest, handler: UpstreamHandler): unknown;
  close(onDrained: () => void): void;
  destroy(): unknown;
}

export interface Upstream {
  origin: string;
  hostHeader?: string;
  dispatcher: UpstreamDispatcher;
  tokenInjector?: TokenInjector;
  onError(error: Error): void;
}

/** Hop-by-hop headers. Host is left for the dispatcher to set, since servers check it. */
const CONNECTION_HEADERS = new Set([
  'connection',
  'expect',
  'host',
  'keep-alive',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
]);

function omitConnectionHeaders(headers: HeaderMap): HeaderMap {
  const forwarded: HeaderMap = {};
  for (const name in headers) if (!CONNECTION_HEADERS.has(name)) forwarded[name] = headers[name];
  return forwarded;
}

/** Sends the request upstream, and the response back through the `middleware`. */
export function forwardRequest(
  exchange: ProxyExchange,
  upstream: Upstream,
  middleware: ProxyMiddleware[],
): void {
  const { method, url: path, body, headers: requestHeaders } = exchange.request;
  const headers = omitConnectionHeaders(requestHeaders);
  if (upstream.hostHeader) headers.host = upstream.hostHeader;
  const request = { origin: upstream.origin, method, path, headers, body };
  upstream.dispatcher.dispatch(request, new ResponseRelay(exchange, upstream, middleware));
}

class ResponseRelay implements UpstreamHandler {
  readonly #exchange: ProxyExchange;
  readonly #upstream: Upstream;
  readonly #middleware: ProxyMiddleware[];
  /** Feeds the middleware. Absent when there is none, and bytes are written directly to the client. */
  #source?: Readable;
  #isUpstreamFinished = false;
  #mayHaveEndpointEvent = false;

  constructor(exchange: ProxyExchange, upstream: Upstream, middleware: ProxyMiddleware[]) {
    this.#exchange = exchange;
    this.#upstream = upstream;
    this.#middleware = middleware;
  }

  onRequestStart(controller: UpstreamController): void {
    const abortUpstream = () => {
      if (!this.#isUpstreamFinished)
        controller.abort(new Error('The exchange ended before its response did.'));
    };
    if (this.#exchange.isFinished) abortUpstream();
    else this.#exchange.response.on('close', abortUpstream);
  }

  onResponseStart(controller: UpstreamController, status: number, headers: HeaderMap): void {
    const exchange = this.#exchange;
    if (status < 200 || exchange.isFinished) return;
    const head = { status, headers: omitConnectionHeaders(headers) };
    this.#mayHaveEndpointEvent =
      exchange.request.method === 'GET' && isEventStream(head) && !headers['content-length'];
    // A redirect within the server must pass through the proxy again.
    const { location } = headers;
    const { origin } = this.#upstream;
    if (typeof location === 'string' && location.startsWith(`${origin}/`))
      head.headers.location = location.slice(origin.length);
    if (this.#middleware.length === 0) {
      exchange.response.writeHead(status, head.headers).on('drain', () => controller.resume());
      return;
    }
    this.#source = new Readable({ objectMode: true, read: () => controller.resume() });
    this.#source.on('error', () => exchange.fail(502)).push(EMPTY_CHUNK);
    let body: ResponseBody = this.#source;
    for (const { onResponse } of this.#middleware) body = onResponse?.(exchange, head, body) ?? body;
    writeResponse(exchange, head, body).catch(() => exchange.fail(502));
  }

  onResponseData(controller: UpstreamController, received: Buffer): void {
    // Resumed with nothing to read, undici reports an empty chunk. Queuing it would pause and resume forever.
    if (this.#exchange.isFinished || received.length === 0) return;
    const chunk = this.#mayHaveEndpointEvent
      ? makeEndpointRelative(received, this.#upstream.origin)
      : received;
    this.#mayHaveEndpointEvent = false;
    const canWrite = this.#source ? this.#source.push(chunk) : this.#exchange.response.write(chunk);
    if (!canWrite) controller.pause();
  }

  onResponseEnd(): void {
    this.#isUpstreamFinished = true;
    if (this.#source) this.#source.push(null);
    else if (!this.#exchange.isFinished) this.#exchange.response.end();
  }

  onResponseError(_: unknown, error: Error): void {
    this.#isUpstreamFinished = true;
    if (!this.#exchange.isFinished) this.#upstream.onError(error);
    if (this.#source) this.#source.destroy(error);
    else this.#exchange.fail(502);
  }
}

/** Some legacy SSE servers name their POST endpoint by its full URL, which would bypass the proxy. */
function makeEndpointRelative(chunk: Buffer, origin: string): Buffer {
  const text = chunk.toString('latin1');
  return /^event: ?endpoint/m.test(text) ? Buffer.from(text.replace(`${origin}/`, '/'), 'latin1') : chunk;
}

async function writeResponse(exchange: ProxyExchange, head: ResponseHead, body: ResponseBody): Promise<void> {
  const { response } = exchange;
  let onWritable = () => {};
  for (const event of ['drain', 'close'] as const) response.on(event, () => onWritable());
  for await (const chunk of body) {
    if (exchange.isFinished) return;
    if (!response.headersSent) response.writeHead(head.status, head.headers);
    if (!response.write(chunk))
      await new Promise<void>((resolve) => {
        onWritable = resolve;
      });
  }
  if (!exchange.isFinished) response.end();
}
