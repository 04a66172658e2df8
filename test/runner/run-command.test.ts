import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readStoredResult, runCli, SHORT_RUN_FLAGS } from '../support/cli.ts';
import { handleToolCalls } from '../support/environment.ts';
import { createTextResult, startHttpMock } from '../support/mock.ts';
import { createTempDirectory, createTempFile } from '../support/temp-files.ts';

async function runWithFlags(...flags) {
  const out = join(createTempDirectory(), 'out');
  const { exitCode, stdout, stderr } = await runCli([...SHORT_RUN_FLAGS, '--out', out, ...flags], {
    timeout: 200_000,
  });
  const result = exitCode === 2 ? undefined : readStoredResult(out);
  const getMetricValue = (target, name) =>
    result.metrics.find((m) => m.target.startsWith(target) && `${m.measure}.${m.name}` === name).value;
  return { exitCode, output: stdout + stderr, result, out, getMetricValue };
}

test('all seven targets are measured, printed and reported', { timeout: 200_000 }, async () => {
  const { exitCode, output, result, out } = await runWithFlags(
    '--transport',
    'all',
    '--measure',
    'latency,throughput',
    '--clients',
    '2',
    '--duration',
    '100ms',
  );
  expect(exitCode, output).toBe(0);
  expect(result.targets).toHaveLength(7);
  expect(result.versions).toMatchObject({
    node: process.versions.node,
    undici: expect.stringMatching(/^8\./),
  });
  const page = readFileSync(join(out, 'report.html'), 'utf8');
  for (const { name, transport, protocol } of result.targets) {
    expect(name).toBe(`${transport}@${protocol}`);
    expect(output).toContain(name);
    expect(page).toContain(name);
    const names = result.metrics.filter(({ target }) => target === name).map((metric) => metric.name);
    expect(names).toEqual(
      expect.arrayContaining(['p50', 'p999', 'max', 'rate', 'driverCpuPerCall', 'serverCpuPerCall']),
    );
  }
  for (const { sent, ok } of result.calls) expect(ok).toBe(sent);
});

test('set-up work is paid for each session on stdio, and once on HTTP', { tags: 'slow' }, async () => {
  const MIB = 2 ** 20;
  const scenario = createTempFile(
    'setup.yaml',
    'reference: { setup: { duration: 150ms, memory: 64MiB } }\nsessionCost: { sessions: [1, 2, 3] }\n',
  );
  const { exitCode, output, getMetricValue } = await runWithFlags(
    '--scenario',
    scenario,
    '--transport',
    'stdio,sse',
    '--protocol',
    '2025-11-25',
    '--measure',
    'session-cost',
  );
  expect(exitCode, output).toBe(0);
  expect(getMetricValue('stdio', 'session-cost.connect')).toBeGreaterThan(150_000);
  expect(getMetricValue('stdio', 'session-cost.memoryPerSession') / MIB).toBeGreaterThan(64);
  expect(getMetricValue('sse', 'session-cost.memoryPerSession') / MIB).toBeLessThan(16);
  expect(getMetricValue('sse', 'session-cost.fixedMemory') / MIB).toBeGreaterThan(64);
  expect([
    getMetricValue('stdio', 'session-cost.processesPerSession'),
    getMetricValue('sse', 'session-cost.processesPerSession'),
  ]).toEqual([1, 0]);
});

test('a tool that always fails gives no latency, and exit code 3', async () => {
  const { url } = await startHttpMock({
    onMessage: handleToolCalls((_, { reply }) =>
      reply({ ...createTextResult('out of order'), isError: true }),
    ),
  });
  const { exitCode, output, result } = await runWithFlags('--url', url, '--tool', 'echo');
  expect([exitCode, result.metrics]).toEqual([3, []]);
  expect(result.calls[0]).toMatchObject({ ok: 0, failed: { 'tool-error': 10 } });
  expect(output).toMatch(/out\s+of\s+order/);
});

test('a server that asks for a long pause during the warm-up gives exit code 3', {
  tags: 'slow',
}, async () => {
  const onMessage = handleToolCalls((_, { answer, response, count }) =>
    count <= 2 ? answer() : response.writeHead(429, { 'retry-after': '600' }).end(),
  );
  const { url } = await startHttpMock({ onMessage });
  const { exitCode, output } = await runWithFlags('--url', url, '--tool', 'echo', '--measure', 'latency');
  expect(exitCode).toBe(3);
  expect(output).toMatch(/No\s+requests\s+were\s+sent/);
});
