import { randomUUID } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { MODERN_REVISION, type ServerOptions } from '../contract.ts';
import { type Handler, listen, sendError, sendMethodNotAllowed, sendUnknownSession } from '../http.ts';
import { EVENT_STREAM_HEADERS, formatMessageEvent, readMessage } from './http-messages.ts';
import { handleRequest, isRequest, LISTEN, type ResponseChannel, type RpcMessage } from './protocol.ts';

const STREAM_HEADERS = { ...EVENT_STREAM_HEADERS, 'x-accel-buffering': 'no' };

function sendJson(response: ServerResponse, json: string, status = 200): void {
  response.writeHead(status, {
    'content-type': 'application/json',
    'content-length': Buffer.byteLength(json),
  });
  response.end(json);
}

function createJsonChannel(response: ServerResponse): ResponseChannel {
  return { notify: () => {}, respond: (json, status) => sendJson(response, json, status) };
}

function createStreamChannel(response: ServerResponse): ResponseChannel {
  const openStream = () => (response.headersSent ? response : response.writeHead(200, STREAM_HEADERS));
  return {
    notify: (json) => openStream().write(formatMessageEvent(json)),
    respond: (json, status) =>
      status ? sendJson(response, json, status) : openStream().end(formatMessageEvent(json)),
  };
}

function handleMessage(
  { transport, protocol }: ServerOptions,
  message: RpcMessage,
  response: ServerResponse,
): void {
  const isStreamed = transport === 'http-stream' || message.method === LISTEN;
  if (isRequest(message))
    handleRequest(protocol, message, (isStreamed ? createStreamChannel : createJsonChannel)(response));
  else response.writeHead(202, { 'content-length': 0 }).end();
}

function createModernHandler(options: ServerOptions): Handler {
  return (request, response) => {
    if (request.method !== 'POST') return sendMethodNotAllowed(response, 'POST');
    readMessage(request, response, options, (message) => handleMessage(options, message, response));
  };
}

function createSessionHandler(options: ServerOptions): Handler {
  /** Each session's GET stream, once it has one. */
  const sessions = new Map<string, ServerResponse | undefined>();

  function openSession(message: RpcMessage, response: ServerResponse): void {
    if (message.method !== 'initialize') {
      sendError(response, 400, 'Mcp-Session-Id header is required');
    } else {
      const id = randomUUID();
      sessions.set(id, undefined);
      response.setHeader('mcp-session-id', id);
      handleMessage(options, message, response);
    }
  }

  return (request, response) => {
    const id = request.headers['mcp-session-id']?.toString();
    if (id !== undefined && !sessions.has(id)) return sendUnknownSession(response);
    if (id === undefined || request.method === 'POST') {
      const onMessage = (message: RpcMessage) =>
        id === undefined ? openSession(message, response) : handleMessage(options, message, response);
      readMessage(request, response, options, onMessage);
    } else if (request.method === 'GET') {
      sessions.get(id)?.end();
      sessions.set(id, response);
      response.writeHead(200, STREAM_HEADERS).flushHeaders();
    } else if (request.method === 'DELETE') {
      sessions.get(id)?.end();
      sessions.delete(id);
      response.end();
    } else {
      sendMethodNotAllowed(response, 'GET, POST, DELETE');
    }
  };
}

export function start(options: ServerOptions): Promise<string> {
  const createHandler = options.protocol === MODERN_REVISION ? createModernHandler : createSessionHandler;
  return listen({ '/mcp': createHandler(options) }, options);
}
