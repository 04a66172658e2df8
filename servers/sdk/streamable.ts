import { NodeStreamableHTTPServerTransport, toNodeHandler } from '@modelcontextprotocol/node';
import { MODERN_REVISION, type ServerOptions } from '../contract.ts';
import { listen, sendMethodNotAllowed, sendUnknownSession } from '../http.ts';
import { createModernHandler, createSessionRouter, getTransportOptions } from './handlers.ts';
import { type BodyHandler, withParsedBody } from './parsed-body.ts';
import { createServerFactory } from './server.ts';

function createSessionHandler(options: ServerOptions): BodyHandler {
  const getTransport = createSessionRouter(NodeStreamableHTTPServerTransport, options);
  return async (request, response, body) => {
    const transport = await getTransport(request.headers['mcp-session-id']?.toString());
    return transport ? transport.handleRequest(request, response, body) : sendUnknownSession(response);
  };
}

function createSessionlessHandler(options: ServerOptions): BodyHandler {
  const createServer = createServerFactory(options.protocol);
  return async (request, response) => {
    if (request.method !== 'POST') return sendMethodNotAllowed(response, 'POST');
    const server = createServer();
    const transport = new NodeStreamableHTTPServerTransport(getTransportOptions(options));
    response.on('close', () => server.close());
    await server.connect(transport);
    await transport.handleRequest(request, response);
  };
}

function createModernNodeHandler(options: ServerOptions): BodyHandler {
  return toNodeHandler(createModernHandler(options), { maxRequestBodySize: options.maxMessageBytes });
}

export function start(options: ServerOptions): Promise<string> {
  let createHandler = options.variant === 'sessionless' ? createSessionlessHandler : createSessionHandler;
  if (options.protocol === MODERN_REVISION) createHandler = createModernNodeHandler;
  return listen({ '/mcp': withParsedBody(createHandler(options), options) }, options);
}
