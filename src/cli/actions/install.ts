import { InputError } from '../../common/errors.ts';
import { formatSuggestion } from '../../common/text.ts';
import { getCacheDirectory, installPackages } from '../../targets/package-cache.ts';
import { PACKAGE_SETS } from '../../targets/package-sets.ts';
import { EXIT } from '../exit-codes.ts';

export async function installPackageSets(input: string[], signal: AbortSignal): Promise<void> {
  const names = input.flatMap((list) => list.toLowerCase().match(/[^,\s]+/g) ?? []);
  const choices = [...PACKAGE_SETS.map(({ name }) => name), 'all'];
  const unknownName = names.find((name) => !choices.includes(name));
  if (unknownName)
    throw new InputError(`install: "${unknownName}" is not known. ${formatSuggestion(unknownName, choices)}`);
  const isAll = names.length === 0 || names.includes('all');
  console.error(`Installing into ${getCacheDirectory()}`);
  try {
    for (const set of PACKAGE_SETS.filter(({ name }) => isAll || names.includes(name))) {
      const { versions } = await installPackages(set, signal);
      const packages = Object.entries(versions).map((entry) => entry.join('@'));
      console.log(`${set.name}: ${packages.join(', ')}`);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
    process.exitCode = EXIT.interrupted;
  }
}
