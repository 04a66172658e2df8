import type { JsonObject } from '../common/json.ts';
import type { CallbackName } from './callbacks.ts';
import type { Revision } from './endpoint.ts';
import type { CallFailure } from './failure.ts';
import type { Request } from './request.ts';
import type { TransportName } from './transports/definitions.ts';

/** `setTimeout` treats a longer delay as 1 ms. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Receives exactly one outcome of a call, and never before `send` has returned. */
export interface CallListener {
  /** `text` is the raw message, unless `matchResponse` matched it or it was part of a batch. */
  onResult(result: JsonObject, call: Call, text?: string): void;
  onFailure(failure: CallFailure, call: Call): void;
  onProgress?(progress: JsonObject, call: Call): void;
  /** Returns the result if `text` equals the expected response to `call`, which avoids parsing it. */
  matchResponse?(text: string, call: Call): JsonObject | undefined;
}

/** A request in flight. Times are on the clock of `performance.now()`. */
export interface Call {
  id: number;
  request: Request;
  caller: CallListener;
  sentAtMs: number;
  /** When the request was written, if only the driver's event loop delayed it. Otherwise `sentAtMs`. */
  writtenAtMs: number;
  deadlineMs: number;
  /** When the latest message for this call was read, before decoding. */
  receivedAtMs: number;
  continuations: number;
  /** The server's requests, or rounds of them, that were answered for this call. */
  answerCount: number;
  /** The time for which those answers were delayed, which is none of the server's. */
  excludedMs: number;
  /** Set once the server has accepted the call as a task. */
  taskStats: { acceptMs: number; pollCount: number } | undefined;
  /** The server answered the POST with 202. */
  accepted: boolean;
  /** From a response with another id on this call's stream. It is the outcome unless a matching one follows. */
  rejection: CallFailure | undefined;
  /** The HTTP exchange of this call, if the transport has one. */
  exchange: { abort(): void } | undefined;
}

/** A call that takes several requests is timed from its first. */
export function markWritten(call: Call, atMs: number): void {
  if (call.continuations === 0) call.writtenAtMs = atMs;
}

/** Deviations from the specification that the client tolerates, because the official TypeScript client does. */
export type DeviationKind =
  | 'discover-failure'
  | 'draft-revision'
  | 'response-status'
  | 'content-type'
  | 'byte-order-mark'
  | 'notification-response'
  | 'post-redirect'
  | 'session-id-change'
  | 'string-id'
  | 'batch-response'
  | 'invalid-event'
  | 'stray-response'
  | 'response-on-get-stream'
  | 'missing-content'
  | 'unknown-result-type'
  | 'repeated-cursor';

/** Call it as `onDeviation?.(…)`, so that a session without a handler does not build the message. */
export type DeviationHandler = (kind: DeviationKind, message: string) => void;

/** The part of `Session` that a transport uses. */
export interface TransportListener {
  readonly diagnostics: SessionDiagnostics;
  readonly startTimeoutMs: number;
  readonly protocol: Revision | undefined;
  readonly onDeviation: DeviationHandler | undefined;
  /** `sourceCall` is the call whose HTTP response carried `text`. Returns false if `text` is no MCP message. */
  receive(text: string, readAtMs: number, sourceCall?: Call): boolean;
  isPending(call: Call): boolean;
  /** No effect unless `call` is pending. */
  fail(call: Call, failure: CallFailure): void;
  /** Ends the session, and fails its pending calls. */
  failSession(failure: CallFailure): void;
}

/** Observations of the server, other than the outcomes of calls. */
export interface SessionDiagnostics {
  transport?: TransportName;
  pid?: number;
  /** Lines on stdout that were no MCP message. */
  noiseLines: number;
  firstNoise?: string;
  /** The shutdown step at which a stdio server exited. */
  endedBy?: 'end-of-input' | 'SIGTERM' | 'SIGKILL';
  sessionId?: string;
  deleteTimedOut?: boolean;
  contentEncoding?: string;
  cookieOffered?: boolean;
  resumptions: number;
  /** The latest request of the server that had no configured answer. */
  unansweredCallback?: CallbackName;
  /** Absent until `listen` has an outcome. `not-offered` is 405, or a transport or server without such a stream. */
  notificationStream?: 'open' | 'not-offered' | 'refused';
  /** The server's response, unless the stream is `open`. */
  notificationStreamFailure?: string;
}

/** Receives the outcome of one attempt to open the notification stream. */
export interface StreamListener {
  onOpen(): void;
  /** `isPolled`: the stream sent `id` or `retry`, so its end asks for a reconnect. */
  onEnd(failure: CallFailure, ending?: { isPolled?: boolean; isOffered?: boolean; retryMs?: number }): void;
}

export interface ClientTransport {
  /** Sends a request. Every failure is reported to the `TransportListener`. */
  send(body: string, call: Call): void;
  /** Sends a notification or a response, and settles when the server has accepted it. */
  notify(body: string): Promise<void>;
  /** Opens the stream for messages that belong to no call, where that takes a request of its own. */
  listen?(listener: StreamListener): void;
  /** Bounds the lifetime of an HTTP response whose call was answered on another stream. */
  drainInBackground?(exchange: { abort(): void }): void;
  /** Appends the output of a process that has sent no message yet to a timeout's `message`. */
  describeOutput?(message: string): string;
  closeIdleConnections?(): void;
  /** With `abandon` the server is not notified, as when a host crashes. */
  close(abandon: boolean): Promise<void>;
}
