import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { hasCommand } from '../client/endpoint.ts';
import { mapStrings } from '../common/json.ts';
import { createRedactor } from '../common/secrets/redact.ts';
import type { Plan } from '../harness/plan.ts';
import { isFlow, listSteps } from '../load/workload/entries.ts';
import type { WorkloadEntry } from '../load/workload/schema.ts';
import type { MeasureName } from '../measures/definitions.ts';
import type { Result } from '../results/schema.ts';
import { parseThreshold } from '../results/threshold.ts';
import type { Target } from '../targets/target.ts';
import { getSectionValue, SETTINGS } from './measure-settings.ts';

/**
 * A setting with one of these values is omitted from the hash. Stored hashes depend on them, so they stay fixed
 * even if a default changes.
 */
const IMPLIED_SETTINGS: Record<string, unknown> = {
  timeoutMs: 10_000,
  warmupCapMs: 12_000,
  distributed: false,
  sizesBytes: [64, 2 ** 10, 2 ** 14, 2 ** 18, 2 ** 20, 2 ** 22],
  soak: { durationMs: 30_000, cooldownMs: 3000 },
  proxy: 'builtin',
  stormClients: 500,
  objective: [],
  connections: [],
  protocol: 'auto',
  headers: [],
};

/** The measure settings of release 0.1.0, whose keys and order in the hash are fixed in `serializeWorkload`. */
// biome-ignore format: a list of short strings
const RELEASED_SETTINGS = [
  'streaming.events', 'streaming.interval', 'capacity.rounds', 'capacity.thinkTime', 'sessionCost.sessions',
  'payload.sizes', 'soak.duration', 'soak.cooldown', 'resilience.faults', 'resilience.proxy', 'resilience.stormClients',
];

/** Every later setting of a selected measure, unless it has its default, so that adding one changes no hash. */
function selectLaterSettings(plan: Plan): Record<string, unknown> {
  const entries = SETTINGS.flatMap(({ measure, section, key, planKey, default: defaultValue }) => {
    const value = getSectionValue(plan, section, planKey);
    const isHashed = plan.measures.includes(measure) && !RELEASED_SETTINGS.includes(`${section}.${key}`);
    return isHashed && !isDeepStrictEqual(value, defaultValue) ? [[`${section}.${key}`, value]] : [];
  });
  return Object.fromEntries(entries);
}

function omitImpliedSettings(settings: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(settings).filter(
      ([key, value]) => value !== undefined && !isDeepStrictEqual(value, IMPLIED_SETTINGS[key]),
    ),
  );
}

/** How calls are sent to a target. Its name, address and credentials may differ between two builds. */
function describeConnection(target: Target): Record<string, unknown> {
  const { network } = target;
  if (target.kind === 'reference')
    return omitImpliedSettings({ tls: target.tls, http2: target.http2, network });
  const { endpoint } = target;
  const common = { protocol: endpoint.protocol, limits: target.limits, network };
  if (hasCommand(endpoint)) return omitImpliedSettings(common);
  const { http2, acceptGzip, cookies } = endpoint;
  const headers = Object.entries(endpoint.headers).filter(([name]) => name !== 'authorization');
  return omitImpliedSettings({ ...common, http2, acceptGzip, cookies, headers: headers.sort() });
}

/** Everything that changes the work or how it is sent, as JSON. The seed and the round count change neither. */
function serializeWorkload(plan: Plan, setup: unknown): string {
  const {
    workload,
    clients = plan.defaultClients,
    rate,
    workers,
    durationMs,
    warmupMs,
    streaming,
    soak,
    measures,
  } = plan;
  const getIfMeasured = (measure: MeasureName, value: unknown) =>
    measures.includes(measure) ? value : undefined;
  const connections = plan.targets.map((target) => JSON.stringify(describeConnection(target)));
  const work = {
    workload,
    clients,
    rate,
    workers,
    durationMs,
    warmupMs,
    streaming: { events: streaming.events, intervalMs: streaming.intervalMs },
    thinkTimeMs: plan.capacity.thinkTimeMs,
    setup,
    ...omitImpliedSettings({
      rates: plan.rates,
      ramp: plan.ramp,
      stopOnFailure: plan.stopOnFailure,
      timeoutMs: plan.timeoutMs,
      warmupCapMs: warmupMs === 'auto' ? plan.warmupCapMs : undefined,
      distributed: plan.broker !== undefined,
      sessions: getIfMeasured('session-cost', plan.sessionCost.sessions),
      sizesBytes: getIfMeasured('payload', plan.payload.sizesBytes),
      soak: getIfMeasured('soak', { durationMs: soak.durationMs, cooldownMs: soak.cooldownMs }),
      proxy: getIfMeasured('resilience', plan.resilience.proxy),
      // 0 omits the storm, as the quick scenario does, and changes no other work.
      stormClients: getIfMeasured('resilience', plan.resilience.stormClients || undefined),
      objective: getIfMeasured(
        'capacity',
        plan.thresholds
          .map(parseThreshold)
          .filter(({ measure }) => measure === 'latency')
          .map(({ name, where, operator, limit }) => [name, where, operator, limit]),
      ),
      connections: [...new Set(connections)]
        .filter((json) => json !== '{}')
        .sort()
        .map((json) => JSON.parse(json)),
    }),
    ...selectLaterSettings(plan),
  };
  // Permission to call a tool does not change the call.
  return JSON.stringify(work, (key, value) => (key === 'allowDestructive' ? undefined : value));
}

function describeEntry(entry: WorkloadEntry): object {
  const { label, weight } = entry;
  return isFlow(entry)
    ? { label, weight, steps: listSteps(entry).map((step) => step.label) }
    : { label, method: entry.method, weight };
}

/** What a result stores of its plan: the settings, without endpoints, arguments or anything else that may be secret. */
export function describePlan(plan: Plan): Result['plan'] {
  const { targets, workload, broker, callLogPath, command, secrets, python, notInstalled, ...settings } =
    plan;
  const redact = createRedactor(secrets);
  const setup = targets.find((target) => target.kind === 'reference')?.setup;
  const calls = workload?.calls.map(describeEntry);
  return {
    ...settings,
    setup,
    distributed: broker !== undefined,
    workload: workload && mapStrings({ ...workload, calls, session: undefined }, redact),
    // Redacted first, so that a new token is not a new workload.
    workloadHash: createHash('sha256')
      .update(redact(serializeWorkload(plan, setup)))
      .digest('hex')
      .slice(0, 16),
  };
}
