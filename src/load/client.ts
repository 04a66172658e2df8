import { setTimeout as sleep } from 'node:timers/promises';
import { hasCommand, MODERN_REVISION } from '../client/endpoint.ts';
import type { CallFailure } from '../client/failure.ts';
import { createRequest } from '../client/request.ts';
import { Session } from '../client/session.ts';
import type { Shard } from './shard.ts';
import type { SessionSettings } from './workload/schema.ts';
import { runSetup, runTeardown } from './workload/session-steps.ts';

/** The notification stream is optional, so a proxy that buffers its headers must not delay the calls for longer. */
const STREAM_OPEN_TIMEOUT_MS = 1000;

export function waitForStreams(streams: Promise<unknown>[]): Promise<unknown> {
  return Promise.race([Promise.all(streams), sleep(STREAM_OPEN_TIMEOUT_MS, undefined, { ref: false })]);
}

/** A modern session has no handshake; `discover` shows that its server is up before any call is timed. */
export async function openSession(shard: Shard, signal: AbortSignal, discover = true): Promise<Session> {
  const session = await Session.open(shard.endpoint, {
    ...shard,
    answers: shard.workload.session?.answers,
    resourceUri: shard.workload.fanOut?.uri,
    signal,
  });
  if (discover && session.protocol === MODERN_REVISION) {
    const options = { timeoutMs: shard.startTimeoutMs };
    await session.request(createRequest('server/discover'), options).catch(async (failure) => {
      await session.close();
      throw failure;
    });
  }
  return session;
}

/** Runs the workload's `setup`, and closes `session` if that fails. */
export async function prepareSession(session: Session, { workload, seed, partition }: Shard): Promise<void> {
  if (workload.session) await runSetup(session, workload.session, seed, partition);
}

/** One simulated host: a session, replaced whenever the workload's `callsPerSession` is reached. */
export class Client {
  session: Session;
  /** After a 429 the client sends nothing until then. */
  pausedUntilMs = 0;
  /** When the client began to open its session, until the first response on it has been timed. */
  openingSinceMs: number | undefined;
  /** 0 until a call has succeeded. */
  lastSuccessAtMs = 0;
  /** A call got no response since the last liveness probe. */
  missedResponse = false;
  /** The first of any session of this client. */
  teardownFailure: CallFailure | undefined;
  readonly #signal: AbortSignal;
  #callsOnSession = 0;
  #inFlight = 0;
  #renewal: Promise<void> | undefined;
  #onIdle: (() => void) | undefined;

  constructor(session: Session, signal: AbortSignal) {
    this.session = session;
    this.#signal = signal;
  }

  /** Reserves the session for one call. Returns false if it must be renewed first. */
  acquire(callsPerSession: number | undefined): boolean {
    if (callsPerSession !== undefined && this.#callsOnSession++ >= callsPerSession) return false;
    this.#inFlight++;
    return true;
  }

  release(): void {
    if (--this.#inFlight === 0) this.#onIdle?.();
  }

  renew(shard: Shard): Promise<void> {
    this.#renewal ??= this.#replaceSession(shard).finally(() => {
      this.#renewal = undefined;
    });
    return this.#renewal;
  }

  /** Runs the `teardown` of the current session, once any renewal has ended. */
  async tearDown(settings: SessionSettings | undefined): Promise<void> {
    if (!settings?.teardown) return;
    await this.#renewal?.catch(() => {});
    await this.#tearDownSession(settings);
  }

  async #tearDownSession(settings: SessionSettings): Promise<void> {
    await runTeardown(this.session, settings).catch((failure) => {
      this.teardownFailure ??= failure;
    });
  }

  async close(): Promise<void> {
    await this.#renewal?.catch(() => {});
    await this.session.close();
  }

  async #replaceSession(shard: Shard): Promise<void> {
    if (this.#inFlight > 0) {
      await new Promise<void>((resolve) => {
        this.#onIdle = resolve;
      });
    }
    const settings = shard.workload.session;
    if (settings) await this.#tearDownSession(settings);
    await this.session.close({ abandon: shard.abandonSessions });
    this.openingSinceMs = performance.now();
    const startsProcess = hasCommand(shard.endpoint);
    // A new session waits for a server to start only if it starts a process.
    const startTimeoutMs = startsProcess ? shard.startTimeoutMs : shard.timeoutMs;
    this.session = await openSession({ ...shard, startTimeoutMs }, this.#signal, startsProcess);
    // A host sends its first call without waiting for the stream. A modern session needs none to make calls.
    if (shard.minimizeIdleConnections) await waitForStreams([this.session.listen()]);
    else if (this.session.protocol !== MODERN_REVISION) void this.session.listen();
    if (settings) {
      const setupStartMs = performance.now();
      // The server may send its requests on that stream.
      if (settings.answers && this.session.protocol !== MODERN_REVISION)
        await waitForStreams([this.session.listen()]);
      await prepareSession(this.session, shard);
      if (this.openingSinceMs !== undefined) this.openingSinceMs += performance.now() - setupStartMs;
    }
    this.#callsOnSession = 0;
  }
}
