// @module-tag slow
import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { buildPlan } from '../../../src/config/build.ts';
import { measure } from '../../../src/measures/resilience/run.ts';
import { shortenTimeLimits } from '../../../src/measures/resilience/time-limits.ts';
import { parseFaultSpec } from '../../../src/proxy/fault-spec.ts';
import { readStoredResult, runCli, SHORT_RUN_FLAGS } from '../../support/cli.ts';
import { createHttpFlags, createStdioFlags } from '../../support/limited.ts';
import { createStdioMock, startHttpMock } from '../../support/mock.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory, createTempFile } from '../../support/temp-files.ts';
import { runResilience } from './support.ts';

const ECHO = { tool: 'echo', args: { text: 'hi' }, protocol: '2025-11-25', label: 'mine' };
const getLimitMessages = ({ findings }) =>
  findings.filter(({ kind }) => kind === 'concurrency-limit').map(({ message }) => message);

describe.concurrent("a user's server", () => {
  test('is judged against real time limits, even if the control was faster', async () => {
    let isSlow = false;
    const sessionIds = new Set();
    const { url } = await startHttpMock({
      onMessage({ method }, { answer, request }) {
        if (method !== 'tools/call') return answer();
        // The eighth session is the first of the trial: preflight, the control and its probe precede it.
        if (sessionIds.add(request.headers['mcp-session-id']).size === 8) isSlow = true;
        setTimeout(answer, isSlow ? 1500 : 0);
        isSlow = false;
      },
    });
    const run = await runResilience({ ...ECHO, url, fault: 'aws-alb:scale=25' });
    // The repetition at 2.4 s follows a failure at the shortened limit of 1.2 s.
    expect(run.getRow('mine', 'aws-alb:scale=25')).toMatchObject({
      verdict: 'ok',
      evidence: { appliedLimitUs: 2_400_000 },
    });
  });

  test('passes aws-alb with a tool that exceeds the scaled limit', async () => {
    const { url } = await startHttpMock();
    const run = await runResilience({ ...ECHO, url, tool: 'wait', args: { ms: 1300 }, fault: 'aws-alb' });
    expect(run.getRow('mine', 'aws-alb')).toMatchObject({ verdict: 'ok', params: { timeScale: '1:1' } });
  });

  test('gets no verdict for a fault that its workload cannot show', async () => {
    const { url } = await startHttpMock({ stream: true });
    const run = await runResilience({ ...ECHO, url, fault: 'buffer-always,rate-limit:rate=1000/s' });
    expect(run.getVerdicts('mine')).toEqual({
      none: 'ok',
      'buffer-always': 'not-applicable',
      'rate-limit:rate=1000/s': 'not-applicable',
    });
  });

  test('gets no more than --rate', async () => {
    const callTimesMs = [];
    const { url } = await startHttpMock({
      onMessage({ method }, { answer }) {
        if (method === 'tools/call') callTimesMs.push(performance.now());
        return answer();
      },
    });
    const run = await runResilience({ ...ECHO, url, fault: 'cut', rate: 10 });
    expect(run.getRow('mine', 'cut').evidence.callsResent).toBe(5);
    expect(callTimesMs.length - 2).toBeLessThan((callTimesMs.at(-1) - callTimesMs[0]) / 100);
  });

  test('gets no call if it is remote', async () => {
    const { url, counts } = await startHttpMock();
    const plan = await buildPlan({ ...ECHO, url, measure: 'resilience', fault: 'cut' });
    const rows = [];
    const resolved = { transportType: 'http', target: { ...plan.targets[0], remoteRateLimit: 10 } };
    await measure.run({ plan, resolved, recorder: { recordResilience: (row) => rows.push(row) } });
    expect(rows.map(({ verdict }) => verdict)).toEqual(['not-applicable', 'not-applicable']);
    expect(counts).toEqual({});
  });
});

test('time limits are shortened to twice what the control needed, and never extended', () => {
  const spec = parseFaultSpec('idle-timeout+envoy+rolling-deploy', { realPresets: true, realDefaults: true });
  const { faults, params } = shortenTimeLimits(spec, { slowestMs: 3000, elapsedMs: 9000 });
  expect(faults.map(({ values }) => values.after ?? values.drain)).toEqual([6000, 15_000, 6000]);
  expect(params).toEqual(spec.params);
});

