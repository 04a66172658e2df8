// @module-tag slow
import { expect, test } from 'vitest';
import wrapAnsi from 'wrap-ansi';
import { sanitizeOutput, toPrintableJson } from '../../src/common/text.ts';
import { runCli, SHORT_RUN_FLAGS } from '../support/cli.ts';
import { createStdioMock } from '../support/mock.ts';
import { createTempDirectory } from '../support/temp-files.ts';

/** The lines that GitHub's runner would try to read as a command. */
const findCommands = (output) =>
  output.split(/[\r\n]/).filter((line) => line.trimStart().startsWith('::') || line.includes('##['));

test.each([
  'a\n::error::x',
  'a\n \t\u00a0::warning file=a::x',
  'a\r\n\x1b[0m:\0:add-mask::x',
  'a ##[error]x',
  'a ###\x07[error]x',
  `${'a'.repeat(19)} ::error::x`,
])('%j holds no runner command after sanitizeOutput, even when wrapped', (text) => {
  expect(findCommands(wrapAnsi(sanitizeOutput(text), 20))).toEqual([]);
});

test('addresses, paths in code and headings are unchanged', () => {
  const text = 'listen :::3000 ::1 ::ffff:127.0.0.1\nstd::error::Error\n## Title';
  expect(sanitizeOutput(text)).toBe(text);
});

test('printable JSON keeps its value', () => {
  const value = { message: 'a\n::error::x ##[error]y' };
  expect(findCommands(toPrintableJson(value))).toEqual([]);
  expect(JSON.parse(toPrintableJson(value))).toEqual(value);
});

const servers = {
  'tool name': () =>
    createStdioMock({ tools: [{ name: 'a\n::error::injected ##[error]x', inputSchema: {} }] }),
  stderr: () =>
    createStdioMock({
      onStart: () => {
        console.error('a\n  ::error::injected\n##[error]x');
        process.exit(1);
      },
    }),
};

test.each([
  ['tool name', ['run', '--tool', 'missing', ...SHORT_RUN_FLAGS, '--out', 'out']],
  ['stderr', ['run', ...SHORT_RUN_FLAGS, '--out', 'out']],
  ['stderr', ['doctor']],
  ['stderr', ['doctor', '--json']],
  ['stderr', ['init']],
])("a server's %s starts no runner command in %j", async (source, args) => {
  const { all } = await runCli([...args, '--command', servers[source]().command], {
    all: true,
    cwd: createTempDirectory(),
  });
  expect(all).toContain('injected');
  expect(findCommands(all)).toEqual([]);
});
