// A tool call that runs as a task: in the core of revision 2025-11-25, and by the tasks extension from 2026-07-28 on.
import { performance } from 'node:perf_hooks';
import { isObject, type JsonObject, toObject } from '../common/json.ts';
import { buildInputResponses, MAX_CONTINUATIONS } from './callbacks.ts';
import { MODERN_REVISION } from './endpoint.ts';
import { CallFailure, nameFailedRequest, truncateText } from './failure.ts';
import { createRpcFailure } from './message.ts';
import { appendMembers, createRequest, type Request } from './request.ts';
import { createInputFailure, findResultFailure } from './result.ts';
import type { Session } from './session.ts';
import type { Call, CallListener } from './transport.ts';

/** If the server suggests none, as in the official client. */
const DEFAULT_POLL_INTERVAL_MS = 1000;
const MIN_POLL_INTERVAL_MS = 1;
/** Lets a server keep a task a little beyond the last request for it. */
const TTL_MARGIN_MS = 10_000;

export function isTaskHandle(result: JsonObject): boolean {
  return result.resultType === 'task' || isObject(result.task);
}

/** Like `Session.send`. `caller` receives the result of the task, and `timeoutMs` covers all of its requests. */
export function sendTaskCall(
  session: Session,
  request: Request,
  caller: CallListener,
  timeoutMs: number,
): Call {
  const isModern = session.protocol === MODERN_REVISION;
  const task = isModern ? undefined : { ttl: Math.ceil(timeoutMs) + TTL_MARGIN_MS };
  const members = appendMembers(request.members, { task });
  const listener: CallListener = {
    onProgress: (progress, call) => caller.onProgress?.(progress, call),
    onFailure: (failure, call) => caller.onFailure(failure, call),
    onResult(result, call) {
      // A server may also answer at once.
      if (!isTaskHandle(result)) return caller.onResult(result, call);
      const handle = isModern ? result : toObject(result.task);
      new TaskPoller(session, call, handle.taskId, request.task?.pollIntervalMs).waitForResult(handle).then(
        (taskResult) => caller.onResult(taskResult, call),
        (failure) => caller.onFailure(failure, call),
      );
    },
  };
  return session.send({ ...request, members, task: undefined, isPartOfTask: true }, listener, timeoutMs);
}

class TaskPoller {
  readonly #session: Session;
  /** The call that created the task. Its times come to cover the whole task. */
  readonly #call: Call;
  readonly #taskId: unknown;
  readonly #pollIntervalMs: number | undefined;
  readonly #answeredKeys = new Set<string>();

  constructor(session: Session, call: Call, taskId: unknown, pollIntervalMs: number | undefined) {
    this.#session = session;
    this.#call = call;
    this.#taskId = taskId;
    this.#pollIntervalMs = pollIntervalMs;
  }

  async waitForResult(handle: JsonObject): Promise<JsonObject> {
    const call = this.#call;
    if (typeof this.#taskId !== 'string')
      throw new CallFailure('malformed', `the task has no taskId: ${truncateText(JSON.stringify(handle))}`);
    const stats = { acceptMs: call.receivedAtMs - call.writtenAtMs - call.excludedMs, pollCount: 0 };
    call.taskStats = stats;
    let state = handle;
    try {
      for (;;) {
        if (state.status === 'working') await this.#waitForNextPoll(state);
        else {
          const result = await this.#handleState(state, state === handle);
          if (result) return result;
        }
        stats.pollCount++;
        state = await this.#sendRequest('tasks/get');
      }
    } catch (failure) {
      // An abandoned task would load the server during later calls.
      if (state.status === 'working' || state.status === 'input_required')
        this.#session.request(this.#createRequest('tasks/cancel')).catch(() => {});
      throw failure;
    }
  }

  /** Returns undefined if the task must be polled again. */
  async #handleState(state: JsonObject, isHandle: boolean): Promise<JsonObject | undefined> {
    const { status, statusMessage, result, error } = state;
    const createStatusFailure = () => {
      const reason = typeof statusMessage === 'string' ? `: ${truncateText(statusMessage)}` : '';
      return new CallFailure(
        'tool-error',
        `the task ended with the status ${truncateText(String(status))}${reason}`,
      );
    };
    if (!['completed', 'failed', 'input_required'].includes(status as string)) throw createStatusFailure();
    if (this.#session.protocol !== MODERN_REVISION) {
      // It blocks until the task has ended, and carries the server's requests meanwhile.
      const payload = await this.#sendRequest('tasks/result');
      if (status === 'failed') throw createStatusFailure();
      return checkToolResult(payload);
    }
    // Only the response to a poll has the result, the error or the requests.
    if (isHandle) return undefined;
    if (status === 'failed') throw error ? createRpcFailure(error) : createStatusFailure();
    if (status === 'completed') return checkToolResult(result);
    await this.#answerRequests(state);
    return undefined;
  }

