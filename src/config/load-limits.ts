// Decides, for each target, which measures run and how much load they may send.

import { InputError } from '../common/errors.ts';
import type { Plan } from '../harness/plan.ts';
import { MEASURE_NAMES, MEASURES, type MeasureName } from '../measures/definitions.ts';
import type { LoadLimits, Target, UserTarget } from '../targets/target.ts';
import { countSteps } from './flow.ts';
import { getFlagValue, getSectionValue, SETTINGS, type SettingSources } from './measure-settings.ts';
import { resolveRates } from './rates.ts';

/** Calls per second for a remote server, unless the user requests more load. */
const REMOTE_RATE = 10;
const REMOTE_WARMUP_MS = 1000;
/** At a low rate, a step of the default duration is extended to contain this many calls. */
const MIN_CALLS_PER_STEP = 50;
const MAX_EXTENDED_DURATION_MS = 5000;
/** In a shorter step, a client's rate would depend on whether its last call starts before the end. */
export const MIN_THINK_TIMES_PER_STEP = 10;

/** The limits of a user's target, or without `target` those of the reference servers. */
export function chooseLoadLimits(sources: SettingSources, target?: UserTarget) {
  const { builtIn, requested } = sources;
  const requestsLoad =
    requested.clients ||
    requested.rate ||
    requested.measures?.some((name) => MEASURES[name].liftsRemoteLimit);
  // The rate of an open loop counts a flow once, but the limit is on calls.
  const maxStepCount = Math.max(
    1,
    ...(requested.workload?.flows ?? []).map(({ steps }) => countSteps(steps)),
  );
  const remoteRate = Math.floor((100 * REMOTE_RATE) / maxStepCount) / 100;
  const remoteRateLimit = target?.isRemote && !requestsLoad ? remoteRate : undefined;
  const rate = remoteRateLimit ?? resolveRates(requested).rate;
  const measures = chooseMeasures(sources, target);
  const closedLoops = remoteRateLimit ? [] : measures.filter((name) => !MEASURES[name].obeysRateLimit);
  const impliedClosedLoop = closedLoops.find((name) => !requested.measures?.includes(name));
  if (target && rate && impliedClosedLoop && !requested.clients) {
    throw new InputError(
      `A flag selects the ${impliedClosedLoop} measure, whose closed loop would exceed --rate ${rate}. To allow that, name the measure in --measure.`,
    );
  }
  const defaultDurationMs = Math.max(
    builtIn.duration ?? 400,
    rate ? Math.min(Math.ceil((MIN_CALLS_PER_STEP / rate) * 1000), MAX_EXTENDED_DURATION_MS) : 0,
    MIN_THINK_TIMES_PER_STEP * (requested.workload?.thinkTime ?? 0),
  );
  const limits: LoadLimits = {
    measures,
    durationMs: requested.duration ?? defaultDurationMs,
    warmupMs: requested.warmup ?? (remoteRateLimit ? REMOTE_WARMUP_MS : (builtIn.warmup ?? 'auto')),
  };
  return { limits, remoteRateLimit, maxRate: target && closedLoops.length === 0 ? rate : undefined };
}

function chooseMeasures({ flags, builtIn, requested }: SettingSources, target?: UserTarget): MeasureName[] {
  const allowsClosedLoop = requested.clients || !(requested.rate || target?.isRemote);
  const isAllowed = {
    always: true,
    'closed-loop': allowsClosedLoop,
    'local-closed-loop': allowsClosedLoop && !target?.isRemote,
    never: false,
  };
  const listedMeasures =
    requested.measures ??
    builtIn.measures?.filter((name) => !target || isAllowed[MEASURES[name].userServerDefault ?? 'never']);
  const impliedMeasures = SETTINGS.filter(
    (setting) =>
      getFlagValue(flags, setting) !== undefined ||
      (setting.selectsMeasure &&
        !requested.measures &&
        getSectionValue(requested, setting.section, setting.key)),
  ).map(({ measure }) => measure);
  if (flags.profile) impliedMeasures.push('profile');
  // A user's gateway is measured as a second target, with the direct route as the baseline.
  const hasBridge = target ? requested.baseline : requested.reference?.bridges;
  if (hasBridge && !requested.measures) impliedMeasures.push('forwarding');
  return MEASURE_NAMES.filter((name) => listedMeasures?.includes(name) || impliedMeasures.includes(name));
}

/** The plan as it applies to one target, so that a remote target's limits never apply to a local one. */
export function getTargetPlan(plan: Plan, target: Target): Plan {
  return target.limits ? { ...plan, ...target.limits } : plan;
}
