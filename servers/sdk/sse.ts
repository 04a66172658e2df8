import type { IncomingMessage } from 'node:http';
import { SSEServerTransport } from '@modelcontextprotocol/server-legacy/sse';
import type { ServerOptions } from '../contract.ts';
import { getQuerySessionId, listen, type Routes, sendMethodNotAllowed, sendUnknownSession } from '../http.ts';
import { withParsedBody } from './parsed-body.ts';
import { createServerFactory } from './server.ts';

/** The transport copies every header into a `Headers`, which rejects the pseudo-headers of HTTP/2. */
function hidePseudoHeaders(request: IncomingMessage): void {
  const entries = Object.entries(request.headers).filter(([name]) => !name.startsWith(':'));
  const value = { host: request.headers[':authority'], ...Object.fromEntries(entries) };
  Object.defineProperty(request, 'headers', { value });
}

export function start(options: ServerOptions): Promise<string> {
  const createServer = createServerFactory(options.protocol);
  const sessions = new Map<string, SSEServerTransport>();
  const routes: Routes = {
    '/sse': (request, response) => {
      if (request.method !== 'GET') return sendMethodNotAllowed(response, 'GET');
      const transport = new SSEServerTransport('/messages', response);
      sessions.set(transport.sessionId, transport);
      transport.onclose = () => sessions.delete(transport.sessionId);
      return createServer().connect(transport);
    },
    '/messages': withParsedBody((request, response, body) => {
      const transport = sessions.get(getQuerySessionId(request));
      if (request.httpVersionMajor === 2) hidePseudoHeaders(request);
      return transport ? transport.handlePostMessage(request, response, body) : sendUnknownSession(response);
    }, options),
  };
  return listen(routes, options);
}
