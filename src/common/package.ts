import { createRequire, findPackageJSON } from 'node:module';
import { dirname, join } from 'node:path';

const require = createRequire(import.meta.url);
const manifestPath = require.resolve('#package/package.json');

export const manifest: { name: string; version: string } = require(manifestPath);

/** A file that ships with the package, found the same way from source and from compiled code. */
export function resolvePackagePath(...segments: string[]): string {
  return join(dirname(manifestPath), ...segments);
}

/** The installed versions of dependencies of this package, by name. */
export function readDependencyVersions(names: readonly string[]): Record<string, string> {
  const readVersion = (name: string) => require(findPackageJSON(name, import.meta.url) as string).version;
  return Object.fromEntries(names.map((name) => [name, readVersion(name)]));
}
