import { setTimeout as sleep } from 'node:timers/promises';
import { type CallbackName, findMissingAnswer } from '../client/callbacks.ts';
import { MODERN_REVISION } from '../client/endpoint.ts';
import { CallFailure } from '../client/failure.ts';
import { getResultText, INVALID_PARAMS } from '../client/message.ts';
import { RESULT_LISTS } from '../client/result.ts';
import type { Session } from '../client/session.ts';
import type { Call } from '../client/transport.ts';
import { InputError, MeasureError } from '../common/errors.ts';
import type { JsonObject } from '../common/json.ts';
import { toObject } from '../common/json.ts';
import { redactResultText } from '../common/secrets/result-text.ts';
import { addRuntimeSecret } from '../common/secrets/runtime-secrets.ts';
import { formatTruncatedList } from '../common/text.ts';
import { formatNumber } from '../common/units.ts';
import { listSecretCaptures } from '../load/workload/capture.ts';
import { runCheckWithTimeout } from '../load/workload/check-timeout.ts';
import { containsUniqueValue } from '../load/workload/compile-call.ts';
import { isFlow, mapSteps } from '../load/workload/entries.ts';
import { type CompiledStep, GeneratedFlow } from '../load/workload/flow.ts';
import { type GeneratedCall, RequestGenerator } from '../load/workload/request-generator.ts';
import type { WorkloadCall, WorkloadEntry } from '../load/workload/schema.ts';
import { sessionVariables } from '../load/workload/session-steps.ts';
import type { Variables } from '../load/workload/template.ts';
import { countFailures, countTimeouts } from '../results/identity.ts';
import type { Calls } from '../results/schema.ts';

/** A server that fails only some calls can still be measured, so one failure proves nothing. */
const MAX_ATTEMPTS = 10;
const DROPPED_REQUEST_HINT =
  ' If it asks the client for input, have the server respond with a stream: a JSON response cannot carry its request.';
const MAX_TIMEOUTS = 2;
const MISSING_CLIENT_CAPABILITY = -32021;
/** Since 2025-11-25, invalid arguments come back as an ordinary tool error, and only its text identifies them. */
const ARGUMENT_ERROR =
  /-32602|valid|argument|param|required|missing|unknown tool|not found|no such|ENOENT|denied/i;

/** A call of the workload never succeeded, for a reason other than its arguments. */
export class CallProbeError extends MeasureError {
  readonly failed: Calls['failed'];
  readonly remedy: string | undefined;

  constructor(message: string, failed: Calls['failed'], remedy?: string) {
    super(message);
    this.failed = failed;
    this.remedy = remedy;
  }
}

export interface ProbedCall {
  /** With `echoes` set from the result. */
  call: WorkloadCall;
  result: JsonObject;
  /** The value of `{{unique}}` in the call that succeeded. */
  unique: string;
  latencyUs: number;
  attemptCount: number;
  isTask: boolean;
}

export interface ProbeOptions {
  seed: number;
  signal: AbortSignal;
  /** Calls per second that the attempts must not exceed. */
  maxRate?: number;
}

export interface ProbedEntry<Entry> {
  entry: Entry;
  /** One for each step. */
  probes: ProbedCall[];
  /** The rows of arguments that were used. */
  sentCount: number;
  variables?: Variables;
}

/** Sends a call until it succeeds once, or runs a flow once. An interruption does not cut a flow short. */
export async function probeEntry<Entry extends WorkloadEntry>(
  entry: Entry,
  session: Session,
  options: ProbeOptions,
): Promise<ProbedEntry<Entry>> {
  const generator = new RequestGenerator({ calls: [entry] }, options.seed);
  const variables = sessionVariables.get(session);
  if (!isFlow(entry)) {
    const generateCall = () => {
      const next = generator.nextEntry();
      return next instanceof GeneratedFlow
        ? next.generateCall(next.stages[0]?.steps[0] as CompiledStep, variables)
        : next;
    };
    const probe = await probeCall(entry, generateCall, session, options);
    return { entry: probe.call as Entry, probes: [probe], sentCount: probe.attemptCount };
  }
  const flow = generator.nextEntry() as GeneratedFlow;
  const probes = new Map<WorkloadCall, ProbedCall>();
  const probeStep = async (step: CompiledStep) => {
    const stepOptions = { ...options, signal: undefined, flowLabel: entry.label };
    probes.set(
      step.call,
      await probeCall(step.call, () => flow.generateCall(step, variables), session, stepOptions),
    );
    for (const secret of listSecretCaptures(flow.variables)) addRuntimeSecret(secret);
  };
  await flow.runStages(probeStep, { isSerial: true, signal: options.signal });
  const probed = mapSteps(entry, (call) => probes.get(call)?.call ?? call) as Entry;
  return { entry: probed, probes: [...probes.values()], sentCount: 1, variables: flow.variables };
}

