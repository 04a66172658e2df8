import type { HttpRequest } from '../connection-pool.ts';
import type { HeaderMap } from './hpack.ts';
import type { Http2Session } from './session.ts';

/** The part of undici's dispatch handler that HTTP/2 uses, so that one exchange serves both versions of HTTP. */
export interface StreamHandler {
  /** Called once, before the request is written. */
  onRequestStart(controller: Http2Stream): void;
  /** The request is being written, and has waited neither for a connection nor for a free stream. */
  onImmediateWrite(atMs: number): void;
  onResponseStart(controller: Http2Stream, status: number, headers: HeaderMap): void;
  onResponseData(controller: Http2Stream, chunk: Buffer): void;
  onResponseEnd(): void;
  onResponseError(controller: Http2Stream, error: Error): void;
}

/** One request, which takes a new stream id each time that it is sent. */
export class Http2Stream {
  readonly request: HttpRequest;
  readonly handler: StreamHandler;
  session: Http2Session | undefined;
  /** 0 while it waits to be sent. */
  id = 0;
  sendCount = 0;
  sendWindowBytes = 0;
  /** The part of the body that flow control holds back. */
  unsentBody: Buffer | undefined;
  hasResponse = false;
  /** From the response's Content-Length. NaN if it has none. */
  expectedBytes = Number.NaN;
  receivedBytes = 0;
  /** Received, and not yet returned to the server by a WINDOW_UPDATE. */
  unacknowledgedBytes = 0;

  constructor(request: HttpRequest, handler: StreamHandler) {
    this.request = request;
    this.handler = handler;
  }

  abort(): void {
    this.session?.cancelStream(this);
  }
}

/** HTTP/2 forbids these fields, and `:authority` replaces Host. */
const CONNECTION_HEADER = /^(connection|host|keep-alive|proxy-connection|transfer-encoding|upgrade)$/;

/** Alternating names and values, with the pseudo-headers first. */
export function buildFields(
  { method, path, headers: given }: HttpRequest,
  { protocol, host }: URL,
): string[] {
  // undici's ProxyAgent turns the list into an object.
  const headers: unknown[] = Array.isArray(given) ? given : Object.entries(given).flat();
  const fields = [':authority', host, ':method', method, ':scheme', protocol.slice(0, -1), ':path', path];
  for (let index = 0; index < headers.length; index += 2) {
    const name = (headers[index] as string).toLowerCase();
    const value = headers[index + 1] as string;
    if (name === 'host') fields[1] = value;
    if (!CONNECTION_HEADER.test(name)) fields.push(name, value);
  }
  return fields;
}
