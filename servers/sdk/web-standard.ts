// Streamable HTTP on Bun and Deno, where the SDK's documentation uses no Node adapter.
import { WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server';
import { MODERN_REVISION, type ServerOptions } from '../contract.ts';
import { createErrorResponse, type FetchHandler, listenNatively } from '../fetch.ts';
import { createModernHandler, createSessionRouter } from './handlers.ts';

function createSessionHandler(options: ServerOptions): FetchHandler {
  const getTransport = createSessionRouter(WebStandardStreamableHTTPServerTransport, options);
  return async (request) => {
    const transport = await getTransport(request.headers.get('mcp-session-id') ?? undefined);
    return transport
      ? transport.handleRequest(request)
      : createErrorResponse(404, 'Session not found', -32001);
  };
}

export async function start(options: ServerOptions): Promise<string> {
  const isModern = options.protocol === MODERN_REVISION;
  const handler = isModern ? createModernHandler(options).fetch : createSessionHandler(options);
  return listenNatively('/mcp', handler, options);
}
