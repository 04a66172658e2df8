import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

/** Imports an optional package from the directory in the package cache that `MCP_BENCH_PACKAGES` names. */
export async function importPackage<Module>(specifier: string): Promise<Module> {
  const importer = await import(pathToFileURL(join(process.env.MCP_BENCH_PACKAGES ?? '', 'import.mjs')).href);
  return importer.default(specifier);
}
