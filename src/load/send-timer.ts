import type { PreciseTimer } from './precise-timer.ts';

/** With these, about 1% of the busy periods exceed the bound. */
const BOUND = { maxGrowth: 2, decay: 0.993, initialMs: 1, minMs: 0.01 };
/** The shortest delay of Node's timers. */
const RECHECK_MS = 1;

/**
 * Wakes an open loop for its next call. Waiting is cheapest with no call in flight, so if the response is expected
 * before that call is due, the wait starts only once it has arrived.
 */
export class SendTimer {
  readonly #timer: PreciseTimer;
  readonly #sendDueCalls: () => void;
  readonly #isOnlyLoad: () => boolean;
  /** How long calls are expected to stay in flight, at most. */
  #busyBoundMs = BOUND.initialMs;
  #busySinceMs: number | undefined;
  #recheck: NodeJS.Timeout | undefined;

  /** `isOnlyLoad`: no other load runs in this process, so blocking the event loop delays none. */
  constructor(timer: PreciseTimer, sendDueCalls: () => void, isOnlyLoad: () => boolean) {
    this.#timer = timer;
    this.#sendDueCalls = sendDueCalls;
    this.#isOnlyLoad = isOnlyLoad;
  }

  onSend(atMs: number): void {
    this.#busySinceMs ??= atMs;
  }

  /** No call is in flight any more. */
  onIdle(atMs: number): void {
    const busyMs = atMs - (this.#busySinceMs ?? atMs);
    const boundMs = this.#busyBoundMs;
    this.#busyBoundMs =
      busyMs > boundMs
        ? Math.min(busyMs, BOUND.maxGrowth * boundMs)
        : Math.max(BOUND.decay * boundMs, BOUND.minMs);
    this.#busySinceMs = undefined;
    if (!this.#recheck) return;
    clearTimeout(this.#recheck);
    this.#recheck = undefined;
    // Not at once: the rest of the read may still have to free the connection.
    setImmediate(this.#sendDueCalls);
  }

  waitUntil(dueAtMs: number, nowMs: number): void {
    const isOnlyLoad = this.#isOnlyLoad();
    const idleAtMs = (this.#busySinceMs ?? Number.NaN) + this.#busyBoundMs;
    // If the response is late, the recheck must still come before the next call is due, or that would be late too.
    const hasTimeToRecheck = dueAtMs - nowMs >= 2 * RECHECK_MS;
    if (isOnlyLoad && hasTimeToRecheck && nowMs < idleAtMs && idleAtMs < nowMs + RECHECK_MS) {
      this.#recheck = setTimeout(this.#onRecheck, RECHECK_MS);
    } else this.#timer(dueAtMs - nowMs, this.#sendDueCalls, isOnlyLoad && this.#busySinceMs === undefined);
  }

  readonly #onRecheck = () => {
    this.#recheck = undefined;
    this.#sendDueCalls();
  };
}
