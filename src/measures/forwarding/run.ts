// Sends two calls: one runs to its end and counts progress events, and the other is cancelled while it runs.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CallFailure } from '../../client/failure.ts';
import type { Request } from '../../client/request.ts';
import { Session } from '../../client/session.ts';
import { MeasureError } from '../../common/errors.ts';
import { formatQuantity } from '../../common/units.ts';
import { type ResolvedTarget, resolveEndpoint } from '../../harness/resolved-target.ts';
import { waitForStreams } from '../../load/client.ts';
import { listPlainCalls } from '../../load/workload/entries.ts';
import { RequestGenerator } from '../../load/workload/request-generator.ts';
import { createToolCall, type WorkloadCall } from '../../load/workload/schema.ts';
import { runSetup, runTeardown } from '../../load/workload/session-steps.ts';
import { listVariableNames } from '../../load/workload/template.ts';
import { createTempDirectory } from '../../process/temp-directory.ts';
import { startServer } from '../../targets/launcher.ts';
import { getTargetProperties } from '../../targets/target.ts';
import type { Measure, MeasureContext } from '../measure.ts';

type ForwardingContext = MeasureContext<'forwarding'>;

/** Long enough that a cancellation arrives in time on a busy machine. */
const PROGRESS_ARGS = { steps: 10, intervalMs: 150 };
const PROGRESS_DESCRIPTION = 'Sends `steps` progress events, pausing `intervalMs` before each.';
/** A shorter call may end before its cancellation arrives. */
const MIN_CANCELLABLE_MS = 200;
/** A cancelled call is observed for this multiple of the duration of a complete one. */
const OBSERVATION_FACTOR = 2;
const POLL_INTERVAL_MS = 10;

export const measure: Measure<'forwarding'> = {
  estimateMs: (_, { preflightMs }) => preflightMs + 1000,

  async run(context) {
    const { plan, resolved, recorder, signal } = context;
    const call = selectCall(resolved);
    if (!call) {
      const remedy = 'Name a tool that reports progress and runs for a second or so with --tool.';
      return recorder.recordInfo(
        'not-measured',
        'Progress and cancellation were not tested: no tool was named.',
        remedy,
      );
    }
    using directory = createTempDirectory('forwarding');
    const logPath = join(directory.path, 'completions.log');
    writeFileSync(logPath, '');
    const { timeoutMs, startTimeoutMs } = plan;
    await using stack = new AsyncDisposableStack();
    const env = { MCP_BENCH_COMPLETION_LOG: logPath };
    const server = stack.adopt(
      await startServer(resolved.target, { startTimeoutMs, signal, env }),
      ({ stop }) => stop(),
    );
    try {
      const options = { timeoutMs, startTimeoutMs, signal, answers: resolved.workload.session?.answers };
      const session = await Session.open(resolveEndpoint(server.endpoint, resolved), options);
      stack.defer(() => session.close());
      await waitForStreams([session.listen()]);
      await runSetup(session, resolved.workload.session ?? {}, plan.seed);
      await probeCalls(context, session, call, logPath).finally(() =>
        runTeardown(session, resolved.workload.session),
      );
    } catch (error) {
      throw error instanceof CallFailure
        ? new MeasureError(`The test with ${call.label} failed: ${error.message}`)
        : error;
    }
  },
};

/** The reference servers' `progress` tool, also behind a user's gateway, or else the workload's first tool. */
function selectCall({ target, tools, workload }: ResolvedTarget): WorkloadCall | undefined {
  const namedCall = listPlainCalls(workload).find(
    ({ method, params }) => method === 'tools/call' && listVariableNames(params).length === 0,
  );
  const progressTool = tools.find(({ description }) => String(description).startsWith(PROGRESS_DESCRIPTION));
  if (getTargetProperties(target).referenceTools) return createToolCall('progress', PROGRESS_ARGS);
  return namedCall && progressTool ? createToolCall(String(progressTool.name), PROGRESS_ARGS) : namedCall;
}

