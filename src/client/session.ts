import { setMaxListeners } from 'node:events';
import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { isObject, type JsonObject, parseJson, toObject } from '../common/json.ts';
import {
  AnswerDelays,
  type Answers,
  buildAnswer,
  buildCapabilities,
  buildInputResponses,
  findCallback,
  MAX_CONTINUATIONS,
} from './callbacks.ts';
import {
  type Endpoint,
  LATEST_LEGACY_REVISION,
  LEGACY_REVISIONS,
  MODERN_REVISION,
  type Revision,
} from './endpoint.ts';
import { CallFailure, nameFailedRequest, truncateText } from './failure.ts';
import { LateProgress } from './late-progress.ts';
import { createRpcFailure, METHOD_NOT_FOUND, toCallId } from './message.ts';
import { type NotificationHandler, NotificationStream, sendSubscription } from './notification-stream.ts';
import { PendingCalls } from './pending-calls.ts';
import {
  appendMembers,
  createInitializeRequest,
  encodeCall,
  encodeModernMeta,
  type Request,
} from './request.ts';
import { findResultFailure } from './result.ts';
import { isTaskHandle, sendTaskCall } from './task.ts';
import type {
  Call,
  CallListener,
  ClientTransport,
  DeviationHandler,
  SessionDiagnostics,
  TransportListener,
} from './transport.ts';
import { getTransport } from './transports/definitions.ts';

export interface SessionOptions {
  /** For each call. */
  timeoutMs: number;
  /** For opening the session, a process's start included. Defaults to `timeoutMs`. */
  startTimeoutMs?: number;
  /** Receives each deviation from the specification that was tolerated. */
  onDeviation?: DeviationHandler;
  /** False leaves `initializeSession` to the caller, who then keeps the session even if that fails. */
  handshake?: boolean;
  /** To the server's requests. Without them, no capability is declared. */
  answers?: Answers;
  /** Added to the `subscriptions/listen` request of revision 2026-07-28. */
  resourceUri?: string;
  /** Closes the session, even one that is still opening. */
  signal?: AbortSignal;
}

/** Exported by the module of each transport definition. `signal` aborts the opening. */
type OpenTransport = (
  endpoint: Endpoint,
  listener: TransportListener,
  signal?: AbortSignal,
) => Promise<ClientTransport>;

const NO_ANSWERS: Answers = {};
const TASKS_CAPABILITY = { extensions: { 'io.modelcontextprotocol/tasks': {} } };
/** The pre-release of 2024-11-05, which the official client still accepts. */
const DRAFT_REVISION = '2024-10-07';
const BYTE_ORDER_MARK = '\uFEFF';
/** How long an abort waits for the response to `initialize`, whose session id the DELETE needs. */
const INITIALIZE_GRACE_MS = 1000;

/** The protocol layer: one client's session with one server, in either era and on any transport. */
export class Session implements TransportListener {
  /** Undefined until a legacy handshake has passed. */
  protocol: Revision | undefined;
  /** The result of `initialize`. */
  initializeResult: JsonObject | undefined;
  /** Why the session ended, once it has. */
  ended: CallFailure | undefined;
  readonly diagnostics: SessionDiagnostics = { noiseLines: 0, resumptions: 0 };
  readonly startTimeoutMs: number;
  readonly onDeviation: DeviationHandler | undefined;
  readonly answers: Answers;
  /** Receives the `uri` of each `notifications/resources/updated`. */
  onResourceUpdate: ((uri: unknown, readAtMs: number) => void) | undefined;
  readonly #options: SessionOptions;
  /** Undefined for the default. */
  readonly #modernMeta: string | undefined;
  #taskMeta: string | undefined;
  #answerDelays: AnswerDelays | undefined;
  #endController: AbortController | undefined;
  readonly #pending = new PendingCalls();
  readonly #onAbort = () => {
    if (this.#awaitsSessionId) setTimeout(() => this.close(), INITIALIZE_GRACE_MS).unref();
    else void this.close();
  };
  #awaitsSessionId = false;
  #transport: ClientTransport | undefined;
  // Every client counts from the same start: ids that were unique across clients would hide a server that mixes them up.
  #nextId = 1;
  #lastResponseId = 0;
  #timer: NodeJS.Timeout | undefined;
  #timerAtMs = Number.POSITIVE_INFINITY;
  #closing: Promise<void> | undefined;
  #notificationStream: NotificationStream | undefined;
  #listening: Promise<boolean> | undefined;
  #onNotification: NotificationHandler | undefined;
  /** Set once a GET stream is requested. Every message without `sourceCall` then comes from that stream. */
  #lateProgress: LateProgress | undefined;

