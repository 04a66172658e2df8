import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { runCli } from '../support/cli.ts';
import { createStdioMock, startHttpMock } from '../support/mock.ts';
import { isRunning } from '../support/processes.ts';
import { runDoctor, startFaultProxy } from './support.ts';

const startRejectingServer = (status, body, headers) =>
  startHttpMock({ onRequest: (_, response) => response.writeHead(status, headers).end(body) });

describe('over HTTP', () => {
  // Linux delays acknowledgements only while the exchange is fast, which on a busy machine it may not be.
  test.skipIf(process.platform !== 'linux')('finds a delayed-ACK stall', { retry: 4 }, async () => {
    const { url } = await startHttpMock({
      onMessage({ method }, { request, response, answer }) {
        request.socket.setNoDelay(false);
        if (method === 'tools/list') {
          response.setHeader = () => response;
          response.writeHead(200, { 'content-type': 'application/json' }).flushHeaders();
          return sleep(1).then(answer);
        }
        return answer();
      },
    });
    const diagnosis = await runDoctor({ url });
    expect(diagnosis.check('delayed-ack').remedy).toContain('TCP_NODELAY');
  });

  test('does not report a slow server as a stall', async () => {
    const { url } = await startHttpMock({ onMessage: (_, { answer }) => sleep(70).then(answer) });
    expect((await runDoctor({ url })).problems).toEqual([]);
  });

  test.for([
    [421, 'Misdirected'],
    [403, 'Invalid Host header'],
  ])('names the Host that was refused with %i', async ([status, body]) => {
    const { url } = await startRejectingServer(status, body);
    expect((await runDoctor({ url })).check('host-refused').message).toContain(`"${new URL(url).host}"`);
  });

  test('reports a redirect, and checks its target', async () => {
    const { url } = await startHttpMock({
      onRequest: (request, response, handleDefault) =>
        request.url === '/mcp' ? response.writeHead(307, { location: '/mcp/' }).end() : handleDefault(),
    });
    const diagnosis = await runDoctor({ url });
    expect(diagnosis.problems).toEqual(['fault redirect']);
    expect(diagnosis.check('redirect').message).toContain(`${url}/,`);
    expect(diagnosis.check('replicas').status).toBe('ok');
  });

  test('follows no redirect to another origin', async () => {
    const otherServer = await startHttpMock();
    const { url } = await startRejectingServer(307, '', { location: otherServer.url });
    expect((await runDoctor({ url, header: 'X-Key: abcdef123456' })).problems).toEqual(['fault redirect']);
    expect(otherServer.counts).toEqual({});
  });

  test('distinguishes a server with no tools from one that fails to list them', async () => {
    const startFailingServer = (code) =>
      startHttpMock({
        onMessage: ({ method }, { answer, fail }) => (method === 'tools/list' ? fail(code, 'No') : answer()),
      });
    expect((await runDoctor({ url: (await startFailingServer(-32601)).url })).problems).toEqual([]);
    expect((await runDoctor({ url: (await startFailingServer(-32603)).url })).problems).toEqual([
      'fault requests-refused',
    ]);
  });

  test('finds one bad replica of a server with no sessions', async () => {
    const bad = await startRejectingServer(500, 'Internal');
    const { check } = await runDoctor({
      url: await startFaultProxy('round-robin', bad, await startHttpMock({ protocol: '2026-07-28' })),
    });
    expect(check('requests-refused').message).toContain('HTTP 500: Internal');
  });

  test('does not report a web page as a server', async () => {
    expect((await runDoctor({ url: (await startRejectingServer(404, 'Not found')).url })).reached).toBe(
      false,
    );
  });

  test('stops at a rate limit, and blames no replica for it', async () => {
    let requests = 0;
    const { url } = await startHttpMock({
      onRequest: (_, response, handleDefault) =>
        ++requests > 8 ? response.writeHead(429).end() : handleDefault(),
    });
    expect((await runDoctor({ url })).problems).toEqual(['warning throttled']);
    expect(requests).toBeLessThan(13);
  });

  test('refuses a misspelt tool, and reports one that fails', async () => {
    const { url } = await startHttpMock({
      onMessage: ({ method }, { answer, fail }) =>
        method === 'tools/call' ? fail(-32603, 'No database') : answer(),
    });
    await expect(runDoctor({ url, tool: 'ecko' })).rejects.toThrow('Did you mean "echo"?');
    expect((await runDoctor({ url, tool: 'echo' })).check('rpc-error').message).toContain('No database');
  });
});

