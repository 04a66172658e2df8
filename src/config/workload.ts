import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Answers } from '../client/callbacks.ts';
import { InputError } from '../common/errors.ts';
import { MAX_FLOW_STEPS } from '../common/limits.ts';
import { ECHO_TEXT } from '../load/workload/match-tools.ts';
import type { Workload, WorkloadEntry } from '../load/workload/schema.ts';
import { buildCall } from './call.ts';
import { withSourceLocation } from './fields.ts';
import { buildStages, countSteps, validateVariables } from './flow.ts';
import type { Flags } from './options.ts';
import type { CallSpec, Scenario, StepSpec } from './schema.ts';

const LIST_TOOLS_CALL: CallSpec = { list: 'tools' };
const ECHO_CALL: CallSpec = { tool: 'echo', args: { text: ECHO_TEXT }, echoes: true };

/** Returns undefined if nothing differs from the default workload. `flags` apply to every call. */
export async function buildWorkload(
  settings: Scenario['workload'] = {},
  flags: Flags,
  scenarioDirectory: string,
  hasUserTargets: boolean,
): Promise<Workload | undefined> {
  const { tool, resend, allowDestructive, task, pollInterval, expect: contains } = flags;
  const { thinkTime, callsPerSession } = settings;
  // `--tool` replaces the scenario's calls and flows.
  const flows = (!tool && settings.flows) || [];
  const stepCount = countSteps(flows.flatMap(({ steps = [] }) => steps));
  if (stepCount > MAX_FLOW_STEPS.total)
    throw new InputError(
      `workload.flows: ${stepCount} steps are over the limit of ${MAX_FLOW_STEPS.total}. Use fewer.`,
    );

  const defaults = { resend, allowDestructive };
  const buildFlow = async (label: string, steps: StepSpec[], path: string, variableNames: Set<string>) => {
    const stages = await buildStages(steps, path, { directory: scenarioDirectory, defaults, variableNames });
    return { label, weight: 1, stages };
  };
  const sessionNames = new Set<string>();
  const session = {
    answers: buildAnswers(settings, flags, scenarioDirectory),
    setup: settings.setup && (await buildFlow('setup', settings.setup, 'workload.setup', sessionNames)),
    teardown:
      settings.teardown &&
      (await buildFlow('teardown', settings.teardown, 'workload.teardown', new Set(sessionNames))),
  };
  const hasSession = Object.values(session).some(Boolean);
  if ((task || pollInterval) && !tool)
    throw new InputError(
      '--task and --poll-interval need --tool. In a scenario, set task or pollInterval on a call.',
    );
  if (!(settings.calls || flows.length > 0 || hasSession || thinkTime || callsPerSession || contains))
    return undefined;

  const entries = new Map<string, WorkloadEntry>();
  const addEntry = (entry: WorkloadEntry) => {
    if (entries.has(entry.label))
      throw new InputError(`another call is named "${entry.label}". Set a label.`);
    entries.set(entry.label, entry);
  };
  const specs = settings.calls ?? (flows.length > 0 ? [] : [hasUserTargets ? LIST_TOOLS_CALL : ECHO_CALL]);
  if (contains && specs.length === 0)
    throw new InputError(
      '--expect applies to calls, and this workload has only flows. Set expect on their steps.',
    );
  for (const [index, spec] of specs.entries()) {
    const sourceLocation = specs.length + flows.length > 1 ? `workload.calls[${index}]` : 'The call';
    const expectation = contains && { expect: { ...spec.expect, contains } };
    await withSourceLocation(sourceLocation, async () => {
      const call = await buildCall(
        { ...defaults, task, pollInterval, ...spec, ...expectation },
        tool ? '.' : scenarioDirectory,
      );
      validateVariables(call, sessionNames);
      addEntry(call);
    });
  }
  for (const [index, { label = `flow-${index + 1}`, weight = 1, steps = [] }] of flows.entries()) {
    const path = `workload.flows[${index}]`;
    const flow = await buildFlow(label, steps, `${path}.steps`, new Set(sessionNames));
    await withSourceLocation(path, () => addEntry({ ...flow, weight }));
  }
  return {
    calls: [...entries.values()],
    thinkTimeMs: thinkTime,
    callsPerSession,
    ...(hasSession && { session }),
  };
}

function buildAnswers(
  settings: NonNullable<Scenario['workload']>,
  flags: Flags,
  scenarioDirectory: string,
): Answers | undefined {
  const { sample, answerDelay: delayMs } = settings;
  // `settings` holds the flag's object merged into the scenario's.
  const elicit = flags.elicit ?? settings.elicit;
  const directory = flags.roots ? '.' : scenarioDirectory;
  const roots = settings.roots?.map((root) =>
    /^\w{2,}:\/\//.test(root) ? root : pathToFileURL(resolve(directory, root)).href,
  );
  if (delayMs && !elicit && !sample)
    throw new InputError('--answer-delay needs an answer to delay. Give --elicit or --sample.');
  return elicit || sample || roots ? { elicit, sample, roots, delayMs } : undefined;
}
