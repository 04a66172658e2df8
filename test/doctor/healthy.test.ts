import { expect, test } from 'vitest';
import { LEGACY_REVISIONS } from '../../src/client/endpoint.ts';
import { resolvePackagePath } from '../../src/common/package.ts';
import { runCli } from '../support/cli.ts';
import { startHttpMock } from '../support/mock.ts';
import { formatCommandLine, startEverything } from '../support/servers.ts';
import { createTempDirectory } from '../support/temp-files.ts';
import { runDoctor } from './support.ts';

test('finds no fault in any reference target', { tags: 'slow' }, async () => {
  const { exitCode, stdout } = await runCli(['doctor', '--transport', 'all', '--start-timeout', '60s']);
  expect(stdout.match(/^No faults found\.$/gm), stdout).toHaveLength(7);
  expect(stdout).toMatch(/^sse@2025-11-25: .* speaks sse at 2025-11-25$/m);
  expect(exitCode).toBe(0);
});

test.for(['everything', 'memory', 'filesystem'])('finds no fault in server-%s on stdio', async (name) => {
  const entry = resolvePackagePath(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
  const command = formatCommandLine(
    process.execPath,
    entry,
    name === 'filesystem' ? createTempDirectory() : 'stdio',
  );
  expect(await runDoctor({ command, protocol: '2025-11-25' })).toMatchObject({
    transport: 'stdio',
    problems: [],
  });
});

test.for([
  ['sse', 'sse', []],
  // It answers 400 where the specification asks for 404.
  ['http', 'http-stream', ['warning lost-session-status']],
])('finds what server-everything speaks over %s', async ([transportType, transport, problems]) => {
  const { url } = await startEverything(transportType);
  const args = '{"duration": 0.6, "steps": 6}';
  const diagnosis = await runDoctor({ url, tool: 'trigger-long-running-operation', args });
  expect(diagnosis).toMatchObject({ transport, problems, revisions: LEGACY_REVISIONS.toReversed() });
  expect(diagnosis.check('events').status).toBe('ok');
});

test('calls no tool, sends no load, and closes every session', async () => {
  const { url, counts, sessions } = await startHttpMock({ protocol: '2025-06-18' });
  expect(await runDoctor({ url })).toMatchObject({
    transport: 'http-json',
    revisions: ['2025-06-18'],
    problems: [],
  });
  expect(counts['tools/call']).toBeUndefined();
  expect(counts['tools/list']).toBeLessThan(20);
  expect(sessions.size).toBe(0);
});
