// @module-tag slow
import { describe, expect, test } from 'vitest';
import { handleToolCalls, openEnvironment } from '../support/environment.ts';
import { ECHO_OPTIONS, executeRun } from '../support/execute.ts';
import { createStartableHttpMock, createStdioMock, startHttpMock } from '../support/mock.ts';
import { createTempDirectory, createTempFile } from '../support/temp-files.ts';

const getClientCounts = ({ metrics }) =>
  metrics
    .filter(({ name, params }) => name === 'rate' && !params.inFlight)
    .map(({ params }) => params.clients);

async function startLimitedMock(maxSessions, onExcess) {
  const mock = await startHttpMock({
    onMessage({ method }, { answer, response }) {
      if (method !== 'initialize' || mock.sessions.size <= maxSessions) return answer();
      const ids = [...mock.sessions];
      mock.sessions.delete(onExcess === 'evicts' ? ids[0] : response.getHeader('mcp-session-id'));
      return onExcess === 'evicts' ? answer() : response.writeHead(503).end('too many sessions');
    },
  });
  return mock;
}

describe.concurrent('the default sweep shrinks', () => {
  test.for([
    [1, 'refuses', [1]],
    [20, 'refuses', [1, 8, 20]],
    [5, 'evicts', [1, 5]],
  ])(
    'to a server that holds %i sessions and then %s',
    async ([maxSessions, onExcess, expected], { expect }) => {
      const { url } = await startLimitedMock(maxSessions, onExcess);
      const { exitCode, result, getFindings } = await executeRun({
        url,
        ...ECHO_OPTIONS,
        measure: 'throughput',
      });
      expect(getClientCounts(result)).toEqual(expected);
      expect(getFindings('concurrency-limit')).toMatchObject([
        { message: expect.stringContaining(`only ${maxSessions} session`) },
      ]);
      expect(exitCode).toBe(0);
    },
  );

  test('to a stdio server that locks its database', async ({ expect }) => {
    const { command } = createStdioMock({
      onStart: () => {
        const fs = process.getBuiltinModule('node:fs');
        fs.writeFileSync('lock', '', { flag: 'wx' });
        process.on('exit', () => fs.rmSync('lock'));
      },
    });
    const { exitCode, result, getFindings } = await executeRun({
      command,
      cwd: createTempDirectory(),
      measure: 'throughput',
    });
    expect(getClientCounts(result)).toEqual([1]);
    expect(getFindings('concurrency-limit')).toHaveLength(1);
    expect(exitCode).toBe(0);
  });
});

test('a client count that the user gave does not shrink, and the remedy cures it', async () => {
  const { url } = await startLimitedMock(3, 'refuses');
  const { exitCode, errors } = await executeRun({ url, measure: 'throughput', clients: 8 });
  expect([exitCode, errors]).toMatchObject([3, [{ remedy: expect.stringContaining('lower --clients') }]]);
  expect((await executeRun({ url, measure: 'throughput', clients: 3 })).exitCode).toBe(0);
});

test('refused notification streams are counted', async () => {
  const { url } = await startHttpMock({
    onRequest: (request, response, handleByDefault) =>
      request.method === 'GET' ? response.writeHead(500).end('no streams') : handleByDefault(),
  });
  const { exitCode, getFindings } = await executeRun({ url, measure: 'throughput', clients: 3 });
  expect(getFindings('stream-refused')).toMatchObject([
    { message: expect.stringMatching(/of 3 client.*no streams/) },
  ]);
  expect(exitCode).toBe(0);
});

