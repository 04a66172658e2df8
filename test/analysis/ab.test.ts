import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { resolvePackagePath } from '../../src/common/package.ts';
import { readStoredResult, runCli, waitForOutput } from '../support/cli.ts';
import { createStartableHttpMock, createStdioMock } from '../support/mock.ts';
import { isRunning } from '../support/processes.ts';
import { formatCommandLine } from '../support/servers.ts';
import { createTempDirectory, createTempFile } from '../support/temp-files.ts';

const ECHO_FLAGS = ['--tool', 'echo', '--args', '{"text":"a"}'];
// biome-ignore format: one line of flags
const SHORT_RUN_FLAGS = ['--measure', 'latency', '--gate', 'latency.p50', '--warmup', '0ms', '--duration', '100ms', ...ECHO_FLAGS];
const fastServer = createStdioMock({ onMessage: (_, { answer }) => setTimeout(answer, 3) });

/** Each process that gets a call takes 1 ms or 40 ms in turn, so that two pairs can decide nothing. */
function createAlternatingServer() {
  const counterPath = JSON.stringify(createTempFile('process-count', ''));
  return createStdioMock({
    onMessage: `({ method }, { answer }) => {
      if (method !== 'tools/call') return answer();
      if (!globalThis.delayMs) {
        const fs = process.getBuiltinModule('node:fs');
        fs.appendFileSync(${counterPath}, 'x');
        globalThis.delayMs = fs.statSync(${counterPath}).size % 2 ? 1 : 40;
      }
      setTimeout(answer, globalThis.delayMs);
    }`,
  });
}

const runAb = (base, candidate, out, ...flags) =>
  runCli(['ab', '--base', base, '--candidate', candidate, '--out', out, ...SHORT_RUN_FLAGS, ...flags]);
const readComparison = (out) => JSON.parse(readFileSync(join(out, 'comparison.json'), 'utf8'));

test.skipIf(process.platform === 'win32')(
  'the Action fails a slower build, writes the summary, and runs nothing in its inputs',
  async () => {
    const slowServer = createStdioMock({ onMessage: (_, { answer }) => setTimeout(answer, 60) });
    const { run, env } = parse(readFileSync(resolvePackagePath('action.yml'), 'utf8')).runs.steps.at(-1);
    const scenario = createTempFile(
      'short.yaml',
      'measures: [latency]\nrounds: 4\nwarmup: 0ms\nduration: 100ms\nab: {gate: [latency.p50]}',
    );
    const cwd = createTempDirectory();
    const inputs = {
      AB_BASE: fastServer.command,
      AB_CANDIDATE: slowServer.command,
      AB_TOOL: 'echo',
      AB_ARGS: '{"text": "$(touch ran) *"}',
      AB_SCENARIO: scenario,
      AB_OUT: 'output directory',
    };
    const runner = { GITHUB_ACTION_PATH: resolvePackagePath(), GITHUB_STEP_SUMMARY: join(cwd, 'summary.md') };
    const { exitCode, all } = await execa('bash', ['-eo', 'pipefail', '-c', run], {
      cwd,
      env: { ...inputs, ...runner },
      reject: false,
      all: true,
    });

    expect(Object.keys(env)).toEqual(expect.arrayContaining(Object.keys(inputs)));
    expect(exitCode, all).toBe(1);
    expect(readFileSync(runner.GITHUB_STEP_SUMMARY, 'utf8')).toContain('Failed: 1 regressed');
    expect(existsSync(join(cwd, 'ran'))).toBe(false);
    const readMedianUs = (directory) =>
      readStoredResult(join(cwd, directory)).metrics.find(({ name }) => name === 'p50').value;
    expect(readMedianUs('output directory')).toBeGreaterThan(59_000);
    expect(readMedianUs('output directory/base')).toBeLessThan(readMedianUs('output directory'));
    expect([...fastServer.pids(), ...slowServer.pids()].filter(isRunning)).toEqual([]);
  },
);

