// Node's timers are up to a millisecond late, twice for each round trip, so a thread sleeps instead. Unlike the load
// generator's precise timer, it can be given an earlier deadline while it sleeps.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import TinyQueue from 'tinyqueue';
import { ENTRY_POINTS } from '../../common/entry-points.ts';

/** The thread's wake-up and its message can take this long, so the last part of a wait polls. */
const WAKE_UP_MS = 0.5;

interface Task {
  dueAtMs: number;
  sequence: number;
  run(): void;
}

export interface DeadlineQueue extends AsyncDisposable {
  /** Runs `run` no earlier than `dueAtMs`, on the clock of `performance.now()`. Equal deadlines keep their order. */
  schedule(dueAtMs: number, run: () => void): void;
}

export async function createDeadlineQueue(): Promise<DeadlineQueue> {
  const wakeAtNs = new BigInt64Array(new SharedArrayBuffer(8));
  const thread = new Worker(ENTRY_POINTS.deadlineThread, { workerData: wakeAtNs });
  await once(thread, 'message');
  const tasks = new TinyQueue<Task>([], (a, b) => a.dueAtMs - b.dueAtMs || a.sequence - b.sequence);
  let taskCount = 0;
  /** `runDueTasks` is running or about to. */
  let isPolling = false;

  function runDueTasks(): void {
    isPolling = true;
    // Only what is due now, so that sockets are read, and their chunks stamped, between two batches.
    const nowMs = performance.now();
    while (Number(tasks.peek()?.dueAtMs) <= nowMs) tasks.pop()?.run();
    isPolling = false;
    armWakeUp();
  }

  function armWakeUp(): void {
    const next = tasks.peek();
    if (!next || isPolling) return;
    const sleepMs = next.dueAtMs - performance.now() - WAKE_UP_MS;
    isPolling = sleepMs <= 0;
    if (isPolling) return void setImmediate(runDueTasks);
    Atomics.store(wakeAtNs, 0, process.hrtime.bigint() + BigInt(Math.ceil(sleepMs * 1e6)));
    Atomics.notify(wakeAtNs, 0);
  }

  thread.on('message', armWakeUp);
  return {
    schedule(dueAtMs, run) {
      const task = { dueAtMs, sequence: taskCount++, run };
      tasks.push(task);
      if (tasks.peek() === task) armWakeUp();
    },
    [Symbol.asyncDispose]: () => thread[Symbol.asyncDispose](),
  };
}
