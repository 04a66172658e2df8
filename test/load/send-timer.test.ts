import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { afterEach, expect, test, vi } from 'vitest';
import { createPreciseTimer } from '../../src/load/precise-timer.ts';
import { SendTimer } from '../../src/load/send-timer.ts';

afterEach(() => vi.restoreAllMocks());

/** A timer that has seen 1,000 calls of `latencyMs`, and has just sent another at time 0. */
function createSendTimer(latencyMs, isOnlyLoad = true) {
  const [timer, sendDueCalls] = [vi.fn(), vi.fn()];
  const sendTimer = new SendTimer(timer, sendDueCalls, () => isOnlyLoad);
  for (let index = 0; index < 1000; index++) {
    sendTimer.onSend(0);
    sendTimer.onIdle(latencyMs);
  }
  sendTimer.onSend(0);
  return { sendTimer, timer, sendDueCalls };
}

test("after a fast server's response, the loop may block until the next call", async () => {
  const { sendTimer, timer, sendDueCalls } = createSendTimer(0.1);
  sendTimer.waitUntil(2, 0);
  expect(timer).not.toHaveBeenCalled();
  sendTimer.onIdle(0.1);
  await sleep(20);
  expect(sendDueCalls).toHaveBeenCalledOnce();
  sendTimer.waitUntil(2, 0.5);
  expect(timer.mock.calls).toEqual([[1.5, sendDueCalls, true]]);
});

test('a response that never comes holds back no call', async () => {
  const { sendTimer, timer, sendDueCalls } = createSendTimer(0.1);
  sendTimer.waitUntil(3, 0);
  await vi.waitFor(() => expect(sendDueCalls).toHaveBeenCalledOnce());
  sendTimer.waitUntil(3, 1);
  expect(timer.mock.calls).toEqual([[2, sendDueCalls, false]]);
});

test.each([
  ['the server is slow', 5, 20, true],
  ['the next call is due before the response', 0.5, 0.4, true],
  ['a late response would make the next call late', 0.1, 0.8, true],
  ['another load is running', 0.1, 2, false],
])('the wait starts at once and serves I/O if %s', (_, latencyMs, dueAtMs, isOnlyLoad) => {
  const { sendTimer, timer, sendDueCalls } = createSendTimer(latencyMs, isOnlyLoad);
  sendTimer.waitUntil(dueAtMs, 0);
  expect(timer.mock.calls).toEqual([[dueAtMs, sendDueCalls, false]]);
});

test('a wait that may block does not use the thread, and ends before the call is due', async () => {
  const timer = await createPreciseTimer(0);
  const postMessage = vi.spyOn(Worker.prototype, 'postMessage');
  const wait = vi.spyOn(Atomics, 'wait');
  vi.spyOn(performance, 'now').mockReturnValue(0);
  const callback = vi.fn();
  timer(3, callback, true);
  await setImmediate();
  expect([callback.mock.calls.length, postMessage.mock.calls.length]).toEqual([1, 0]);
  expect(wait.mock.calls[0][3]).toBeCloseTo(2.9);
});
