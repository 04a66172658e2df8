// @module-tag slow
// Every server here answers the first contact and then misbehaves under load.
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { beforeAll, expect, test } from 'vitest';
import { readStoredResult } from '../support/cli.ts';
import { createStdioMock, startHttpMock } from '../support/mock.ts';
import { isRunning, waitUntil } from '../support/processes.ts';
import { createTempDirectory } from '../support/temp-files.ts';
import { runCliWithLimits } from './limits.ts';

const MIB = Buffer.alloc(2 ** 20, 'x');
const GIBIBYTE = Array(1024).fill(MIB);
const pipeChunks = (chunks, response) => Readable.from(chunks).pipe(response);
const writeSseHead = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });
const writeJsonHead = (response, headers) =>
  response.writeHead(200, { 'content-type': 'application/json', ...headers });

/** Up to the first contact's call it is healthy. */
const startFaultyHttpMock = (misbehave) =>
  startHttpMock({
    onMessage: ({ method }, { answer, count, response }) =>
      method === 'tools/call' && count > 1 ? misbehave(response) : answer(),
  });

/** Each process answers one call. `misbehave` runs in that process. */
const createFaultyStdioMock = (misbehave, onStart) =>
  createStdioMock({
    onStart,
    onMessage: `({ method }, { answer, count }) => method === 'tools/call' && count > 1 ? (${misbehave})(answer) : answer()`,
  });

const CASES = {
  'http-hangs': [await startFaultyHttpMock(() => {}), /timeout/],
  'http-crashes-in-mid-reply': [
    await startFaultyHttpMock((response) =>
      writeJsonHead(response).write('{"jsonrpc":', () => response.destroy()),
    ),
    /connection/,
  ],
  'http-streams-without-end': [
    await startFaultyHttpMock((response) => {
      const timer = setInterval(
        () => response.write('data: {"jsonrpc":"2.0","method":"notifications/message"}\n\n'),
        5,
      );
      writeSseHead(response).on('close', () => clearInterval(timer));
    }),
    /timeout/,
  ],
  'http-gigabyte-body': [
    await startFaultyHttpMock((response) => pipeChunks(GIBIBYTE, writeJsonHead(response))),
    /64 MiB/,
  ],
  'http-gigabyte-line': [
    await startFaultyHttpMock((response) => pipeChunks(['data: ', ...GIBIBYTE], writeSseHead(response))),
    /64 MiB/,
  ],
  'http-gigabyte-compressed': [
    await startFaultyHttpMock((response) =>
      writeJsonHead(response, { 'content-encoding': 'gzip' }).end(
        Buffer.concat(Array(1024).fill(gzipSync(MIB))),
      ),
    ),
    /64 MiB/,
  ],
  'stdio-hangs-and-ignores-sigterm': [
    createFaultyStdioMock(() => {
      process.on('SIGTERM', () => {});
      setTimeout(() => {}, 80_000);
    }),
    /timeout/,
  ],
  'stdio-crashes-in-mid-reply': [
    createFaultyStdioMock(() => {
      process.stdout.write('{"jsonrpc":');
      throw new Error('fatal error');
    }),
    /exited with code 1.*fatal error/s,
  ],
  'stdio-floods-stdout': [
    createFaultyStdioMock(() => {
      const flood = () => process.stdout.write('noise\n'.repeat(10_000), flood);
      flood();
    }),
    /not MCP messages.*noise/,
  ],
  'stdio-gigabyte-line': [
    createFaultyStdioMock(() => {
      const flood = () => process.stdout.write('x'.repeat(2 ** 20), flood);
      flood();
    }),
    /64 MiB/,
  ],
};
const floodsStderr = createFaultyStdioMock((answer) => process.stderr.write('x'.repeat(2 ** 20), answer));
const pagesEndlessly = await startHttpMock({
  onMessage: ({ method }, { answer, reply, count }) =>
    method === 'tools/list' ? reply({ tools: [], nextCursor: `${count}` }) : answer(),
});
const servers = [
  ['pages-endlessly', pagesEndlessly],
  ['floods-stderr', floodsStderr],
  ...Object.entries(CASES).map(([name, [server]]) => [name, server]),
];

// Only those that never answer get a short timeout: a busy machine takes long to read 64 MiB.
const neverAnswers = (name) => /hangs|without-end|floods-stdout/.test(name);

async function measureServers(selectedServers, timeout) {
  const out = createTempDirectory();
  const targets = selectedServers.flatMap(([name, { url, command }]) => [
    ...(url ? ['--url', url] : ['--command', command]),
    '--label',
    name,
  ]);
  const call = ['--tool', 'echo', '--args', '{"text":"hi"}', '--gzip', '--protocol', '2025-11-25'];
  const load = [
    '--measure',
    'latency',
    '--rounds',
    '1',
    '--warmup',
    '0s',
    '--duration',
    '100ms',
    '--timeout',
    timeout,
  ];
  const run = await runCliWithLimits({ memoryKib: 900_000 }, [...targets, ...call, ...load, '--out', out]);
  return { ...run, result: readStoredResult(out) };
}

let runs;
beforeAll(async () => {
  runs = await Promise.all([
    measureServers(
      servers.filter(([name]) => neverAnswers(name)),
      '1s',
    ),
    measureServers(
      servers.filter(([name]) => !neverAnswers(name)),
      '30s',
    ),
  ]);
});
const selectRows = (list, name) =>
  runs.flatMap(({ result }) => result[list]).filter(({ target }) => target === name);

test('each run ends by itself, within its memory, with exit code 3', () => {
  for (const { exitCode, stderr, result } of runs)
    expect([exitCode, result.status], stderr).toEqual([3, 'complete']);
});

test.each(Object.entries(CASES))('%s is reported with its cause, and has no latency', (name, [, cause]) => {
  const findings = selectRows('findings', name);
  expect(findings.map(({ message }) => message).join('\n')).toMatch(cause);
  expect(findings.map(({ severity }) => severity)).toContain('error');
  expect(selectRows('metrics', name).filter((metric) => metric.name === 'p50')).toEqual([]);
});

test('a server that only floods stderr is measured beside them', () => {
  const [{ ok, sent }] = selectRows('calls', 'floods-stderr');
  expect(ok).toBeGreaterThan(0);
  expect(ok).toBe(sent);
});

test('a server whose tool list never ends is measured, with a warning', () => {
  expect(selectRows('calls', 'pages-endlessly')[0].ok).toBeGreaterThan(0);
  expect(selectRows('findings', 'pages-endlessly')).toContainEqual(
    expect.objectContaining({
      kind: 'tool-list-failed',
      message: expect.stringContaining('pages without end'),
    }),
  );
});

test('no session or process is left', async () => {
  expect(servers.filter(([, { sessions }]) => sessions?.size > 0).map(([name]) => name)).toEqual([]);
  await waitUntil(() =>
    expect(servers.flatMap(([, { pids }]) => pids?.() ?? []).filter(isRunning)).toEqual([]),
  );
});
