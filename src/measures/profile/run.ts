import { hasCommand } from '../../client/endpoint.ts';
import { MeasureError } from '../../common/errors.ts';
import { createRedactor } from '../../common/secrets/redact.ts';
import { estimateStartMs } from '../../harness/durations.ts';
import { type TestEnvironment, throwIfStepFailed } from '../../harness/environment.ts';
import type { Plan } from '../../harness/plan.ts';
import { buildTimeline } from '../../harness/timeline.ts';
import { createTempDirectory } from '../../process/temp-directory.ts';
import type { FindingRecorder } from '../../results/builder.ts';
import type { NodeHook } from '../../targets/node-hook.ts';
import { findCpythonPid } from '../../targets/runtime.ts';
import { getTargetProperties, type Target } from '../../targets/target.ts';
import type { Measure, MeasureContext } from '../measure.ts';
import { installProfilerHook, startNodeProfiler } from './node-profiler.ts';
import type { StopProfiler } from './profiler.ts';
import { startPythonProfiler } from './python-profiler.ts';
import { summarizeRecording } from './summary.ts';

/** The minimum gives thousands of samples, and the maximum bounds the memory of a recording. */
const DURATION_MS = { min: 3000, max: 60_000 };

/** Of the CPU time of the server's processes. The rest may be that of compiler threads and of children. */
const MIN_SAMPLED_CPU_RATIO = 0.05;

const getDurationMs = ({ durationMs }: Plan) =>
  Math.min(DURATION_MS.max, Math.max(DURATION_MS.min, durationMs));

export const measure: Measure<'profile'> = {
  estimateMs: (plan, resolved) => estimateStartMs(plan, resolved) + getDurationMs(plan),

  async run(context) {
    const { plan, resolved, recorder } = context;
    const { isStartedByRun, rateLimit } = getTargetProperties(resolved.target);
    if (!isStartedByRun) {
      const message = 'Only a server that the run starts can be profiled.';
      return recorder.recordWarning('not-measured', message, 'Give --start, or --command for stdio.');
    }
    await using cleanup = new AsyncDisposableStack();
    const hook = cleanup.use(await installProfilerHook());
    const environment = cleanup.use(
      await context.openEnvironment({ ...resolved, target: addHook(resolved.target, hook) }),
    );
    // A renewed session on stdio would be another process.
    const load = {
      clients: 1,
      rate: rateLimit,
      workload: { ...resolved.workload, callsPerSession: undefined },
    };
    await environment.warmUp(load);
    const stopProfiler = await startProfiler(context, environment, hook, cleanup);
    if (!stopProfiler) return;

    const step = await environment.run({ ...load, durationMs: getDurationMs(plan) });
    recorder.recordCalls({}, step.total);
    throwIfStepFailed(step);
    context.signal.throwIfAborted();
    const recording = await stopProfiler();
    if (step.total.ok === 0) throw new MeasureError('No call succeeded while the server was profiled.');
    const summary = summarizeRecording(recording, buildTimeline(step));
    // Node launchers such as `npx` answer the hook too, and a recording of theirs says nothing about the server.
    if (summary.timeUs < MIN_SAMPLED_CPU_RATIO * (step.serverCpuUs ?? 0))
      return recordUnsupportedRuntime(recorder);
    const redact = createRedactor(plan.secrets);
    const baseName = getFileBaseName(context);
    const files = recording.files.map(({ suffix, content }) => ({
      name: `profiles/${baseName}${suffix}`,
      content: redact(content),
    }));
    await context.writeFiles?.(files);
    recorder.recordProfile({
      ...summary,
      callCount: step.total.sent,
      files: files.map(({ name }) => name),
    });
  },
};

function addHook(target: Target, hook: NodeHook): Target {
  if (target.start) return { ...target, start: hook.addTo(target.start) };
  if (target.kind === 'reference') return hook.addTo(target);
  return hasCommand(target.endpoint) ? { ...target, endpoint: hook.addTo(target.endpoint) } : target;
}

function recordUnsupportedRuntime(recorder: FindingRecorder): void {
  const message =
    'The server was not profiled: --profile supports Node and, on Linux, CPython, and its work ran on neither. A container hides its processes.';
  recorder.recordWarning(
    'not-measured',
    message,
    "Attach that runtime's own profiler during --measure soak.",
  );
}

/** Undefined, after recording why, if the server cannot be profiled. */
async function startProfiler(
  { plan, recorder, signal }: MeasureContext<'profile'>,
  { pids }: TestEnvironment,
  hook: NodeHook,
  cleanup: AsyncDisposableStack,
): Promise<StopProfiler | undefined> {
  const pythonPid = findCpythonPid(pids[0]);
  try {
    const stopProfiler = pythonPid
      ? await startPythonProfiler(pythonPid, cleanup.use(createTempDirectory('profile')).path, {
          cleanup,
          signal,
        })
      : await startNodeProfiler(hook, plan.timeoutMs);
    if (stopProfiler) return stopProfiler;
    recordUnsupportedRuntime(recorder);
  } catch (error) {
    if (!(error instanceof MeasureError)) throw error;
    recorder.recordWarning('not-measured', error.message);
  }
  return undefined;
}

/** The target's name as a file name that no other target of the result has, on any file system. */
function getFileBaseName({ plan, resolved }: MeasureContext<'profile'>): string {
  const toBaseName = ({ name }: Target) =>
    name
      .toLowerCase()
      .replace(/[^a-z\d@+]+/g, '-')
      .replace(/^-|-$/g, '')
      .slice(0, 80) || 'server';
  const baseName = toBaseName(resolved.target);
  const index = plan.targets
    .filter((target) => toBaseName(target) === baseName)
    .findIndex(({ name }) => name === resolved.target.name);
  return index > 0 ? `${baseName}_${index + 1}` : baseName;
}
