import { STATUS_CODES } from 'node:http';
import type { HeaderMap } from './http1/messages.ts';
import type { ProxyResponse } from './http1/response.ts';
import type { ProxyRequest } from './http1/server.ts';

export interface ResponseHead {
  status: number;
  headers: HeaderMap;
}

/** The head is sent with the first chunk. The upstream's body begins with an empty chunk for that purpose. */
export type ResponseBody = AsyncIterable<Buffer>;

/** One request through the proxy, and its response. */
export class ProxyExchange {
  readonly request: ProxyRequest;
  readonly response: ProxyResponse;
  replicaIndex = 0;

  constructor(request: ProxyRequest, response: ProxyResponse) {
    this.request = request;
    this.response = response;
  }

  get isFinished(): boolean {
    return this.response.writableEnded || this.response.destroyed;
  }

  /** Like a real proxy, sends an error page if the head is unsent, and otherwise truncates the body. */
  fail(status: number, headers?: Record<string, string>): void {
    if (this.isFinished) return;
    const { response } = this;
    if (response.headersSent) return void response.destroy();
    response.writeHead(status, { 'content-type': 'text/plain', ...headers }).end(`${STATUS_CODES[status]}\n`);
  }

  /** Fails with 504 unless the exchange ends first. `refresh()` on the timer restarts the timeout. */
  expireAfter(ms: number): NodeJS.Timeout {
    const timer = setTimeout(() => this.fail(504), ms);
    this.response.once('close', () => clearTimeout(timer));
    return timer;
  }
}

export function isEventStream(head: ResponseHead): boolean {
  return String(head.headers['content-type']).startsWith('text/event-stream');
}
