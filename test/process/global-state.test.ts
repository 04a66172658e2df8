// @module-tag slow
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { createTempDirectory } from '../support/temp-files.ts';

test('importing and running the library changes no global state', async () => {
  const options = {
    transport: 'stdio,http-json',
    protocol: '2025-11-25',
    measure: 'latency',
    warmup: '100ms',
    duration: '100ms',
    rounds: 1,
    out: createTempDirectory(),
  };
  const script = join(import.meta.dirname, 'global-state.ts');
  const { stdout } = await execa(process.execPath, [script, JSON.stringify(options)]);
  expect(JSON.parse(stdout)).toEqual({ afterImport: [], afterRun: [], status: 'complete' });
});

test("importing the library does not replace the dispatcher of Node's fetch", async () => {
  // The undici package installs its own Agent on import, unless Node has already installed one.
  const script = `await import('./dist/src/index.js');
    const { Agent, getGlobalDispatcher } = await import('undici');
    console.log(getGlobalDispatcher() instanceof Agent);`;
  expect((await execa(process.execPath, ['--input-type=module', '--eval', script])).stdout).toBe('false');
});
