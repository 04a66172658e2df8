import { randomUUID } from 'node:crypto';
import type * as Streamable from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import type { RequestHandler } from 'express';
import { HEARTBEAT_MS, type ServerOptions } from '../contract.ts';
import { listen, sendMethodNotAllowed, sendUnknownSession } from '../http.ts';
import { importPackage } from '../packages.ts';
import { app } from './app.ts';
import { createServer } from './server.ts';

type Transport = Streamable.StreamableHTTPServerTransport;
type TransportOptions = Streamable.StreamableHTTPServerTransportOptions;

const { StreamableHTTPServerTransport } = await importPackage<typeof Streamable>(
  '@modelcontextprotocol/sdk/server/streamableHttp.js',
);

async function connectTransport(options: TransportOptions): Promise<Transport> {
  const transport = new StreamableHTTPServerTransport(options);
  await createServer().connect(transport);
  return transport;
}

function createSessionHandler(options: TransportOptions): RequestHandler {
  const sessions = new Map<string, Transport>();
  // Separate from the handler, so that a session's closures do not keep its first request alive.
  async function openSession(): Promise<Transport> {
    const transport: Transport = await connectTransport({
      ...options,
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
      onsessionclosed: (id) => void sessions.delete(id),
    });
    return transport;
  }
  return async (request, response) => {
    const id = request.get('mcp-session-id');
    const transport = id === undefined ? await openSession() : sessions.get(id);
    return transport
      ? transport.handleRequest(request, response, request.body)
      : sendUnknownSession(response);
  };
}

function createSessionlessHandler(options: TransportOptions): RequestHandler {
  return async (request, response) => {
    if (request.method !== 'POST') return sendMethodNotAllowed(response, 'POST');
    const transport = await connectTransport(options);
    response.on('close', () => transport.close());
    await transport.handleRequest(request, response, request.body);
  };
}

export function start(options: ServerOptions): Promise<string> {
  const createHandler = options.variant === 'sessionless' ? createSessionlessHandler : createSessionHandler;
  app.all(
    '/mcp',
    createHandler({ enableJsonResponse: options.transport === 'http-json', keepAliveMs: HEARTBEAT_MS }),
  );
  return listen({ '/mcp': app }, options);
}
