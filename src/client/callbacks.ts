// Answers what a server asks of its client: elicitation, sampling and roots.
import { performance } from 'node:perf_hooks';
import { type JsonObject, toObject } from '../common/json.ts';
import type { CallFailure } from './failure.ts';
import type { Call } from './transport.ts';

/** Plain data. A capability is declared only if it has an answer. */
export interface Answers {
  /** The content of an accepted form. */
  elicit?: JsonObject;
  /** The text of the model's message. */
  sample?: string;
  /** URIs. */
  roots?: string[];
  /** Before an answer to an elicitation or a sampling request, for the time that a user or a model would take. */
  delayMs?: number;
}

/** By the key of `Answers`, which is also the name of the flag. */
const CALLBACKS = {
  elicit: { method: 'elicitation/create', capability: 'elicitation' },
  sample: { method: 'sampling/createMessage', capability: 'sampling' },
  roots: { method: 'roots/list', capability: 'roots' },
} as const;
export type CallbackName = keyof typeof CALLBACKS;
const CALLBACK_NAMES = Object.keys(CALLBACKS) as CallbackName[];

/** The round trips of one call, as in the official client. */
export const MAX_CONTINUATIONS = 10;
/** How the SDKs report, as a tool error, that the client did not declare a capability. */
const CAPABILITY_ERROR = /\b(?:not|n't|no) (?:support|declare|advertise)|unsupported|capabilit/i;

export function buildCapabilities(answers: Answers = {}): JsonObject {
  const names = CALLBACK_NAMES.filter((name) => answers[name] !== undefined);
  return Object.fromEntries(names.map((name) => [CALLBACKS[name].capability, {}]));
}

export function findCallback(method: unknown): CallbackName | undefined {
  return CALLBACK_NAMES.find((name) => CALLBACKS[name].method === method);
}

/** Undefined if `answers` has none for `method`. */
export function buildAnswer({ elicit, sample, roots }: Answers, method: unknown): JsonObject | undefined {
  const name = findCallback(method);
  if (name === 'elicit') return elicit && { action: 'accept', content: elicit };
  if (name === 'roots') return roots && { roots: roots.map((uri) => ({ uri })) };
  if (name !== 'sample' || sample === undefined) return undefined;
  return {
    role: 'assistant',
    content: { type: 'text', text: sample },
    model: 'mcp-transport-bench',
    stopReason: 'endTurn',
  };
}

function getAnswerDelayMs({ delayMs = 0 }: Answers, method: unknown): number {
  return method === CALLBACKS.roots.method ? 0 : delayMs;
}

/** For the `inputRequests` of revision 2026-07-28. Undefined if any of them has no answer. */
export function buildInputResponses(answers: Answers, inputRequests: unknown) {
  const methods = Object.entries(toObject(inputRequests)).map(
    ([key, request]) => [key, toObject(request).method] as const,
  );
  const entries = methods.map(([key, method]) => [key, buildAnswer(answers, method)] as const);
  if (entries.some(([, answer]) => !answer)) return undefined;
  return {
    inputResponses: entries.length > 0 ? Object.fromEntries(entries) : undefined,
    delayMs: Math.max(0, ...methods.map(([, method]) => getAnswerDelayMs(answers, method))),
  };
}

/** The callback that a call failed for lack of, if `failure` shows one. */
export function findMissingAnswer(
  answers: Answers,
  { message, detail }: CallFailure,
): CallbackName | undefined {
  const requests = Object.values(toObject(toObject(detail.data).inputRequests));
  return CALLBACK_NAMES.filter((name) => answers[name] === undefined).find((name) => {
    const { method, capability } = CALLBACKS[name];
    if (requests.some((request) => toObject(request).method === method)) return true;
    return CAPABILITY_ERROR.test(message) && message.toLowerCase().includes(capability);
  });
}

/**
 * Before 2026-07-28, charges the delay of each answer to the call that asked for it, which leaves it out of its latency.
 * A request on a shared stream does not name its call. If several are pending, the delay goes to one that spans it and
 * that asked in the preflight. All delays have the same length, so it does not matter to which.
 */
export class AnswerDelays {
  #unclaimed: { startMs: number; endMs: number }[] = [];
  /** By call, the end of its latest delay. Concurrent requests of one call wait together. */
  readonly #lastEndsMs = new WeakMap<Call, number>();
  readonly #extendedCalls = new WeakSet<Call>();

  /** `calls` are those that may have asked. */
  delayAnswer(calls: Call[], delayMs: number, sendAnswer: () => void): void {
    const startMs = performance.now();
    const owner = calls.length === 1 ? calls[0] : undefined;
    if (owner && ++owner.answerCount <= MAX_CONTINUATIONS) owner.deadlineMs += delayMs;
    if (delayMs === 0) return void sendAnswer();
    for (const call of owner ? [] : calls) {
      if (!this.#extendedCalls.has(call)) call.deadlineMs += delayMs * (call.request.answerCount ?? 0);
      this.#extendedCalls.add(call);
    }
    const oldestSentAtMs = calls.reduce((min, { sentAtMs }) => Math.min(min, sentAtMs), startMs);
    if (!owner) this.#unclaimed = this.#unclaimed.filter((delay) => delay.startMs >= oldestSentAtMs);
    setTimeout(() => {
      const delay = { startMs, endMs: performance.now() };
      if (owner) this.#excludeDelay(owner, delay);
      else this.#unclaimed.push(delay);
      sendAnswer();
    }, delayMs);
  }

  /** Once `call` has its result. */
  claimDelays(call: Call): void {
    while (call.answerCount < (call.request.answerCount ?? 0)) {
      const index = this.#unclaimed.findIndex(({ startMs }) => startMs >= call.sentAtMs);
      const [delay] = index < 0 ? [] : this.#unclaimed.splice(index, 1);
      if (!delay) return;
      call.answerCount++;
      this.#excludeDelay(call, delay);
    }
  }

  #excludeDelay(call: Call, { startMs, endMs }: { startMs: number; endMs: number }): void {
    call.excludedMs += Math.max(0, endMs - Math.max(startMs, this.#lastEndsMs.get(call) ?? 0));
    this.#lastEndsMs.set(call, endMs);
  }
}
