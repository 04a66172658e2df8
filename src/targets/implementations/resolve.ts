// Finds on this machine what a descriptor needs: its packages, and the runtime or interpreter that runs it.
import { globSync } from 'node:fs';
import { join } from 'node:path';
import { execaSync } from 'execa';
import { readDependencyVersions } from '../../common/package.ts';
import { findPackages, NotInstalledError, requirePackages } from '../package-cache.ts';
import { requirePython } from '../python.ts';
import { STANDARD_TRANSPORTS } from './common/definitions.ts';
import type { Implementation, ResolvedImplementation, Runtime } from './definitions.ts';

export interface ResolvedRuntime extends Runtime {
  executable: string;
  version: string;
}

const VERSION_TIMEOUT_MS = 30_000;
/** On Bun and Deno, `process.hrtime` counts from the start of the process. */
const NODE_ONLY_CAPABILITIES = { monotonicClock: false, tls: false, http2: false };

/** The pinned version in the package cache, or else the one on the PATH. Throws a `NotInstalledError`. */
export function resolveRuntime(runtime: Runtime): ResolvedRuntime {
  const { name, executablePattern, env } = runtime;
  const directory = findPackages(runtime)?.directory;
  const cachedPaths = directory
    ? globSync(executablePattern, { cwd: join(directory, 'node_modules') }).map((path) =>
        join(directory, 'node_modules', path),
      )
    : [];
  // npm may install builds for several C libraries, of which only one runs here.
  for (const executable of [...cachedPaths, name]) {
    const query = execaSync(executable, ['--version'], { reject: false, timeout: VERSION_TIMEOUT_MS, env });
    const version = query.failed ? undefined : /\d+\.\d+\.\S+/.exec(query.stdout)?.[0];
    if (version) return { ...runtime, executable, version };
  }
  requirePackages(runtime);
  throw new NotInstalledError(
    `The ${name} in ${directory} does not run on this machine. Put one that does on the PATH.`,
  );
}

/** `runtime` applies to a JavaScript implementation, and `python` to one in Python. Throws a `NotInstalledError`. */
export function resolveImplementation(
  { python: requirements, ...descriptor }: Implementation,
  { runtime, python }: { runtime?: ResolvedRuntime; python?: string } = {},
): ResolvedImplementation {
  const { name, packages, command, capabilities } = descriptor;
  if (requirements) {
    const { executable, versions } = requirePython(python, requirements.required, requirements.reported);
    const overrides = requirements.getOverrides(versions);
    return {
      ...descriptor,
      ...overrides,
      command: { ...command, command: executable },
      runtime: 'python',
      versions,
    };
  }
  const installed = packages && requirePackages({ name, packages });
  const env = { ...command.env, ...(installed && { MCP_BENCH_PACKAGES: installed.directory }) };
  const libraryVersions = installed?.versions ?? readDependencyVersions(descriptor.dependencies ?? []);
  if (!runtime) {
    const versions = { node: process.versions.node, ...libraryVersions };
    return { ...descriptor, command: { ...command, env }, runtime: 'node', versions };
  }
  return {
    ...descriptor,
    command: {
      command: runtime.executable,
      args: [...runtime.args, ...command.args],
      env: { ...env, ...runtime.env },
    },
    // The variants and stdio-h2 are written for Node's HTTP servers.
    transports: descriptor.transports.filter((transport) => STANDARD_TRANSPORTS.includes(transport)),
    variants: {},
    capabilities: { ...capabilities, ...NODE_ONLY_CAPABILITIES, v8Flags: runtime.hasV8 },
    runtime: runtime.name,
    versions: { [runtime.name]: runtime.version, ...libraryVersions },
  };
}
