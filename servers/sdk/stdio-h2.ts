// The draft of HTTP/2 over stdio, by prior knowledge. The SDK has no such transport. This one feeds the same entry
// point as stdio does, with one server for the life of the process.
import {
  deserializeMessage,
  type JSONRPCMessage,
  type Transport,
  type TransportSendOptions,
} from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { exitAtEndOfInput, type ServerOptions } from '../contract.ts';
import {
  DEFAULT_MAX_BODY_BYTES,
  type PipeExchange,
  readRequest,
  sendError,
  sendEvent,
  sendResponse,
} from '../http2/pipe-profile.ts';
import { createServerFactory } from './server.ts';

const STATUS_BY_ERROR_CODE: Record<number, number> = { [-32022]: 400, [-32601]: 404 };

function parseMessage(body: string): JSONRPCMessage | undefined {
  try {
    return deserializeMessage(body);
  } catch {
    return undefined;
  }
}

class PipeTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  /** Of the requests that await their response, by JSON-RPC id. */
  readonly #exchanges = new Map<unknown, PipeExchange>();

  async start(): Promise<void> {}

  async close(): Promise<void> {
    process.stdin.destroy();
  }

  async send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    const isResponse = !('method' in message);
    const id = isResponse
      ? message.id
      : (options?.relatedRequestId ?? message.params?._meta?.['io.modelcontextprotocol/subscriptionId']);
    const exchange = this.#exchanges.get(id);
    if (!exchange) return;
    const json = JSON.stringify(message);
    if (!isResponse) return sendEvent(exchange, json);
    this.#exchanges.delete(id);
    sendResponse(exchange, json, 'error' in message ? STATUS_BY_ERROR_CODE[message.error.code] : undefined);
  }

  receiveExchange(exchange: PipeExchange): void {
    const request = readRequest(exchange, parseMessage);
    if (!request || !('id' in request)) return;
    const requestId = request.id;
    if (this.#exchanges.has(requestId))
      return void sendError(exchange, requestId, -32600, 'A request with this id is in flight');
    this.#exchanges.set(requestId, exchange);
    exchange.onCancel = () => {
      // RST_STREAM replaces this notification on the wire.
      if (this.#exchanges.delete(requestId))
        this.onmessage?.({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId } });
    };
    this.onmessage?.(request);
  }
}

export async function start({ protocol, variant, maxMessageBytes }: ServerOptions): Promise<undefined> {
  const { servePipes } = await (variant === 'node-http2'
    ? import('../http2/node-pipes.ts')
    : import('../http2/pipes.ts'));
  const transport = new PipeTransport();
  const onerror = (error: Error) => console.error(error.message);
  serveStdio(createServerFactory(protocol), { transport, legacy: 'reject', onerror });
  servePipes(maxMessageBytes ?? DEFAULT_MAX_BODY_BYTES, (exchange) => transport.receiveExchange(exchange));
  exitAtEndOfInput();
}