async function probeCalls(context: ForwardingContext, session: Session, call: WorkloadCall, logPath: string) {
  const { plan, resolved, recorder } = context;
  const generator = new RequestGenerator({ calls: [{ ...call, progress: true }] }, plan.seed);
  // Continues after the arguments that the run has sent, whose results a server may have cached.
  generator.seek([resolved.sentCounts.get(call.label) ?? 0]);
  const { request, check, unique } = generator.next();
  let eventCount = 0;
  const startMs = performance.now();
  // With no handshake, this call may wait for a process to start.
  const timeoutMs = plan.timeoutMs + plan.startTimeoutMs;
  const failure = check(
    await session.request(request, { timeoutMs, onProgress: () => void eventCount++ }),
    unique,
  );
  if (failure) throw failure;
  const durationMs = performance.now() - startMs;
  recorder.recordMetric('progressEvents', eventCount);

  if (durationMs >= MIN_CANCELLABLE_MS) {
    const { rateLimit } = getTargetProperties(resolved.target);
    if (rateLimit) await sleep(1000 / rateLimit, undefined, { signal: context.signal });
    return probeCancellation(context, session, generator.next().request, { durationMs, logPath });
  }
  const message = `Cancellation was not tested: ${call.label} ends after ${formatQuantity(durationMs * 1000, 'us', 2)}.`;
  recorder.recordInfo(
    'not-measured',
    message,
    `Name a tool that runs for over ${MIN_CANCELLABLE_MS} ms with --tool.`,
  );
}

async function probeCancellation(
  { plan, recorder, signal }: ForwardingContext,
  session: Session,
  request: Request,
  { durationMs, logPath }: { durationMs: number; logPath: string },
): Promise<void> {
  const hasLogged = (event: 'started' | 'finished') => readFileSync(logPath, 'utf8').includes(event);
  const hasLog = hasLogged('finished');
  writeFileSync(logPath, '');
  const waitUntil = async (predicate: () => boolean, timeoutMs: number) => {
    const deadlineMs = performance.now() + timeoutMs;
    while (!predicate() && performance.now() < deadlineMs)
      await sleep(POLL_INTERVAL_MS, undefined, { signal });
  };

  const state: { hasEvent?: true; hasResult?: true; failure?: CallFailure } = {};
  const listener = {
    onProgress: () => void Object.assign(state, { hasEvent: true }),
    onResult: () => void Object.assign(state, { hasResult: true }),
    onFailure: (failure: CallFailure) => void Object.assign(state, { failure }),
  };
  const observationMs = OBSERVATION_FACTOR * durationMs;
  const call = session.send(request, listener, plan.timeoutMs + 2 * observationMs);
  const hasEnded = () => Boolean(state.hasResult || state.failure);
  if (hasLog) await waitUntil(() => hasEnded() || hasLogged('started'), plan.timeoutMs);
  else await waitUntil(() => hasEnded() || Boolean(state.hasEvent), durationMs / 4);
  if (state.failure) throw state.failure;
  if (state.hasResult || (hasLog && !hasLogged('started'))) {
    const message =
      'Cancellation was not tested: the second call was not running when it was to be cancelled.';
    return recorder.recordInfo(
      'not-measured',
      message,
      'If the tool caches its results, put {{unique}} in an argument.',
    );
  }

  const isDisconnected = session.cancel(call, 'benchmark');
  await waitUntil(() => state.hasResult === true, observationMs);
  // A server that crashed has not handled the cancellation.
  if (session.ended) throw session.ended;
  if (!isDisconnected) recorder.recordMetric('unansweredRatio', Number(!state.hasResult));
  if (hasLog || state.hasResult)
    return recorder.recordMetric('abortedRatio', Number(!state.hasResult && !hasLogged('finished')));
  const message =
    'The cancelled call returned no result, but whether the server stopped its work is unknown.';
  const remedy =
    'Let the run start the server, and have that write the file named by MCP_BENCH_COMPLETION_LOG, as "serve" does.';
  recorder.recordInfo('not-measured', message, remedy);
}
