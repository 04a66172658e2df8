import { globSync, readFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { defineConfig } from 'vitest/config';

// No test needs them, and every Node process would read them as it starts.
delete process.env.NODE_EXTRA_CA_CERTS;
// The tests start thousands of processes, which then skip compiling the same modules.
process.env.NODE_COMPILE_CACHE = join(import.meta.dirname, 'node_modules/.cache/compiled');

// undici keeps timers of its own, which a fake clock would leave stopped for the next file.
const WITH_FAKE_CLOCKS = ['test/client/clocks.test.ts'];
// A project selects files by name only, so the tag is looked up here.
const ON_IDLE_CORES = globSync('test/**/*.test.ts', { cwd: import.meta.dirname })
  .filter((path) => readFileSync(join(import.meta.dirname, path), 'utf8').includes('@module-tag idle-cores'))
  .map((path) => path.replaceAll(sep, '/'));

export default defineConfig({
  test: {
    setupFiles: ['test/support/setup.ts'],
    globalSetup: ['test/support/global-setup.ts'],
    // Most tests wait on real processes, which a busy machine starts slowly.
    testTimeout: 90_000,
    hookTimeout: 90_000,
    maxWorkers: 3,
    // `npm run test:slow` runs the tests that have either tag, and `npm test` all others.
    tags: [
      {
        name: 'slow',
        description: 'Takes more than about 5 s, or needs a program that npm does not install.',
      },
      {
        name: 'idle-cores',
        description:
          'A file that needs a number of calls within a duration, or exact CPU times. It runs alone.',
      },
    ],
    projects: [
      // Files share a worker's modules, which take as long to load as many a file takes to run.
      {
        extends: true,
        test: {
          name: 'shared',
          include: ['test/**/*.test.ts'],
          exclude: [...WITH_FAKE_CLOCKS, ...ON_IDLE_CORES],
          isolate: false,
        },
      },
      { extends: true, test: { name: 'isolated', include: WITH_FAKE_CLOCKS } },
      {
        extends: true,
        test: { name: 'serial', include: ON_IDLE_CORES, maxWorkers: 1, sequence: { groupOrder: 1 } },
      },
    ],
  },
});
