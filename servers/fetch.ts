// The native HTTP servers of Bun and Deno, which take a function from a Request to a Response.
import type { ServerOptions } from './contract.ts';
import { formatError, getForbiddenReason } from './guard.ts';

export type FetchHandler = (request: Request) => Response | Promise<Response>;

declare const Bun: { serve(options: object): { port: number } };
declare const Deno: { serve(options: object, handler: FetchHandler): { addr: { port: number } } };

export function createErrorResponse(status: number, message: string, code?: number): Response {
  return new Response(formatError(message, code), {
    status,
    headers: { 'content-type': 'application/json' },
  });
}

/** Listens on loopback and returns the URL of `path`. Every path reaches `handler`. */
export function listenNatively(path: string, handler: FetchHandler, { port = 0 }: ServerOptions): string {
  const fetch: FetchHandler = (request) => {
    const { headers } = request;
    const reason = getForbiddenReason(headers.get('host') ?? '', headers.get('origin') ?? undefined);
    return reason ? createErrorResponse(403, reason) : handler(request);
  };
  const address = { hostname: '127.0.0.1', port };
  // By default Bun closes a connection that is idle for 10 s, an event stream included, and Deno prints its address.
  const bound = process.versions.bun
    ? Bun.serve({ ...address, fetch, idleTimeout: 0, development: false })
    : Deno.serve({ ...address, onListen() {} }, fetch).addr;
  return `http://127.0.0.1:${bound.port}${path}`;
}