describe.concurrent('a session limit', () => {
  test.each([
    [['maxSessions=2'], /kept 2 of 5/],
    [['maxSessions=1', 'evict=1'], /kept 1 of 5/],
    [['singleUse=1'], /kept 1 of 5/],
    [['maxSessions=8', 'evict=1'], /kept 8 of 12.*storm/],
  ])('%j reduces the clients', async (options, message) => {
    const run = await runResilience({ ...createHttpFlags(...options), fault: 'cut', stormClients: 12 });
    expect(run.errors).toEqual([]);
    expect(run.getVerdicts('mine')).toEqual({ none: 'ok', cut: 'degraded' });
    expect(getLimitMessages(run)).toEqual([expect.stringMatching(message)]);
  });

  test('of a stdio server that locks its database leaves one client', async () => {
    const run = await runResilience({
      ...createStdioFlags(`lockFile=${createTempFile('lock', '')}`),
      fault: 'restart',
    });
    expect(run.errors).toEqual([]);
    expect(getLimitMessages(run)).toEqual([expect.stringMatching(/kept 1 of 2.*database is locked/s)]);
  });
});

describe.concurrent('a server that goes down', () => {
  // The control makes 15 calls and its probe one, so call 20 is in the only trial and call 32 is the last probe.
  test.each([
    ['exitAtCall=20', 'delay', 'server-exited', /code 7 during the delay trial.*out of widgets/s],
    ['exitAtCall=20', 'restart', 'server-exited', /code 7 during the restart trial/],
    ['hangAtCall=32', 'delay', 'server-unresponsive', /during the delay trial/],
    ['hangAtCall=20', 'restart', 'server-unresponsive', /before the fault was injected/],
  ])('by %s under %s is an error', async (option, fault, kind, message) => {
    const run = await runResilience({ ...createHttpFlags(option), fault, timeout: '1500ms' });
    expect(run.errors).toMatchObject([{ kind, message: expect.stringMatching(message) }]);
  });

  test('on stdio is an error', async () => {
    const run = await runResilience({ ...createStdioFlags('exitAtCall=3'), fault: 'restart' });
    expect(run.errors).toMatchObject([{ kind: 'server-exited', message: expect.stringContaining('code 7') }]);
  });
});

test('restart kills a stdio server together with its wrapper', async () => {
  const mock = createStdioMock();
  const command = ['sh', '-c', `${mock.command}; true`];
  const scenario = createTempFile('scenario.json', JSON.stringify({ targets: [{ label: 'mine', command }] }));
  const { label, ...flags } = ECHO;
  await runResilience({ ...flags, scenario, fault: 'restart' });
  // Only a process that exits by itself saves its counts.
  expect(mock.pids().length - mock.counts().initialize).toBe(2);
});

test('SIGKILL keeps the finished rows and leaves no temporary directory', async () => {
  const [outputDirectory, temporaryDirectory] = [createTempDirectory(), createTempDirectory()];
  const flags =
    '--measure resilience --transport http-json --protocol 2026-07-28 --fault cut,idle-timeout:after=1min';
  const run = runCli([...flags.split(' '), ...SHORT_RUN_FLAGS, '--out', outputDirectory], {
    env: { TMPDIR: temporaryDirectory },
  });
  const listTempDirectories = () =>
    readdirSync(temporaryDirectory).filter((name) => name.startsWith('mcp-bench-'));
  const getFaults = () =>
    readStoredResult(outputDirectory)
      .resilience.map(({ fault }) => fault)
      .sort();
  try {
    // The resumable variant runs beside the target.
    await waitUntil(() => expect(getFaults()).toEqual(['cut', 'cut', 'none', 'none']));
    expect(listTempDirectories()).toHaveLength(2);
  } finally {
    run.kill('SIGKILL');
  }
  await waitUntil(() => expect(listTempDirectories()).toEqual([]));
  expect(getFaults()).toEqual(['cut', 'cut', 'none', 'none']);
});
