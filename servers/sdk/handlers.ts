// The parts of Streamable HTTP that are the same on every runtime.
import { randomUUID } from 'node:crypto';
import {
  createMcpHandler,
  type McpHttpHandler,
  type Transport,
  type WebStandardStreamableHTTPServerTransportOptions,
} from '@modelcontextprotocol/server';
import { HEARTBEAT_MS, type ServerOptions } from '../contract.ts';
import { createEventStore } from './event-store.ts';
import { agentTools, createServerFactory } from './server.ts';

const RETRY_INTERVAL_MS = 100;

export function getTransportOptions({ transport, maxMessageBytes }: ServerOptions) {
  return {
    enableJsonResponse: transport === 'http-json',
    maxRequestBodySize: maxMessageBytes,
    keepAliveMs: HEARTBEAT_MS,
  };
}

/** Returns a function that finds the transport of a session id, or opens a session if there is no id. */
export function createSessionRouter<T extends Transport>(
  TransportClass: new (options: WebStandardStreamableHTTPServerTransportOptions) => T,
  options: ServerOptions,
): (id: string | undefined) => T | undefined | Promise<T> {
  const createServer = createServerFactory(options.protocol, options.transport === 'http-json');
  const sessions = new Map<string, T>();

  // Separate from the request handler, so that a session's closures do not keep its first request alive.
  async function openSession(): Promise<T> {
    const transport: T = new TransportClass({
      ...getTransportOptions(options),
      ...(options.variant === 'resumable' && {
        eventStore: createEventStore(),
        retryInterval: RETRY_INTERVAL_MS,
      }),
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
      onsessionclosed: (id) => void sessions.delete(id),
    });
    await createServer().connect(transport);
    return transport;
  }

  return (id) => (id === undefined ? openSession() : sessions.get(id));
}

export function createModernHandler({ transport, protocol, maxMessageBytes }: ServerOptions): McpHttpHandler {
  const handler = createMcpHandler(createServerFactory(protocol), {
    legacy: 'reject',
    responseMode: transport === 'http-json' ? 'json' : 'sse',
    maxRequestBodySize: maxMessageBytes,
    keepAliveMs: HEARTBEAT_MS,
    // The default of 1,024 has no counterpart among the GET streams of legacy sessions.
    maxSubscriptions: Number.MAX_SAFE_INTEGER,
  });
  agentTools?.updateListeners.add((uri) => handler.notify.resourceUpdated(uri));
  return handler;
}
