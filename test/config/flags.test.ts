import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { resolvePackagePath } from '../../src/common/package.ts';
import { buildPlan } from '../../src/config/build.ts';
import { COMMAND_FLAGS, toFlagName } from '../../src/config/flags.ts';
import { runCli } from '../support/cli.ts';
import { createTempFile } from '../support/temp-files.ts';

const page = readFileSync(resolvePackagePath('docs/cli.md'), 'utf8');

test.each(Object.entries(COMMAND_FLAGS))(
  'every flag of %s is in its help and in docs/cli.md',
  async (command, groups) => {
    const { stdout } = await runCli([command, '--help']);
    const names = Object.values(groups).flatMap(Object.keys).map(toFlagName);
    expect(stdout.match(/(?<=^ {2})--(?!no-)[\w-]+/gm)).toEqual(names);
    expect(stdout).not.toMatch(/`|\]\(/);
    expect(names.filter((name) => !new RegExp(`^\\| \`${name}[ \`]`, 'm').test(page))).toEqual([]);
  },
);

test("the plan has the defaults of the flag table and of the measures' definitions", async () => {
  expect(await buildPlan({})).toMatchObject({
    timeoutMs: 10_000,
    startTimeoutMs: 30_000,
    warmupCapMs: 12_000,
    seed: 1,
    workers: 1,
    streaming: { events: 10, intervalMs: 20 },
    capacity: { rounds: 3, thinkTimeMs: 1000 },
    soak: { durationMs: 30_000, cooldownMs: 3000 },
  });
});

test.each([
  [{ soakDuration: '5s', duration: '2s' }, 'soak: {duration: 7s}', 5000],
  [{ duration: '2s' }, 'soak: {duration: 7s}', 7000],
  [{ duration: '2s' }, 'rounds: 1', 2000],
  [{}, 'rounds: 1', 30_000],
])('with %j and the scenario "%s", a soak lasts %i ms', async (options, content, durationMs) => {
  const plan = await buildPlan({ ...options, scenario: createTempFile('bench.yaml', content) });
  expect(plan.soak.durationMs).toBe(durationMs);
});
