// The draft of HTTP/2 over stdio, by prior knowledge.
import { exitAtEndOfInput, type ServerOptions } from '../contract.ts';
import { DEFAULT_MAX_BODY_BYTES, readRequest, sendEvent, sendResponse } from '../http2/pipe-profile.ts';
import { servePipes } from '../http2/pipes.ts';
import { handleRequest, parseMessage } from './protocol.ts';

export async function start({ protocol, maxMessageBytes }: ServerOptions): Promise<undefined> {
  servePipes(maxMessageBytes ?? DEFAULT_MAX_BODY_BYTES, (exchange) => {
    const request = readRequest(exchange, parseMessage);
    if (!request) return;
    handleRequest(protocol, request, {
      notify: (json) => sendEvent(exchange, json),
      respond: (json, status) => sendResponse(exchange, json, status),
    });
  });
  exitAtEndOfInput();
}
