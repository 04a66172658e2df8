import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import {
  findSecretsInEnvironment,
  findSecretsInText,
  findWorkloadSecrets,
} from '../common/secrets/find-secrets.ts';
import { redactError } from '../common/secrets/redact.ts';
import { validateCallLogPath } from '../harness/call-log.ts';
import type { Plan } from '../harness/plan.ts';
import { BRIEF_ROUNDS } from '../measures/measure.ts';
import { resolveClients } from '../measures/sdk-clients/installed-clients.ts';
import { MAX_ROUNDS } from '../stats/decision.ts';
import type { Target } from '../targets/target.ts';
import { enableAgentTools } from './agent-tools.ts';
import { addBridgedTargets } from './bridges.ts';
import { isolateCredentials } from './credential-isolation.ts';
import type { ServerConfig } from './endpoint.ts';
import { withSourceLocation } from './fields.ts';
import { getDefaultTexts, RUN_FLAGS } from './flags.ts';
import { applyHttpServing } from './http-serving.ts';
import { buildDescriptors } from './implementations.ts';
import { chooseLoadLimits } from './load-limits.ts';
import { buildMeasureSettings } from './measure-settings.ts';
import { applyNetwork } from './network.ts';
import { type Flags, type RunOptions, readFlags, toScenarioOverrides } from './options.ts';
import { resolveRates } from './rates.ts';
import { buildReferenceTargets } from './reference-targets.ts';
import { formatRunCommand } from './run-command.ts';
import { loadScenario, mergeSettings } from './scenario-file.ts';
import { resolveBaseline } from './target-names.ts';
import { buildUserTargets, collectUserServers } from './user-targets.ts';
import { validatePlan } from './validate-plan.ts';
import { EnvironmentReader, expandText } from './variables.ts';
import { buildWorkload } from './workload.ts';

export type { RunOptions };

type KeyWithDefault = {
  [K in keyof typeof RUN_FLAGS]: (typeof RUN_FLAGS)[K] extends { defaultText: string } ? K : never;
}[keyof typeof RUN_FLAGS];
const DEFAULTS = readFlags(getDefaultTexts(RUN_FLAGS)) as Required<Pick<Flags, KeyWithDefault>>;

/**
 * Turns flags and a scenario into a plan, or throws an InputError. It starts no process and sends no request.
 * `serverOverride` replaces the scenario's targets.
 */
export async function buildPlan(options: RunOptions, serverOverride?: ServerConfig): Promise<Plan> {
  const variables = new EnvironmentReader();
  variables.secrets.push(...findSecretsInEnvironment(process.env));
  return assemblePlan(options, variables, serverOverride).catch((error) => {
    throw redactError(error, variables.secrets);
  });
}

async function assemblePlan(
  options: RunOptions,
  variables: EnvironmentReader,
  serverOverride?: ServerConfig,
) {
  const flags = readFlags(options);
  const scenario = await loadScenario(flags.scenario ?? DEFAULTS.scenario);
  const requested = mergeSettings(scenario.userSettings, toScenarioOverrides(flags));
  const settings = { ...DEFAULTS, ...mergeSettings(scenario.builtIn, requested) };
  const servers = await collectUserServers(flags, scenario, variables, serverOverride);
  const userTargets = await buildUserTargets(servers, variables);
  const hasUserTargets = userTargets.length > 0;

  const sources = { flags, builtIn: scenario.builtIn, requested };
  const { limits } = chooseLoadLimits(
    sources,
    userTargets.find(({ isRemote }) => !isRemote) ?? userTargets[0],
  );
  for (const target of userTargets) {
    Object.assign(target, chooseLoadLimits(sources, target));
    if (isDeepStrictEqual(target.limits, limits)) target.limits = undefined;
  }

  const workload = await buildWorkload(settings.workload, flags, scenario.directory, hasUserTargets);
  const expandBroker = () =>
    requested.broker && expandText(requested.broker, { variables, nativeSyntax: 'braced' });
  const broker = flags.broker ?? (await withSourceLocation('broker in the scenario', expandBroker));
  const measureSettings = buildMeasureSettings(sources, { rounds: settings.rounds ?? BRIEF_ROUNDS });
  // No spread into push(): an arguments file can contain more secrets than a call takes arguments.
  for (const secret of [
    ...findSecretsInText(broker ?? ''),
    ...findWorkloadSecrets([workload, measureSettings.fanOut]),
  ]) {
    variables.secrets.push(secret);
  }

  const descriptors = await withSourceLocation('reference.implementations', () =>
    buildDescriptors(scenario.userSettings, scenario.directory, variables),
  );
  const secrets = [...new Set(variables.secrets)];
  const rates = resolveRates(requested);
  // A ramp is long, and shows a trend rather than one figure with an interval.
  if (rates.ramp) settings.rounds = requested.rounds ?? 1;
  const rounds = settings.rounds ?? MAX_ROUNDS;
  // A path in a scenario starts at its file. A name without a separator is searched on the PATH.
  const python =
    flags.python ?? settings.python?.replace(/.*[/\\].*/, (path) => resolve(scenario.directory, path));
  const notInstalled: string[] = [];
  const directTargets: Target[] = hasUserTargets
    ? userTargets
    : applyHttpServing(
        addBridgedTargets(
          buildReferenceTargets(settings.reference, { python, descriptors, notInstalled }),
          settings,
          notInstalled,
        ),
        settings.reference,
      );
  const targets = applyNetwork(directTargets, settings.network, { timeoutMs: settings.timeout, broker });
  const plan: Plan = {
    scenario: scenario.name,
    targets,
    ...limits,
    workload,
    rounds,
    hasAutomaticRounds: settings.rounds === undefined,
    hasAutomaticDuration: requested.duration === undefined,
    maxTimeMs: settings.maxTime,
    hasRequestedMaxTime: requested.maxTime !== undefined,
    baseline: resolveBaseline(settings.baseline, targets),
    seed: settings.seed,
    workers: settings.workers,
    clients: requested.clients?.toSorted((a, b) => a - b),
    defaultClients: requested.clients ? undefined : scenario.builtIn.clients,
    ...rates,
    callLogPath: flags.callLog && validateCallLogPath(flags.callLog),
    warmupCapMs: settings.warmupCap,
    timeoutMs: settings.timeout,
    startTimeoutMs: settings.startTimeout,
    thresholds: [...(settings.thresholds ?? []), ...(flags.threshold ?? [])],
    witness: settings.witness ?? false,
    broker,
    python,
    notInstalled,
    ...measureSettings,
    command: formatRunCommand(options, secrets),
    secrets,
  };
  isolateCredentials(userTargets, broker, new Set(secrets));
  enableAgentTools(plan.targets, workload);
  validatePlan(plan);
  // A built-in scenario runs without the official clients, and a request for them by name does not.
  if (plan.measures.includes('sdk-clients')) resolveClients(plan, notInstalled, Boolean(requested.measures));
  return plan;
}
