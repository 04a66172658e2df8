import { capacity } from './capacity/definition.ts';
import { catalog } from './catalog/definition.ts';
import type { MeasureDefinition, MetricDefinition, SettingDefinition } from './definition.ts';
import { fanOut } from './fan-out/definition.ts';
import { forwarding } from './forwarding/definition.ts';
import { headOfLine } from './head-of-line/definition.ts';
import { latency } from './latency/definition.ts';
import { overhead } from './overhead/definition.ts';
import { payload } from './payload/definition.ts';
import { profile } from './profile/definition.ts';
import { resilience } from './resilience/definition.ts';
import { sdkClients } from './sdk-clients/definition.ts';
import { sessionCost } from './session-cost/definition.ts';
import { soak } from './soak/definition.ts';
import { streaming } from './streaming/definition.ts';
import { throughput } from './throughput/definition.ts';

/** By directory name, in the order of a stored result. */
const DEFINITIONS = {
  latency,
  throughput,
  streaming,
  capacity,
  overhead,
  payload,
  'head-of-line': headOfLine,
  'session-cost': sessionCost,
  catalog,
  forwarding,
  'fan-out': fanOut,
  'sdk-clients': sdkClients,
  soak,
  profile,
  resilience,
};

type Definitions = typeof DEFINITIONS;
export type MeasureName = keyof Definitions;
export type MetricName<M extends MeasureName> = keyof Definitions[M]['metrics'] & string;

export const MEASURES: Record<MeasureName, MeasureDefinition> = DEFINITIONS;
export const MEASURE_NAMES = Object.keys(MEASURES) as MeasureName[];

/** Undefined for a name that this release does not define, which a stored result may hold. */
export function getMeasureDefinition(measure: string): MeasureDefinition | undefined {
  return Object.hasOwn(MEASURES, measure) ? MEASURES[measure as MeasureName] : undefined;
}

/** Undefined for a name that this release does not define, which a stored result may hold. */
export function getMetricDefinition(metric: { measure: string; name: string }): MetricDefinition | undefined {
  const { metrics = {} } = getMeasureDefinition(metric.measure) ?? {};
  return Object.hasOwn(metrics, metric.name) ? metrics[metric.name] : undefined;
}

export function sortByRunOrder(names: readonly MeasureName[]): MeasureName[] {
  return names.toSorted((a, b) => MEASURES[a].runOrder - MEASURES[b].runOrder);
}

type SettingItem<S> = S extends { values: readonly (infer V)[] }
  ? V
  : S extends { type: 'fault' | 'string' }
    ? string
    : number;
export type SettingValue<S> = S extends { isList: true } ? SettingItem<S>[] : SettingItem<S>;
type PlanSection<Settings extends Record<string, SettingDefinition>> = {
  [S in Settings[keyof Settings] as S['planKey']]:
    | SettingValue<S>
    | (S extends { default: unknown } | { cappedBy: string } ? never : undefined);
};

/** The literal types of the definitions that have settings. */
export type ConfigurableMeasure = Extract<Definitions[MeasureName], { section: string }>;

/** The sections of the Plan, such as `soak: { durationMs, cooldownMs }`. */
export type MeasureSettings = { [D in ConfigurableMeasure as D['section']]: PlanSection<D['settings']> };
