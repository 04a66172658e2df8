import { performance } from 'node:perf_hooks';
import { CallFailure } from '../client/failure.ts';
import { Attempt, type AttemptListener, type ShardState } from './attempt.ts';
import { type CallTiming, hasGrowingBacklog } from './backlog.ts';
import type { Client } from './client.ts';
import type { RunningLoop } from './closed-loop.ts';
import type { PreciseTimer } from './precise-timer.ts';
import { countCalls, generateSchedule } from './schedule.ts';
import { SendTimer } from './send-timer.ts';

const DEFAULT_MAX_IN_FLIGHT = 8192;
/** A late loop yields after this many calls, so that its own backlog does not delay reading responses. */
const MAX_BURST = 32;
/** Calls whose timing is kept, evenly spaced over the step, to detect a growing backlog. */
const MAX_TIMING_SAMPLES = 1024;

/** Sends each call when it is due, regardless of the outcomes of earlier calls. */
export function startOpenLoop(
  state: ShardState,
  clients: Client[],
  rate: number,
  timer: PreciseTimer,
  isOnlyLoad: () => boolean,
): RunningLoop {
  const { shard } = state;
  const { durationMs, seed, partition, maxInFlight = DEFAULT_MAX_IN_FLIGHT } = shard;
  const inFlightLimitFailure = new CallFailure('shed', `${maxInFlight} calls were in flight already`);
  const pauseFailure = new CallFailure('shed', 'not sent within the Retry-After delay of HTTP 429');
  const startMs = performance.now();

  // Every driver iterates over the same schedule, and sends the calls assigned to its clients.
  const dueTimes = generateSchedule(rate, durationMs, seed, shard.rampFrom);
  let callIndex = 0;
  const takeNextCall = () => {
    for (let due = dueTimes.next(); !due.done; due = dueTimes.next()) {
      const number = callIndex++ % shard.clients;
      const client =
        number % partition.count === partition.index && clients[Math.floor(number / partition.count)];
      if (client) return { client, dueAtMs: startMs + due.value };
    }
    return undefined;
  };

  let next = takeNextCall();
  let inFlight = 0;
  let ok = 0;
  let firstSuccessMs = startMs;
  let lastSuccessMs = startMs;
  const { promise: done, resolve } = Promise.withResolvers<void>();
  const finishIfDrained = () => {
    if (!next && inFlight === 0) setTimeout(resolve, Math.max(0, startMs + durationMs - performance.now()));
  };
  const listener: AttemptListener = {
    onDone(succeeded, atMs) {
      if (--inFlight === 0) sendTimer.onIdle(atMs);
      if (succeeded) {
        if (ok++ === 0) firstSuccessMs = atMs;
        lastSuccessMs = atMs;
      }
      finishIfDrained();
    },
  };
  const timings: CallTiming[] = [];
  const sampleInterval = Math.ceil(countCalls(rate, durationMs) / MAX_TIMING_SAMPLES);
  let sentCount = 0;
  const createSamplingListener = (dueAtMs: number): AttemptListener => ({
    onDone(succeeded, doneAtMs) {
      if (succeeded) timings.push({ dueAtMs, doneAtMs });
      listener.onDone(succeeded, doneAtMs);
    },
  });
  const sendDueCalls = () => {
    for (let burst = 0; next && !state.halted; burst++) {
      const nowMs = performance.now();
      const { client, dueAtMs } = next;
      if (dueAtMs > nowMs || burst === MAX_BURST) return sendTimer.waitUntil(dueAtMs, nowMs);
      sendTimer.onSend(nowMs);
      const isSampled = sentCount++ % sampleInterval === 0;
      const attemptListener = isSampled ? createSamplingListener(dueAtMs) : listener;
      const attempt = new Attempt(state, client, attemptListener, dueAtMs);
      const generatedAtMs = performance.now();
      next = takeNextCall();
      if (++inFlight > maxInFlight) attempt.fail(inFlightLimitFailure);
      else if (client.pausedUntilMs > nowMs) attempt.fail(pauseFailure);
      else attempt.start();
      attempt.recordLag(generatedAtMs);
    }
  };
  const sendTimer = new SendTimer(timer, sendDueCalls, isOnlyLoad);
  finishIfDrained();
  sendDueCalls();
  // Responses always lag their requests, so time past the end of the step counts only while a backlog drains.
  const getSpanMs = () => {
    const loadMs = Math.min(durationMs, state.endedEarlyAtMs ?? durationMs);
    return Math.max(
      hasGrowingBacklog(timings, loadMs) ? lastSuccessMs - firstSuccessMs : 0,
      Math.min(loadMs, performance.now() - startMs),
    );
  };
  return {
    done,
    getRate: () => (ok * 1000) / getSpanMs(),
    getResponseSpanMs: () => lastSuccessMs - firstSuccessMs,
  };
}
