// Turns `--implementation`, `--runtime` and a scenario's descriptors into the implementations that a run measures.
import { resolve } from 'node:path';
import { InputError } from '../common/errors.ts';
import { formatSuggestion } from '../common/text.ts';
import {
  DEFAULT_IMPLEMENTATION,
  IMPLEMENTATION_NAMES,
  IMPLEMENTATIONS,
  type ResolvedImplementation,
  RUNTIME_NAMES,
  RUNTIMES,
  VARIANTS,
} from '../targets/implementations/definitions.ts';
import { resolveImplementation, resolveRuntime } from '../targets/implementations/resolve.ts';
import { NotInstalledError, omitIfNotInstalled } from '../targets/package-cache.ts';
import { expandTilde } from './command-line.ts';
import { buildCommand } from './endpoint.ts';
import type { ImplementationSpec, Scenario } from './schema.ts';
import { type EnvironmentReader, expandScenarioTarget } from './variables.ts';

export interface ImplementationContext {
  /** The value of `--python`. */
  python?: string;
  /** The scenario's own implementations, by name. */
  descriptors?: Map<string, ResolvedImplementation>;
  /** Receives a message for each component that `all` leaves out. */
  notInstalled?: string[];
}

export interface SelectedImplementation {
  implementation: ResolvedImplementation;
  /** Selected by `all`, so it is no error if it cannot be measured. */
  isImplied: boolean;
}

const RESERVED_NAMES = [...IMPLEMENTATION_NAMES, ...RUNTIME_NAMES, ...VARIANTS, 'python', 'all'];

/** Relative paths start at `directory`, which is that of the scenario. */
export function buildDescriptors(
  { reference }: Scenario,
  directory: string,
  variables: EnvironmentReader,
): Map<string, ResolvedImplementation> {
  const descriptors = new Map<string, ResolvedImplementation>();
  for (const spec of reference?.implementations ?? []) {
    if (typeof spec === 'string') continue;
    if (RESERVED_NAMES.includes(spec.name) || descriptors.has(spec.name))
      throw new InputError(`the name "${spec.name}" is taken. Choose another.`);
    descriptors.set(spec.name, buildDescriptor(spec, directory, variables));
  }
  return descriptors;
}

function buildDescriptor(
  spec: ImplementationSpec,
  directory: string,
  variables: EnvironmentReader,
): ResolvedImplementation {
  const { name, transports, protocols, capabilities = [], versions = {} } = spec;
  const {
    command: line = [],
    env,
    cwd = '.',
  } = expandScenarioTarget(
    { command: spec.command, env: spec.env, cwd: spec.cwd },
    { variables, nativeSyntax: 'braced' },
  );
  return {
    name,
    command: buildCommand(line, { env, cwd: resolve(directory, expandTilde(cwd)) }),
    transports,
    revisions: protocols,
    variants: {},
    capabilities: { referenceTools: true, ...Object.fromEntries(capabilities.map((key) => [key, true])) },
    versions,
  };
}

/** Throws one `NotInstalledError` for everything that was requested by name and is missing. */
export function selectImplementations(
  reference: Scenario['reference'] = {},
  { python, descriptors = new Map(), notInstalled = [] }: ImplementationContext = {},
): SelectedImplementation[] {
  const { implementations = [DEFAULT_IMPLEMENTATION.name], runtimes = ['node'] } = reference;
  const requested = implementations.map((entry) =>
    typeof entry === 'string' ? entry.trim().toLowerCase() : entry.name,
  );
  const allNames = [...IMPLEMENTATION_NAMES, ...descriptors.keys()];
  const errors = new Set<string>();
  function resolveOrOmit<T>(name: string, isImplied: boolean, resolveComponent: () => T): T | undefined {
    if (isImplied) return omitIfNotInstalled(name, notInstalled, resolveComponent);
    try {
      return resolveComponent();
    } catch (error) {
      if (!(error instanceof NotInstalledError)) throw error;
      return void errors.add(error.message);
    }
  }

  const selected = new Map<string, SelectedImplementation>();
  for (const entry of expandAll(requested, allNames)) {
    const [name = '', pinnedRuntime] = entry.split(/\+(.*)/);
    const isImplied = !requested.includes(entry);
    const descriptor = IMPLEMENTATIONS.find((builtIn) => builtIn.name === name);
    const userImplementation = descriptors.get(name);
    if (!descriptor && !userImplementation)
      throw new InputError(
        `implementation: "${name}" is not known. ${formatSuggestion(name, [...allNames, 'all'])}`,
      );
    const isJavaScript = descriptor && !descriptor.python;
    if (pinnedRuntime !== undefined && !(isJavaScript && RUNTIME_NAMES.includes(pinnedRuntime)))
      throw new InputError(
        `implementation: "${entry}" is not valid. A plus adds one of ${RUNTIME_NAMES.join(', ')} to an implementation in JavaScript.`,
      );
    const requestedRuntimes = pinnedRuntime ? [pinnedRuntime] : runtimes;
    for (const runtimeName of isJavaScript ? expandAll(requestedRuntimes, RUNTIME_NAMES) : ['']) {
      const definition = RUNTIMES.find((each) => each.name === runtimeName);
      const runtime =
        definition &&
        resolveOrOmit(runtimeName, !requestedRuntimes.includes(runtimeName), () =>
          resolveRuntime(definition),
        );
      const implementation = descriptor
        ? resolveOrOmit(name, isImplied, () => resolveImplementation(descriptor, { runtime, python }))
        : userImplementation;
      if (implementation && (runtime || !definition))
        selected.set(`${name}+${runtimeName}`, { implementation, isImplied });
    }
  }
  if (errors.size > 0) throw new NotInstalledError([...errors].join('\n'));
  const result = [...selected.values()];
  if (
    runtimes.some((name) => !['node', 'all'].includes(name)) &&
    !result.some(({ implementation }) => RUNTIME_NAMES.includes(implementation.runtime ?? ''))
  )
    throw new InputError(
      `runtime: applies only to an implementation in JavaScript, and none is selected. Omit it, or add ${DEFAULT_IMPLEMENTATION.name}.`,
    );
  return result;
}

function expandAll(names: readonly string[], allNames: readonly string[]): string[] {
  return [...new Set(names.flatMap((name) => (name === 'all' ? allNames : name)))];
}
