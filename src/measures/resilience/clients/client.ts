import { setTimeout as sleep } from 'node:timers/promises';
import { MODERN_REVISION } from '../../../client/endpoint.ts';
import { CallFailure } from '../../../client/failure.ts';
import { Session } from '../../../client/session.ts';
import { getTransport } from '../../../client/transports/definitions.ts';
import { getErrorMessage } from '../../../common/errors.ts';
import { waitForStreams } from '../../../load/client.ts';
import { computeEventDelayMs } from '../../../load/event-delay.ts';
import { isReplayable } from '../../../load/workload/entries.ts';
import type { GeneratedCall } from '../../../load/workload/request-generator.ts';
import { runSetup, runTeardown } from '../../../load/workload/session-steps.ts';
import { signalGroup } from '../../../process/group.ts';
import { createRandom } from '../../../stats/random.ts';
import type { AttemptLog, CallLog, NotificationStreamLog, TrialConfig, TrialLog } from './types.ts';

const INITIAL_BACKOFF_MS = 50;
const MAX_BACKOFF_MS = 400;
/** A server that streams without end must not exhaust this process's memory. */
const MAX_LOGGED_EVENTS = 10_000;

export interface RetryPolicy {
  /** Called after each failure. */
  shouldRetry(): boolean;
  /** The call itself may be sent again. A handshake may always be repeated. */
  resend: boolean;
  timeoutMs: number;
  onEvent?(): void;
}

/**
 * A network or proxy failure does not invalidate the session. Any other failure requires a new handshake,
 * since servers reject a stale id with 404, 400, 500 or a JSON-RPC error, or leave it unanswered.
 */
function isTransportFailure({ kind, detail: { status = 0 } }: CallFailure): boolean {
  return kind === 'connection' || kind === 'stream-ended' || kind === 'throttled' || status >= 502;
}

let nextCallAtMs = 0;

/** Spaces the calls of every client in this process `intervalMs` apart. */
function waitForCallSlot(intervalMs: number, signal: AbortSignal): Promise<void> {
  const nowMs = performance.now();
  const waitMs = Math.max(0, nextCallAtMs - nowMs);
  nextCallAtMs = nowMs + waitMs + intervalMs;
  // An interruption ends only the wait, since the call may be a step of a flow that must finish.
  return sleep(waitMs, undefined, { signal }).catch(() => {});
}

/** One host that resumes, reinitializes or resends, as its revision allows, and logs each attempt. */
export class RecoveringClient {
  session: Session | undefined;
  /** Settles once the notification stream of the current session has opened or been rejected. */
  streamOpened: Promise<unknown> | undefined;
  hasFailed = false;
  readonly #config: TrialConfig;
  readonly #log: TrialLog;
  readonly #signal: AbortSignal;
  readonly #random: () => number;
  readonly #pendingCloses: Promise<void>[] = [];
  #killedSession: Session | undefined;

  constructor(config: TrialConfig, index: number, log: TrialLog, signal: AbortSignal) {
    this.#config = config;
    this.#log = log;
    this.#signal = signal;
    this.#random = createRandom(config.seed + index);
  }

