// @module-tag idle-cores
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, test } from 'vitest';
import { handleToolCalls } from '../support/environment.ts';
import { ECHO_OPTIONS, executeRun } from '../support/execute.ts';
import { createStartableHttpMock, createStdioMock, startHttpMock } from '../support/mock.ts';
import { createTempFile } from '../support/temp-files.ts';

const OPTIONS = { ...ECHO_OPTIONS, timeout: '1s', warmup: '0ms', duration: '10s', protocol: '2025-11-25' };
const TIME = /in round 1, .* at \d\d:\d\d:\d\d UTC/;

describe.concurrent('a server that goes down', () => {
  test('by hanging after 200 calls fails the run, though under 1% of calls failed', async ({ expect }) => {
    const { command } = createStdioMock({ onMessage: (_, { answer, count }) => count <= 200 && answer() });
    const options = {
      ...OPTIONS,
      command,
      measure: 'latency',
      duration: '4s',
      timeout: '4s',
      threshold: 'latency.p50<1s',
    };
    const { exitCode, errors, result } = await executeRun(options);
    expect(errors).toMatchObject([{ kind: 'server-unresponsive', message: expect.stringMatching(TIME) }]);
    expect(result.calls).toMatchObject([{ ok: 199, failed: { timeout: 1 } }]);
    expect(result.metrics.filter(({ name }) => name === 'p50')).toEqual([]);
    expect(exitCode).toBe(3);
  });

  test.for(['latency', 'throughput', 'streaming', 'capacity', 'soak'])(
    'by exiting in %s is reported with its exit code and stderr',
    async (measure, { expect }) => {
      const server = createStartableHttpMock({
        onMessage: ({ method }, { answer, count }) => {
          if (method !== 'tools/call' || count < 20) return answer();
          console.error('out of handles');
          process.exit(7);
        },
      });
      const { exitCode, errors } = await executeRun({
        ...OPTIONS,
        ...server,
        measure,
        duration: '1s',
        soakDuration: measure === 'soak' ? '20s' : undefined,
      });
      expect(errors).toMatchObject([{ kind: 'server-exited', measure }]);
      expect(errors[0].message).toMatch(/exited with code 7 in round 1, .* UTC.*\nout of handles/s);
      expect(exitCode).toBe(3);
    },
  );

  test('in only one tool of a mix is found by probing that tool', async ({ expect }) => {
    const { url } = await startHttpMock({
      onMessage: handleToolCalls(
        ({ params }, { answer, count }) => (params.name === 'wait' && count > 2) || answer(),
      ),
    });
    const scenario = createTempFile('mix.yaml', 'workload: {calls: [{tool: echo, weight: 3}, {tool: wait}]}');
    const { errors } = await executeRun({
      ...OPTIONS,
      tool: undefined,
      args: undefined,
      scenario,
      url,
      measure: 'latency',
      duration: '2s',
    });
    expect(errors).toMatchObject([{ kind: 'server-unresponsive' }]);
  });

  test('while idle, in the cool-down of a soak, is reported too', async ({ expect }) => {
    const { command } = createStdioMock({
      onMessage: (_, { answer }) => {
        clearTimeout(globalThis.idleTimer);
        globalThis.idleTimer = setTimeout(() => process.exit(9), 2000);
        return answer();
      },
    });
    const { errors } = await executeRun({ ...OPTIONS, command, measure: 'soak', soakDuration: '500ms' });
    expect(errors).toMatchObject([{ kind: 'server-exited', message: expect.stringContaining('code 9') }]);
  });

  test('and cannot be restarted gets no further measure or round', async ({ expect }) => {
    const { url, counts } = await startHttpMock({
      onMessage: handleToolCalls((_, { answer, count }) => count <= 5 && answer()),
    });
    const { errors } = await executeRun({ ...OPTIONS, url, rounds: 3, duration: '900ms' });
    expect(errors).toMatchObject([{ kind: 'server-unresponsive', measure: 'latency' }]);
    expect(counts.initialize).toBe(2);
  });
});

describe.concurrent('a server is alive', () => {
  test('if it drops one call', async ({ expect }) => {
    const { command } = createStdioMock({
      onMessage: (_, { answer, count }) => count === 200 || answer(),
    });
    const { exitCode, result } = await executeRun({
      ...OPTIONS,
      command,
      measure: 'latency',
      duration: '4s',
    });
    expect(result.calls[0].failed.timeout).toBeGreaterThan(0);
    expect(exitCode).toBe(0);
  });

  test('if overload only made its calls time out', async ({ expect }) => {
    let queue = Promise.resolve();
    const { url } = await startHttpMock({
      onMessage: handleToolCalls((_, { answer, count }) => {
        // A step needs samples, even if this process is stalled while the queue forms.
        if (count <= 20) return answer();
        queue = queue.then(() => sleep(20)).then(answer);
      }),
    });
    const { errors, result } = await executeRun({
      ...OPTIONS,
      url,
      measure: 'latency',
      rate: 400,
      duration: '500ms',
      timeout: '1s',
    });
    expect(result.calls[0].failed.timeout).toBeGreaterThan(50);
    expect(errors).toEqual([]);
  });
});

// Not concurrent: another run's report would block the mock, and the step could end before the outage starts.
test.for([
  ['for good', Number.POSITIVE_INFINITY, [{ kind: 'server-unresponsive' }]],
  ['for a second', 1000, []],
])('a proxy that answers 503 %s', async ([, outageMs, expected], { expect }) => {
  let outageStartMs;
  const { url } = await startHttpMock({
    onMessage: handleToolCalls((_, { answer, count, response }) => {
      if (count > 5) outageStartMs ??= performance.now();
      return performance.now() - outageStartMs < outageMs ? response.writeHead(503).end() : answer();
    }),
  });
  const { errors } = await executeRun({ ...OPTIONS, url, measure: 'latency', duration: '600ms' });
  expect(outageStartMs).toBeDefined();
  expect(errors).toMatchObject(expected);
});

test.concurrent('capacity fails if calls still fail after the load has ended', async ({ expect }) => {
  const { url } = await startHttpMock({
    onMessage: handleToolCalls((_, { answer, count, fail }) =>
      count > 20 ? fail(-32603, 'pool exhausted') : answer(),
    ),
  });
  const options = { url, measure: 'capacity', duration: '100ms', startTimeout: '2s' };
  const { exitCode, errors } = await executeRun({ ...OPTIONS, ...options });
  expect(errors).toMatchObject([{ message: expect.stringMatching(/still failed .* pool exhausted/) }]);
  expect(exitCode).toBe(3);
});
