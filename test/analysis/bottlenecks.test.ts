// @module-tag idle-cores
import { describe, expect, test } from 'vitest';
import { findBottlenecks } from '../../src/analysis/bottlenecks/index.ts';
import { resolvePackagePath } from '../../src/common/package.ts';
import { joinCommand } from '../../src/common/shell.ts';
import { detectLatencyGrowth } from '../../src/harness/caveats.ts';
import { HAS_PROCFS } from '../../src/process/procfs.ts';
import { listBottlenecks } from '../../src/report/sections/bottlenecks.ts';
import { readStoredResult, runCli } from '../support/cli.ts';
import { createTempDirectory } from '../support/temp-files.ts';

const TARGET = { name: 'server', reference: false, transport: 'http-json' };

/** A closed loop in which every client always has a call in flight. */
function createStep(clients, rate, cpuUs, { caveats = [], failureRate = 0, tools = {} } = {}) {
  const createMetric = (name, value, params) => ({
    target: 'server',
    measure: 'throughput',
    name,
    params: { clients, ...params },
    value,
    rounds: [value],
    samples: 100,
    caveats,
  });
  return [
    createMetric('rate', rate),
    createMetric('p50', (1e6 * clients) / rate),
    createMetric('failureRate', failureRate),
    ...(cpuUs ? [createMetric('serverCpuPerCall', cpuUs)] : []),
    ...Object.entries(tools).map(([tool, medianUs]) => createMetric('p50', medianUs, { tool })),
  ];
}

const diagnose = ({ steps = [], timelines, target, workload }) =>
  findBottlenecks({
    plan: { workload },
    targets: [{ ...TARGET, ...target }],
    metrics: steps.flat(),
    findings: [],
    timelines,
  });

test.each([
  [
    'cpu-bound',
    [createStep(1, 500, 1900), createStep(64, 550, 1800)],
    '1.8 ms of CPU a call, so it tops out at 550 calls/s',
  ],
  ['blocked-event-loop', [createStep(1, 48, 300), createStep(8, 50, 200)], 'for about 20 ms'],
  ['concurrency-limit', [createStep(1, 20, 300), createStep(64, 80, 200)], 'about 4 calls in flight'],
  ['throughput-plateau', [createStep(1, 20), createStep(64, 80)], 'about 4 call(s) in flight'],
])('the sweep shows %s', (kind, steps, evidence) => {
  expect(diagnose({ steps })).toMatchObject([{ kind, message: expect.stringContaining(evidence) }]);
});

test.each([
  ['scales with its clients', [createStep(1, 20, 300), createStep(64, 1250, 200)]],
  ['is fast, and its process is unknown', [createStep(1, 700), createStep(64, 750)]],
  ['outruns the driver', [createStep(1, 300, 20), createStep(64, 3000, 10, { caveats: ['driver-limited'] })]],
  [
    'gets a fifth of a core',
    [createStep(1, 15, 14_000), createStep(32, 14, 14_000, { caveats: ['core-contention'] })],
  ],
  ['rejects the excess', [createStep(1, 20, 300), createStep(64, 80, 200, { failureRate: 0.5 })]],
  [
    'computes on a busy machine',
    [createStep(1, 40, 10_000), createStep(8, 40, 10_000, { caveats: ['core-contention'] })],
  ],
])('no cause is named for a server that %s', (_, steps) => {
  expect(diagnose({ steps })).toEqual([]);
});

test('an emulated round trip is not taken for concurrency', () => {
  const steps = [createStep(1, 10, 300), createStep(64, 50, 200)];
  expect(diagnose({ steps, target: { network: { rttMs: 80 } } })).toMatchObject([
    { kind: 'blocked-event-loop' },
  ]);
});

test('think time is not taken for concurrency, nor a limit on bandwidth for the server', () => {
  const single = createStep(1, 1000 / 35, 300).map((metric) =>
    metric.name === 'p50' ? { ...metric, value: 20_000 } : metric,
  );
  const steps = [single, createStep(64, 50, 200)];
  expect(diagnose({ steps, workload: { thinkTimeMs: 15 } })).toMatchObject([{ kind: 'blocked-event-loop' }]);
  expect(diagnose({ steps, target: { network: { rttMs: 0, bytesPerSecond: 1e6 } } })).toEqual([]);
});

