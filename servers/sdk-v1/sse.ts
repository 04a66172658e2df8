import type * as Sse from '@modelcontextprotocol/sdk/server/sse.js';
import type { ServerOptions } from '../contract.ts';
import { getQuerySessionId, listen, sendUnknownSession } from '../http.ts';
import { importPackage } from '../packages.ts';
import { app } from './app.ts';
import { createServer } from './server.ts';

const { SSEServerTransport } = await importPackage<typeof Sse>('@modelcontextprotocol/sdk/server/sse.js');

export function start(options: ServerOptions): Promise<string> {
  const sessions = new Map<string, Sse.SSEServerTransport>();
  app.get('/sse', (_, response) => {
    const transport = new SSEServerTransport('/messages', response);
    sessions.set(transport.sessionId, transport);
    transport.onclose = () => sessions.delete(transport.sessionId);
    return createServer().connect(transport);
  });
  app.post('/messages', (request, response) => {
    const transport = sessions.get(getQuerySessionId(request));
    return transport
      ? transport.handlePostMessage(request, response, request.body)
      : sendUnknownSession(response);
  });
  return listen({ '/sse': app, '/messages': app }, options);
}
