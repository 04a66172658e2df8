// Optional npm packages, which `install` puts in a cache directory. Each set has its own node_modules.
import { createHash } from 'node:crypto';
import { existsSync, globSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { mkdtempDisposable } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import envPaths from 'env-paths';
import { execa } from 'execa';
import { InputError, MeasureError } from '../common/errors.ts';
import { manifest } from '../common/package.ts';

/** Any descriptor with these keys can be installed, once `PACKAGE_SETS` lists it. */
export interface PackageSet {
  /** The argument of `install`. */
  name: string;
  /** Exact versions, by npm package name. */
  packages: Readonly<Record<string, string>>;
}

export interface InstalledPackages {
  /** Contains `node_modules`, and `import.mjs`, whose default export imports a specifier from there. */
  directory: string;
  /** Of the pinned packages, and of the official MCP packages that they depend on. */
  versions: Record<string, string>;
}

/** The package is not installed on this machine. `all` omits it, and a request by name exits 2. */
export class NotInstalledError extends InputError {}

const INSTALL_TIMEOUT_MS = 600_000;

export function getCacheDirectory(): string {
  return resolve(process.env.MCP_BENCH_CACHE || envPaths(manifest.name, { suffix: '' }).cache);
}

/** The name depends on the versions, so releases with different pins can share a cache. */
function getSetDirectory({ name, packages }: PackageSet): string {
  const identity = JSON.stringify([packages, process.platform, process.arch]);
  const hash = createHash('sha256').update(identity).digest('hex').slice(0, 12);
  return join(getCacheDirectory(), `${name}-${hash}`);
}

function readManifest(directory: string, packageName: string) {
  return JSON.parse(readFileSync(join(directory, 'node_modules', packageName, 'package.json'), 'utf8'));
}

export function findPackages(set: PackageSet): InstalledPackages | undefined {
  const directory = getSetDirectory(set);
  const cwd = join(directory, 'node_modules');
  const pinnedNames = Object.keys(set.packages);
  if (!pinnedNames.every((name) => existsSync(join(cwd, name, 'package.json')))) return undefined;
  const names = [...pinnedNames, ...globSync('@modelcontextprotocol/*/package.json', { cwd }).map(dirname)];
  const manifests = names.map((name) => readManifest(directory, name));
  return { directory, versions: Object.fromEntries(manifests.map(({ name, version }) => [name, version])) };
}

export function requirePackages(set: PackageSet): InstalledPackages {
  const installed = findPackages(set);
  if (installed) return installed;
  throw new NotInstalledError(`${set.name} is not installed. Run: ${formatInstallCommand(set.name)}`);
}

/** For `all`: returns undefined, after adding a message to `notInstalled`, if `resolveComponent` finds it missing. */
export function omitIfNotInstalled<T>(
  name: string,
  notInstalled: string[],
  resolveComponent: () => T,
): T | undefined {
  try {
    return resolveComponent();
  } catch (error) {
    if (!(error instanceof NotInstalledError)) throw error;
    notInstalled.push(`Not measured: ${name}. ${error.message}`);
    return undefined;
  }
}

/** As it would be typed where this process was started: `npm run bench` in a checkout, or the installed command. */
function formatInstallCommand(name: string): string {
  const { npm_package_name, npm_lifecycle_event } = process.env;
  if (npm_package_name === manifest.name && npm_lifecycle_event === 'bench')
    return `npm run bench -- install ${name}`;
  return `${npm_lifecycle_event === 'npx' ? 'npx ' : ''}${manifest.name} install ${name}`;
}

/** The script behind a package's command, to be run with `process.execPath`. */
export function resolveBin(
  { directory }: InstalledPackages,
  packageName: string,
  binName = packageName,
): string {
  const { bin } = readManifest(directory, packageName);
  return join(directory, 'node_modules', packageName, typeof bin === 'string' ? bin : bin[binName]);
}

/** Runs no install script. The set appears in one rename, so an interrupted install leaves nothing that looks complete. */
export async function installPackages(set: PackageSet, signal?: AbortSignal): Promise<InstalledPackages> {
  const installed = findPackages(set);
  if (installed) return installed;
  mkdirSync(getCacheDirectory(), { recursive: true });
  await using temporary = await mkdtempDisposable(join(getCacheDirectory(), '.install-'));
  const prefix = join(temporary.path, 'new');
  mkdirSync(prefix);
  writeFileSync(join(prefix, 'package.json'), JSON.stringify({ private: true, dependencies: set.packages }));
  writeFileSync(join(prefix, 'import.mjs'), 'export default (specifier) => import(specifier);\n');
  const flags = ['--prefix', prefix, '--include=optional', '--ignore-scripts', '--no-audit', '--no-fund'];
  const npm = await execa('npm', ['install', ...flags, '--no-update-notifier', '--loglevel=error'], {
    reject: false,
    timeout: INSTALL_TIMEOUT_MS,
    cancelSignal: signal,
  });
  signal?.throwIfAborted();
  if (npm.failed)
    throw new MeasureError(`npm could not install ${set.name}:\n${npm.stderr || npm.shortMessage}`);
  // Another process may have installed the set meanwhile. A directory without its packages is replaced.
  if (!findPackages(set)) {
    const directory = getSetDirectory(set);
    if (existsSync(directory)) renameSync(directory, join(temporary.path, 'old'));
    renameSync(prefix, directory);
  }
  return requirePackages(set);
}
