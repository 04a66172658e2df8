import { describe, expect, test, vi } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { readProcFile } from '../../src/process/procfs.ts';
import { listDescriptors } from '../../src/process/resource-usage.ts';
import { buildReport } from '../../src/report/report.ts';
import { startServer } from '../../src/targets/launcher.ts';
import { runMeasure } from '../measures/run-measure.ts';
import { describeWithPackages } from '../support/packages.ts';
import { createTempDirectory } from '../support/temp-files.ts';

const [STDIO, STREAM, SSE] = ['stdio', 'http-stream', 'sse'].map((name) => `${name}@2025-11-25`);
const listNames = async (options) => (await buildPlan(options)).targets.map(({ name }) => name);

describe('with nothing installed', () => {
  test('a bridge names the command that installs it, and "all" names what it leaves out', async () => {
    vi.stubEnv('MCP_BENCH_CACHE', createTempDirectory());
    try {
      await expect(buildPlan({ bridge: 'supergateway-stateless' })).rejects.toThrow(/install supergateway$/);
      await expect(buildPlan({ bridge: 'all' })).rejects.toThrow('install mcp-remote');
      const { targets, notInstalled } = await buildPlan({ bridge: 'all', transport: 'sse' });
      expect(targets.map(({ name }) => name)).toEqual([SSE]);
      expect(notInstalled).toHaveLength(4);
    } finally {
      vi.unstubAllEnvs();
    }
  });

  test.each([
    [{ protocol: '2026-07-28' }, 'mcp-remote needs a server'],
    [{ rtt: '20ms' }, '--rtt does not apply to a bridge'],
    [{ tls: true }, '--tls does not apply to a bridge'],
    [{ url: 'http://127.0.0.1:1/mcp' }, '--bridge'],
  ])('%o is rejected', async (options, message) => {
    await expect(buildPlan({ bridge: 'mcp-remote', ...options })).rejects.toThrow(message);
  });
});

describeWithPackages(['supergateway', 'mcp-proxy', 'mcp-remote'], 'bridges', () => {
  test('each comes with its direct route, and only then is forwarding tested by default', async () => {
    expect(await listNames({ bridge: 'supergateway' })).toEqual([STDIO, `${STREAM}+supergateway`]);
    expect(await listNames({ bridge: 'mcp-remote', transport: 'stdio', protocol: '2025-11-25' })).toEqual([
      STDIO,
      STREAM,
      `${STDIO}+mcp-remote`,
    ]);
    expect(await listNames({ bridge: 'mcp-proxy,mcp-remote', transport: 'sse' })).toEqual([
      SSE,
      STDIO,
      `${SSE}+mcp-proxy`,
      `${STDIO}+mcp-remote-sse`,
    ]);
    expect((await buildPlan({ bridge: 'mcp-proxy' })).measures).toContain('forwarding');
    expect((await buildPlan({ transport: 'all' })).measures).toEqual([
      'latency',
      'throughput',
      'session-cost',
      'resilience',
    ]);
  });

  test.runIf(process.platform === 'linux').each(['supergateway', 'mcp-proxy'])(
    '%s listens only on 127.0.0.1, and inherits none of its own settings',
    async (bridge) => {
      // Either would make it refuse a client without the key.
      vi.stubEnv('MCP_PROXY_API_KEY', 'inherited');
      vi.stubEnv('SUPERGATEWAY_API_KEY', 'inherited');
      const { targets } = await buildPlan({ bridge });
      const server = await startServer(targets[1], { startTimeoutMs: 60_000 }).finally(() =>
        vi.unstubAllEnvs(),
      );
      try {
        const sockets = listDescriptors(server.pid);
        const addresses = ['net/tcp', 'net/tcp6']
          .flatMap((name) => readProcFile(server.pid, name)?.split('\n') ?? [])
          .map((line) => line.trim().split(/\s+/))
          .filter((fields) => fields[3] === '0A' && sockets.includes(`socket:[${fields[9]}]`))
          .map((fields) => fields[1].split(':')[0]);
        expect(addresses).toEqual(['0100007F']);
        expect((await fetch(server.endpoint.url, { method: 'DELETE' })).status).not.toBe(401);
      } finally {
        await server.stop();
      }
    },
  );

  test('each is paired with its direct route, and only the stateless one loses a cancellation', {
    timeout: 180_000,
  }, async () => {
    const { result } = await runMeasure('latency,forwarding', { bridge: 'all', warmup: '0s' });
    const directRoutes = {
      [`${STREAM}+supergateway`]: STDIO,
      [`${STREAM}+supergateway-stateless`]: STDIO,
      [`${STREAM}+mcp-proxy`]: STDIO,
      [`${STDIO}+mcp-remote`]: STREAM,
    };
    for (const [target, baseline] of Object.entries(directRoutes)) {
      expect(result.comparisons).toContainEqual(expect.objectContaining({ target, baseline, name: 'p50' }));
    }
    expect(result.targets.at(-1).versions).toMatchObject({ 'mcp-remote': expect.any(String) });
    const findRows = (id) => buildReport([result]).blocks.find((block) => block.id === id).blocks[0].rows;
    expect(findRows('bridges').map(([{ text }]) => text)).toEqual(Object.keys(directRoutes));
    expect(
      findRows('forwarding')
        .map(([, , { text }]) => text)
        .join(),
    ).toBe('honoured,honoured,forwarded,lost,forwarded,forwarded');
    // The SDK's client drops an event that it reads together with the result.
    for (const { name, value } of result.metrics)
      if (name === 'progressEvents') expect(value).toBeGreaterThan(5);
  });
});
