import { InputError } from '../common/errors.ts';
import { formatSuggestion } from '../common/text.ts';
import { parseQuantity, type Unit } from '../common/units.ts';
import { getMetricDefinition, MEASURE_NAMES, MEASURES, type MeasureName } from '../measures/definitions.ts';
import { type Params, VERDICTS, type Verdict } from './schema.ts';

const OPERATORS = {
  '<': (value: number, limit: number) => value < limit,
  '<=': (value: number, limit: number) => value <= limit,
  '>': (value: number, limit: number) => value > limit,
  '>=': (value: number, limit: number) => value >= limit,
  '=': (value: number, limit: number) => value === limit,
  '==': (value: number, limit: number) => value === limit,
  '!=': (value: number, limit: number) => value !== limit,
};

const SELECTABLE_METRICS = MEASURE_NAMES.flatMap((measure) => {
  const { metrics, hasVerdicts } = MEASURES[measure];
  const names = [...Object.keys(metrics), ...(hasVerdicts ? ['verdict'] : [])];
  return names.map((name) => ({ measure, name, fullName: `${measure}.${name}` }));
});

const LIMIT_EXAMPLES: Record<Unit, string> = {
  us: '50ms or 800us',
  bytes: '64KiB or 2MB',
  'calls/s': '2000',
  'events/s': '2000',
  'bytes/s': '100MB/s',
  ratio: '0.1% or 0.001',
  count: '2',
};

/** Names metrics, as in `throughput.rate{clients=8}`. */
export interface Selector {
  text: string;
  measure: MeasureName;
  /** A metric's name, or `verdict` for resilience. */
  name: string;
  where: Record<string, string>;
}

export interface Threshold extends Selector {
  operator: keyof typeof OPERATORS;
  /** In the metric's unit; for a verdict, its index in VERDICTS. */
  limit: number;
}

