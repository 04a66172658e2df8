import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from 'node:http';
import type { AddressInfo, Server } from 'node:net';
import type { ServerOptions } from './contract.ts';
import { formatError, getForbiddenReason } from './guard.ts';

export type Handler = (request: IncomingMessage, response: ServerResponse) => void | Promise<void>;
/** By path. Clients connect to the first. */
export type Routes = Record<`/${string}`, Handler>;

// Node's defaults (5 s and 511) would add reconnections and dropped SYNs to the measurements.
const KEEP_ALIVE_MS = 600_000;
const BACKLOG = 16_384;
/** In MB. At the default of 10, Node resets the streams of a session that is sending a few large responses. */
const MAX_HTTP2_SESSION_MEMORY = 1024;

export function sendError(response: ServerResponse, status: number, message: string, code?: number): void {
  response.writeHead(status, { 'content-type': 'application/json' });
  response.end(formatError(message, code));
}

export function sendUnknownSession(response: ServerResponse): void {
  sendError(response, 404, 'Session not found', -32001);
}

export function sendMethodNotAllowed(response: ServerResponse, allowed: string): void {
  // On HTTP/2, `setHeader` does not return the response.
  response.setHeader('allow', allowed);
  sendError(response, 405, 'Method not allowed');
}

/** The session id in the query of a legacy SSE POST. */
export function getQuerySessionId({ url = '' }: IncomingMessage): string {
  return url.slice(url.indexOf('=') + 1);
}

/** Start-up time and memory are measured, so TLS and HTTP/2 are loaded only when they are served. */
async function createHttpServer(
  { tlsPath, http2 }: ServerOptions,
  onRequest: RequestListener,
): Promise<Server> {
  const pem = tlsPath && readFileSync(tlsPath);
  const options = { keepAliveTimeout: KEEP_ALIVE_MS, noDelay: true, ...(pem && { cert: pem, key: pem }) };
  if (!http2 && !pem) return createServer(options, onRequest);
  if (!http2) return (await import('node:https')).createServer(options, onRequest);
  const { createSecureServer, createServer: createCleartextServer } = await import('node:http2');
  const http2Options = { ...options, maxSessionMemory: MAX_HTTP2_SESSION_MEMORY };
  const server = pem
    ? createSecureServer({ ...http2Options, allowHTTP1: true, http1Options: options })
    : createCleartextServer(http2Options);
  // The compatibility API has the members of an HTTP/1.1 request and response that the handlers use.
  return (server as Server).on('request', onRequest);
}

/** Listens on loopback and returns the URL. Rejects cross-origin requests and DNS rebinding with 403. */
export async function listen(routes: Routes, options: ServerOptions): Promise<string> {
  const handlers = new Map(Object.entries(routes));
  const server = await createHttpServer(options, (request, response) => {
    const { host = String(request.headers[':authority'] ?? ''), origin } = request.headers;
    const forbiddenReason = getForbiddenReason(host, origin);
    if (forbiddenReason) return sendError(response, 403, forbiddenReason);
    const handler = handlers.get(request.url?.split('?', 1)[0] ?? '');
    if (!handler) return sendError(response, 404, 'Not found');
    handler(request, response)?.catch((error) => {
      console.error(error);
      response.destroy();
    });
  });
  const { port = 0, tlsPath } = options;
  await once(server.listen({ host: '127.0.0.1', port, backlog: BACKLOG }), 'listening');
  return `${tlsPath ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}${Object.keys(routes)[0]}`;
}