describe.concurrent('with a tool', () => {
  const DOCTOR = ['doctor', '--timeout', '20s'];

  test('calls one that is marked destructive only with --allow-destructive', async () => {
    const tools = [{ name: 'wipe', inputSchema: { type: 'object' }, annotations: { destructiveHint: true } }];
    const { url, counts } = await startHttpMock({ tools });
    const refused = await runCli([...DOCTOR, '--url', url, '--tool', 'wipe']);
    expect([refused.exitCode, counts['tools/call']]).toEqual([2, undefined]);
    expect(refused.stderr).toContain('--allow-destructive');
    const allowed = await runCli([...DOCTOR, '--url', url, '--tool', 'wipe', '--allow-destructive']);
    expect([allowed.exitCode, counts['tools/call']]).toEqual([0, 2]);
  });

  test('shows a result that reads as an error, unless --expect accepts it', async () => {
    const { url } = await startHttpMock();
    const flags = [
      ...DOCTOR,
      '--json',
      '--url',
      url,
      '--tool',
      'wait',
      '--args',
      '{"text":"Error: no database"}',
    ];
    const { exitCode, stdout } = await runCli(flags);
    expect(JSON.parse(stdout)[0].checks).toContainEqual(
      expect.objectContaining({
        status: 'fault',
        kind: 'error-text',
        message: expect.stringContaining('Error: no database'),
      }),
    );
    expect([exitCode, (await runCli([...flags, '--expect', 'database'])).exitCode]).toEqual([1, 0]);
  });

  test('does not report a late first event as buffering', async () => {
    const { url } = await startHttpMock({
      stream: true,
      async onMessage({ method, id }, { answer, send }) {
        for (const delayMs of method === 'tools/call' ? [1500, 30, 30, 30] : []) {
          await sleep(delayMs);
          send({
            jsonrpc: '2.0',
            method: 'notifications/progress',
            params: { progressToken: id, progress: 1 },
          });
        }
        return answer();
      },
    });
    expect((await runDoctor({ url, tool: 'echo', timeout: '20s' })).check('events').status).toBe('ok');
  });

  test('answers a ping on the GET stream that the call waits for', async () => {
    const [streams, waitingCalls] = [new Map(), new Map()];
    const { url } = await startHttpMock({
      onRequest(request, response, handleDefault) {
        if (request.method !== 'GET') return handleDefault();
        streams.set(request.headers['mcp-session-id'], response);
        response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
      },
      onMessage({ method }, { request, response, answer }) {
        const sessionId = request.headers['mcp-session-id'];
        if (!method) return response.writeHead(202).end() && waitingCalls.get(sessionId)();
        if (method !== 'tools/call') return answer();
        waitingCalls.set(sessionId, answer);
        streams.get(sessionId).write('data: {"jsonrpc":"2.0","id":"beat","method":"ping"}\n\n');
      },
    });
    expect((await runDoctor({ url, tool: 'echo', timeout: '20s' })).check('tool').status).toBe('ok');
  });
});

describe.concurrent('on stdio', () => {
  test('reports a server that exits after the handshake', async () => {
    const { command } = createStdioMock({
      onMessage: ({ method }, { answer }) => (method === 'tools/list' ? process.exit(7) : answer()),
    });
    const { check } = await runDoctor({ command, protocol: '2025-11-25' });
    expect(check('server-exited').message).toContain('exited with code 7');
    expect(check('shutdown')).toBeUndefined();
  });

  test('counts noise on stdout, also when it runs into a reply', async () => {
    const { command } = createStdioMock({ onStart: () => process.stdout.write('[dotenv] loaded\nready> ') });
    const diagnosis = await runDoctor({ command, protocol: '2025-11-25' });
    expect(diagnosis.problems).toEqual(['fault stdout-noise']);
    expect(diagnosis.check('stdout-noise').message).toMatch(/2 line.*\[dotenv\] loaded$/);
  });

  test.for([
    ['SIGTERM', () => setInterval(() => {}, 1000)],
    ['SIGKILL', () => process.on('SIGTERM', () => {}) && setInterval(() => {}, 1000)],
  ])('says that it took %s to end a server behind a wrapper', async ([signal, onStart]) => {
    const { command, pids } = createStdioMock({ onStart });
    const { check } = await runDoctor({ command: `sh -c '${command}; true'`, protocol: '2025-11-25' });
    expect(check('ignores-end-of-input').message).toContain(`It took ${signal}`);
    expect(pids().map(isRunning)).toEqual([false]);
  });
});

describe.concurrent('the command', () => {
  test('exits 1 on missing authorization, and shows no secret or control code', async () => {
    const secret = 'hunter2-0123456789';
    const { url } = await startRejectingServer(401, `\u001b[2Jbad token ${secret}`, {
      'www-authenticate': 'Bearer realm="mcp"',
    });
    const { exitCode, stdout, stderr } = await runCli([
      'doctor',
      '--url',
      url,
      '--header',
      `X-Token: ${secret}`,
    ]);
    expect(stdout.replace(/\s+/g, ' ')).toMatch(
      /FAULT unauthorized: .* bad token \[redacted\].* Remedy: .*--bearer-env/,
    );
    expect(stdout + stderr).not.toContain(secret);
    expect(stdout).not.toContain('\u001b');
    expect(exitCode).toBe(1);
  });

  test('exits 3 where it cannot connect, and still examines the other targets', {
    tags: 'slow',
  }, async () => {
    const [hung, healthy] = [await startHttpMock({ onRequest() {} }), await startHttpMock()];
    const crash = `"${process.execPath}" -e "console.error('no such table'); process.exit(1)"`;
    const { exitCode, stdout } = await runCli([
      'doctor',
      '--json',
      '--url',
      hung.url,
      '--command',
      crash,
      '--url',
      healthy.url,
    ]);
    const diagnoses = JSON.parse(stdout);
    expect(diagnoses.map(({ reached }) => reached)).toEqual([false, false, true]);
    expect(diagnoses[0].checks[0].message).toContain('within 5000 ms');
    expect(diagnoses[1].checks[0].message).toContain('no such table');
    expect(exitCode).toBe(3);
  });
});
