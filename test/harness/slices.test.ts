// @module-tag idle-cores
// Interleaving against servers whose behaviour is known. These run on idle cores.
import { expect, test } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { HAS_PROCFS } from '../../src/process/procfs.ts';
import { executePlan } from '../../src/runner/execute.ts';
import { createStdioMock } from '../support/mock.ts';

const SPIN = '(ms) => { for (const end = performance.now() + ms; performance.now() < end; ); }';
const createServer = (onCall) =>
  createStdioMock({
    onMessage: `({ method }, { answer }) => { const spin = ${SPIN}; if (method !== 'tools/call') return answer(); ${onCall} }`,
  });

async function measureServers(servers, flags = {}) {
  const plan = await buildPlan({
    command: Object.values(servers).map(({ command }) => command),
    label: Object.keys(servers),
    tool: 'echo',
    args: { text: 'a' },
    measure: 'latency,throughput',
    clients: 1,
    warmup: '300ms',
    duration: '1s',
    rounds: 1,
    ...flags,
  });
  const result = await executePlan(plan);
  expect(result.findings.filter(({ severity }) => severity === 'error')).toEqual([]);
  const read = (target, name, inFlight) =>
    result.metrics.find(
      (metric) => metric.target === target && metric.name === name && metric.params.inFlight === inFlight,
    ).value;
  const listTargets = (kind) =>
    result.findings.filter((finding) => finding.kind === kind).map(({ target }) => target);
  return { result, read, listTargets };
}

function expectWithin(actual, min, max) {
  expect(actual).toBeGreaterThan(min);
  expect(actual).toBeLessThan(max);
}

test('slices give the latency and the rates that the servers have', async () => {
  const { result, read, listTargets } = await measureServers({
    serial: createServer('spin(4); answer();'),
    parallel: createServer('setTimeout(answer, 20);'),
  });
  expect([...listTargets('deferred-work'), ...listTargets('not-interleaved')]).toEqual([]);
  expectWithin(read('serial', 'p50'), 4000, 5000);
  expectWithin(read('serial', 'rate'), 180, 250);
  expectWithin(read('serial', 'rate', 32), 190, 256);
  expectWithin(read('parallel', 'p50'), 19_000, 23_000);
  expectWithin(read('parallel', 'rate'), 41, 52);
  expectWithin(read('parallel', 'rate', 32), 32 * 38, 32 * 52);

  const comparison = result.comparisons.find(({ measure, name }) => measure === 'latency' && name === 'p50');
  expect(comparison).toMatchObject({ target: 'parallel', baseline: 'serial' });
  expectWithin(comparison.ratio, 4, 5.6);
  // Lead-in calls are counted, but not timed.
  const [calls, timeline, p50] = [
    result.calls,
    result.timelines,
    result.metrics.filter(({ name }) => name === 'p50'),
  ].map((rows) => rows.find(({ target, measure }) => target === 'serial' && measure === 'latency'));
  expect(timeline.ok.reduce((sum, count) => sum + count)).toBe(calls.ok);
  expectWithin(p50.samples, 0.7 * calls.ok, calls.ok);
  expectWithin(timeline.elapsedUs, 0.9e6, 1.5e6);
});

test.runIf(HAS_PROCFS)('work right after each response is charged to its owner', async () => {
  const { read } = await measureServers({
    owner: createServer('answer(); setImmediate(spin, 6);'),
    other: createServer('spin(1); answer();'),
  });
  expectWithin(read('owner', 'rate'), 120, 170);
  expectWithin(read('owner', 'serverCpuPerCall'), 5000, 8000);
  expectWithin(read('other', 'p50'), 1000, 1800);
  expectWithin(read('other', 'serverCpuPerCall'), 800, 2000);
});

test.runIf(HAS_PROCFS)(
  'work that a timer runs in batches is charged to its owner, in contiguous steps',
  async () => {
    const { read, listTargets } = await measureServers({
      // 1 ms for each call, and 1 ms more in the next batch.
      owner: createServer(`
      globalThis.timer ??= setInterval(() => { spin(globalThis.count); globalThis.count = 0; }, 50).unref();
      globalThis.count = (globalThis.count ?? 0) + 1;
      spin(1);
      answer();`),
      other: createServer('spin(1); answer();'),
    });
    expect(listTargets('deferred-work')).toContain('owner');
    expect(listTargets('deferred-work')).not.toContain('other');
    expectWithin(read('owner', 'rate'), 300, 520);
    expectWithin(read('owner', 'serverCpuPerCall'), 1700, 3200);
    expectWithin(read('other', 'rate'), 1.4 * read('owner', 'rate'), 1000);
  },
);

test('a server that starves some of its calls has the rate at which it serves', async () => {
  const lifoServer = createServer(`
    (globalThis.stack ??= []).push(answer);
    const serveNewest = () => {
      globalThis.stack.pop()?.();
      globalThis.timer = globalThis.stack.length > 0 && setTimeout(serveNewest, 5);
    };
    globalThis.timer ||= setTimeout(serveNewest, 5);`);
  const { read } = await measureServers({ lifo: lifoServer, other: createServer('setTimeout(answer, 2);') });
  expectWithin(read('lifo', 'rate', 32), 130, 205);
});

test('a periodic pause has its true stallRatio, and is not charged to the other target', async () => {
  const { result, read } = await measureServers(
    {
      pausing: createServer(
        'globalThis.timer ??= setInterval(spin, 1000, 200).unref(); setTimeout(answer, 2);',
      ),
      steady: createServer('setTimeout(answer, 2);'),
    },
    { measure: 'latency', duration: '4s' },
  );
  expectWithin(read('pausing', 'stallRatio'), 0.13, 0.3);
  expect(read('steady', 'stallRatio')).toBeLessThan(0.08);
  const { max } = result.timelines.find(({ target }) => target === 'pausing');
  expectWithin(max.filter((valueUs) => valueUs > 150_000).length, 2, 6);
});
