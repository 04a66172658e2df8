import { globSync } from 'node:fs';
import { join } from 'node:path';
import { resolvePackagePath } from '../../src/common/package.ts';

/** The absolute paths of the Markdown pages that users read. */
export function listPages(): string[] {
  const root = resolvePackagePath();
  return globSync(['*.md', 'docs/*.md'], { cwd: root })
    .toSorted()
    .map((path) => join(root, path));
}
