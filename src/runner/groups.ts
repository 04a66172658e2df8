// Decides which targets are alive together in a round, and so measured in interleaved slices.
import { MeasureError } from '../common/errors.ts';
import { type EnvironmentOptions, TestEnvironment, throwIfStepFailed } from '../harness/environment.ts';
import { getTargetProperties, type Target } from '../targets/target.ts';
import type { ActiveSubject } from './subject.ts';

/** For a server and the processes of its sweep. */
const TARGET_BYTES = 512 * 2 ** 20;
/** Beyond this, a target's slices are too far apart to share a state of the machine with the others'. */
const MAX_GROUP_SIZE = 16;
/** A server that waits for another's lock is given this much more than its preflight took. */
const START_MARGIN = { factor: 5, minMs: 2000 };

function getRunningOrigin(target: Target): string | undefined {
  const isRunning = 'endpoint' in target && !getTargetProperties(target).isStartedByRun;
  return isRunning && 'url' in target.endpoint ? new URL(target.endpoint.url).origin : undefined;
}

/** Sets `runsAlone` where concurrent load would exceed a limit, or where servers cannot run side by side. */
export async function decideInterleaving(
  subjects: ActiveSubject[],
  options: Pick<EnvironmentOptions, 'signal' | 'openDrivers'>,
): Promise<void> {
  const origins = subjects.map(({ target }) => getRunningOrigin(target));
  for (const [index, subject] of subjects.entries()) {
    const { plan, target } = subject;
    const sharesServer = origins.filter((origin) => origin && origin === origins[index]).length > 1;
    const isLimited = target.isRemote || getTargetProperties(target).rateLimit;
    // A remote worker runs one driver at a time.
    subject.runsAlone = Boolean(plan.broker || isLimited || sharesServer);
  }
  const started = subjects.filter(
    ({ target, runsAlone }) =>
      getTargetProperties(target).isStartedByRun && target.kind === 'user' && !runsAlone,
  );
  const conflict = started.length > 1 && (await findConflict(started.slice(0, getMaxGroupSize()), options));
  if (!conflict) return;
  for (const subject of started) subject.runsAlone = true;
  const { builder, target } = conflict.subject;
  builder.recordFinding({
    target: target.name,
    kind: 'not-interleaved',
    severity: 'info',
    message: `The server failed while another target's was running, so the targets were measured one after the other: ${conflict.cause}`,
    remedy: 'For narrower intervals, give each server its own port and files.',
  });
}

/** Starts the servers one by one, and calls each once while the earlier ones are running. */
async function findConflict(
  subjects: ActiveSubject[],
  options: Pick<EnvironmentOptions, 'signal' | 'openDrivers'>,
) {
  await using environments = new AsyncDisposableStack();
  for (const subject of subjects) {
    const { resolved, plan } = subject;
    const marginMs = Math.ceil(Math.max(START_MARGIN.minMs, START_MARGIN.factor * resolved.preflightMs));
    const shortPlan = {
      ...plan,
      startTimeoutMs: Math.min(plan.startTimeoutMs, marginMs),
      timeoutMs: Math.min(plan.timeoutMs, marginMs),
    };
    try {
      const environment = environments.use(
        await TestEnvironment.open(resolved, { ...options, plan: shortPlan, round: 0 }),
      );
      const step = await environment.run({
        clients: 1,
        maxCalls: 1,
        workload: { calls: resolved.workload.calls },
      });
      throwIfStepFailed(step);
      const [cause] = Object.values(step.total.examples);
      if (cause !== undefined) return { subject, cause };
    } catch (error) {
      options.signal.throwIfAborted();
      if (!(error instanceof MeasureError)) throw error;
      return { subject, cause: error.message };
    }
  }
  return undefined;
}

function getMaxGroupSize(): number {
  return Math.max(1, Math.min(MAX_GROUP_SIZE, Math.floor(process.availableMemory() / TARGET_BYTES)));
}

/** Targets with the same key are compared in one row of a report, as a bridge is with its direct route. */
function getFamilyKey(subject: ActiveSubject): unknown {
  const { target } = subject;
  if (target.kind !== 'reference') return subject;
  return [target.implementation?.name, target.implementation?.runtime, target.network?.rttMs].join();
}

/** Splits a family only if it exceeds `maxSize`, since two groups are measured minutes apart. */
export function splitIntoGroups(subjects: ActiveSubject[], maxSize = getMaxGroupSize()): ActiveSubject[][] {
  const groups: ActiveSubject[][] = [];
  const families = Map.groupBy(subjects, (subject) => (subject.runsAlone ? subject : getFamilyKey(subject)));
  for (const family of families.values()) {
    while (family.length > 0) {
      const part = family.splice(0, maxSize);
      const hasRoom = (group: ActiveSubject[]) =>
        group.length + part.length <= maxSize && ![...group, ...part].some(({ runsAlone }) => runsAlone);
      const group = groups.find(hasRoom);
      if (group) group.push(...part);
      else groups.push(part);
    }
  }
  return groups;
}
