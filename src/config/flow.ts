import { getErrorMessage, InputError } from '../common/errors.ts';
import { MAX_CAPTURE_COUNT, MAX_FLOW_STEPS } from '../common/limits.ts';
import { formatSuggestion } from '../common/text.ts';
import { compileSelector } from '../load/workload/capture.ts';
import type { Flow, WorkloadCall } from '../load/workload/schema.ts';
import { listVariableNames, VARIABLE_NAME } from '../load/workload/template.ts';
import { buildCall } from './call.ts';
import { withSourceLocation } from './fields.ts';
import type { CallSpec, StepSpec } from './schema.ts';

export interface StepContext {
  /** The base of a relative `argsFile`. */
  directory: string;
  /** From flags. The keys of a step take precedence. */
  defaults: CallSpec;
  /** The variables that have a value so far. Each stage adds those that it captures. */
  variableNames: Set<string>;
}

export function countSteps(specs: StepSpec[] = []): number {
  return specs.reduce((count, { parallel }) => count + (parallel?.length ?? 1), 0);
}

/** `path` locates `specs` in the scenario. */
export async function buildStages(
  specs: StepSpec[],
  path: string,
  context: StepContext,
): Promise<Flow['stages']> {
  if (countSteps(specs) > MAX_FLOW_STEPS.perFlow)
    throw new InputError(
      `${path}: ${countSteps(specs)} steps are over the limit of ${MAX_FLOW_STEPS.perFlow}. Use fewer.`,
    );
  const captureCount = specs
    .flatMap((spec) => spec.parallel ?? spec)
    .reduce((count, { capture = {} }) => count + Object.keys(capture).length, 0);
  if (captureCount > MAX_CAPTURE_COUNT)
    throw new InputError(
      `${path}: ${captureCount} captures are over the limit of ${MAX_CAPTURE_COUNT}. Capture only the values that later steps read.`,
    );
  const labels = new Set<string>();
  const stages = await Array.fromAsync(specs.entries(), ([index, { parallel, thinkTime, ...spec }]) =>
    withSourceLocation(`${path}[${index}]`, async () => {
      const hasCall = Object.keys(spec).length > 0;
      if (parallel && hasCall)
        throw new InputError(
          'beside parallel, a step takes only thinkTime. Move the other keys into its list.',
        );
      const stepSpecs = parallel ?? (hasCall || thinkTime === undefined ? [spec] : []);
      const steps = await Array.fromAsync(stepSpecs, (stepSpec) => buildStep(stepSpec, context));
      for (const { label } of steps) {
        if (labels.has(label)) throw new InputError(`another step is named "${label}". Set a label.`);
        labels.add(label);
      }
      const names = steps.flatMap(({ capture = {} }) => Object.keys(capture));
      const repeated = names.find((name, nameIndex) => names.indexOf(name) !== nameIndex);
      if (repeated) throw new InputError(`two parallel steps capture "${repeated}". Rename one.`);
      for (const name of names) context.variableNames.add(name);
      return { steps, thinkTimeMs: thinkTime };
    }),
  );
  if (labels.size === 0)
    throw new InputError(`${path}: no step sends anything. Add one with tool, resource, prompt or list.`);
  return stages;
}

async function buildStep(
  { capture, ...spec }: Omit<StepSpec, 'parallel' | 'thinkTime'>,
  context: StepContext,
) {
  const call = await buildCall({ ...context.defaults, ...spec }, context.directory);
  validateVariables(call, context.variableNames);
  if (!capture) return call;
  const sources = Object.entries(capture).map(([name, input]) => {
    if (!VARIABLE_NAME.test(name))
      throw new InputError(
        `capture: "${name}" is no variable name. Use letters, digits, _ and -, starting with a letter.`,
      );
    const source = typeof input === 'string' ? { path: input } : input;
    try {
      compileSelector(source);
    } catch (error) {
      throw new InputError(
        `capture.${name}: ${getErrorMessage(error)}. Write a JSONPath such as $.id, or { regex: … }.`,
      );
    }
    return [name, source] as const;
  });
  return { ...call, capture: Object.fromEntries(sources) };
}

export function validateVariables({ params }: WorkloadCall, variableNames: Set<string>): void {
  const missing = listVariableNames(params).find((name) => !variableNames.has(name));
  if (missing === undefined) return;
  const suggestion =
    variableNames.size > 0 ? formatSuggestion(missing, [...variableNames]) : 'Add a capture.';
  throw new InputError(`neither setup nor an earlier step captures {{var:${missing}}}. ${suggestion}`);
}