/** Also learns from the result whether it repeats the call's unique value. */
async function probeCall(
  call: WorkloadCall,
  generateCall: () => GeneratedCall,
  session: Session,
  { signal, maxRate, flowLabel }: Partial<ProbeOptions> & { flowLabel?: string },
): Promise<ProbedCall> {
  const name = flowLabel === undefined ? call.label : `${call.label} in ${flowLabel}`;
  const failed: Calls['failed'] = {};
  for (let attemptCount = 1; ; attemptCount++) {
    const { request, unique, check } = generateCall();
    const startMs = performance.now();
    session.diagnostics.unansweredCallback = undefined;
    const outcome = await new Promise<CallFailure | { result: JsonObject; sent: Call }>((resolve) =>
      session.send(request, {
        onResult: (result, sent) =>
          resolve(
            Promise.try(() => runCheckWithTimeout(call, () => check(result, unique)) ?? { result, sent }),
          ),
        onFailure: resolve,
      }),
    );
    throwIfAnswerIsMissing(name, session, outcome instanceof CallFailure ? outcome : undefined);
    const latencyMs = performance.now() - startMs;
    let pauseMs = maxRate ? 1000 / maxRate - latencyMs : 0;
    if (outcome instanceof CallFailure) {
      const { kind, detail } = outcome;
      failed[kind] = (failed[kind] ?? 0) + 1;
      const isFinal =
        attemptCount === MAX_ATTEMPTS ||
        session.ended ||
        kind === 'unauthorized' ||
        kind === 'error-text' ||
        // The step has had its effect, which the rest of the flow will not undo.
        (kind === 'unexpected-result' && flowLabel !== undefined) ||
        detail.code === MISSING_CLIENT_CAPABILITY ||
        countTimeouts({ failed }) === MAX_TIMEOUTS;
      if (isFinal) throw toProbeError(name, outcome, failed, session);
      const retryAfterMs = Math.min(detail.retryAfterMs ?? 1000, session.startTimeoutMs / MAX_ATTEMPTS);
      if (kind === 'throttled') pauseMs = Math.max(pauseMs, retryAfterMs);
    }
    if (pauseMs > 0) await sleep(pauseMs, undefined, { signal });
    if (outcome instanceof CallFailure) continue;

    const { result, sent } = outcome;
    const isAlwaysUnique = call.params.every((params) => JSON.stringify(params).includes('{{unique}}'));
    const echoes = call.echoes ?? (isAlwaysUnique && containsUniqueValue(result, unique));
    return {
      call: { ...call, echoes, ...(sent.answerCount > 0 && { answerCount: sent.answerCount }) },
      result,
      unique,
      latencyUs: (latencyMs - sent.excludedMs) * 1000,
      attemptCount,
      isTask: sent.taskStats !== undefined,
    };
  }
}

const MISSING_ANSWER_REMEDIES: Record<CallbackName, string> = {
  elicit: `asks the user for input. Give the answer with --elicit, such as --elicit '{"confirmed":true}'`,
  sample: "asks the client's model for a completion. Give its text with --sample",
  roots: 'asks the client for its roots. Give them with --roots',
};

/** A tool that carries on without its answer would be measured on its error path, so that is rejected too. */
function throwIfAnswerIsMissing(label: string, session: Session, failure: CallFailure | undefined): void {
  const { unansweredCallback } = session.diagnostics;
  // A server may list the roots at any time, for no call.
  const isRelated = unansweredCallback !== 'roots' || failure;
  const name = (isRelated && unansweredCallback) || (failure && findMissingAnswer(session.answers, failure));
  if (name)
    throw new InputError(`${label} ${MISSING_ANSWER_REMEDIES[name]} (in a scenario: workload.${name}).`);
  if (
    failure?.detail.code === MISSING_CLIENT_CAPABILITY &&
    JSON.stringify(failure.detail.data ?? '').includes('/tasks')
  )
    throw new InputError(`${label} runs only as a task. Give --task (in a scenario: task: true).`);
}

function toProbeError(label: string, failure: CallFailure, failed: Calls['failed'], session: Session): Error {
  const { kind, detail, message } = failure;
  if (kind === 'unexpected-result')
    return new InputError(`${label} does not meet its expectation: ${redactResultText(message, [])}`);
  if (kind === 'error-text') {
    return new CallProbeError(
      `No load was sent: the result of ${label} reads as an error, although isError is not set: ${message}`,
      failed,
      'If it is an error, correct the server or --args. If it is the expected result, accept it with --expect TEXT, where TEXT is a part of every result (in a scenario: expect.contains or expect.matches).',
    );
  }
  const needsClientInput = kind === 'input-required' || detail.code === MISSING_CLIENT_CAPABILITY;
  const isArgumentError =
    detail.code === INVALID_PARAMS ||
    (['tool-error', 'rpc-error'].includes(kind) && ARGUMENT_ERROR.test(message));
  if (isArgumentError && !needsClientInput) {
    return new InputError(
      `The server rejects the arguments of ${label}: ${message}\nCorrect them in --args or in the scenario.`,
    );
  }
  const { diagnostics, protocol, answers } = session;
  const dropsRequests =
    diagnostics.transport === 'http-json' && protocol !== MODERN_REVISION && Object.keys(answers).length > 0;
  const remedy = needsClientInput
    ? 'This client answers only form elicitations, sampling and roots, up to 10 times in a call. Name another tool with --tool.'
    : kind === 'timeout' || kind === 'unanswered'
      ? `If the tool is that slow, raise --timeout.${dropsRequests ? DROPPED_REQUEST_HINT : ''}`
      : 'Run doctor with the same --tool and --args, and check the log of the server.';
  return new CallProbeError(
    `No samples: ${label} failed ${countFailures({ failed })} time(s) in a row as ${kind}, so no load was sent. The last failure: ${message}`,
    failed,
    remedy,
  );
}

const SAMPLE_LENGTH = 160;

/** One line that shows what a call returned. */
export function formatResponseSample({ call, result, unique }: ProbedCall, secrets: string[]): string {
  const list = call.method.endsWith('/list') && result[RESULT_LISTS[call.method] ?? ''];
  const text = Array.isArray(list)
    ? `${list.length} item(s): ${formatTruncatedList(list.map((item) => String(toObject(item).name)))}`
    : getResultText(result);
  const line = redactResultText(text, secrets, unique).replace(/\s+/g, ' ').trim();
  const sample =
    line.length > SAMPLE_LENGTH
      ? `${line.slice(0, SAMPLE_LENGTH).toWellFormed()}… (${formatNumber(text.length)} characters)`
      : line;
  return `${call.label} returned: ${sample || '(empty text)'}`;
}
