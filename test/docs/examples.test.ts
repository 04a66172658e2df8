import { execaNode } from 'execa';
import { expect, test } from 'vitest';
import { planCommand } from '../../scripts/docs/plan-command.ts';
import { isRunnable } from '../../scripts/docs/run-example.ts';
import { resolvePackagePath } from '../../src/common/package.ts';
import { createTempFile } from '../support/temp-files.ts';

const checkExamples = (args) =>
  execaNode(resolvePackagePath('dist/scripts/docs/check-examples.js'), args, { reject: false, all: true });
const toCodeBlock = (language, text) => `\`\`\`${language}\n${text}\n\`\`\`\n`;

test('every documented example passes the parser and the planner, and the library example runs', async () => {
  const { exitCode, all } = await checkExamples([]);
  expect(exitCode, all).toBe(0);
  expect(all).toMatch(/^planned .* README\.md: npm run bench -- --transport all/m);
  expect(all).toMatch(/^ran .* library\.md/m);
});

test('a broken example of each kind fails the check', { tags: 'slow' }, async () => {
  const cases = [
    ['sh', 'mcp-transport-bench --repetitions 3', "unknown option '--repetitions'"],
    ['sh', "npm run bench -- --threshold 'latency.p95<5ms'", 'there is no metric "latency.p95"'],
    ['sh', 'mcp-transport-bench --command node server.js', 'too many arguments'],
    ['sh', 'mcp-transport-bench --url http://127.0.0.1:3000/mcp --tool serch', 'The exit code is 2'],
    ['sh', 'npm run bench:nothing', 'no such script'],
    ['yaml', 'round: 3', 'rounds'],
    [
      'yaml',
      'jobs: { a: { steps: [{ uses: a/mcp-transport-bench, with: { tol: 5% } }] } }',
      'no input "tol"',
    ],
    ['js', "import { measure } from 'mcp-transport-bench';", "export named 'measure'"],
  ];
  const blocks = cases.map(([language, text]) => toCodeBlock(language, text));
  const page = createTempFile('page.md', blocks.join('\n'));
  const { exitCode, stdout } = await checkExamples(['--run', page]);
  expect(exitCode).toBe(1);
  const reports = stdout.split(/^failed /m).slice(1);
  expect(reports).toEqual(cases.map(([, , message]) => expect.stringContaining(message)));
});

test('an example is only planned if it names a server that the check did not start', async () => {
  const serverUrl = 'http://127.0.0.1:41000/mcp';
  const isCommandRunnable = async (...args) => isRunnable(await planCommand(args), serverUrl);
  expect(await isCommandRunnable('--url', serverUrl)).toBe(true);
  expect(await isCommandRunnable('--url', 'http://127.0.0.1:41001/mcp')).toBe(false);
  expect(await isCommandRunnable('doctor', '--url', 'https://mcp.example.com/mcp')).toBe(false);
  expect(await isCommandRunnable('proxy', '--upstream', 'http://127.0.0.1:41001/mcp')).toBe(false);
});
