import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { describe } from 'vitest';

// Debian keeps nginx and haproxy outside the PATH of ordinary users.
const SEARCH_PATHS = [...process.env.PATH.split(delimiter), '/usr/sbin'];

/** A suite that is given the path of an installed program. Without it the suite is skipped, or fails in CI. */
export function describeWith(program, title, suite) {
  const path = SEARCH_PATHS.map((directory) => join(directory, program)).find((file) => existsSync(file));
  if (!path && process.env.CI)
    throw new Error(`${program} is not installed, and CI must not skip its tests.`);
  describe.skipIf(!path)(`${title} (needs ${program})`, { tags: 'slow' }, () => suite(path));
}
