// The proxy's own HTTP/1.1, with raw bytes on either side.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { startBuiltinProxy } from '../../src/proxy/builtin.ts';
import { sendRequest, startProxy } from './support.ts';

/** Returns all that the proxy sends before it closes the connection. */
async function sendRaw({ url }, input, { isSplit = false } = {}) {
  const socket = connect({ host: '127.0.0.1', port: Number(new URL(url).port), noDelay: true });
  const output = text(socket);
  for (const part of isSplit ? input : [input]) await setImmediate(socket.write(part));
  return output;
}

async function echoBody(request, response) {
  response.end(`<${request.url} ${await text(request)}>`);
}

const formatPost = (path, headers, body = '') =>
  `POST ${path} HTTP/1.1\r\nHost: localhost\r\n${headers}\r\n\r\n${body}`;

test.each([false, true])('pipelined requests are answered in order, with isSplit %s', async (isSplit) => {
  const input = [
    formatPost('/a', 'Content-Length: 3', 'one'),
    formatPost('/b', 'Transfer-Encoding: chunked', '1;ext=1\r\nt\r\n2\r\nwo\r\n0\r\nTrailer: 1\r\n\r\n'),
    'HEAD /c HTTP/1.1\r\nHost: localhost\r\n\r\n',
    formatPost('/d', 'Content-Length: 4\r\nExpect: 100-continue\r\nConnection: close', 'four'),
  ].join('');
  const output = await sendRaw(await startProxy('none', echoBody), input, { isSplit });
  expect(output.match(/<.*?>/g)).toEqual(['</a one>', '</b two>', '</d four>']);
  expect(output.match(/(?<=HTTP\/1\.1 )\d+/g)).toEqual(['200', '200', '200', '100', '200']);
});

test('an HTTP/1.0 client gets a streamed body with no chunks', async () => {
  const proxy = await startProxy('none', (_, response) => response.write('a', () => response.end('b')));
  expect(await sendRaw(proxy, 'GET / HTTP/1.0\r\nHost: localhost\r\n\r\n')).toMatch(/\r\n\r\nab$/);
});

test.each([
  'Content-Length: 1\r\nTransfer-Encoding: chunked',
  'Content-Length: 1\r\nContent-Length: 2',
  'Content-Length: -1',
  'Transfer-Encoding: gzip',
  'Name : value',
  'Name: a\nContent-Length: 1',
  'Name: a\r\n folded',
])('a request with %j gets 400, and reaches no server', async (headers) => {
  let requestCount = 0;
  const proxy = await startProxy('none', (_, response) => response.end(String(requestCount++)));
  expect(await sendRaw(proxy, formatPost('/', headers))).toMatch(/^HTTP\/1\.1 400 /);
  expect(requestCount).toBe(0);
});

test('a connection serves the next request after a large one was rejected unread', async () => {
  const proxy = await startProxy('none', echoBody);
  const rejected = `POST / HTTP/1.1\r\nHost: other\r\nContent-Length: 1000000\r\n\r\n${'x'.repeat(1e6)}`;
  const output = await sendRaw(proxy, rejected + formatPost('/next', 'Connection: close'));
  expect(output).toMatch(/^HTTP\/1\.1 403 .*<\/next >$/s);
});

async function startRawUpstream(output, endsSocket) {
  let connectionCount = 0;
  const server = createServer((socket) => {
    connectionCount++;
    socket.on('error', () => {}).on('data', () => socket[endsSocket ? 'end' : 'write'](output));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const upstreams = [`http://127.0.0.1:${server.address().port}/`];
  const proxy = await startBuiltinProxy({ faults: [] }, { upstreams, seed: 1 });
  onTestFinished(() => Promise.all([proxy.close(), server.close()]));
  return { url: proxy.url, getConnectionCount: () => connectionCount };
}

const OK = 'HTTP/1.1 200 OK\r\ncontent-length: 2\r\n';

test.each([
  ['a plain response', `${OK}\r\nok`, false, 1],
  ['an informational response first', `HTTP/1.1 103 Early Hints\r\n\r\n${OK}\r\nok`, false, 1],
  ['a body that ends with the connection', 'HTTP/1.0 200 OK\r\n\r\nok', true, 2],
  ['Connection: close', `${OK}connection: close\r\n\r\nok`, false, 2],
  ['a keep-alive timeout too short to rely on', `${OK}keep-alive: timeout=1\r\n\r\nok`, false, 2],
  ['bytes after the body', `${OK}\r\nokay`, false, 2],
])('two calls with %s', async (_, output, endsSocket, expectedConnectionCount) => {
  const { url, getConnectionCount } = await startRawUpstream(output, endsSocket);
  const bodies = [await text(await sendRequest(url)), await text(await sendRequest(url))];
  expect([bodies, getConnectionCount()]).toEqual([['ok', 'ok'], expectedConnectionCount]);
});

test('repeated Set-Cookie headers stay apart, a truncated body is cut off, and other bytes give 502', async () => {
  const truncated = await startRawUpstream(`${OK}Set-Cookie: a=1\r\nSet-Cookie: b=2\r\n\r\no`, true);
  const response = await sendRequest(truncated.url);
  expect(response.headers['set-cookie']).toEqual(['a=1', 'b=2']);
  await expect(text(response)).rejects.toThrow('aborted');
  const { url } = await startRawUpstream('SSH-2.0\r\n\r\n', false);
  expect((await sendRequest(url)).statusCode).toBe(502);
});
