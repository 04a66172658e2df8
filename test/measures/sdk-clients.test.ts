// @module-tag slow
import { afterEach, expect, test, vi } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { describeWithPackages } from '../support/packages.ts';
import { describeWithPython } from '../support/python.ts';
import { createTempDirectory, createTempFile } from '../support/temp-files.ts';
import { runMeasure } from './run-measure.ts';

const RTT_US = 30_000;
const scenario = createTempFile('few-calls.yaml', 'sdkClients: {calls: 6}');
const OVER_NETWORK = { scenario, tls: true, rtt: `${RTT_US}us` };

afterEach(() => vi.unstubAllEnvs());

describeWithPackages(['sdk-clients'], 'the TypeScript client', () => {
  const sdkClient = 'typescript-sdk';

  test('pays for new connections in each session, and then reuses them', async () => {
    const options = { ...OVER_NETWORK, sdkClient, transport: 'http-json', protocol: '2025-11-25' };
    const { findMetric } = await runMeasure('sdk-clients', options);
    for (const client of ['driver', sdkClient]) {
      expect(findMetric('p50', { client }).value).toBeGreaterThan(RTT_US);
      // TCP, TLS, initialize, initialized, tools/list and the call.
      expect(findMetric('connect', { client }).value).toBeGreaterThan(6 * RTT_US);
      expect(findMetric('connectionsPerCall', { client }).value).toBeLessThan(0.5);
    }
  });

  test('calls a stdio server at 2026-07-28', async () => {
    const options = { sdkClient, transport: 'stdio', protocol: '2026-07-28', tool: 'wait', args: { ms: 10 } };
    const { findMetric } = await runMeasure('sdk-clients', options);
    expect(findMetric('p50', { client: sdkClient }).value).toBeGreaterThan(9000);
    expect(findMetric('connectionsPerCall')).toBeUndefined();
  });
});

describeWithPython('the Python client', (python) => {
  test('opens a connection for each call that is answered with a stream, and none for JSON', async () => {
    const client = 'python-sdk';
    const options = { ...OVER_NETWORK, python, sdkClient: client, transport: 'http', protocol: '2025-11-25' };
    const { findMetric, getFindingMessages } = await runMeasure('sdk-clients', options);
    expect(findMetric('connectionsPerCall', { client, target: 'http-json' }).value).toBe(0);
    expect(findMetric('connectionsPerCall', { client, target: 'http-stream' }).value).toBeGreaterThan(0.5);
    expect(findMetric('p50', { client, target: 'http-stream' }).value).toBeGreaterThan(3 * RTT_US);
    expect(getFindingMessages('client-version')).toMatch(/python-sdk client is mcp 1\.28/);
  });
});

test('a missing client is an error if it was requested, and else a warning', async () => {
  vi.stubEnv('MCP_BENCH_CACHE', createTempDirectory());
  vi.stubEnv('PATH', createTempDirectory());
  await expect(buildPlan({ sdkClient: 'typescript-sdk' })).rejects.toThrow(/install sdk-clients/);
  await expect(buildPlan({ measure: 'sdk-clients' })).rejects.toThrow(/install sdk-clients.*--python/s);
  expect((await buildPlan({ scenario: 'network' })).notInstalled).toHaveLength(2);
});
