// @module-tag idle-cores
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { estimateGrowth } from '../../../src/measures/soak/record.ts';
import { HAS_PROCFS } from '../../../src/process/procfs.ts';
import { readStoredResult, runCli } from '../../support/cli.ts';
import { createStdioMock, startHttpMock } from '../../support/mock.ts';
import { waitUntil } from '../../support/processes.ts';
import { formatCommandLine, startTarget } from '../../support/servers.ts';
import { createTempDirectory, createTempFile } from '../../support/temp-files.ts';

const LEAKING_SERVER = join(import.meta.dirname, 'leaking-server.ts');
const URL_TO_START = 'http://127.0.0.1:{port}/mcp';
const createLeakingServerFlags = (...args) => [
  '--url',
  URL_TO_START,
  '--start',
  formatCommandLine(process.execPath, LEAKING_SERVER, '{port}', ...args),
];

async function runSoak(duration, flags) {
  const out = createTempDirectory();
  const scenario = createTempFile(
    'soak.yaml',
    `measures: [soak]\nsoak: {duration: ${duration}, cooldown: 100ms}`,
  );
  const { exitCode, stderr } = await runCli([
    '--scenario',
    scenario,
    '--warmup',
    '100ms',
    '--out',
    out,
    ...flags,
  ]);
  const result = readStoredResult(out);
  const kinds = result.findings.map(({ kind }) => kind);
  const getMetricValue = (metricName, sessions) =>
    result.metrics.find(({ name, params }) => name === metricName && params.sessions === sessions)?.value;
  return {
    exitCode,
    stderr,
    result,
    kinds,
    getMetricValue,
    leaks: kinds.filter((kind) => kind.endsWith('-leak')),
  };
}

describe('growth', () => {
  const buildPoints = (getUsage) =>
    Array.from({ length: 31 }, (_, step) => [step * 100, getUsage(step * 100)]);
  const computeSawtooth = (x) => (x % 700) * 50;

  test.for([
    ['a sawtooth of garbage, cut off as it climbs', 'rising', computeSawtooth],
    ['a heap that fills and then stays', 'level', (x) => Math.min(x, 1800) * 200],
    ['a leak beneath a sawtooth', 'leak', (x) => x * 100 + computeSawtooth(x)],
    ['one late step', 'rising', (x) => (x > 2500 ? 500_000 : 0)],
    ['growth within the noise', 'rising', (x) => x * 10],
  ])('classifies %s as %s', ([, verdict, getUsage]) => {
    expect(estimateGrowth(buildPoints(getUsage), 96_000).verdict).toBe(verdict);
  });

  test('omits memory that is freed during the cool-down', () => {
    expect(estimateGrowth([...buildPoints((x) => x * 100), [3000, 0]], 96_000)).toMatchObject({
      slope: 0,
      verdict: 'level',
    });
  });

  test('has no verdict on too few points', () => {
    expect(estimateGrowth(buildPoints(computeSawtooth).slice(0, 2), 0)).toBeUndefined();
  });
});

