// @module-tag slow
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { createStdioMock, startHttpMock } from '../../support/mock.ts';
import { formatCommandLine, startEverything } from '../../support/servers.ts';
import { runResilience } from './support.ts';

const REPLICA = join(import.meta.dirname, 'replica.ts');
const echo = { tool: 'echo', args: { text: 'hi' }, protocol: '2025-11-25' };

describe('a server that is already running', () => {
  const received = [];
  let mock;
  let run;
  beforeAll(async () => {
    mock = await startHttpMock({
      tools: [{ name: 'echo', inputSchema: { type: 'object', properties: { text: { type: 'string' } } } }],
      onMessage({ method, params }, { answer }) {
        if (method === 'tools/call') received.push(params);
        return answer();
      },
    });
    const fault = 'cut,blackhole,restart,sticky,rate-limit,idle-timeout:after=1s';
    const args = { text: 'hi {{unique}}' };
    run = await runResilience({
      ...echo,
      args,
      url: mock.url,
      label: 'mine',
      fault,
      timeout: '1500ms',
      stormClients: 20,
    });
  });

  test('faults that need its process say so, and it gets no storm', () => {
    expect(run.errors).toEqual([]);
    for (const fault of ['restart', 'sticky']) {
      expect(run.getRow('mine', fault)).toMatchObject({
        verdict: 'not-applicable',
        reason: expect.stringContaining('--start'),
      });
    }
    expect(run.getRow('mine', 'cut').evidence).not.toHaveProperty('stormClients');
    expect(run.targets.map(({ name }) => name)).toEqual(['mine']);
  });

  test('even an instant call is interrupted in flight, and one not known to be safe is lost rather than sent again', () => {
    for (const fault of ['cut', 'blackhole']) {
      const { verdict, evidence } = run.getRow('mine', fault);
      expect(verdict).toBe('degraded');
      expect(evidence).toMatchObject({ callsLost: 5, callsResent: 0, clientsUnrecovered: 0 });
      expect(evidence).not.toHaveProperty('executedTwice');
    }
    expect(new Set(received.map((params) => params.arguments.text)).size).toBe(received.length);
  });

  test('only the timeout detects a blackholed connection', () => {
    expect(run.getRow('mine', 'blackhole').reason).toContain('(timeout)');
  });

  test('throttling has its own failure kind', () => {
    expect(run.getRow('mine', 'rate-limit')).toMatchObject({
      verdict: 'broken',
      reason: expect.stringContaining('(throttled)'),
    });
  });

  test('it gets nothing but the workload, and keeps no session', () => {
    expect(new Set(received.map(({ name }) => name))).toEqual(new Set(['echo']));
    expect(run.getRow('mine', 'idle-timeout:after=1s').reason).toContain('only the calls of your workload');
    expect(mock.sessions.size).toBe(0);
  });
});

describe('servers that the run starts', () => {
  const REJECTIONS = ['404', '400', 'rpc'];
  const createStartFlags = (...rejections) => ({
    url: rejections.map(() => 'http://127.0.0.1:{port}/mcp'),
    start: rejections.map((rejection) =>
      formatCommandLine(process.execPath, REPLICA, '{port}', ...rejection.split(' ')),
    ),
    label: rejections.map((rejection) => rejection.split(' ')[0]),
  });
  let restarted;
  let replicated;
  beforeAll(async () => {
    const stdio = { command: createStdioMock().command, label: [...REJECTIONS, 'stdio'] };
    [restarted, replicated] = await Promise.all([
      runResilience({
        ...echo,
        ...createStartFlags(...REJECTIONS),
        ...stdio,
        fault: 'restart',
        stormClients: 10,
      }),
      runResilience({
        ...echo,
        ...createStartFlags('500 ignoresSigterm'),
        fault: 'round-robin,sticky,rolling-deploy:drain=100ms',
      }),
    ]);
  });

  test.each(REJECTIONS)('clients recover from a restart when the stale session gets %s', (rejection) => {
    const { verdict, evidence, reason } = restarted.getRow(rejection, 'restart');
    expect(verdict).toBe('degraded');
    expect(evidence).toMatchObject({
      callsLost: 0,
      callsResent: 5,
      handshakes: 5,
      stormRecovered: 10,
      stormHandshakes: 10,
    });
    expect(evidence.timeToRecoverUs).toBeGreaterThan(0);
    expect(reason.includes('not the 404')).toBe(rejection !== '404');
  });

  test('on stdio a restart kills the child', () => {
    expect(restarted.getRow('stdio', 'restart')).toMatchObject({
      verdict: 'degraded',
      evidence: { handshakes: 2, callsLost: 0 },
    });
  });

  test('the wrong replica is reported with its real status and body', () => {
    expect(replicated.getVerdicts('500')).toMatchObject({ 'round-robin': 'broken', sticky: 'ok' });
    expect(replicated.getRow('500', 'round-robin').reason).toMatch(
      /HTTP 500: Who are you\?.*had accepted was rejected/,
    );
  });

  test('a rolling deploy loses sessions, and shows a server that will not exit', () => {
    const { verdict, evidence } = replicated.getRow('500', 'rolling-deploy:drain=100ms');
    expect(verdict).toBe('degraded');
    expect(evidence.handshakes).toBeGreaterThanOrEqual(5);
    expect(evidence.timeToExitUs).toBeGreaterThan(1_900_000);
  });
});

test("a third-party server is judged on its own tool's events", async () => {
  const { url } = await startEverything('http');
  const tool = { tool: 'trigger-long-running-operation', args: { duration: 0.3, steps: 2 } };
  const run = await runResilience({ url, label: 'everything', ...tool, fault: 'nginx-1.28,buffer-whole' });
  expect(run.getVerdicts('everything')).toEqual({
    none: 'ok',
    'nginx-1.28': 'ok',
    'buffer-whole': 'degraded',
  });
});

test('an interrupted run ends its sessions', async () => {
  const interruption = new AbortController();
  const calling = new Set();
  const mock = await startHttpMock({
    onMessage({ method }, { answer, request }) {
      if (method === 'tools/call') calling.add(request.headers['mcp-session-id']);
      // One session for the first contact, then five clients.
      if (calling.size === 6) interruption.abort();
      return answer();
    },
  });
  const run = await runResilience({ ...echo, url: mock.url, signal: interruption.signal });
  expect(run.status).toBe('interrupted');
  expect(mock.sessions.size).toBe(0);
});

test('a server that has gone down is not reported as broken under every later fault', async () => {
  const sessions = new Set();
  const mock = await startHttpMock({
    onMessage({ method }, { answer, request }) {
      if (method === 'tools/call') sessions.add(request.headers['mcp-session-id']);
      // One session for the first contact, five for the control, and one for the probe after it.
      return sessions.size > 7 ? mock.stop() : answer();
    },
  });
  const run = await runResilience({ ...echo, url: mock.url, label: 'mine', fault: 'buffer,gzip' });
  expect(run.getVerdicts('mine')).toEqual({ none: 'ok' });
  expect(run.errors).toMatchObject([
    { message: expect.stringMatching(/during the buffer trial.*ECONNREFUSED/), kind: 'server-unresponsive' },
  ]);
});
