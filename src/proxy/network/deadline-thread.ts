// Posts a message at the time in `wakeAtNs`, which the parent may change at any moment. 0 means no deadline.
import { parentPort, workerData } from 'node:worker_threads';

const wakeAtNs: BigInt64Array = workerData;

parentPort?.postMessage(0);
for (;;) {
  const deadlineNs = Atomics.load(wakeAtNs, 0);
  const timeoutMs = deadlineNs ? Number(deadlineNs - process.hrtime.bigint()) / 1e6 : undefined;
  if (Atomics.wait(wakeAtNs, 0, deadlineNs, timeoutMs) !== 'timed-out') continue;
  Atomics.compareExchange(wakeAtNs, 0, deadlineNs, 0n);
  parentPort?.postMessage(0);
}
