import { describe, expect, test, vi } from 'vitest';
import { InputError } from '../../src/common/errors.ts';
import { buildPlan } from '../../src/config/build.ts';
import { getTargetPlan } from '../../src/config/load-limits.ts';
import { runCli } from '../support/cli.ts';
import { handleToolCalls } from '../support/environment.ts';
import { ECHO_OPTIONS, executeRun } from '../support/execute.ts';
import { createStdioMock, createTextResult, startHttpMock } from '../support/mock.ts';
import { createTempFile } from '../support/temp-files.ts';

test.concurrent.for([
  ['--rate', { rate: 4 }, 4],
  ['--rate on latency alone', { rate: 3, measure: 'latency', clients: 2, warmup: '1s' }, 3],
  ['--rate on a soak', { rate: 5, measure: 'soak', soakDuration: '2s' }, 5],
  ['--remote', { remote: true, warmup: undefined }, 10],
])('no phase exceeds the rate of %s', { tags: 'slow' }, async ([, options, rate], { expect }) => {
  const callTimesMs = [];
  const { url } = await startHttpMock({
    onMessage: handleToolCalls((_, { answer }) => {
      callTimesMs.push(performance.now());
      return answer();
    }),
  });
  const defaults = { warmup: 'auto', warmupCap: '2s', duration: '1s' };
  const { exitCode } = await executeRun({ url, ...ECHO_OPTIONS, ...defaults, ...options });
  const elapsedS = (performance.now() - callTimesMs[0]) / 1000;
  expect(callTimesMs.length).toBeGreaterThan(rate);
  expect(callTimesMs.length).toBeLessThanOrEqual(rate * elapsedS + 1);
  expect(exitCode).toBe(0);
});

// Only plans are built here: nothing is started, and nothing is sent to these addresses.
describe('the plan', () => {
  test.each([
    [`sh -c 'npx mcp-remote https://mcp.example/'`, true],
    [`sh -c 'npx mcp-remote $RELAY_TARGET'`, true],
    ['supergateway --sse=https://mcp.example/events', true],
    ['uvx mcp-proxy https://mcp.example/', true],
    ['URI=https://mcp.example/mcp node adapter.js', true],
    ['ssh build.example node server.js', true],
    ['npx mcp-remote http://127.0.0.1:3000/mcp', false],
    ['npx --registry=https://npm.example/ supergateway --sse http://localhost:1/sse', false],
    ['uvx --from git+https://git.example/team/mcp notes', false],
    ['node server.js --issuer https://login.example/', false],
  ])('takes %s for a relay to a remote server: %s', async (command, isRemote) => {
    vi.stubEnv('RELAY_TARGET', 'https://mcp.example/');
    const { targets } = await buildPlan({ command });
    expect(targets[0].remoteRateLimit).toBe(isRemote ? 10 : undefined);
  });

  test('limits a started server that relays to a remote one', async () => {
    const start = `supergateway --port {port} --stdio 'npx mcp-remote https://mcp.example/'`;
    const { targets } = await buildPlan({ url: 'http://127.0.0.1:{port}/sse', start });
    expect(targets[0].remoteRateLimit).toBe(10);
  });

  test('rejects --rate beside a flag that implies a closed loop', async () => {
    const options = { url: 'http://127.0.0.1:1/', rate: 20, sizes: '1KiB' };
    await expect(buildPlan(options)).rejects.toThrow('name the measure in --measure');
    expect((await buildPlan({ ...options, measure: 'payload' })).measures).toEqual(['payload']);
  });

  test('keeps the limits of a remote target from a local one', async () => {
    const plan = await buildPlan({ url: ['https://mcp.example/', 'http://127.0.0.1:1/'] });
    expect(plan.targets.map((target) => getTargetPlan(plan, target))).toMatchObject([
      { measures: ['latency'], warmupMs: 1000, durationMs: 5000 },
      { measures: ['latency', 'throughput', 'session-cost'], warmupMs: 'auto', durationMs: 400 },
    ]);
  });

  test.each([
    [{}, ['latency'], 20],
    [{ fault: 'cut' }, ['latency', 'resilience'], 20],
    [{ clients: 4 }, ['latency', 'throughput', 'session-cost'], undefined],
    [{ measure: 'latency,throughput' }, ['latency', 'throughput'], undefined],
  ])('with --rate and %j has the measures %j and the maximum rate %s', async (options, measures, maxRate) => {
    const plan = await buildPlan({ url: 'http://127.0.0.1:1/', rate: 20, ...options });
    expect([plan.measures, plan.targets[0].maxRate]).toEqual([measures, maxRate]);
  });
});

test('a destructive tool is called only with --allow-destructive', async () => {
  const tools = [{ name: 'wipe', inputSchema: { type: 'object' }, annotations: { destructiveHint: true } }];
  const { url, counts } = await startHttpMock({ tools });
  const options = { url, tool: 'wipe', measure: 'latency' };
  await expect(executeRun(options)).rejects.toThrow(InputError);
  expect(await runCli(['doctor', '--url', url, '--tool', 'wipe'])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('--allow-destructive'),
  });
  expect(counts['tools/call']).toBeUndefined();
  expect((await executeRun({ ...options, allowDestructive: true })).exitCode).toBe(0);
  expect(counts['tools/call']).toBeGreaterThan(1);
});

test('a started server inherits no credential of another target or of the broker', async () => {
  const variables = {
    HTTP_LOGIN: 'token-of-http-1',
    TENANT: 'tenant-4f9a1c77e2',
    MCP_BENCH_BROKER_PASSWORD: 'broker-2',
    OWN_API_KEY: 'key-of-stdio-3',
  };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  const { url } = await startHttpMock({
    onMessage: handleToolCalls((_, { reply }) => reply(createTextResult('none'))),
  });
  const { command } = createStdioMock({
    onMessage: ({ method }, { answer, reply }) => {
      const text = Object.keys(process.env)
        .filter((name) => /^(HTTP_LOGIN|TENANT|MCP_BENCH_BROKER_PASSWORD|OWN_API_KEY)$/.test(name))
        .join();
      return method === 'tools/call' ? reply({ content: [{ type: 'text', text }] }) : answer();
    },
  });
  const targets = [{ command }, { url, bearerEnv: 'HTTP_LOGIN', headers: { 'X-Tenant': `\${TENANT}` } }];
  const scenario = createTempFile('two.yaml', JSON.stringify({ targets }));
  const { getFindings } = await executeRun({ scenario, tool: 'wait', measure: 'latency' });
  expect(getFindings('response-sample')[0].message).toBe('wait returned: OWN_API_KEY');
});
