import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Session } from '../../../client/session.ts';
import { MeasureError } from '../../../common/errors.ts';
import { isFlow } from '../../../load/workload/entries.ts';
import { type CompiledStep, GeneratedFlow } from '../../../load/workload/flow.ts';
import { type GeneratedCall, RequestGenerator } from '../../../load/workload/request-generator.ts';
import type { Workload, WorkloadEntry } from '../../../load/workload/schema.ts';
import { sessionVariables } from '../../../load/workload/session-steps.ts';
import { RecoveringClient, type RetryPolicy } from './client.ts';
import type { CallLog, TrialConfig, TrialLog } from './types.ts';

/** Under a persistent fault the first attempt decides the verdict, and the second shows the cost of a retry. */
const STEADY_ATTEMPTS = 2;
/** A client that fails this many times after a transient fault has ended counts as unrecovered. */
const RECOVERY_ATTEMPTS = 4;

interface Member {
  index: number;
  client: RecoveringClient;
  workload: Workload;
  generator: RequestGenerator;
  nextCallAtMs: number;
}

/** Call `runSteadyPhase`; for a transient fault `startCalls`, `injectFault` and `waitForRecovery`; then `close`. */
export class ClientGroup {
  readonly #config: TrialConfig;
  readonly #closing = new AbortController();
  readonly #signal: AbortSignal;
  readonly #log: TrialLog = { calls: [], streams: [], connectedCount: 0 };
  readonly #members: Member[];
  #connectedMembers: Member[] = [];
  #recoveries: Promise<unknown> | undefined;
  #hasFaultEnded = false;
  #isClosing = false;
  readonly #flowRuns = new Set<Promise<void>>();

