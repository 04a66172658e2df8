// The requests and responses of the draft "HTTP/2 over STDIO" (modelcontextprotocol/transports-wg, at ca7257c).
export type RequestHeaders = Record<string, string | string[] | undefined>;

/** A request that has arrived whole, and its response. */
export interface PipeExchange {
  headers: RequestHeaders;
  /** Undefined if it exceeds the limit. */
  body: string | undefined;
  hasHead: boolean;
  /** Sends the head first, unless that has been sent. `contentType` is ASCII. */
  sendBody(status: number, contentType: string, text: string, isLast: boolean): void;
  /** Called if the client resets the stream before the last of the body is passed to `sendBody`. */
  onCancel?: () => void;
}

/** Serves HTTP/2 on stdin and stdout, and exits with code 1 if the input is anything else. */
export type ServePipes = (maxBodyBytes: number, onExchange: (exchange: PipeExchange) => void) => void;

interface MirroredRequest {
  id?: unknown;
  method?: string;
  params?: { name?: unknown; uri?: unknown; _meta?: Record<string, unknown> };
}

/** The draft recommends at least 100. */
export const MAX_CONCURRENT_STREAMS = 1024;
/** Of each stream, and of the connection. */
export const RECEIVE_WINDOW_BYTES = 2 ** 24;
/** The SDK's limit for a line on stdio, so that both transports accept the same messages. */
export const DEFAULT_MAX_BODY_BYTES = 10 * 2 ** 20;

const NAMED_METHODS = ['tools/call', 'prompts/get', 'resources/read'];

/** The status of a response with no body, unless the request is a POST to http://mcp.stdio.invalid/. */
function getTargetErrorStatus(headers: RequestHeaders): number | undefined {
  if (headers[':method'] !== 'POST') return 405;
  if (headers[':path'] !== '/') return 404;
  return headers[':scheme'] === 'http' && headers[':authority'] === 'mcp.stdio.invalid' ? undefined : 400;
}

export function sendEvent(exchange: PipeExchange, json: string, isLast = false): void {
  exchange.sendBody(200, 'text/event-stream', `event: message\ndata: ${json}\n\n`, isLast);
}

/** As JSON, unless a notification has already made the response a stream. */
export function sendResponse(exchange: PipeExchange, json: string, status = 200): void {
  if (exchange.hasHead) sendEvent(exchange, json, true);
  else exchange.sendBody(status, 'application/json', json, true);
}

export function sendError(exchange: PipeExchange, id: unknown, code: number, message: string): void {
  sendResponse(exchange, JSON.stringify({ jsonrpc: '2.0', id, error: { code, message } }), 400);
}

function decodeHeaderValue(value: RequestHeaders[string]): RequestHeaders[string] {
  const isEncoded = typeof value === 'string' && value.startsWith('=?base64?') && value.endsWith('?=');
  return isEncoded ? Buffer.from(value.slice(9, -2), 'base64').toString() : value;
}

function findMismatchedHeader(headers: RequestHeaders, { method = '', params }: MirroredRequest) {
  const revision = headers['mcp-protocol-version'];
  if (!revision || revision !== params?._meta?.['io.modelcontextprotocol/protocolVersion'])
    return 'mcp-protocol-version';
  if (headers['mcp-method'] !== method) return 'mcp-method';
  const name = method === 'resources/read' ? params.uri : params.name;
  return NAMED_METHODS.includes(method) && decodeHeaderValue(headers['mcp-name']) !== name && 'mcp-name';
}

/** Returns the JSON-RPC request in `exchange`. If it has no valid one, responds and returns undefined. */
export function readRequest<Message extends object>(
  exchange: PipeExchange,
  parseMessage: (body: string) => Message | undefined,
): Message | undefined {
  const { headers, body } = exchange;
  const errorStatus = getTargetErrorStatus(headers);
  if (errorStatus || body === undefined) return void sendResponse(exchange, '', errorStatus ?? 413);
  const message = parseMessage(body);
  if (!message) return void sendError(exchange, null, -32700, 'Parse error');
  const request: MirroredRequest = message;
  if (request.id === undefined || request.method === undefined) return void sendResponse(exchange, '', 202);
  const name = findMismatchedHeader(headers, request);
  return name
    ? void sendError(exchange, request.id, -32020, `The ${name} header does not match the body`)
    : message;
}
