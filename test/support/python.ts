import { spawnSync } from 'node:child_process';
import { describe } from 'vitest';

const PYTHON = process.env.MCP_BENCH_TEST_PYTHON ?? 'python3';

/** A suite that is given a Python that has `modules`. Without one the suite is skipped, or fails in CI. */
export function describeWithPython(title, suite, modules = ['mcp', 'uvicorn']) {
  const isAvailable = spawnSync(PYTHON, ['-c', `import ${modules.join()}`]).status === 0;
  if (!isAvailable && process.env.CI) {
    throw new Error(
      `${PYTHON} cannot import ${modules.join(' and ')}, and CI must not skip its tests. Set MCP_BENCH_TEST_PYTHON.`,
    );
  }
  describe.skipIf(!isAvailable)(
    `${title} (needs Python with ${modules.join(' and ')})`,
    { tags: 'slow' },
    () => suite(PYTHON),
  );
}
