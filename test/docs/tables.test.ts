import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { expect, test } from 'vitest';
import { listPages } from '../../scripts/docs/pages.ts';
import { replaceGeneratedTables } from '../../scripts/docs/tables.ts';
import { resolvePackagePath } from '../../src/common/package.ts';
import { scenarioSchema } from '../../src/config/schema.ts';
import { REMEDIES } from '../../src/doctor/remedies.ts';
import { MEASURES } from '../../src/measures/definitions.ts';
import { FINDING_KINDS } from '../../src/results/finding-kinds.ts';

const readPage = (name) => readFileSync(resolvePackagePath('docs', name), 'utf8');
const findMissingNames = (names, text) => names.filter((name) => !text.includes(`\`${name}\``));

test.each(listPages().map((path) => [basename(path), path]))(
  'the generated tables of %s are current (npm run docs)',
  (_, path) => {
    const page = readFileSync(path, 'utf8');
    expect(replaceGeneratedTables(page)).toBe(page);
  },
);

test.each([
  ['cli.md', '| `--rounds N` |'],
  ['measures.md', '| `stallRatio` | ratio | yes |'],
  ['findings.md', '| `cpu-bound` |'],
  ['resilience.md', '| `cut` | transient |'],
])('a stale row of %s is regenerated', (name, row) => {
  const page = readPage(name);
  expect(page).toContain(row);
  expect(replaceGeneratedTables(page.replace(row, '| stale |'))).toBe(page);
});

test('a marker that names no definition is an error', () => {
  const page = '<!-- generated: metrics speed -->\n<!-- end -->';
  expect(() => replaceGeneratedTables(page)).toThrow(/"speed". Expected one of: latency/);
});

test.each(Object.entries(MEASURES))(
  'measures.md lists the metrics of %s under its name',
  (name, { metrics }) => {
    const section = readPage('measures.md')
      .split('\n## ')
      .find((text) => text.startsWith(`${name}\n`));
    expect(section).toBeDefined();
    expect(findMissingNames(Object.keys(metrics), section)).toEqual([]);
  },
);

test('findings.md lists every kind of finding, and every problem that doctor reports', () => {
  const kinds = [...Object.values(FINDING_KINDS), REMEDIES].flatMap(Object.keys);
  expect(findMissingNames(kinds, readPage('findings.md'))).toEqual([]);
});

test('scenarios.md names every top-level key of a scenario', () => {
  const keys = Object.keys(scenarioSchema.shape).filter((key) => key !== '$schema');
  expect(findMissingNames(keys, readPage('scenarios.md'))).toEqual([]);
});
