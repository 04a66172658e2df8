import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { resolvePackagePath } from '../../src/common/package.ts';
import { readStoredResult, runCli, SHORT_RUN_FLAGS, waitForOutput } from '../support/cli.ts';
import { createStdioMock, startHttpMock } from '../support/mock.ts';
import { isRunning, waitUntil } from '../support/processes.ts';
import { createTempDirectory } from '../support/temp-files.ts';

const ECHO_FLAGS = [
  '--tool',
  'echo',
  '--args',
  '{"text":"hi"}',
  '--measure',
  'latency',
  '--protocol',
  '2025-11-25',
];
const LONG_RUN_FLAGS = ['--rate', '50', '--warmup', '0s', '--duration', '60s'];
const waitForLoad = (mock) => waitUntil(() => expect(mock.counts['tools/call']).toBeGreaterThan(10));

/** Keeps running after stdin closes, and after SIGTERM. */
const createSigtermIgnoringServer = (onMessage) =>
  createStdioMock({
    onStart: () => {
      process.on('SIGTERM', () => {});
      setTimeout(() => process.exit(), 80_000);
    },
    onMessage,
  });

test('a failed threshold exits 1 with its reason on stderr, even when stdout is closed', async () => {
  const [mock, out] = [await startHttpMock(), createTempDirectory()];
  const run = runCli([
    '--url',
    mock.url,
    ...ECHO_FLAGS,
    ...SHORT_RUN_FLAGS,
    '--threshold',
    'latency.failureRate>50%',
    '--out',
    out,
  ]);
  run.stdout.destroy();
  const { exitCode, stderr } = await run;
  expect(stderr).toMatch(/error: Threshold latency.failureRate>50% failed/);
  expect(exitCode).toBe(1);
  expect(readdirSync(out).sort()).toEqual(['report.html', 'result.json']);
});

test('Ctrl-C at a terminal, which npm may repeat, saves the calls so far and closes the sessions', async () => {
  const [mock, out] = [await startHttpMock(), createTempDirectory()];
  const run = runCli(['--url', mock.url, ...ECHO_FLAGS, ...LONG_RUN_FLAGS, '--out', out], { detached: true });
  await waitForLoad(mock);
  process.kill(-run.pid, 'SIGINT');
  process.kill(run.pid, 'SIGTERM');
  expect((await run).exitCode).toBe(130);
  const { status, calls } = readStoredResult(out);
  expect(status).toBe('interrupted');
  expect(calls[0].ok).toBeGreaterThan(0);
  expect(mock.sessions.size).toBe(0);
});

test('a second Ctrl-C does not wait for a server that ignores SIGTERM, and leaves neither it nor an empty result', {
  tags: 'slow',
}, async () => {
  const [server, out] = [createSigtermIgnoringServer(() => {}), join(createTempDirectory(), 'new')];
  const run = runCli(['--command', server.command, ...ECHO_FLAGS, '--out', out]);
  await waitUntil(() => expect(server.pids()).toHaveLength(1));
  await sleep(200);
  run.kill('SIGINT');
  await waitForOutput(run.stderr, /Stopping/);
  // Longer than the window in which a second signal counts as a duplicate.
  await sleep(400);
  run.kill('SIGINT');
  expect(await run).toMatchObject({ exitCode: 130, stdout: '' });
  expect(existsSync(out)).toBe(false);
  await waitUntil(() => expect(server.pids().filter(isRunning)).toEqual([]));
});

test('SIGKILL leaves a readable result, and no server of any driver', { tags: 'slow' }, async () => {
  const [server, out] = [
    createStdioMock({ onStart: () => void setTimeout(() => {}, 80_000) }),
    createTempDirectory(),
  ];
  const run = runCli(['--command', server.command, ...ECHO_FLAGS, ...LONG_RUN_FLAGS, '--out', out]);
  await waitForOutput(run.stderr, /round 1/);
  await waitUntil(() => expect(server.pids().filter(isRunning)).toHaveLength(1));
  run.kill('SIGKILL');
  await waitUntil(() => expect(server.pids().filter(isRunning)).toEqual([]));
  expect(readStoredResult(out).status).toBe('running');
});

test('under npm, paths are relative to the invoking directory, and the run ends when npm is killed', {
  tags: 'slow',
}, async () => {
  const [mock, cwd] = [await startHttpMock(), createTempDirectory()];
  // --ignore-scripts skips only the build, which would delete dist/ while other tests use it.
  const npm = ['--prefix', resolvePackagePath(), 'run', '--ignore-scripts', 'bench', '--'];
  const run = execa('npm', [...npm, '--url', mock.url, ...ECHO_FLAGS, ...LONG_RUN_FLAGS, '--out', 'my run'], {
    cwd,
    reject: false,
  });
  await waitForLoad(mock);
  run.kill('SIGKILL');
  await waitUntil(() => expect(existsSync(join(cwd, 'my run/report.html'))).toBe(true));
  expect(readStoredResult(join(cwd, 'my run')).status).toBe('interrupted');
  expect(mock.sessions.size).toBe(0);
});