test.skipIf(process.platform === 'win32')(
  'the Action input allow-inconclusive overrides the scenario, and conflicts with fail-on-inconclusive',
  { tags: 'slow' },
  async () => {
    const { inputs, runs } = parse(readFileSync(resolvePackagePath('action.yml'), 'utf8'));
    const { run, env } = runs.steps.at(-1);
    expect(inputs['allow-inconclusive'].default).toBe('false');
    expect(env.AB_ALLOW_INCONCLUSIVE).toContain('inputs.allow-inconclusive');
    const scenario = createTempFile(
      'short.yaml',
      'measures: [latency]\nrounds: 1\nwarmup: 0ms\nduration: 200ms\nab: {gate: [latency.p50], failOnInconclusive: true}',
    );
    const runAction = async (extraInputs) => {
      const cwd = createTempDirectory();
      const { exitCode, all } = await execa('bash', ['-eo', 'pipefail', '-c', run], {
        cwd,
        env: {
          AB_BASE: fastServer.command,
          AB_CANDIDATE: createAlternatingServer().command,
          AB_TOOL: 'echo',
          AB_ARGS: '{"text": "a"}',
          AB_SCENARIO: scenario,
          AB_OUT: 'out',
          GITHUB_ACTION_PATH: resolvePackagePath(),
          GITHUB_STEP_SUMMARY: join(cwd, 'summary.md'),
          ...extraInputs,
        },
        reject: false,
        all: true,
      });
      return {
        exitCode,
        all,
        outcome: exitCode === 2 ? undefined : readComparison(join(cwd, 'out')).outcome,
      };
    };
    const allowed = await runAction({ AB_ALLOW_INCONCLUSIVE: 'yes' });
    expect(allowed, allowed.all).toMatchObject({ exitCode: 0, outcome: 'inconclusive' });
    const conflicting = await runAction({ AB_ALLOW_INCONCLUSIVE: 'yes', AB_STRICT: 'yes' });
    expect(conflicting).toMatchObject({ exitCode: 2, all: expect.stringContaining('conflict') });
  },
);

test('an inconclusive metric gets a second look and no third, and exits 3', async () => {
  const out = createTempDirectory();
  const { exitCode, stderr } = await runAb(
    fastServer.command,
    createAlternatingServer().command,
    out,
    '--rounds',
    '1',
  );
  expect(readComparison(out).gated, stderr).toMatchObject([{ rounds: 2, decision: 'inconclusive' }]);
  expect(exitCode).toBe(3);
});

test('both builds are started and measured on HTTP', { tags: 'slow' }, async () => {
  const out = createTempDirectory();
  const fast = createStartableHttpMock({ onMessage: (_, { answer }) => setTimeout(answer, 3) });
  const slow = createStartableHttpMock({ onMessage: (_, { answer }) => setTimeout(answer, 60) });
  // No change can reach this tolerance, so the gate cannot fail.
  const flags = ['--url', fast.url, '--rounds', '1', '--tolerance', '1e9%', '--allow-inconclusive'];
  const { exitCode, stderr } = await runAb(fast.start, slow.start, out, ...flags);
  expect(exitCode, stderr).toBe(0);
  const [{ base, candidate, rounds }] = readComparison(out).gated;
  expect(rounds).toBe(2);
  expect(candidate.value).toBeGreaterThan(Math.max(59_000, base.value));
});

test('calls that fail only in the candidate are a regression', async () => {
  const failingServer = createStdioMock({
    onMessage: ({ method }, { answer, fail, count }) =>
      method === 'tools/call' && count % 2 === 0 ? fail(-32603, 'Oops') : answer(),
  });
  const out = createTempDirectory();
  const { exitCode, stdout } = await runAb(fastServer.command, failingServer.command, out, '--rounds', '1');
  expect(exitCode, stdout).toBe(1);
  expect(stdout).toContain('failure rate of latency{clients=1} (candidate)');
});

test('a build that does not start exits 3, and is named', async () => {
  const { exitCode, stdout } = await runAb(
    formatCommandLine(process.execPath, '-e', 'throw Error(`no ` + `config`)'),
    fastServer.command,
    createTempDirectory(),
  );
  expect(exitCode).toBe(3);
  expect(stdout).toMatch(/Could not compare.*\(base\).*no config/s);
});

test('Ctrl-C saves both sides and judges nothing', async () => {
  const out = createTempDirectory();
  const running = runAb(fastServer.command, fastServer.command, out, '--rounds', '50');
  await waitForOutput(running.stderr, /pair 2\/50/);
  running.kill('SIGINT');
  expect((await running).exitCode).toBe(130);
  for (const directory of [out, join(out, 'base')])
    expect(readStoredResult(directory)).toMatchObject({
      status: 'interrupted',
      calls: [{ measure: 'latency' }],
    });
  expect(existsSync(join(out, 'comparison.json'))).toBe(false);
});
