import { describe } from 'vitest';
import { findPackages, getCacheDirectory } from '../../src/targets/package-cache.ts';
import { PACKAGE_SETS } from '../../src/targets/package-sets.ts';

/**
 * A suite that needs these arguments of `install` in the package cache, and is given their `InstalledPackages`.
 * Without one of them the suite is skipped, or fails in CI.
 */
export function describeWithPackages(names, title, suite) {
  const installed = names.map((name) => findPackages(PACKAGE_SETS.find((set) => set.name === name)));
  const missing = names.filter((_, index) => !installed[index]);
  if (missing.length > 0 && process.env.CI)
    throw new Error(`${getCacheDirectory()} lacks ${missing.join(', ')}, and CI must not skip their tests.`);
  describe.skipIf(missing.length > 0)(`${title} (needs: install ${names.join(' ')})`, { tags: 'slow' }, () =>
    suite(...installed),
  );
}
