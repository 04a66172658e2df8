import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { ServerOptions } from '../contract.ts';
import { type Handler, sendError } from '../http.ts';

export type BodyHandler = (
  request: IncomingMessage,
  response: ServerResponse,
  body?: unknown,
) => void | Promise<void>;

/** The same as the SDK's, which does not apply to a body that it is handed. */
const DEFAULT_MAX_BODY_BYTES = 4 * 2 ** 20;

/** For the `parsed-body` variant, reads and parses a POST before `handler` runs, as a framework's middleware does. */
export function withParsedBody(
  handler: BodyHandler,
  { variant, maxMessageBytes = DEFAULT_MAX_BODY_BYTES }: ServerOptions,
): Handler {
  if (variant !== 'parsed-body') return handler;
  return async (request, response) => {
    if (request.method !== 'POST') return handler(request, response);
    const chunks: Buffer[] = [];
    let byteCount = 0;
    request.on('data', (chunk: Buffer) => {
      byteCount += chunk.length;
      if (byteCount <= maxMessageBytes) chunks.push(chunk);
    });
    await once(request, 'end');
    if (byteCount > maxMessageBytes)
      return sendError(response, 413, `The body exceeds ${maxMessageBytes} bytes`);
    let body: unknown;
    try {
      body = JSON.parse(Buffer.concat(chunks).toString());
    } catch {
      return sendError(response, 400, 'Parse error', -32700);
    }
    return handler(request, response, body);
  };
}
