import { once } from 'node:events';
import { performance } from 'node:perf_hooks';
import { Worker } from 'node:worker_threads';
import { ENTRY_POINTS } from '../common/entry-points.ts';

/**
 * May call `callback` slightly before `delayMs` has elapsed, so the caller checks the time and calls again.
 * `mayBlock` says that no I/O is expected, so that the event loop may stop for up to 4 ms.
 */
export type PreciseTimer = (delayMs: number, callback: () => void, mayBlock?: boolean) => void;

/** Node's timers can be this late. */
const TIMER_SLACK_MS = 3;
/** The thread's wake-up and its message can be this late. */
const THREAD_SLACK_MS = 0.25;

/** A blocking wait ends early by a margin that follows this quantile of its overrun, and polling does the rest. */
const MARGIN = { quantile: 0.8, stepMs: 0.004, initialMs: 0.1 };

/** Windows ends every timed wait, of a timer or a thread, at the next tick of a 64 Hz clock. */
const CLOCK_TICK_MS = process.platform === 'win32' ? 1000 / 64 : 0;

/**
 * A timer, then a sleeping thread, then polling that still serves I/O: precise without busy-waiting.
 * A wait can overrun by `clockTickMs`, so polling starts that much earlier.
 */
export async function createPreciseTimer(clockTickMs = CLOCK_TICK_MS): Promise<PreciseTimer> {
  const thread = new Worker(ENTRY_POINTS.timerThread);
  await once(thread, 'message');
  const waiting: (() => void)[] = [];
  thread.on('message', () => waiting.shift()?.());
  thread.unref();
  const neverNotified = new Int32Array(new SharedArrayBuffer(4));
  let marginMs = MARGIN.initialMs;
  // Costs one wake-up, where the thread costs three.
  const blockUntil = (atMs: number, callback: () => void) => {
    const sleepMs = atMs - marginMs - performance.now();
    if (sleepMs > 0) {
      Atomics.wait(neverNotified, 0, 0, sleepMs);
      const stepMs = MARGIN.stepMs * (performance.now() > atMs ? MARGIN.quantile : MARGIN.quantile - 1);
      marginMs = Math.min(marginMs + stepMs, THREAD_SLACK_MS);
    }
    callback();
  };
  return (dueInMs, callback, mayBlock) => {
    const delayMs = dueInMs - clockTickMs;
    if (delayMs > TIMER_SLACK_MS + 1) setTimeout(callback, delayMs - TIMER_SLACK_MS);
    else if (mayBlock && delayMs > marginMs) setImmediate(blockUntil, performance.now() + delayMs, callback);
    else if (delayMs <= THREAD_SLACK_MS * 1.25) setImmediate(callback);
    else {
      waiting.push(callback);
      thread.postMessage(process.hrtime.bigint() + BigInt(Math.round((delayMs - THREAD_SLACK_MS) * 1e6)));
    }
  };
}
