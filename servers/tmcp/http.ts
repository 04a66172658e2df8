import type * as NodeAdapter from '@remix-run/node-fetch-server';
import type * as Http from '@tmcp/transport-http';
import type * as Sse from '@tmcp/transport-sse';
import { IS_NODE, type ServerOptions } from '../contract.ts';
import { createErrorResponse, type FetchHandler, listenNatively } from '../fetch.ts';
import { importPackage } from '../packages.ts';
import { server } from './server.ts';

export async function start(options: ServerOptions): Promise<string> {
  const path = options.transport === 'sse' ? '/sse' : '/mcp';
  const transport =
    options.transport === 'sse'
      ? new (await importPackage<typeof Sse>('@tmcp/transport-sse')).SseTransport(server, { path })
      : new (await importPackage<typeof Http>('@tmcp/transport-http')).HttpTransport(server, { path });
  const respond: FetchHandler = async (request) =>
    (await transport.respond(request)) ?? createErrorResponse(404, 'Not found');
  if (!IS_NODE) return listenNatively(path, respond, options);
  const { listen } = await import('../http.ts');
  const { createRequestListener } = await importPackage<typeof NodeAdapter>('@remix-run/node-fetch-server');
  const listener = createRequestListener(respond);
  return listen({ [path]: listener, '/message': listener }, options);
}
