import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { expect, test } from 'vitest';
import { InputError } from '../../src/common/errors.ts';
import { resolvePackagePath } from '../../src/common/package.ts';
import { runStandalone } from '../../src/proxy/standalone.ts';
import { registerCleanup } from '../support/cleanup.ts';
import { runCli, waitForOutput } from '../support/cli.ts';
import { startHttpMock } from '../support/mock.ts';
import { waitUntil } from '../support/processes.ts';
import { formatCommandLine } from '../support/servers.ts';
import { sendRequest } from './support.ts';

test('the official client works through the command, until a restart loses its session', {
  tags: 'slow',
}, async () => {
  const flags = ['--transport', 'http-stream', '--protocol', '2025-11-25', '--port', '{port}'];
  const start = formatCommandLine(process.execPath, resolvePackagePath('dist/servers/sdk/main.js'), ...flags);
  const upstream = 'http://127.0.0.1:{port}/mcp';
  const proxy = runCli([
    'proxy',
    '--upstream',
    upstream,
    '--start',
    start,
    '--fault',
    'delay,restart',
    '--strike-every',
    '3s',
  ]);
  registerCleanup(() => proxy.kill());
  const [, url] = await waitForOutput(proxy.stdout, /^(http:\/\/127\.0\.0\.1:\d+\/mcp)\n/);

  const client = new Client({ name: 'test', version: '0' });
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  const echo = () => client.callTool({ name: 'echo', arguments: { text: 'hello' } }, { timeout: 1000 });
  expect((await echo()).content[0].text).toBe('hello');
  await waitUntil(() => expect(echo()).rejects.toThrow('Session not found'));
  await client.close();

  proxy.kill('SIGINT');
  const { exitCode, stderr } = await proxy;
  expect(stderr).toContain('Injecting restart');
  expect(exitCode).toBe(0);
});

test('the cause of a 502 is logged once, and Ctrl-C does not wait for a request that is being delayed', async () => {
  const { url: upstream, stop } = await startHttpMock();
  stop();
  const proxy = runCli(['proxy', '--upstream', upstream, '--fault', 'bandwidth:rate=1kB/s']);
  registerCleanup(() => proxy.kill('SIGKILL'));
  const [url] = await waitForOutput(proxy.stdout, /http:\S+(?=\n)/);
  const delayed = sendRequest(url, { method: 'POST', body: Buffer.alloc(500_000) }).catch(() => {});
  for (let i = 0; i < 2; i++) expect((await sendRequest(url)).statusCode).toBe(502);

  proxy.kill('SIGINT');
  const [{ exitCode, stderr }] = await Promise.all([proxy, delayed]);
  expect(stderr.match(/failed: connect ECONNREFUSED/g)).toHaveLength(1);
  expect(exitCode).toBe(0);
});

const URL_A = 'http://127.0.0.1:1/mcp';
test.each([
  [{}, 'Name the server with --upstream'],
  [{ upstream: ['localhost:3000'] }, '--upstream takes a URL'],
  [{ upstream: [URL_A], fault: ['restart'] }, 'give its command with --start'],
  [{ upstream: [URL_A], fault: ['sticky'] }, 'Repeat --upstream'],
  [{ upstream: [URL_A, URL_A] }, 'need a routing fault'],
  [{ upstream: [URL_A], strikeEvery: '5' }, '--strike-every takes a time'],
])('%j is rejected before anything starts', async (flags, expectedMessage) => {
  const defaultFlags = { strikeEvery: '10s', host: '127.0.0.1', port: 0, seed: '1' };
  const error = await runStandalone({ ...defaultFlags, ...flags }, AbortSignal.abort()).catch(
    (error) => error,
  );
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(expectedMessage);
});