  private constructor(options: SessionOptions) {
    this.#options = options;
    this.onDeviation = options.onDeviation;
    this.answers = options.answers ?? NO_ANSWERS;
    this.#modernMeta = options.answers && encodeModernMeta(buildCapabilities(options.answers));
    this.startTimeoutMs = options.startTimeoutMs ?? options.timeoutMs;
  }

  /** Connects, and initializes if the revision has a handshake. `detectServer` resolves `auto` in `endpoint`. */
  static async open(endpoint: Endpoint, options: SessionOptions): Promise<Session> {
    options.signal?.throwIfAborted();
    const session = new Session(options);
    const { moduleName, endsWithDelete } = getTransport(endpoint);
    // Loaded on demand: a stdio driver needs no HTTP stack, and an HTTP driver starts no processes.
    const { openTransport }: { openTransport: OpenTransport } = await import(`./transports/${moduleName}.ts`);
    session.#transport = await openTransport(endpoint, session, options.signal);
    options.signal?.addEventListener('abort', session.#onAbort);
    try {
      options.signal?.throwIfAborted();
      if (endpoint.protocol === MODERN_REVISION) session.protocol = MODERN_REVISION;
      else if (options.handshake !== false) {
        session.#awaitsSessionId = endsWithDelete;
        const revision = endpoint.protocol === 'auto' ? LATEST_LEGACY_REVISION : endpoint.protocol;
        await session.initializeSession(revision);
        session.#awaitsSessionId = false;
        options.signal?.throwIfAborted();
      }
      return session;
    } catch (failure) {
      await session.close();
      throw failure;
    }
  }

  /** The hot path. `caller` receives exactly one outcome. */
  send(request: Request, caller: CallListener, timeoutMs = this.#options.timeoutMs): Call {
    if (request.task) return sendTaskCall(this, request, caller, timeoutMs);
    const sentAtMs = performance.now();
    const call: Call = {
      id: 0,
      request,
      caller,
      sentAtMs,
      writtenAtMs: sentAtMs,
      deadlineMs: sentAtMs + timeoutMs,
      receivedAtMs: sentAtMs,
      continuations: 0,
      answerCount: 0,
      excludedMs: 0,
      taskStats: undefined,
      accepted: false,
      rejection: undefined,
      exchange: undefined,
    };
    this.#sendRequest(call, request.members);
    return call;
  }

  /** Rejects with a `CallFailure`. */
  request(
    request: Request,
    options: { timeoutMs?: number } & Pick<CallListener, 'onProgress'> = {},
  ): Promise<JsonObject> {
    return new Promise((onResult, onFailure) => {
      this.send(request, { onResult, onFailure, onProgress: options.onProgress }, options.timeoutMs);
    });
  }

  /**
   * Holds the notification stream as hosts do, and records its state in `diagnostics`. Resolves to whether it opened,
   * which a proxy may delay indefinitely. A stream that ends is reopened with backoff; a caller that passes `onEnd`
   * receives each refusal or end instead, and calls again to reopen.
   */
  listen(onEnd?: (failure: CallFailure) => void): Promise<boolean> {
    if (this.ended) return Promise.resolve(false);
    const transport = this.#transport;
    if (this.protocol === MODERN_REVISION) {
      this.#notificationStream ??= new NotificationStream((listener) => {
        this.#onNotification = sendSubscription(this, listener, this.#options.resourceUri);
      }, this.diagnostics);
    } else if (transport?.listen) {
      this.#lateProgress ??= new LateProgress();
      this.#notificationStream ??= new NotificationStream(transport.listen.bind(transport), this.diagnostics);
    } else {
      this.diagnostics.notificationStream = 'not-offered';
      return Promise.resolve(true);
    }
    if (onEnd) return this.#notificationStream.open(onEnd);
    this.#listening ??= this.#notificationStream.open();
    return this.#listening;
  }

  /** Why the notification stream last failed or ended. */
  get notificationStreamEnd(): CallFailure | undefined {
    return this.#notificationStream?.lastFailure;
  }

  /** Resolves after `delayMs`, or as soon as the session has ended. */
  async pause(delayMs: number): Promise<void> {
    if (this.ended) return;
    this.#endController ??= new AbortController();
    const { signal } = this.#endController;
    setMaxListeners(0, signal);
    await sleep(delayMs, undefined, { signal }).catch(() => {});
  }

  /** Until the returned value is disposed, the `signal` of the options does not close the session. */
  deferAbort(): Disposable {
    const { signal } = this.#options;
    signal?.removeEventListener('abort', this.#onAbort);
    return {
      [Symbol.dispose]: () =>
        signal?.aborted ? this.#onAbort() : signal?.addEventListener('abort', this.#onAbort),
    };
  }

  closeIdleConnections(): void {
    this.#transport?.closeIdleConnections?.();
  }

  /** With `abandon` the server is not notified, as when a host crashes. */
  close({ abandon = false } = {}): Promise<void> {
    this.#options.signal?.removeEventListener('abort', this.#onAbort);
    this.#closing ??= Promise.resolve(this.#transport?.close(abandon));
    this.failSession(new CallFailure('closed', 'the session was closed'));
    return this.#closing;
  }

  receive(text: string, readAtMs: number, sourceCall?: Call): boolean {
    // On a shared stream, responses mostly arrive in request order.
    const expectedCall =
      sourceCall ?? (this.#lateProgress ? undefined : this.#pending.get(this.#lastResponseId + 1));
    const result = expectedCall?.caller.matchResponse?.(text, expectedCall);
    if (expectedCall && result && readAtMs <= expectedCall.deadlineMs && this.#pending.delete(expectedCall)) {
      this.#lastResponseId = expectedCall.id;
      expectedCall.receivedAtMs = readAtMs;
      this.#deliverResult(expectedCall, result);
      return true;
    }
    if (text[0] === BYTE_ORDER_MARK) {
      this.onDeviation?.('byte-order-mark', 'A message starts with a byte order mark.');
      return this.receive(text.replace(/^\uFEFF+/, ''), readAtMs, sourceCall);
    }
    const message = parseJson(text);
    if (!Array.isArray(message)) return this.#handleMessage(message, sourceCall, readAtMs, text);
    if (this.protocol !== '2025-03-26')
      this.onDeviation?.('batch-response', 'A message came in a JSON array.');
    return message.length > 0 && message.every((item) => this.#handleMessage(item, sourceCall, readAtMs));
  }

  /** Asks the server to stop `call`, which stays pending. Returns whether that was done by closing its connection. */
  cancel({ id, exchange }: Call, reason: string): boolean {
    const isDisconnect = this.protocol === MODERN_REVISION && Boolean(exchange);
    if (isDisconnect) exchange?.abort();
    else this.#sendMessage({ method: 'notifications/cancelled', params: { requestId: id, reason } });
    return isDisconnect;
  }

  isPending(call: Call): boolean {
    return this.#pending.get(call.id) === call;
  }

  fail(call: Call, failure: CallFailure): void {
    if (this.#pending.delete(call)) call.caller.onFailure(failure, call);
  }

  failSession(failure: CallFailure): void {
    this.ended ??= failure;
    this.#endController?.abort();
    this.#notificationStream?.stop();
    clearTimeout(this.#timer);
    for (const call of this.#pending.toArray()) this.fail(call, this.ended);
  }

  /** `beforeInitialized` runs between the result of `initialize` and the notification that follows it. */
  async initializeSession(
    requestedRevision: Revision,
    beforeInitialized?: () => Promise<void>,
  ): Promise<void> {
    const request = createInitializeRequest(requestedRevision, buildCapabilities(this.answers));
    const result = await this.request(request, { timeoutMs: this.startTimeoutMs }).catch((failure) => {
      throw nameFailedRequest('initialize', failure);
    });
    const { protocolVersion } = result;
    if (typeof protocolVersion !== 'string') {
      const text = truncateText(JSON.stringify(result));
      throw new CallFailure('malformed', `the result of initialize has no protocolVersion: ${text}`);
    }
    const isDraft = protocolVersion === DRAFT_REVISION;
    if (isDraft)
      this.onDeviation?.('draft-revision', `initialize was answered with revision ${DRAFT_REVISION}.`);
    this.protocol = isDraft
      ? '2024-11-05'
      : LEGACY_REVISIONS.find((revision) => revision === protocolVersion);
    if (!this.protocol) {
      const message = `initialize was answered with revision ${truncateText(protocolVersion)}, which this client does not support`;
      throw new CallFailure('malformed', message, { supportedRevisions: [protocolVersion] });
    }
    this.initializeResult = result;
    if (beforeInitialized) await beforeInitialized();
    await this.#transport
      ?.notify('{"jsonrpc":"2.0","method":"notifications/initialized"}')
      .catch((failure) => {
        throw nameFailedRequest('notifications/initialized', failure);
      });
  }

  #sendRequest(call: Call, members: string): void {
    const id = this.#nextId++;
    call.id = id;
    this.#pending.add(call);
    const { ended } = this;
    if (ended) return void setImmediate(() => this.fail(call, ended));
    if (call.deadlineMs < this.#timerAtMs) this.#scheduleTimeoutCheck(call.deadlineMs);
    const meta = call.request.isPartOfTask ? this.#getTaskMeta() : this.#modernMeta;
    this.#transport?.send(encodeCall(id, call.request, members, this.protocol, meta), call);
  }

  /** Only the requests of a task declare the extension, so that a server turns no other call into one. */
  #getTaskMeta(): string {
    this.#taskMeta ??= encodeModernMeta({ ...buildCapabilities(this.answers), ...TASKS_CAPABILITY });
    return this.#taskMeta;
  }

  /** One timer serves all calls, since setting and clearing one per call would cost more than checking the response. */
  #scheduleTimeoutCheck(deadlineMs: number): void {
    clearTimeout(this.#timer);
    this.#timerAtMs = deadlineMs;
    this.#timer = setTimeout(() => this.#expireOverdueCalls(), Math.max(deadlineMs - performance.now(), 0));
  }

  #expireOverdueCalls(): void {
    this.#timerAtMs = Number.POSITIVE_INFINITY;
    const nowMs = performance.now();
    let nextMs = Number.POSITIVE_INFINITY;
    for (const call of this.#pending.toArray()) {
      if (call.deadlineMs <= nowMs) this.#expireCall(call);
      else nextMs = Math.min(nextMs, call.deadlineMs);
    }
    if (nextMs < this.#timerAtMs && !this.ended) this.#scheduleTimeoutCheck(nextMs);
  }

  #expireCall(call: Call): void {
    // A cancelled legacy call never ends its response, so its connection has to be closed from this side.
    if (this.protocol !== MODERN_REVISION) call.exchange?.abort();
    if (call.request.method !== 'initialize') this.cancel(call, 'timeout');
    const failure = call.rejection ?? createTimeoutFailure(call);
    failure.message = this.#transport?.describeOutput?.(failure.message) ?? failure.message;
    this.fail(call, failure);
  }

  #sendMessage(message: JsonObject): void {
    // Nothing waits on these, and a connection that fails here fails its calls too.
    this.#transport?.notify(JSON.stringify({ jsonrpc: '2.0', ...message })).catch(() => {});
  }

  #handleMessage(message: unknown, sourceCall: Call | undefined, readAtMs: number, text?: string): boolean {
    if (!isObject(message) || message.jsonrpc !== '2.0') return false;
    const { id, method, result, error } = message;
    // Each side numbers its own requests, so `method` is checked before `id`.
    if (typeof method === 'string') {
      if (id === undefined) this.#handleNotification(method, toObject(message.params), readAtMs, sourceCall);
      else if (method === 'ping') this.#sendMessage({ id, result: {} });
      else this.#answerRequest(id, method, sourceCall);
      return true;
    }
    if (result === undefined && !error) return false;

    const callId = toCallId(id);
    const call = sourceCall ?? this.#pending.get(callId);
    if (!call || !this.isPending(call)) return true;
    if (callId !== call.id) {
      call.rejection ??=
        error && (id === null || id === undefined)
          ? createRpcFailure(error)
          : new CallFailure('wrong-reply', `call ${call.id} was answered with id ${truncateText(`${id}`)}`);
      return true;
    }
    const { method: callMethod } = call.request;
    if (id !== callId)
      this.onDeviation?.('string-id', `The id ${call.id} of ${callMethod} came back as a string.`);
    if (call.rejection) {
      const { message: reason } = call.rejection;
      this.onDeviation?.('stray-response', `Another response preceded that to ${callMethod}: ${reason}`);
    }
    if (!sourceCall && this.#lateProgress && call.exchange) {
      this.onDeviation?.('response-on-get-stream', `The response to ${callMethod} came on the GET stream.`);
      this.#transport?.drainInBackground?.(call.exchange);
    }
    this.#lastResponseId = call.id;
    call.receivedAtMs = readAtMs;
    if (readAtMs > call.deadlineMs) this.fail(call, createTimeoutFailure(call));
    else if (error) this.fail(call, createRpcFailure(error));
    else if (!isObject(result)) this.fail(call, new CallFailure('malformed', 'the result is not an object'));
    else this.#handleResult(call, result, text);
    return true;
  }

  #answerRequest(id: unknown, method: string, sourceCall: Call | undefined): void {
    const result = buildAnswer(this.answers, method);
    if (!result) {
      this.diagnostics.unansweredCallback = findCallback(method) ?? this.diagnostics.unansweredCallback;
      return void this.#sendMessage({ id, error: { code: METHOD_NOT_FOUND, message: 'Method not found' } });
    }
    const sendAnswer = () => void (this.ended || this.#sendMessage({ id, result }));
    // A server may list the roots at any time, for no call.
    if (findCallback(method) === 'roots') return void sendAnswer();
    this.#answerDelays ??= new AnswerDelays();
    const calls = sourceCall ? [sourceCall] : this.#pending.toArray();
    this.#answerDelays.delayAnswer(calls, this.answers.delayMs ?? 0, sendAnswer);
  }

  #handleResult(call: Call, result: JsonObject, text?: string): void {
    const { method, isPartOfTask } = call.request;
    const failure =
      isPartOfTask && isTaskHandle(result) ? undefined : findResultFailure(method, result, this);
    this.#pending.delete(call);
    if (!failure) this.#deliverResult(call, result, text);
    else if (failure.kind !== 'input-required' || !this.#continueCall(call, result))
      call.caller.onFailure(failure, call);
  }

  /** Repeats `call` with the answers and the state that an `input_required` result asks for. False if it cannot. */
  #continueCall(call: Call, { inputRequests, requestState: state }: JsonObject): boolean {
    const responses = buildInputResponses(this.answers, inputRequests);
    const requestState = typeof state === 'string' ? state : undefined;
    if (!responses || call.continuations >= MAX_CONTINUATIONS) return false;
    const { inputResponses, delayMs } = responses;
    if (!inputResponses && requestState === undefined) return false;
    const members = appendMembers(call.request.members, { inputResponses, requestState });
    const next = { ...call, continuations: call.continuations + 1, rejection: undefined };
    if (delayMs === 0) this.#sendRequest(next, members);
    else {
      const startMs = performance.now();
      void this.pause(delayMs).then(() => {
        const waitedMs = performance.now() - startMs;
        next.excludedMs += waitedMs;
        next.deadlineMs += waitedMs;
        this.#sendRequest(next, members);
      });
    }
    return true;
  }

  #deliverResult(call: Call, result: JsonObject, text?: string): void {
    this.#answerDelays?.claimDelays(call);
    if (!call.request.progress || !this.#lateProgress?.deferResult(call, result, text)) {
      call.caller.onResult(result, call, text);
    }
  }

  #handleNotification(method: string, params: JsonObject, readAtMs: number, sourceCall?: Call): void {
    if (method === 'notifications/resources/updated')
      return void this.onResourceUpdate?.(params.uri, readAtMs);
    if (method !== 'notifications/progress') return void this.#onNotification?.(method, params);
    const callId = toCallId(params.progressToken);
    const call = this.#pending.get(callId) ?? this.#lateProgress?.getCall(callId);
    if (call) {
      call.receivedAtMs = readAtMs;
      call.caller.onProgress?.(params, call);
    }
    if (!sourceCall) this.#lateProgress?.onProgress(params, call);
  }
}

function createTimeoutFailure({ accepted, deadlineMs, sentAtMs, request }: Call): CallFailure {
  const within = `within ${Math.round(deadlineMs - sentAtMs)} ms`;
  return accepted
    ? new CallFailure('unanswered', `${request.method} was accepted, but not answered ${within}`)
    : new CallFailure('timeout', `no answer to ${request.method} ${within}`);
}
