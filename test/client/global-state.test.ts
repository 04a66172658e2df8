// The library runs in its user's process, whose `fetch`, globals and listeners it must leave unchanged.
import { once } from 'node:events';
import { createServer } from 'node:http2';
import { pathToFileURL } from 'node:url';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { resolvePackagePath } from '../../src/common/package.ts';
import { CLIENT, protectedMock } from '../config/oauth-mock.ts';

const formatImport = (path) => `await import('${pathToFileURL(resolvePackagePath('dist/src', path))}')`;

/** Runs `code` in a new process, and returns the global state before and after it. */
async function captureGlobalState(code) {
  const script = `
    import { createRequire } from 'node:module';
    // Node defines some globals of its own on first use.
    new Response();
    // zod and signal-exit share registries between their own copies under these keys. No other code reads them.
    const isPrivateKey = (key) => /^__zod_|signal-exit/.test(key);
    const getState = () => ({
      globals: Reflect.ownKeys(globalThis).map(String).filter((key) => !isPrivateKey(key)).sort(),
      listeners: process.eventNames().map((name) => [String(name), process.listenerCount(name)]),
      envNames: Object.keys(process.env),
      stackTraceLimit: Error.stackTraceLimit,
      // Loading this module installs the package's own global dispatcher.
      hasUndiciGlobal: Object.keys(createRequire(process.cwd()).cache).some((path) => /undici.lib.global/.test(path)),
    });
    const before = getState();
    ${code}
    console.log(JSON.stringify({ before, after: getState() }));`;
  const { stdout } = await execa(process.execPath, ['--input-type=module', '--eval', script]);
  return JSON.parse(stdout.split('\n').at(-1));
}

test('the main entry of undici changes the state that these tests compare', async () => {
  const { before, after } = await captureGlobalState("await import('undici');");
  expect([before.hasUndiciGlobal, after.hasUndiciGlobal]).toEqual([false, true]);
});

test('importing the library changes no global state', async () => {
  const { before, after } = await captureGlobalState(formatImport('index.js'));
  expect(after).toEqual(before);
});

test('sessions with OAuth and with HTTP/2 leave no global state', async () => {
  const server = createServer((_, response) => response.end('{"jsonrpc":"2.0","id":1,"result":{}}'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const http2Url = `http://127.0.0.1:${server.address().port}/mcp`;
  const endpoints = [
    { ...(await protectedMock()).endpoint, oauth: CLIENT },
    { transportType: 'http', protocol: '2026-07-28', url: http2Url, headers: {}, http2: true },
  ];
  const { before, after } = await captureGlobalState(`
    const { Session } = ${formatImport('client/session.js')};
    const { createRequest } = ${formatImport('client/request.js')};
    for (const endpoint of ${JSON.stringify(endpoints)}) {
      const session = await Session.open(endpoint, { timeoutMs: 60_000 });
      await session.request(createRequest('ping'));
      await session.close();
    }`);
  expect(after).toEqual(before);
});
