import type { Endpoint } from '../../../client/endpoint.ts';
import type { FailureKind } from '../../../client/failure.ts';
import type { SessionSettings, Workload } from '../../../load/workload/schema.ts';

/** An idle period and a call that a time limit interrupts, if it can affect the target at all. */
export interface TimeoutProbe {
  /** The client is idle for this long before the call. */
  idleMs: number;
  workload: Workload;
  /** The call's expected duration, which is added to the timeout. */
  callMs: number;
}

/** Plain data that configures a `ClientGroup`. */
export interface TrialConfig {
  endpoint: Endpoint;
  workload: Workload;
  session?: SessionSettings;
  clientCount: number;
  /** Calls that each client makes before a transient fault. With 0, it only opens its session. */
  steadyCallCount: number;
  timeoutProbes: TimeoutProbe[];
  /** The minimum time from the start of one of a client's calls to the start of its next. */
  callIntervalMs: number;
  /** Each call opens a new connection, like a host that is idle for longer than the keep-alive timeout. */
  reconnects?: boolean;
  /** Between the starts of consecutive clients. */
  staggerMs: number;
  timeoutMs: number;
  /** For opening a session. Defaults to `timeoutMs`. */
  startTimeoutMs?: number;
  /** The minimum time between any two calls of the clients' process, retries included. */
  minCallIntervalMs?: number;
  /** A client stops at its first failure. */
  stopsOnFailure?: boolean;
  seed: number;
}

export interface ProgressEvent {
  progress: unknown;
  atMs: number;
  /** Since the server sent it, if it has a timestamp; otherwise since the call was sent. */
  delayMs: number;
}

/** Times are on the clock of the clients' process. */
export interface AttemptLog {
  step: 'handshake' | 'call';
  startMs: number;
  endMs: number;
  failure?: { kind: FailureKind; message: string; status?: number };
  events: ProgressEvent[];
  resumptions: number;
}

/** Every attempt for one call, handshakes included. */
export interface CallLog {
  clientIndex: number;
  label: string;
  unique: string;
  phase: 'steady' | 'timeout-probe' | 'recovery';
  attempts: AttemptLog[];
  ok: boolean;
}

export interface NotificationStreamLog {
  /** Absent if it was rejected, or its response head never arrived. */
  openedAfterMs?: number;
  isRejected: boolean;
  reopenCount: number;
}

export interface TrialLog {
  calls: CallLog[];
  streams: NotificationStreamLog[];
  /** Clients that ended the steady phase with a session. */
  connectedCount: number;
  injectedAtMs?: number;
  /** The exit status and stderr of the first stdio server that exited without being killed by a fault. */
  unexpectedExit?: string;
  cookieOffered?: boolean;
  gzipReceived?: boolean;
}