  /** Retries until the call succeeds or `retryPolicy` stops it. With no `generateCall`, until a session is open. */
  async callWithRetry(
    generateCall: ((session: Session) => GeneratedCall) | undefined,
    retryPolicy: RetryPolicy,
  ): Promise<Pick<CallLog, 'attempts' | 'ok'>> {
    const attempts: AttemptLog[] = [];
    for (let retryCount = 0; ; retryCount++) {
      let isSent = false;
      try {
        if (this.session?.ended) this.#closeSession();
        const session = this.session ?? (await this.#openSession(attempts));
        const call = generateCall?.(session);
        const { minCallIntervalMs } = this.#config;
        if (call && minCallIntervalMs) await waitForCallSlot(minCallIntervalMs, this.#signal);
        isSent = true;
        if (call)
          await logAttempt(attempts, 'call', (attempt) => sendCall(session, call, attempt, retryPolicy));
        return { attempts, ok: true };
      } catch (error) {
        const failure = toCallFailure(error);
        this.hasFailed = true;
        if (!isTransportFailure(failure)) this.#closeSession();
        if ((isSent && !retryPolicy.resend) || !retryPolicy.shouldRetry()) return { attempts, ok: false };
        await this.#backOff(retryCount, failure);
      }
    }
  }

  /** Kills the process group of the session's server. Only a stdio session has one. */
  killServer(): void {
    const { session } = this;
    if (!session?.diagnostics.pid || session.ended) return;
    this.#killedSession = session;
    signalGroup(session.diagnostics.pid, 'SIGKILL');
  }

  async close(abandon: boolean): Promise<void> {
    this.#closeSession(abandon);
    await Promise.all(this.#pendingCloses);
  }

  async #openSession(attempts: AttemptLog[]): Promise<Session> {
    const { endpoint, timeoutMs, startTimeoutMs } = this.#config;
    const openSession = () =>
      Session.open(endpoint, {
        timeoutMs,
        startTimeoutMs,
        answers: this.#config.session?.answers,
        signal: this.#signal,
      });
    const { processPerSession, responsePerCall } = getTransport(endpoint);
    // On stdio the start of a process counts as a handshake, in any revision.
    const needsNoHandshake = endpoint.protocol === MODERN_REVISION && !processPerSession;
    const session = await (needsNoHandshake ? openSession() : logAttempt(attempts, 'handshake', openSession));
    this.session = session;
    // `close` follows an interruption, once the flow in progress and the teardown have ended.
    if (!isReplayable({ ...this.#config.workload, session: this.#config.session })) session.deferAbort();
    if (responsePerCall) this.#openNotificationStream(session);
    const { session: settings, seed } = this.#config;
    if (settings) await waitForStreams([Promise.resolve(this.streamOpened)]);
    if (settings?.setup) await logAttempt(attempts, 'handshake', () => runSetup(session, settings, seed));
    else if (settings) await runSetup(session, settings, seed);
    return session;
  }

  #openNotificationStream(session: Session): void {
    const stream: NotificationStreamLog = { isRejected: false, reopenCount: 0 };
    this.#log.streams.push(stream);
    const requestedAtMs = performance.now();
    let retryCount = 0;
    const openStream = async () => {
      if (!(await session.listen(reopenStream))) return;
      if (stream.openedAfterMs === undefined) stream.openedAfterMs = performance.now() - requestedAtMs;
      else stream.reopenCount++;
    };
    const reopenStream = (failure: CallFailure) => {
      // 409: the server has not yet detected that the old stream closed.
      stream.isRejected = !isTransportFailure(failure) && failure.detail.status !== 409;
      if (stream.isRejected) return;
      this.#backOff(retryCount++, failure).then(
        () => (session.ended ? undefined : openStream()),
        () => {},
      );
    };
    this.streamOpened = openStream();
  }

  #closeSession(abandon = false): void {
    const { session } = this;
    if (!session) return;
    if (session.ended?.kind === 'server-exited' && session !== this.#killedSession)
      this.#log.unexpectedExit ??= session.ended.message;
    this.#log.cookieOffered ||= session.diagnostics.cookieOffered;
    this.#log.gzipReceived ||= session.diagnostics.contentEncoding === 'gzip';
    const settings = this.#config.session;
    const closeSession = () => session.close({ abandon });
    // A fault may have ended the session already, so a teardown that fails is expected.
    this.#pendingCloses.push(
      settings?.teardown ? runTeardown(session, settings).then(closeSession, closeSession) : closeSession(),
    );
    this.session = undefined;
  }

  /** Exponential backoff, with jitter to desynchronize clients. Retry-After is honoured up to `timeoutMs`. */
  #backOff(retryCount: number, { detail }: CallFailure): Promise<void> {
    const backoffMs =
      Math.min(INITIAL_BACKOFF_MS * 2 ** retryCount, MAX_BACKOFF_MS) * (1 - this.#random() / 2);
    const retryAfterMs = Math.min(detail.retryAfterMs ?? 0, this.#config.timeoutMs);
    return sleep(retryAfterMs + backoffMs, undefined, { signal: this.#signal });
  }
}

function toCallFailure(error: unknown): CallFailure {
  return error instanceof CallFailure ? error : new CallFailure('connection', getErrorMessage(error));
}

async function logAttempt<T>(
  attempts: AttemptLog[],
  step: AttemptLog['step'],
  runAttempt: (attempt: AttemptLog) => Promise<T>,
): Promise<T> {
  const attempt: AttemptLog = { step, startMs: performance.now(), endMs: 0, events: [], resumptions: 0 };
  attempts.push(attempt);
  try {
    return await runAttempt(attempt);
  } catch (error) {
    const { kind, message, detail } = toCallFailure(error);
    attempt.failure = { kind, message, status: detail.status };
    throw error;
  } finally {
    attempt.endMs = performance.now();
  }
}

async function sendCall(session: Session, call: GeneratedCall, attempt: AttemptLog, policy: RetryPolicy) {
  const resumptionsBefore = session.diagnostics.resumptions;
  const response = session.request(call.request, {
    timeoutMs: policy.timeoutMs,
    onProgress(params, pending) {
      policy.onEvent?.();
      if (attempt.events.length >= MAX_LOGGED_EVENTS) return;
      const atMs = pending.receivedAtMs;
      const serverDelayMs = computeEventDelayMs(params, pending);
      const delayMs = Number.isNaN(serverDelayMs) ? atMs - pending.sentAtMs : serverDelayMs;
      attempt.events.push({ progress: params.progress, atMs, delayMs });
    },
  });
  const result = await response.finally(() => {
    attempt.resumptions = session.diagnostics.resumptions - resumptionsBefore;
  });
  const failure = call.check(result, call.unique);
  if (failure) throw failure;
}
