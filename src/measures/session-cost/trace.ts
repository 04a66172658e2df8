// Times each step of one host's session, from no connection to a first result, and then to two later results.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { MODERN_REVISION, type Revision } from '../../client/endpoint.ts';
import { CallFailure } from '../../client/failure.ts';
import { listAllItems } from '../../client/list.ts';
import { Session } from '../../client/session.ts';
import { getTransport } from '../../client/transports/definitions.ts';
import { type NetworkLink, NO_DELAY } from '../../proxy/network/emulator.ts';
import type { NetworkProfile } from '../../targets/target.ts';
import type { SESSION_STEPS } from './definition.ts';

export type StepName = (typeof SESSION_STEPS)[number] | 'idle' | 'recovery';

export interface TracedStep {
  elapsedMs: number;
  /** Set if the step opened a connection: the part of `elapsedMs` until its TLS handshake had ended, or else 0. */
  securedAfterMs?: number;
}

export type Trace = Map<StepName, TracedStep>;

export interface TraceOptions {
  link: NetworkLink;
  protocol: Revision;
  listsTools: boolean;
  sendCall(session: Session): Promise<unknown>;
  timeoutMs: number;
  signal: AbortSignal;
}

/**
 * The untimed pause between steps. An event stream ends just after its result, and a request sent in between would
 * open another connection, by chance. The pause is too short for a response to a background request.
 */
const STEP_GAP = { rttRatio: 1 / 3, minMs: 2, maxMs: 25 };

/** Nothing else in this process may open a socket meanwhile. */
class StepTimer implements Disposable {
  readonly trace: Trace = new Map();
  readonly #gapMs: number;
  #startMs = 0;
  #securedAfterMs: number | undefined;
  readonly #onSocket = (message: unknown) => {
    const startMs = this.#startMs;
    this.#securedAfterMs ??= 0;
    (message as { socket: Socket }).socket.once('secureConnect', () => {
      if (startMs === this.#startMs) this.#securedAfterMs = performance.now() - startMs;
    });
  };

  constructor(rttMs: number) {
    this.#gapMs = Math.min(STEP_GAP.maxMs, Math.max(STEP_GAP.minMs, STEP_GAP.rttRatio * rttMs));
    subscribe('net.client.socket', this.#onSocket);
  }

  async startStep(): Promise<void> {
    await sleep(this.#gapMs);
    this.#securedAfterMs = undefined;
    this.#startMs = performance.now();
  }

  /** Steps with the same name add up. */
  endStep(name: StepName): void {
    const elapsedMs = performance.now() - this.#startMs + (this.trace.get(name)?.elapsedMs ?? 0);
    this.trace.set(name, { elapsedMs, securedAfterMs: this.#securedAfterMs });
  }

  async timeStep<T>(name: StepName, action: () => Promise<T>): Promise<T> {
    await this.startStep();
    return action().finally(() => this.endStep(name));
  }

  [Symbol.dispose](): void {
    unsubscribe('net.client.socket', this.#onSocket);
  }
}

/** Rejects with a `CallFailure` if any request fails. */
export async function traceSession(options: TraceOptions, profile: NetworkProfile): Promise<Trace> {
  const { link, protocol, sendCall, timeoutMs, signal } = options;
  const { endpoint } = link;
  using timer = new StepTimer(profile.rttMs);
  await using sessions = new AsyncDisposableStack();
  await link.setProfile(profile);

  /** With `stepName`, all of the handshake counts as that step. */
  async function openSession(stepName?: StepName): Promise<Session> {
    await timer.startStep();
    const opened = await Session.open(endpoint, { timeoutMs, signal, handshake: false });
    sessions.defer(() => opened.close());
    if (getTransport(endpoint).streamIsSession) timer.endStep(stepName ?? 'endpoint event');
    if (protocol === MODERN_REVISION) return opened;
    await timer.startStep();
    await opened.initializeSession(protocol, () => {
      timer.endStep(stepName ?? 'initialize');
      return timer.startStep();
    });
    timer.endStep(stepName ?? 'initialized');
    // A host opens the notification stream without waiting for it. With a listener, it is not reopened after the cut.
    void opened.listen(() => {});
    return opened;
  }

  const session = await openSession();
  if (options.listsTools) await timer.timeStep('tools/list', () => listAllItems(session, 'tools/list'));
  await timer.timeStep('call', () => sendCall(session));

  // As after the idle timeout of a load balancer: every connection without an open stream is closed.
  await timer.startStep();
  const hasStream =
    getTransport(endpoint).streamIsSession || session.diagnostics.notificationStream === 'open';
  if (endpoint.http2 && !hasStream) await link.cutConnections();
  else session.closeIdleConnections();
  await timer.timeStep('idle', () => sendCall(session));

  await link.cutConnections();
  await timer
    .timeStep('recovery', () => sendCall(session))
    .catch(async (failure) => {
      if (!(session.ended || (failure instanceof CallFailure && failure.kind === 'session-lost')))
        throw failure;
      const renewed = await openSession('recovery');
      await timer.timeStep('recovery', () => sendCall(renewed));
    });
  await link.setProfile(NO_DELAY);
  return timer.trace;
}