  constructor(config: TrialConfig, signal: AbortSignal) {
    const { workload, seed, clientCount, staggerMs } = config;
    this.#config = config;
    this.#signal = AbortSignal.any([signal, this.#closing.signal]);
    setMaxListeners(0, this.#signal);
    this.#members = Array.from({ length: clientCount }, (_, index) => ({
      index,
      client: new RecoveringClient(config, index, this.#log, this.#signal),
      workload,
      generator: new RequestGenerator(workload, seed, { index, count: clientCount }),
      nextCallAtMs: performance.now() + index * staggerMs,
    }));
  }

  /** Makes the calls that precede a transient fault. Returns the number of clients that then have a session. */
  async runSteadyPhase(): Promise<number> {
    await Promise.all(this.#members.map((member) => this.#runSteadyCalls(member)));
    this.#connectedMembers = this.#members.filter(({ client }) => client.session);
    this.#log.connectedCount = this.#connectedMembers.length;
    return this.#log.connectedCount;
  }

  /** Starts each client's call loop. Resolves once every first call has had an event, has failed or has ended. */
  async startCalls(): Promise<void> {
    const loops: Promise<void>[] = [];
    const firstEvents = this.#connectedMembers.map(
      (member) =>
        new Promise<void>((resolve) => loops.push(this.#runCallLoop(member, resolve).finally(resolve))),
    );
    this.#recoveries = Promise.allSettled(loops);
    await Promise.all(firstEvents);
  }

  /** Whether an attempt has failed, in a call that has ended or in one that is being retried. */
  hasFailures(): boolean {
    return this.#members.some(({ client }) => client.hasFailed);
  }

  /** Logs the injection time, and on stdio kills each client's server. */
  injectFault(): void {
    this.#log.injectedAtMs = performance.now();
    for (const { client } of this.#connectedMembers) client.killServer();
  }

  /** Marks the fault as ended. Each client continues until a new call succeeds or its attempts are exhausted. */
  async waitForRecovery(): Promise<void> {
    this.#hasFaultEnded = true;
    if (!this.#recoveries) await this.startCalls();
    await this.#recoveries;
  }

  async close(abandon: boolean): Promise<TrialLog> {
    // Flows in progress finish, with limited retries, so that what they created is deleted.
    this.#isClosing = this.#hasFaultEnded = true;
    if (this.#flowRuns.size > 0) await Promise.allSettled(this.#flowRuns);
    const pendingCloses = this.#members.map(({ client }) => client.close(abandon));
    if (this.#config.session?.teardown) await Promise.all(pendingCloses);
    // The call loops are still running if the injection failed.
    this.#closing.abort();
    await Promise.all(pendingCloses);
    return this.#log;
  }

  async #runSteadyCalls(member: Member): Promise<void> {
    const { steadyCallCount, timeoutProbes, seed, timeoutMs, stopsOnFailure } = this.#config;
    const { client, index: clientIndex } = member;
    const createPolicy = () => ({
      shouldRetry: limitAttempts(stopsOnFailure ? 1 : STEADY_ATTEMPTS),
      timeoutMs,
    });
    if (steadyCallCount === 0) {
      await this.#sleepUntil(member.nextCallAtMs);
      const outcome = await client.callWithRetry(undefined, { ...createPolicy(), resend: false });
      if (!outcome.ok)
        this.#log.calls.push({ clientIndex, label: '', unique: '', phase: 'steady', ...outcome });
      await Promise.race([client.streamOpened, sleep(timeoutMs, undefined, { ref: false })]);
    }
    for (let callIndex = 0; callIndex < steadyCallCount; callIndex++) {
      const { attempts, ok } = await this.#runCall(member, 'steady', createPolicy());
      // If the handshake fails, further calls would add no evidence.
      if (attempts.at(-1)?.step === 'handshake' || (stopsOnFailure && !ok)) return;
    }
    for (const { idleMs, workload, callMs } of timeoutProbes) {
      member.nextCallAtMs = performance.now() + idleMs;
      const policy = { shouldRetry: limitAttempts(STEADY_ATTEMPTS), timeoutMs: timeoutMs + callMs };
      const generator = new RequestGenerator(workload, seed);
      await this.#runCall(member, 'timeout-probe', policy, { workload, generator });
    }
  }

  async #runCallLoop(member: Member, onEvent: () => void): Promise<void> {
    const { stopsOnFailure, timeoutMs } = this.#config;
    const maxFailures = stopsOnFailure ? 1 : RECOVERY_ATTEMPTS;
    let failureCount = 0;
    const shouldRetry = () => {
      // A call to a server that is down is retried until the fault ends, so `startCalls` must not wait for it.
      onEvent();
      return !this.#hasFaultEnded || ++failureCount < maxFailures;
    };
    while (failureCount < maxFailures) {
      await this.#sleepUntil(member.nextCallAtMs);
      const isAfterFault = this.#hasFaultEnded;
      const previousFailureCount = failureCount;
      const { ok } = await this.#runCall(member, 'recovery', { shouldRetry, timeoutMs, onEvent });
      onEvent();
      if (isAfterFault && ok) return;
      // A call without `resend` fails without invoking `shouldRetry`.
      if (isAfterFault && failureCount === previousFailureCount) failureCount++;
    }
  }

  async #runCall(
    member: Member,
    phase: CallLog['phase'],
    policy: Omit<RetryPolicy, 'resend'>,
    { workload, generator }: Pick<Member, 'workload' | 'generator'> = member,
  ): Promise<CallLog> {
    await this.#sleepUntil(member.nextCallAtMs);
    if (this.#isClosing) throw new MeasureError('The clients were closed.');
    member.nextCallAtMs = performance.now() + this.#config.callIntervalMs;
    if (this.#config.reconnects) member.client.session?.closeIdleConnections();
    const logCall = async (
      label: string,
      resend: boolean,
      generateCall: (session: Session) => GeneratedCall,
    ) => {
      const outcome = await member.client.callWithRetry(generateCall, { ...policy, resend });
      const callLog = { clientIndex: member.index, label, unique: entry.unique, phase, ...outcome };
      this.#log.calls.push(callLog);
      return callLog;
    };
    const entry = generator.nextEntry();
    const spec = workload.calls[entry.index] as WorkloadEntry;
    if (!(entry instanceof GeneratedFlow))
      return logCall(spec.label, !isFlow(spec) && spec.resend === true, () => entry);

    // Each step is logged and retried as a call. The flow's outcome is that of its failed step, or else of its last.
    const stepLogs: CallLog[] = [];
    const runStep = async (step: CompiledStep) => {
      const { label, resend = false } = step.call;
      const callLog = await logCall(isFlow(spec) ? `${spec.label}: ${label}` : label, resend, (session) =>
        entry.generateCall(step, sessionVariables.get(session)),
      );
      for (const { failure } of callLog.attempts)
        if (failure) failure.message = entry.redactMessage(failure.message);
      stepLogs.push(callLog);
      if (!callLog.ok) throw callLog;
    };
    // A client has one session to recover, so parallel steps are sent in turn.
    const flowRun = entry.runStages(runStep, { isSerial: true, signal: this.#signal });
    this.#flowRuns.add(flowRun);
    await flowRun
      .catch((error) => stepLogs.includes(error) || Promise.reject(error))
      .finally(() => this.#flowRuns.delete(flowRun));
    return stepLogs.at(-1) as CallLog;
  }

  async #sleepUntil(atMs: number): Promise<void> {
    this.#signal.throwIfAborted();
    const waitMs = atMs - performance.now();
    if (waitMs > 0) await sleep(waitMs, undefined, { signal: this.#signal });
  }
}

function limitAttempts(maxAttempts: number): RetryPolicy['shouldRetry'] {
  let failureCount = 0;
  return () => ++failureCount < maxAttempts;
}
