// @module-tag idle-cores
// The faults that doctor names, and those that only load shows, as `run` reports them.
import { describe, expect, test } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { HAS_PROCFS } from '../../src/process/procfs.ts';
import { executePlan } from '../../src/runner/execute.ts';
import { createStdioMock, startHttpMock } from '../support/mock.ts';
import { isRunning } from '../support/processes.ts';
import { formatCommandLine } from '../support/servers.ts';
import { createTempDirectory, createTempFile } from '../support/temp-files.ts';
import { startFaultProxy } from './support.ts';

async function runPlan(options) {
  const plan = await buildPlan({
    measure: 'latency',
    warmup: '100ms',
    duration: '200ms',
    rounds: 1,
    ...options,
  });
  const result = await executePlan(plan);
  return {
    ...result,
    findFinding: (expected) => result.findings.find(({ kind }) => kind === expected),
    getMetricValue: (expected) => result.metrics.find(({ name }) => name === expected)?.value,
  };
}

const SESSION_COST = { measure: 'session-cost', sessions: '1,2' };

describe.concurrent('a run over HTTP', () => {
  test('finds an effective concurrency of one', async () => {
    let queue = Promise.resolve();
    const serialServer = await startHttpMock({
      onMessage(_, { answer }) {
        queue = queue.then(answer);
      },
    });
    const load = {
      measure: 'throughput',
      clients: '1,8',
      tool: 'wait',
      args: '{"ms": 250}',
      // A stall of the mock, which shares this process, must stay under a fifth of the step.
      duration: '2500ms',
    };
    const { findFinding, metrics } = await runPlan({ url: serialServer.url, ...load });
    expect(findFinding('throughput-plateau')).toBeDefined();
    // Calls of 250 ms, one at a time.
    for (const { value } of metrics.filter(({ name }) => name === 'rate')) expect(value).toBeLessThan(4.2);
    const concurrentRun = await runPlan({ url: (await startHttpMock()).url, ...load, duration: '800ms' });
    expect(concurrentRun.findFinding('throughput-plateau')).toBeUndefined();
  });

  test('counts throttling separately, and honours Retry-After', async () => {
    const { url, counts } = await startHttpMock({
      onMessage: ({ method }, { answer, response, count }) =>
        method === 'tools/call' && count > 20
          ? response.writeHead(429, { 'retry-after': '1' }).end()
          : answer(),
    });
    const { calls, findFinding } = await runPlan({ url, tool: 'echo', warmup: '0ms', duration: '2500ms' });
    expect(calls[0].ok).toBeGreaterThan(10);
    expect(Object.keys(calls[0].failed)).toEqual(['throttled']);
    expect(findFinding('throttled').message).toContain('429');
    expect(counts['tools/call']).toBeLessThanOrEqual(23);
    expect(counts.initialize).toBe(2);
  });

  test('resolves a redirect before it times anything', async () => {
    let redirects = 0;
    const { url } = await startHttpMock({
      onRequest: (request, response, handleDefault) =>
        request.url === '/mcp'
          ? response.writeHead(307, { location: '/mcp/' }).end(String(++redirects))
          : handleDefault(),
    });
    const { calls, findFinding } = await runPlan({ url });
    expect(findFinding('redirect').message).toMatch(/\/mcp\/.*not in the timings/);
    expect(calls[0].ok).toBeGreaterThan(0);
    expect(redirects).toBe(1);
  });

  test('names a refused Host, and the fault proxy sends the one that is expected', async () => {
    const server = await startHttpMock({
      onRequest: ({ headers }, response, handleDefault) =>
        headers.host === new URL(server.url).host ? handleDefault() : response.writeHead(421).end(),
    });
    const refused = await runPlan({ url: server.url, header: 'Host: public.example' });
    expect(refused.findFinding('no-answer').message).toContain('HTTP 421');
    expect(refused.metrics).toEqual([]);
    expect(
      (await runPlan({ url: await startFaultProxy('none', server) })).getMetricValue('p50'),
    ).toBeGreaterThan(0);
  });
});

describe.concurrent('a run on stdio', () => {
  test('tolerates noise on stdout and a flood on stderr', async () => {
    const { command } = createStdioMock({
      onStart: () => process.stdout.write('injecting env\nready> '),
      onMessage: (_, { answer }) => process.stderr.write('.'.repeat(2 ** 17), answer),
    });
    const { calls, findFinding } = await runPlan({ command });
    expect(findFinding('stdout-noise').message).toMatch(/2 line.*injecting env/);
    expect(calls[0].ok).toBeGreaterThan(0);
    expect(calls[0].ok).toBe(calls[0].sent);
  });

  test('gives a bounded tail of stderr with a failure', async () => {
    const { command } = createStdioMock({
      onStart: () =>
        new Promise(() => process.stderr.write(`${'log\n'.repeat(50_000)}final line`, () => process.exit(1))),
    });
    const { message } = (await runPlan({ command })).findFinding('no-answer');
    expect(message).toMatch(/final line$/);
    expect(message.length).toBeLessThan(5000);
  });

  test('reports a slow first start separately, and does not apply the call timeout to it', async () => {
    const { command } = createStdioMock({
      onStart: async () => {
        const { existsSync, writeFileSync } = process.getBuiltinModule('node:fs');
        if (existsSync('cached')) return;
        writeFileSync('cached', '');
        await new Promise((resolve) => setTimeout(resolve, 3000));
      },
    });
    const { getMetricValue } = await runPlan({
      command,
      cwd: createTempDirectory(),
      timeout: '2s',
      ...SESSION_COST,
    });
    expect(getMetricValue('firstConnect')).toBeGreaterThan(3e6);
    expect(getMetricValue('connect')).toBeLessThan(getMetricValue('firstConnect'));
    expect(getMetricValue('wrapperMemory')).toBeUndefined();
  });

  test.skipIf(!HAS_PROCFS)("shows a wrapper's overhead, and ends the server behind it", async () => {
    const { endpoint, pids } = createStdioMock();
    const wrapper = createTempFile(
      'wrapper.cjs',
      `globalThis.held = Buffer.alloc(64 * 2 ** 20, 1);
       setTimeout(() => require('node:child_process').spawn(process.execPath, process.argv.slice(2), { stdio: 'inherit' }), 300);`,
    );
    const { getMetricValue } = await runPlan({
      command: formatCommandLine(process.execPath, wrapper, ...endpoint.args),
      ...SESSION_COST,
    });
    expect(getMetricValue('wrapperStartup')).toBeGreaterThanOrEqual(290_000);
    expect(getMetricValue('wrapperMemory') / 2 ** 20).toBeGreaterThan(64);
    expect(getMetricValue('wrapperMemory') / 2 ** 20).toBeLessThan(100);
    expect(getMetricValue('processesPerSession')).toBe(2);
    expect(pids().filter(isRunning)).toEqual([]);
  });

  test('does not report a server with a child process as a wrapper', async () => {
    const { command } = createStdioMock({
      onStart: () => {
        const child = process
          .getBuiltinModule('node:child_process')
          .spawn('sleep', ['60'], { stdio: 'inherit' });
        process.stdin.on('end', () => child.kill());
      },
    });
    const { getMetricValue } = await runPlan({ command, ...SESSION_COST });
    expect(getMetricValue('processesPerSession')).toBe(2);
    expect(getMetricValue('wrapperMemory')).toBeUndefined();
  });
});