  async #answerRequests(state: JsonObject): Promise<void> {
    const call = this.#call;
    const open = Object.entries(toObject(state.inputRequests)).filter(
      ([key]) => !this.#answeredKeys.has(key),
    );
    if (open.length === 0) return this.#waitForNextPoll(state);
    const responses = buildInputResponses(this.#session.answers, Object.fromEntries(open));
    if (!responses || ++call.answerCount > MAX_CONTINUATIONS) throw createInputFailure(state);
    for (const [key] of open) this.#answeredKeys.add(key);
    const { inputResponses, delayMs } = responses;
    if (delayMs > 0) {
      const startMs = performance.now();
      await this.#session.pause(delayMs);
      this.#excludeTime(performance.now() - startMs);
    }
    await this.#sendRequest('tasks/update', { inputResponses });
  }

  async #waitForNextPoll({ pollIntervalMs, pollInterval = pollIntervalMs }: JsonObject): Promise<void> {
    const suggestedMs = typeof pollInterval === 'number' ? pollInterval : DEFAULT_POLL_INTERVAL_MS;
    const intervalMs = Math.max(MIN_POLL_INTERVAL_MS, this.#pollIntervalMs ?? suggestedMs);
    const { deadlineMs, sentAtMs } = this.#call;
    const remainingMs = deadlineMs - performance.now();
    await this.#session.pause(Math.max(0, Math.min(intervalMs, remainingMs)));
    if (remainingMs > intervalMs) return;
    const message = `the task had not completed within ${Math.round(deadlineMs - sentAtMs)} ms, polled every ${intervalMs} ms`;
    throw new CallFailure('timeout', message);
  }

  #excludeTime(timeMs: number): void {
    this.#call.excludedMs += timeMs;
    this.#call.deadlineMs += timeMs;
  }

  #createRequest(method: string, params?: JsonObject): Request {
    return { ...createRequest(method, { taskId: this.#taskId, ...params }), isPartOfTask: true };
  }

  #sendRequest(method: string, params?: JsonObject): Promise<JsonObject> {
    const call = this.#call;
    const answerCount = method === 'tasks/result' ? call.request.answerCount : undefined;
    const { promise, resolve, reject } = Promise.withResolvers<JsonObject>();
    const listener: CallListener = {
      onResult: (result, part) => {
        call.receivedAtMs = part.receivedAtMs;
        call.answerCount += part.answerCount;
        this.#excludeTime(part.excludedMs);
        resolve(result);
      },
      onFailure: (failure) => reject(nameFailedRequest(method, failure)),
    };
    this.#session.send(
      { ...this.#createRequest(method, params), answerCount },
      listener,
      call.deadlineMs - performance.now(),
    );
    return promise;
  }
}

function checkToolResult(result: unknown): JsonObject {
  if (!isObject(result)) throw new CallFailure('malformed', 'the completed task has no result');
  const failure = findResultFailure('tools/call', result);
  if (failure) throw failure;
  return result;
}