export function parseSelector(text: string, fullText = text): Selector {
  const createError = (cause: string) => new InputError(`"${fullText}": ${cause}`);
  const [, fullName = '', braces = ''] = /^([^{}\s]+)\s*(?:\{(.*)\})?$/.exec(text.trim()) ?? [];
  if (!fullName)
    throw createError(
      'write a metric as measure.name, with any narrowing in braces: throughput.rate{clients=8}.',
    );
  const metric = SELECTABLE_METRICS.find((known) => known.fullName.toLowerCase() === fullName.toLowerCase());
  if (!metric) {
    const siblings = SELECTABLE_METRICS.filter(({ measure }) => fullName.startsWith(`${measure}.`));
    const candidates = (siblings.length > 0 ? siblings : SELECTABLE_METRICS).map((known) => known.fullName);
    throw createError(`there is no metric "${fullName}". ${formatSuggestion(fullName, candidates)}`);
  }

  const keys = ['target', ...(MEASURES[metric.measure].params ?? [])];
  const where: Selector['where'] = {};
  for (const pair of braces.trim().match(/(?:"[^"]*"|[^,])+/g) ?? []) {
    const [, key = '', value = ''] = /^(\w+)\s*=(.+)$/.exec(pair.trim()) ?? [];
    if (!key)
      throw createError(
        `"${pair.trim()}" is not key=value. Put a value that holds a comma in double quotes.`,
      );
    if (!keys.includes(key))
      throw createError(`${metric.measure} cannot be narrowed by "${key}". ${formatSuggestion(key, keys)}`);
    if (key in where) throw createError(`"${key}" is given twice. Write one line for each value.`);
    where[key] = value.trim().replace(/^(["'])(.*)\1$/, '$2');
  }
  return { text: fullText, measure: metric.measure, name: metric.name, where };
}

export function parseThreshold(text: string): Threshold {
  const createError = (cause: string) => new InputError(`"${text}": ${cause}`);
  const [, left, operatorText, right = ''] =
    /^([^{<>=!]+(?:\{.*\}\s*)?)([<>=!]=|[<>=])([^{}]+)$/.exec(text) ?? [];
  if (!left)
    throw createError(
      'write a threshold as measure.name{key=value} < value, such as latency.p99<50ms. In a shell, quote it.',
    );
  const selector = parseSelector(left, text);
  const operator = operatorText as Threshold['operator'];
  const limitText = right.trim();

  const unit = getMetricDefinition(selector)?.unit;
  if (!unit) {
    const verdicts: string[] = VERDICTS.filter((verdict) => verdict !== 'not-applicable');
    if (!verdicts.includes(limitText.toLowerCase()))
      throw createError(`"${limitText}" is not a verdict. ${formatSuggestion(limitText, verdicts)}`);
    // Verdicts ascend from ok to broken, so ">=ok" would accept all of them.
    if (operator.startsWith('>'))
      throw createError('compare a verdict with =, !=, < or <=, where less is better.');
    return { ...selector, operator, limit: VERDICTS.indexOf(limitText.toLowerCase() as Verdict) };
  }
  if (!/^[<>]/.test(operator)) throw createError('compare a measured number with <, <=, > or >=.');
  const limit = parseQuantity(limitText, unit);
  if (limit === undefined)
    throw createError(
      `"${limitText}" is not a value for ${selector.name}. Write it like ${LIMIT_EXAMPLES[unit]}.`,
    );
  // "failureRate<1" most likely means 1%, and as a ratio it would accept every run.
  if (unit === 'ratio' && limit >= 1 && !limitText.endsWith('%')) {
    throw createError(`a bare number is a share of 1. For a percentage, write ${limitText}%.`);
  }
  return { ...selector, operator, limit };
}

/** Undefined if a stored threshold uses a metric, param or syntax that this release does not define. */
export function parseStoredThreshold(text: string): Threshold | undefined {
  try {
    return parseThreshold(text);
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/** Whether one value, in the metric's unit, satisfies the threshold. */
export function satisfiesThreshold({ operator, limit }: Threshold, value: number): boolean {
  return OPERATORS[operator](value, limit);
}

/** A target is selected by its whole name, or by the transport before its `@`. */
export function matchesTarget({ where }: Selector, target: string): boolean {
  return where.target === undefined || target === where.target || target.startsWith(`${where.target}@`);
}

export function matchesParams({ where }: Selector, params: Params): boolean {
  return Object.entries(where).every(([key, expected]) => {
    const actual = params[key];
    if (typeof actual === 'number')
      return actual === parseQuantity(expected, key === 'bytes' ? 'bytes' : 'count');
    // Fault names are stored in lower case, units included.
    if (key === 'fault') return actual === expected.toLowerCase();
    return key === 'target' || actual === expected;
  });
}

/** Whether `selector` only sets the objective of a search, as on `latency` in a run of `capacity` alone. */
export function isOnlyObjective(selector: Selector, measures: readonly MeasureName[]): boolean {
  if (measures.includes(selector.measure) || getMetricDefinition(selector)?.isStartup) return false;
  return measures.some((name) => MEASURES[name]?.objectiveMeasure === selector.measure);
}

/** Rejects a threshold or selector that nothing in a plan could match, before any load is sent. */
export function validateSelector(
  selector: Selector,
  plan: {
    measures: readonly MeasureName[];
    targets: { name: string; kind: 'reference' | 'user' }[];
    workload?: { calls: { label: string; stages?: { steps: { label: string }[] }[] }[] };
    clients?: number[];
    defaultClients?: number[];
  },
): void {
  const createError = (cause: string) => new InputError(`"${selector.text}" would match nothing: ${cause}`);
  const { measure, where } = selector;
  if (!plan.measures.includes(measure) && !isOnlyObjective(selector, plan.measures)) {
    throw createError(`this run does not measure ${measure}. Add it to --measure.`);
  }
  const targets = plan.targets.filter(({ name }) => matchesTarget(selector, name));
  if (where.target !== undefined && targets.length === 0) {
    const names = plan.targets.map(({ name }) => name);
    throw createError(`there is no target "${where.target}". ${formatSuggestion(where.target, names)}`);
  }
  const flows = plan.workload?.calls.flatMap(({ label, stages }) => (stages ? label : [])) ?? [];
  if (where.flow !== undefined && !flows.includes(where.flow)) {
    throw createError(`the workload has no flow "${where.flow}". ${formatSuggestion(where.flow, flows)}`);
  }
  const calls = plan.workload?.calls
    .filter(({ label }) => label === (where.flow ?? label))
    .flatMap((entry) => entry.stages?.flatMap(({ steps }) => steps) ?? entry);
  const tools = calls?.map(({ label }) => label) ?? [
    ...new Set(targets.map(({ kind }) => (kind === 'reference' ? 'echo' : 'tools/list'))),
  ];
  if (where.tool !== undefined && !tools.includes(where.tool)) {
    throw createError(`the workload does not call "${where.tool}". ${formatSuggestion(where.tool, tools)}`);
  }
  // One client is always possible: a stdio target also measures many calls on a single pipe.
  const { clients = plan.defaultClients } = plan;
  const isUnplanned = clients && where.clients && ![1, ...clients].includes(Number(where.clients));
  if (MEASURES[measure].sweepsClients && isUnplanned) {
    throw createError(
      `${measure} runs with ${clients.join(', ')} clients. Add ${where.clients} to --clients.`,
    );
  }
}

/** One-sided. A threshold passes only if it is shown at this level. */
export const PASS_LEVEL = 0.05;
