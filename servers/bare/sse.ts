import { randomUUID } from 'node:crypto';
import type { ServerOptions } from '../contract.ts';
import { getQuerySessionId, listen, type Routes, sendMethodNotAllowed, sendUnknownSession } from '../http.ts';
import { EVENT_STREAM_HEADERS, formatMessageEvent, readMessage } from './http-messages.ts';
import { handleRequest, isRequest, type ResponseChannel } from './protocol.ts';

export function start(options: ServerOptions): Promise<string> {
  const sessions = new Map<string, ResponseChannel>();
  const routes: Routes = {
    '/sse': (request, response) => {
      if (request.method !== 'GET') return sendMethodNotAllowed(response, 'GET');
      const id = randomUUID();
      const writeEvent = (json: string) => void response.write(formatMessageEvent(json));
      sessions.set(id, { notify: writeEvent, respond: writeEvent });
      response.on('close', () => sessions.delete(id));
      response
        .writeHead(200, EVENT_STREAM_HEADERS)
        .write(`event: endpoint\ndata: /messages?sessionId=${id}\n\n`);
    },
    '/messages': (request, response) => {
      const channel = sessions.get(getQuerySessionId(request));
      if (!channel) return sendUnknownSession(response);
      readMessage(request, response, options, (message) => {
        response.writeHead(202, { 'content-length': 0 }).end();
        if (isRequest(message)) handleRequest(options.protocol, message, channel);
      });
    },
  };
  return listen(routes, options);
}
