import { isObject, type JsonObject } from '../common/json.ts';
import { CallFailure, isTransientFailure } from './failure.ts';
import { METHOD_NOT_FOUND } from './message.ts';
import { createRequest } from './request.ts';
import type { Session } from './session.ts';
import { MAX_TIMER_MS, type SessionDiagnostics, type StreamListener } from './transport.ts';

/** A stream that ends sooner, without having sent `id` or `retry`, counts as refused. */
export const MIN_STREAM_LIFETIME_MS = 250;
/** The official TypeScript client's delays. */
const INITIAL_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 30_000;
/** Bounds the request rate against a server that sends `retry: 0` and closes. */
const MIN_RETRY_MS = 100;

/** Holds the GET stream or the `subscriptions/listen` request of one session, and records its state in `diagnostics`. */
export class NotificationStream {
  lastFailure: CallFailure | undefined;
  readonly #connect: (listener: StreamListener) => void;
  readonly #diagnostics: SessionDiagnostics;
  #hasOpened = false;
  #failureCount = 0;
  #isStopped = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(connect: (listener: StreamListener) => void, diagnostics: SessionDiagnostics) {
    this.#connect = connect;
    this.#diagnostics = diagnostics;
  }

  /** Resolves to whether this attempt opened. Without `onEnd`, a stream that has opened is reopened when it ends. */
  open(onEnd?: (failure: CallFailure) => void): Promise<boolean> {
    const { promise, resolve } = Promise.withResolvers<boolean>();
    let openedAtMs: number | undefined;
    this.#connect({
      onOpen: () => {
        openedAtMs = performance.now();
        this.#hasOpened = true;
        resolve(true);
        if (this.#diagnostics.notificationStream !== 'refused') this.#setState('open');
        else this.#scheduleCallback(() => this.#setState('open'), MIN_STREAM_LIFETIME_MS);
      },
      onEnd: (failure, { isPolled = false, isOffered = true, retryMs } = {}) => {
        resolve(false);
        if (this.#isStopped) return;
        clearTimeout(this.#timer);
        this.lastFailure = failure;
        const { status, code } = failure.detail;
        const isAbsent = !isOffered || status === 405 || code === METHOD_NOT_FOUND;
        const wasStable =
          openedAtMs !== undefined && (isPolled || performance.now() - openedAtMs >= MIN_STREAM_LIFETIME_MS);
        if (isAbsent) this.#setState('not-offered', failure.message);
        else if (wasStable) this.#setState('open');
        else if (openedAtMs === undefined) this.#setState('refused', failure.message);
        else this.#setState('refused', `closed immediately after opening: ${failure.message}`);
        this.#failureCount = wasStable ? 0 : this.#failureCount + 1;
        // 409 means that the server has not yet detected that the previous stream closed.
        const isTransient = status === 409 || isTransientFailure(failure);
        if (onEnd) onEnd(failure);
        else if (this.#hasOpened && !isAbsent && isTransient) this.#scheduleReopen(failure, retryMs);
      },
    });
    return promise;
  }

  /** Freezes the recorded state: a stream that ends with its session was not refused. */
  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  #scheduleReopen({ detail }: CallFailure, retryMs = INITIAL_BACKOFF_MS): void {
    const baseMs = Math.max(retryMs, MIN_RETRY_MS);
    const backoffMs = Math.min(baseMs * 2 ** Math.max(this.#failureCount - 1, 0), MAX_BACKOFF_MS);
    this.#scheduleCallback(() => this.open(), Math.max(baseMs, backoffMs, detail.retryAfterMs ?? 0));
  }

  #scheduleCallback(callback: () => void, delayMs: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(callback, Math.min(delayMs, MAX_TIMER_MS)).unref();
  }

  #setState(state: SessionDiagnostics['notificationStream'], failureMessage?: string): void {
    this.#diagnostics.notificationStream = state;
    this.#diagnostics.notificationStreamFailure = failureMessage;
  }
}

const LISTEN_REQUEST = createRequest('subscriptions/listen', { notifications: { toolsListChanged: true } });

export type NotificationHandler = (method: string, params: JsonObject) => void;

/** Sends one `subscriptions/listen` request, which is the notification stream of revision 2026-07-28. */
export function sendSubscription(
  session: Session,
  listener: StreamListener,
  resourceUri?: string,
): NotificationHandler {
  let isOffered = true;
  const onFailure = (failure: CallFailure) => listener.onEnd(failure, { isOffered });
  const onResult = () => onFailure(new CallFailure('stream-ended', 'the server ended the subscription'));
  const request = resourceUri
    ? createRequest('subscriptions/listen', { notifications: { resourceSubscriptions: [resourceUri] } })
    : LISTEN_REQUEST;
  const call = session.send(request, { onResult, onFailure }, Number.POSITIVE_INFINITY);
  return (method, { notifications, requestId }) => {
    if (method === 'notifications/subscriptions/acknowledged') {
      // A server without `tools.listChanged` grants an empty filter, and may then end the request.
      isOffered = !isObject(notifications) || Object.values(notifications).some(Boolean);
      listener.onOpen();
    } else if (method === 'notifications/cancelled' && requestId === call.id) {
      session.fail(call, new CallFailure('stream-ended', 'the server cancelled the subscription'));
    }
  };
}