test('every measure holds the notification stream, and answers pings on it', async () => {
  const streams = new Map();
  const pendingPings = new Map();
  const { url } = await startHttpMock({
    onRequest(request, response, handleByDefault) {
      if (request.method !== 'GET') return handleByDefault();
      response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
      streams.get(request.headers['mcp-session-id']).resolve(response);
    },
    // A call is answered only once its client has answered a ping.
    async onMessage({ id, method }, { answer, request, response, count }) {
      if (method === 'initialize') streams.set(response.getHeader('mcp-session-id'), Promise.withResolvers());
      if (!method) return pendingPings.get(id)(response.writeHead(202).end());
      if (method !== 'tools/call') return answer();
      const stream = await streams.get(request.headers['mcp-session-id']).promise;
      pendingPings.set(`ping-${count}`, answer);
      stream.write(`data: {"jsonrpc":"2.0","id":"ping-${count}","method":"ping"}\n\n`);
    },
  });
  const measure = 'latency,throughput,session-cost,streaming';
  const { exitCode, result } = await executeRun({
    url,
    ...ECHO_OPTIONS,
    measure,
    clients: 2,
    witness: true,
    timeout: '5s',
  });
  expect(result.calls.map(({ failed }) => failed)).toEqual(result.calls.map(() => ({})));
  expect(result.metrics.map(({ name }) => name)).toEqual(
    expect.arrayContaining(['p50', 'connect', 'witnessRate']),
  );
  expect(exitCode).toBe(0);
});

describe('arguments', () => {
  test.for([1, 2])('continue across warm-up, steps and rounds with %i driver(s)', async (workers) => {
    const texts = [];
    const { url } = await startHttpMock({
      onMessage: handleToolCalls(({ params }, { answer }) => {
        texts.push(params.arguments.row);
        return answer();
      }),
    });
    const rows = Array.from({ length: 5000 }, (_, row) => JSON.stringify({ row }));
    const argsFile = createTempFile('rows.jsonl', rows.join('\n'));
    await executeRun({
      url,
      tool: 'wait',
      argsFile,
      thinkTime: '10ms',
      rounds: 2,
      measure: 'latency,throughput',
      clients: '1,3',
      workers,
    });
    expect(texts.length).toBeGreaterThan(20);
    expect(new Set(texts).size).toBe(texts.length);
  });

  test.for([
    [
      'a',
      [
        expect.stringMatching(
          /^One set of arguments was repeated, and the first call took \d+ ms\..*\{\{unique\}\}/,
        ),
      ],
    ],
    ['{{unique}}', []],
  ])('of %s on a tool with a cache give the findings %j', async ([query, expected]) => {
    const cache = new Set();
    const { url } = await startHttpMock({
      onMessage: handleToolCalls(({ params: { arguments: args } }, { answer }) => {
        if (cache.has(args.query)) return answer();
        cache.add(args.query);
        setTimeout(answer, 200);
      }),
    });
    const { getFindings } = await executeRun({ url, tool: 'wait', args: { query }, measure: 'latency' });
    expect(getFindings('repeated-arguments').map(({ message }) => message)).toEqual(expected);
  });
});

test('a server that never answers a DELETE is sent one batch of them', async () => {
  let deleteCount = 0;
  const mock = await startHttpMock({
    onRequest: (request, _, handleByDefault) =>
      request.method === 'DELETE' ? deleteCount++ : handleByDefault(),
  });
  const environment = await openEnvironment(mock);
  await environment.prepare({ clients: 200 });
  await environment.closeClients();
  expect(deleteCount).toBe(32);
});

test('session-cost sends one call at a time to a server that is slow at everything', async () => {
  const server = createStartableHttpMock({
    onMessage: ({ method }, { answer, fail }) => {
      if (method !== 'tools/list') return answer();
      globalThis.inFlightCount = (globalThis.inFlightCount ?? 0) + 1;
      setTimeout(() => (globalThis.inFlightCount-- > 3 ? fail(-32603, 'too many processes') : answer()), 200);
    },
  });
  const { exitCode, reasons } = await executeRun({ ...server, measure: 'session-cost' });
  expect([exitCode, reasons]).toEqual([0, []]);
});

test('a soak with too few sessions to show a leak passes no threshold on memory', async () => {
  const scenario = createTempFile('soak.yaml', 'measures: [soak]\nsoak: {duration: 8s, cooldown: 100ms}');
  const server = createStartableHttpMock({ onMessage: (_, { answer }) => answer() });
  const threshold = 'soak.memoryPerSession{sessions=closed}<50KiB';
  const { thresholds } = await executeRun({
    ...server,
    scenario,
    tool: 'wait',
    args: { ms: 150 },
    threshold,
  });
  expect(thresholds).toMatchObject([{ outcome: 'unjudged' }]);
});