describe.concurrent('a soak', () => {
  test('flags a running server that leaks 100 KiB a session, and abandons none there', async () => {
    const start = { command: process.execPath, args: [LEAKING_SERVER, '{port}', '100KiB', 'never'], env: {} };
    const endpoint = { transportType: 'http', protocol: 'auto', url: URL_TO_START, headers: {} };
    const { url, pid } = await startTarget({ kind: 'user', name: 'leaking', endpoint, start });
    const { exitCode, leaks, getMetricValue, result } = await runSoak('20s', [
      '--url',
      url,
      '--pid',
      String(pid),
      '--threshold',
      'soak.memoryPerSession<50KiB',
    ]);
    expect(leaks).toEqual(['memory-leak']);
    expect(getMetricValue('memoryPerSession', 'closed') / 1024).toBeGreaterThan(80);
    expect(getMetricValue('memoryPerSession', 'closed') / 1024).toBeLessThan(140);
    expect(result.calls.map(({ params }) => params.sessions)).not.toContain('abandoned');
    expect(result.series.map(({ name }) => name).sort()).toEqual(['memory', 'p50']);
    expect(exitCode).toBe(1);
  });

  test('distinguishes closed sessions from abandoned ones', async () => {
    const { exitCode, leaks, kinds, getMetricValue } = await runSoak(
      '10s',
      createLeakingServerFlags('1MiB', 'delete'),
    );
    expect(leaks).toEqual(['abandoned-memory-leak']);
    expect(getMetricValue('memoryPerSession', 'abandoned') / 2 ** 20).toBeCloseTo(1, 0);
    expect(kinds).toContain('sessions-abandoned');
    expect(exitCode).toBe(0);
  });

  test.skipIf(!HAS_PROCFS)('flags child processes and descriptors after a few sessions', async () => {
    const { leaks, getMetricValue, result } = await runSoak(
      '5s',
      createLeakingServerFlags('process', 'never'),
    );
    // Abandoned sessions leak too, which shows only if there was time for enough of them.
    expect(leaks.filter((kind) => !kind.startsWith('abandoned-'))).toEqual([
      'descriptor-leak',
      'process-leak',
    ]);
    expect(getMetricValue('processesPerSession', 'closed')).toBe(1);
    // Both ends of three pipes, and whatever the child inherits.
    expect(getMetricValue('descriptorsPerSession', 'closed')).toBeGreaterThanOrEqual(6);
    expect(result.calls.find(({ params }) => params.sessions === 'closed').sent).toBeLessThan(40);
  });
});

test('reports drift in latency and failures, and closes every session on a server whose memory is unknown', async () => {
  let firstCallMs;
  const { url, counts, sessions } = await startHttpMock({
    onMessage({ method }, { answer, fail, count }) {
      if (method !== 'tools/call') return answer();
      // The first calls are the preflight and the warm-up. Churn begins the soak.
      if (counts.initialize > 6) firstCallMs ??= performance.now();
      const isLate = performance.now() - firstCallMs > 1200;
      return isLate ? setTimeout(count % 4 ? answer : () => fail(-32603, 'Pool exhausted'), 60) : answer();
    },
  });
  const { kinds, getMetricValue } = await runSoak('3s', ['--url', url, '--tool', 'echo']);
  expect(kinds).toEqual(expect.arrayContaining(['latency-drift', 'failure-drift', 'not-measured']));
  expect(getMetricValue('latencyDrift')).toBeGreaterThan(1);
  expect(getMetricValue('failureDrift')).toBeCloseTo(0.25, 0.6);
  expect(counts.initialize).toBeLessThan(300);
  expect(sessions.size).toBe(0);
});

test('measures the growth of a stdio server per call, and stops before memory runs low', async () => {
  const { command } = createStdioMock({
    onMessage: (_, { answer, count }) => {
      globalThis[count] = Buffer.alloc(8 * 2 ** 20, 1);
      return answer();
    },
  });
  const { result, kinds } = await runSoak('20s', ['--command', command, '--warmup', '0ms']);
  expect(kinds).toContain('soak-stopped');
  expect(result.findings.find(({ kind }) => kind === 'memory-leak').message).toMatch(
    /(7\.\d|8(\.\d)?) MiB .* each call/,
  );
});

test('starts no call after its duration, however slow the tool is', async () => {
  const { url, counts } = await startHttpMock();
  const { exitCode } = await runSoak('2s', [
    '--url',
    url,
    '--tool',
    'wait',
    '--args',
    '{"ms":700}',
    '--clients',
    '1',
  ]);
  // The preflight, the check of the client and the warm-up make one call each, and 2 s hold three more.
  expect(counts['tools/call']).toBeLessThanOrEqual(6);
  expect(exitCode).toBe(0);
});

test.for([
  ['soak', ['--soak-duration', '30s'], 'p50'],
  ['capacity', ['--duration', '100ms'], 'p99'],
])('SIGKILL during %s keeps what was measured', async ([measure, flags, seriesName]) => {
  const [{ url }, out] = [await startHttpMock(), createTempDirectory()];
  const run = runCli(['--url', url, '--measure', measure, '--warmup', '0ms', ...flags, '--out', out]);
  await waitUntil(() => expect(readStoredResult(out).series.map(({ name }) => name)).toContain(seriesName));
  run.kill('SIGKILL');
  await run;
  const { status, calls } = readStoredResult(out);
  expect(status).toBe('running');
  expect(calls[0].ok).toBeGreaterThan(0);
});