test('in a mix, the tool that blocks is named, and not the one that waits longest', () => {
  const steps = [
    createStep(1, 16, 300, { tools: { waits: 100_000, blocks: 24_000 } }),
    createStep(64, 82, 200, { tools: { waits: 820_000, blocks: 740_000 } }),
  ];
  expect(diagnose({ steps })).toMatchObject([
    {
      kind: 'blocked-event-loop',
      message: expect.stringContaining('blocks, at 24 ms a call, delays the others'),
    },
  ]);
});

describe('stalls', () => {
  const createTimeline = (indexes) => ({
    target: 'server',
    measure: 'latency',
    params: { clients: 1 },
    intervalUs: 250_000,
    elapsedUs: 7_500_000,
    p50: Array(30).fill(2000),
    max: Array.from({ length: 30 }, (_, index) => (indexes.includes(index) ? 302_000 : 9000)),
  });

  test('at a regular interval are periodic', () => {
    expect(diagnose({ timelines: [[3, 23], [14]].map(createTimeline) })).toMatchObject([
      {
        kind: 'periodic-stall',
        message: expect.stringMatching(/about 300 ms every 5(\.0)? s: 3 times in 15 s/),
      },
    ]);
  });

  test.each([
    [[2, 6, 27], [9]],
    [[4, 8, 12], []],
    [[3, 23], []],
  ])('in the intervals %j and %j are not', (...rounds) => {
    expect(diagnose({ timelines: rounds.map(createTimeline) })).toEqual([]);
  });
});

test('slow growth counts if it recurs in every round, and then hides the evidence of the sweep', () => {
  const createTimeline = (stepUs) => {
    const p50 = Array.from({ length: 30 }, (_, index) => 40_000 + stepUs * index);
    return {
      target: 'server',
      measure: 'latency',
      params: { clients: 1 },
      intervalUs: 250_000,
      elapsedUs: 7_500_000,
      p50,
      max: p50,
    };
  };
  const steps = [createStep(1, 25, 300), createStep(32, 340, 200)];
  const listKinds = (stepsUs) =>
    diagnose({ steps, timelines: stepsUs.map(createTimeline) }).map(({ kind }) => kind);
  expect([listKinds([200, 200]), listKinds([200, 0])]).toEqual([['latency-growth'], ['concurrency-limit']]);
});

test('the filling queue of a serial server is no growth of latency', () => {
  const timeline = { p50: Array.from({ length: 14 }, (_, index) => 250_000 * (index + 1)) };
  const detectKind = (inFlight) =>
    detectLatencyGrowth({ load: { clients: 1, inFlight }, total: { ok: 64 } }, timeline)?.kind;
  expect([detectKind(32), detectKind(1)]).toEqual([undefined, 'latency-growth']);
});

test.runIf(HAS_PROCFS).for([
  ['process-per-call', '5'],
  ['blocked-event-loop', '80'],
])('a run names %s in a real server, and no other cause', async ([cause, timeMs]) => {
  const server = resolvePackagePath('dist/scripts/prove-bottlenecks/server.js');
  const out = createTempDirectory();
  const command = joinCommand([process.execPath, server, '{port}', cause, timeMs]);
  const target = ['--url', 'http://127.0.0.1:{port}/mcp', '--start', command, '--tool', 'work'];
  const load = '--measure throughput --clients 1,8 --rounds 1 --warmup 500ms --duration 2s'.split(' ');
  const { stdout } = await runCli([...target, ...load, '--out', out]);
  expect(stdout).toMatch(new RegExp(`^- Bottleneck: .*\\(${cause}\\)`, 'm'));
  expect(listBottlenecks(readStoredResult(out)).map(({ kind }) => kind)).toEqual([cause]);
});
