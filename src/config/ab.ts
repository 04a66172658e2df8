import { InputError } from '../common/errors.ts';
import type { Plan } from '../harness/plan.ts';
import { buildPlan } from './build.ts';
import { isolateCredentials } from './credential-isolation.ts';
import type { FlagValues } from './fields.ts';
import { type BUILD_FLAGS, COMMAND_FLAGS, toFlagName } from './flags.ts';
import type { GateOptions, RunOptions } from './options.ts';
import { loadScenario } from './scenario-file.ts';

export interface AbOptions extends RunOptions, GateOptions, FlagValues<typeof BUILD_FLAGS> {}

/** Each plan has one target, under the same name so that metrics pair up. With --url, each side's command starts it. */
export async function buildAbPlan(flags: AbOptions) {
  const { base, candidate, gate, tolerance, failOnInconclusive, allowInconclusive, ...runOptions } = flags;
  const invalidKey = (
    ['command', 'start', 'pid', 'config', 'with', 'bridge', 'implementation', 'runtime', 'baseline'] as const
  ).find((key) => flags[key]);
  if (invalidKey) {
    throw new InputError(
      `ab takes its two servers from --base and --candidate. Remove ${toFlagName(invalidKey)}.`,
    );
  }
  const { url: urls = [], ...otherOptions } = runOptions;
  const scenario = flags.scenario ?? COMMAND_FLAGS.ab.Targets.scenario.defaultText;
  const options = { ...otherOptions, scenario, label: flags.label ?? 'server' };
  const { ab = {} } = (await loadScenario(scenario)).userSettings;
  const [url, ...extraUrls] = [urls].flat();
  if (extraUrls.length > 0 || (url && !url.includes('{port}'))) {
    throw new InputError('ab takes one --url with {port} in it, such as http://127.0.0.1:{port}/mcp.');
  }

  async function buildSidePlan(side: 'base' | 'candidate', command?: string): Promise<Plan> {
    const spec = command ?? ab[side];
    if (!spec) throw new InputError(`ab needs --${side}, the command that starts that build.`);
    const toServer = (line: string) => (url ? { url, start: line } : { command: line });
    const server = typeof spec === 'string' ? toServer(spec) : spec;
    const plan = await (command
      ? buildPlan({ ...options, ...toServer(command) })
      : buildPlan(options, { ...server, sourceLocation: `ab.${side} of the scenario` }));
    if (plan.targets.length === 1) return plan;
    throw new InputError('ab compares one revision at a time. Pass one revision to --protocol.');
  }

  const plans = {
    base: await buildSidePlan('base', base),
    candidate: await buildSidePlan('candidate', candidate),
  };
  const secrets = [...plans.base.secrets, ...plans.candidate.secrets];
  const targets = [...plans.base.targets, ...plans.candidate.targets].filter(
    (target) => target.kind === 'user',
  );
  isolateCredentials(targets, undefined, new Set(secrets));
  // Either flag overrides both keys of the scenario.
  const inconclusiveOptions = failOnInconclusive || allowInconclusive ? flags : ab;
  return {
    base: { ...plans.base, secrets },
    candidate: { ...plans.candidate, secrets },
    gate: gate ?? ab.gate ?? [],
    tolerance: tolerance ?? ab.tolerance,
    failOnInconclusive: inconclusiveOptions.failOnInconclusive ?? false,
    allowInconclusive: inconclusiveOptions.allowInconclusive ?? false,
  };
}
