import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { marked } from 'marked';
import { expect, test } from 'vitest';
import { listPages } from '../../scripts/docs/pages.ts';
import { resolvePackagePath } from '../../src/common/package.ts';
import { createTempFile } from '../support/temp-files.ts';

const ROOT = resolvePackagePath();
const PAGES = listPages().map((path) => relative(ROOT, path));

function listTokens(path, types) {
  const tokens = [];
  marked.walkTokens(marked.lexer(readFileSync(path, 'utf8')), (token) => {
    if (types.includes(token.type)) tokens.push(token);
  });
  return tokens;
}

/** The anchor that GitHub gives a heading. */
function toAnchor({ text }) {
  return text
    .toLowerCase()
    .replace(/[^\p{L}\p{N} _-]/gu, '')
    .replaceAll(' ', '-');
}

function isValidLink(pagePath, link) {
  const [file, anchor] = link.split('#');
  const path = file ? resolve(dirname(pagePath), file) : pagePath;
  if (!existsSync(path)) return false;
  return !anchor || !path.endsWith('.md') || listTokens(path, ['heading']).map(toAnchor).includes(anchor);
}

const listLinks = (path) => listTokens(path, ['link', 'image']).map(({ href }) => href);
const findBrokenLinks = (path) =>
  listLinks(path).filter((link) => !URL.canParse(link) && !isValidLink(path, link));

test.each(PAGES)('every relative link and anchor in %s exists', (page) => {
  expect(findBrokenLinks(resolve(ROOT, page))).toEqual([]);
});

test('a missing file and a missing anchor are broken links', () => {
  const path = createTempFile(
    'page.md',
    '## The `ab` gate\n\n| [a](#the-ab-gate) | [b](#gate) |\n| - | - |\n\n![c](c.svg)',
  );
  expect(findBrokenLinks(path)).toEqual(['#gate', 'c.svg']);
});

test('the README links to every page', () => {
  const links = listLinks(resolve(ROOT, 'README.md'));
  expect(PAGES.filter((page) => page !== 'README.md' && !links.includes(page))).toEqual([]);
});

test('every page that the source names exists', () => {
  const files = globSync(['{src,servers,scripts}/**/*.{ts,py,sh}', 'scenarios/**/*.yaml'], { cwd: ROOT });
  const links = files.flatMap(
    (file) => readFileSync(resolve(ROOT, file), 'utf8').match(/\bdocs\/[\w-]+\.md(#[\w-]+)?/g) ?? [],
  );
  expect(links).toContain('docs/server-contract.md');
  expect(links.filter((link) => !isValidLink(resolve(ROOT, 'README.md'), link))).toEqual([]);
});
