import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { InputError, MeasureError } from '../../src/common/errors.ts';
import { buildPlan } from '../../src/config/build.ts';
import { readResult } from '../../src/results/read.ts';
import { toWriteError } from '../../src/results/write.ts';
import { openResultStore } from '../../src/runner/result-store.ts';
import { runCli } from '../support/cli.ts';
import { createStdioMock } from '../support/mock.ts';
import { waitUntil } from '../support/processes.ts';
import { createTempDirectory } from '../support/temp-files.ts';

const stored = await readResult(join(import.meta.dirname, '../fixtures/result-v1.json'));
const plan = await buildPlan({});

test('of runs that race for a directory, exactly one reserves it', async () => {
  const directory = join(createTempDirectory(), 'new', 'out');
  const outcomes = await Promise.allSettled([1, 2, 3].map(() => openResultStore(plan, directory)));
  for (const { value } of outcomes) value?.[Symbol.dispose]();
  const rejections = outcomes.map(({ reason }) => reason?.message.includes('already holds a result'));
  expect(rejections.sort()).toEqual([true, true, undefined]);
});

test('disposing a store releases its directory, unless a result was saved', async () => {
  const directory = join(createTempDirectory(), 'out');
  (await openResultStore(plan, directory))[Symbol.dispose]();
  expect(existsSync(directory)).toBe(false);
  const store = await openResultStore(plan, directory);
  await store.save(stored);
  store[Symbol.dispose]();
  expect([await readResult(directory), readdirSync(directory)]).toEqual([stored, ['result.json']]);
});

test('a full disk is a failure to measure, and an unusable path is bad input', () => {
  expect(toWriteError('out/a.json', { code: 'ENOSPC' })).toBeInstanceOf(MeasureError);
  expect(toWriteError('out/a.json', { code: 'ENOTDIR' })).toBeInstanceOf(InputError);
});

test.for(['run', 'ab'])(
  'SIGKILL during the first contact of %s leaves a valid result',
  { tags: 'slow' },
  async (name) => {
    const [server, out] = [createStdioMock({ onMessage: () => {} }), createTempDirectory()];
    const targets =
      name === 'run'
        ? ['--command', server.command]
        : ['--base', server.command, '--candidate', server.command];
    const run = runCli([name, ...targets, '--out', out]);
    await waitUntil(() => expect(server.pids()).toHaveLength(1));
    run.kill('SIGKILL');
    await run;
    expect(await readResult(out)).toMatchObject({ status: 'running', metrics: [] });
  },
);
