import { MeasureError, ServerDownError } from '../common/errors.ts';
import { getTargetPlan } from '../config/load-limits.ts';
import { CallLog } from '../harness/call-log.ts';
import { OUT_OF_RESOURCES } from '../harness/caveats.ts';
import { ClientError, type EnvironmentOptions, TestEnvironment } from '../harness/environment.ts';
import type { Plan } from '../harness/plan.ts';
import type { ResolvedTarget } from '../harness/resolved-target.ts';
import type { Scheduler } from '../harness/scheduler.ts';
import type { Failure } from '../load/shard.ts';
import type { MeasureDefinition } from '../measures/definition.ts';
import { MEASURES, type MeasureName, sortByRunOrder } from '../measures/definitions.ts';
import type { Measure, MeasureContext, SharedEnvironment } from '../measures/measure.ts';
import type { ResultBuilder, RoundRecorder } from '../results/builder.ts';
import type { Finding } from '../results/schema.ts';
import { getTargetProperties } from '../targets/target.ts';
import { warmSharedEnvironment } from './shared-environment.ts';
import type { EvidenceNeeds } from './step-size.ts';

export interface RoundOptions
  extends EnvironmentOptions,
    EvidenceNeeds,
    Pick<
      MeasureContext,
      'getSharedResource' | 'getTargetState' | 'save' | 'writeFiles' | 'omitsCostlySteps'
    > {
  /** The target's name, or under `ab` its side. */
  label: string;
  scheduler: Scheduler;
  builder: ResultBuilder;
}

const SERVER_DOWN_REMEDIES = {
  'server-exited': "Check the server's log around that time.",
  'server-unresponsive':
    'Look for a deadlock or an exhausted pool. If the server was only slow, raise --timeout.',
};

export type LoadedMeasure = Measure & MeasureDefinition & { name: MeasureName };

/** Imports the `measure` export of run.ts in each measure's directory, in run order. */
export function loadMeasures(names: MeasureName[]): Promise<LoadedMeasure[]> {
  return Array.fromAsync(sortByRunOrder(names), async (name) => {
    const { measure } = await import(`../measures/${name}/run.ts`);
    return { ...measure, ...MEASURES[name], name };
  });
}

export type TargetRound = ReturnType<typeof openTargetRound>;

/** One round of one target. Disposing it stops the shared server. */
export function openTargetRound(resolved: ResolvedTarget, runOptions: RoundOptions) {
  const options = { ...runOptions, plan: getTargetPlan(runOptions.plan, resolved.target) };
  const { plan, round, signal, builder } = options;
  /** Those that the current measure has used, open or closed. */
  const environments = new Set<TestEnvironment>();
  let shared: { environment: TestEnvironment; warmed: Promise<SharedEnvironment> } | undefined;
  let callLog: CallLog | undefined;
  const onTeardownFailure = ({ message }: Failure) =>
    builder.recordFinding({
      target: resolved.target.name,
      kind: 'teardown-failed',
      severity: 'warning',
      message: `A session was closed without completing its ${message}`,
      remedy: 'Check the server for data that the setup left behind.',
    });
  const context: Omit<MeasureContext, 'recorder'> = {
    ...options,
    resolved,
    async openEnvironment(target, v8Profile) {
      const environment = await TestEnvironment.open(target, {
        ...options,
        v8Profile,
        onTeardownFailure,
        callLog,
      });
      environments.add(environment);
      return environment;
    },
    async getSharedEnvironment() {
      const environment = shared?.environment ?? (await context.openEnvironment(resolved));
      shared ??= { environment, warmed: warmSharedEnvironment(environment, options) };
      return shared.warmed;
    },
    async closeSharedEnvironment() {
      const environment = shared?.environment;
      shared = undefined;
      if (environment) environments.add(environment);
      await environment?.close();
    },
  };
  /** `isTargetLost`: a server that the run cannot restart has gone down. */
  const outcome = { failureCount: 0, isTargetLost: false };

  async function runMeasure(measure: LoadedMeasure): Promise<void> {
    signal.throwIfAborted();
    if (outcome.isTargetLost) return;
    const recorder = builder.createRecorder(resolved.target.name, measure.name, round);
    if (reportRemoteSkip(recorder, plan, resolved)) return;
    const recordCalls: RoundRecorder['recordCalls'] = (params, counts) => {
      recorder.recordCalls(params, counts);
      callLog?.writeStep(counts, { target: options.label, measure: measure.name, round, params });
    };
    try {
      const { callLogPath } = plan;
      if (callLogPath) callLog = await options.getSharedResource('call log', () => new CallLog(callLogPath));
      await measure.run({ ...context, recorder: { ...recorder, recordCalls } }).finally(async () => {
        if (shared) environments.add(shared.environment);
        await shared?.environment.checkLiveness().catch(() => {});
        reportEnvironments(environments, recorder);
      });
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof MeasureError)) throw error;
      recorder.recordFinding({ ...classifyError(error), severity: 'error', message: error.message });
      outcome.failureCount++;
      outcome.isTargetLost =
        error instanceof ServerDownError && !getTargetProperties(resolved.target).isStartedByRun;
      await context.closeSharedEnvironment();
    }
    environments.clear();
    await options.save();
  }

  const { closeSharedEnvironment } = context;
  return { outcome, runMeasure, closeSharedEnvironment, [Symbol.asyncDispose]: closeSharedEnvironment };
}

/** Returns true, after recording a finding, if the recorder's measure may not run on this remote server. */
function reportRemoteSkip(recorder: RoundRecorder, plan: Plan, { target }: ResolvedTarget): boolean {
  if (target.remoteRateLimit && MEASURES[recorder.measure].userServerDefault !== 'always') {
    const message = `This server is remote, so only its latency was measured, from one client at ${target.remoteRateLimit} calls/s.`;
    recorder.recordInfo('not-measured', message, 'If it is yours to load, give --clients or --rate.');
    return true;
  }
  if (plan.measures.includes(recorder.measure)) return false;
  const message = `This server is remote, so ${recorder.measure} does not run on it by default.`;
  recorder.recordInfo('not-measured', message, 'If it is yours to load, name the measure with --measure.');
  return true;
}

/** Throws if a server went down, which is then the cause of any other error of the measure. */
function reportEnvironments(environments: Set<TestEnvironment>, recorder: RoundRecorder): void {
  for (const environment of environments) {
    const { count, firstMessage } = environment.refusedStreams;
    environment.refusedStreams = { count: 0 };
    if (count > 0) {
      const message = `The server refused or closed the notification stream of ${count} client(s), the first with: ${firstMessage}`;
      const remedy =
        'Those hosts would miss pings, progress and list changes. Raise the limit on streams, or answer 405 if the server offers none.';
      recorder.recordWarning('stream-refused', message, remedy);
    }
    if (environment.serverDown) throw environment.serverDown;
  }
}

function classifyError(error: MeasureError): Pick<Finding, 'kind' | 'remedy'> {
  if (error instanceof ServerDownError) return { kind: error.kind, remedy: SERVER_DOWN_REMEDIES[error.kind] };
  if (!(error instanceof ClientError)) return { kind: 'measure-failed' };
  if (error.kind === 'driver-resources') return OUT_OF_RESOURCES;
  return {
    kind: 'measure-failed',
    remedy:
      'If the server limits its sessions or processes, give a lower --clients or --sessions, or leave those flags out.',
  };
}
