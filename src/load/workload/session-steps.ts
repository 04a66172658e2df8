// Sends calls and flows that are not measured, such as a session's `setup` and `teardown`.
import type { CallFailure } from '../../client/failure.ts';
import type { Session } from '../../client/session.ts';
import { GeneratedFlow, nameFailedStep } from './flow.ts';
import { type GeneratedCall, RequestGenerator } from './request-generator.ts';
import type { Flow, SessionSettings } from './schema.ts';
import type { Variables } from './template.ts';

/** What the `setup` of each session captured. A session has an entry from then until its `teardown` starts. */
export const sessionVariables = new WeakMap<Session, Variables>();

/** So that a teardown names the record that the setup of its session created. */
const setups = new WeakMap<Session, GeneratedFlow>();

/** By flow, so that it is compiled once, and so that `{{seq}}` and argument rows advance from session to session. */
const generators = new WeakMap<Flow, RequestGenerator>();

/** Rejects with a `CallFailure`, also if a result fails its check. */
export async function sendEntry(
  session: Session,
  entry: GeneratedCall | GeneratedFlow,
  options: { timeoutMs?: number } = {},
  variables = sessionVariables.get(session),
): Promise<void> {
  if (entry instanceof GeneratedFlow) {
    return entry.runStages((step) =>
      sendEntry(session, entry.generateCall(step, variables), options).catch((failure: CallFailure) => {
        throw nameFailedStep(step.call.label, entry.redactFailure(failure));
      }),
    );
  }
  const failure = entry.check(await session.request(entry.request, options), entry.unique);
  if (failure) throw failure;
}

/** `partition` is that of the driver. */
export function generateFlow(
  flow: Flow,
  seed = 0,
  partition?: { index: number; count: number },
): GeneratedFlow {
  const generator = generators.getOrInsertComputed(
    flow,
    () => new RequestGenerator({ calls: [flow] }, seed, partition),
  );
  return generator.nextEntry() as GeneratedFlow;
}

async function runSessionFlow(session: Session, flow: Flow, generated: GeneratedFlow, variables?: Variables) {
  await sendEntry(session, generated, {}, variables).catch((failure: CallFailure) => {
    throw nameFailedStep(flow.label, failure);
  });
}

/** Closes `session` if a step fails. */
export async function runSetup(
  session: Session,
  { setup }: SessionSettings,
  ...generatorOptions: [seed: number, partition?: { index: number; count: number }]
): Promise<void> {
  const generated = setup && generateFlow(setup, ...generatorOptions);
  if (setup && generated) {
    setups.set(session, generated);
    await runSessionFlow(session, setup, generated).catch(async (failure) => {
      await session.close();
      throw failure;
    });
  }
  sessionVariables.set(session, generated?.variables ?? new Map());
}

/** Runs at most once for each session, and only after its setup. Rejects with a `CallFailure`. */
export async function runTeardown(session: Session, { teardown }: SessionSettings = {}): Promise<void> {
  const variables = sessionVariables.get(session);
  if (!teardown || !variables) return;
  sessionVariables.delete(session);
  const generated = generateFlow(teardown);
  await runSessionFlow(
    session,
    teardown,
    setups.get(session)?.continueWith(generated.stages) ?? generated,
    variables,
  );
}
