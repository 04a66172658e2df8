import type { EventSourceMessage } from 'eventsource-parser';
import { MODERN_REVISION } from '../endpoint.ts';
import { CallFailure, truncateText } from '../failure.ts';
import { type Call, MAX_TIMER_MS, markWritten, type TransportListener } from '../transport.ts';
import type { StreamableTransport } from '../transports/streamable.ts';
import type { ExchangeListener, HttpExchange } from './exchange.ts';
import { isMessageEvent, MAX_RESENDS, receiveEvent } from './http-messages.ts';

/** A server that ends each stream cleanly is polled until the call's deadline; only failed GETs are limited. */
const MAX_FAILED_RESUMPTIONS = 5;
const INITIAL_BACKOFF_MS = 50;
const MAX_BACKOFF_MS = 1000;
const MIN_RETRY_MS = 10;
const MCP_CONTENT_TYPE = /^(application\/json|text\/event-stream)\s*(;|$)/i;

/** Reads the HTTP response to one call up to its JSON-RPC response, and resumes the stream if it ends early. */
export class ResponseReader implements ExchangeListener {
  readonly #transport: StreamableTransport;
  readonly #call: Call;
  readonly #body: string;
  #path: string;
  #exchange: HttpExchange | undefined;
  #resendCount = 0;
  /** The first body or event that was no JSON-RPC message. */
  #invalidText: string | undefined;
  #resumption?: { lastEventId: string; retryMs?: number; emptyPollCount: number; failureCount: number };

  constructor(transport: StreamableTransport, call: Call, body: string) {
    this.#transport = transport;
    this.#call = call;
    this.#body = body;
    this.#path = transport.path;
  }

  sendPost(): void {
    const request = this.#transport.buildRequest(this.#body, this.#path, this.#call.request.mirrorHeaders);
    this.#call.exchange = this.#exchange = this.#transport.pool.startExchange(request, this);
  }

  onImmediateWrite(atMs: number): void {
    if (!this.#resumption && this.#resendCount === 0) markWritten(this.#call, atMs);
  }

  onOpen(exchange: HttpExchange): void {
    const { listener } = this.#transport;
    const { method } = this.#call.request;
    // A subscription is a stream even on a server that answers calls with JSON.
    if (method !== 'subscriptions/listen') {
      listener.diagnostics.transport =
        this.#transport.fixedName ?? (exchange.isEventStream ? 'http-stream' : 'http-json');
    }
    this.#transport.readSessionId(exchange, method);
    if (listener.onDeviation && exchange.status !== 202) checkResponseHead(exchange, method, listener);
  }

  onEvent(event: EventSourceMessage, exchange: HttpExchange): void {
    if (!isMessageEvent(event)) return;
    const { listener } = this.#transport;
    const wasPending = listener.isPending(this.#call);
    if (!receiveEvent(listener, event.data, exchange.readAtMs, this.#call)) this.#invalidText ??= event.data;
    if (exchange.isFinished || !wasPending || listener.isPending(this.#call)) return;
    if (this.#resumption) exchange.abort();
    else this.#transport.drainInBackground(exchange);
  }

  onEnd(body: string, exchange: HttpExchange): void {
    const { listener, isListening } = this.#transport;
    const call = this.#call;
    const isAccepted = exchange.status === 202;
    if (!isAccepted && body !== '' && !listener.receive(body, exchange.readAtMs, call))
      this.#invalidText = body;
    if (!listener.isPending(call)) return;
    if (call.rejection) listener.fail(call, call.rejection);
    // Hosts also take the response from the GET stream.
    else if (isAccepted && isListening) call.accepted = true;
    else if (isAccepted || !exchange.isEventStream || !this.#resumeStream(false))
      listener.fail(call, createMissingResponseFailure(exchange.status, this.#invalidText));
  }

  onFailure(failure: CallFailure): void {
    const transport = this.#transport;
    const call = this.#call;
    if (!transport.listener.isPending(call)) return;
    // 409: the server has not yet detected that the previous stream closed.
    const isTransient = failure.kind === 'connection' || (this.#resumption && failure.detail.status === 409);
    if (isTransient && !call.rejection && this.#resumeStream(true)) return;
    // `detectServer` follows a redirect of the first request, and then measures the final URL.
    const isFirstRequest = ['initialize', 'server/discover'].includes(call.request.method);
    const canResend = !isFirstRequest && !this.#resumption && this.#resendCount++ < MAX_RESENDS;
    const resendPath = canResend && transport.getResendPath(failure, this.#path);
    if (resendPath) {
      this.#path = resendPath;
      this.sendPost();
    } else transport.listener.fail(call, call.rejection ?? transport.classifyFailure(failure));
  }

  #resumeStream(hasFailed: boolean): boolean {
    const transport = this.#transport;
    const call = this.#call;
    const previous = this.#resumption;
    const lastEventId = this.#exchange?.lastEventId ?? previous?.lastEventId;
    if (!lastEventId || transport.listener.protocol === MODERN_REVISION) return false;
    const isStalled = lastEventId === previous?.lastEventId;
    const emptyPollCount = isStalled ? previous.emptyPollCount + 1 : 0;
    const failureCount = isStalled && hasFailed ? previous.failureCount + 1 : 0;
    if (failureCount >= MAX_FAILED_RESUMPTIONS) return false;
    const retryMs = this.#exchange?.retryMs ?? previous?.retryMs;
    this.#resumption = { lastEventId, retryMs, emptyPollCount, failureCount };
    const backoffMs = Math.min(INITIAL_BACKOFF_MS * 2 ** emptyPollCount, MAX_BACKOFF_MS);
    const delayMs = Math.min(Math.max(retryMs ?? backoffMs, MIN_RETRY_MS), MAX_TIMER_MS);
    setTimeout(() => {
      if (!transport.listener.isPending(call)) return;
      transport.listener.diagnostics.resumptions++;
      call.exchange = this.#exchange = transport.sendGet(lastEventId, this);
    }, delayMs).unref();
    return true;
  }
}

function createMissingResponseFailure(status: number, invalidText: string | undefined): CallFailure {
  if (status === 202) return new CallFailure('unanswered', 'HTTP 202 with no JSON-RPC response', { status });
  return invalidText === undefined
    ? new CallFailure('stream-ended', 'the response ended before a JSON-RPC result')
    : new CallFailure('malformed', `the response is no MCP message: ${truncateText(invalidText)}`);
}

function checkResponseHead(exchange: HttpExchange, method: string, { onDeviation }: TransportListener): void {
  const contentType = exchange.getHeader('content-type') ?? '(none)';
  if (exchange.status !== 200)
    onDeviation?.('response-status', `${method} was answered with HTTP ${exchange.status}.`);
  if (!MCP_CONTENT_TYPE.test(contentType))
    onDeviation?.('content-type', `${method} was answered with Content-Type ${truncateText(contentType)}.`);
}
