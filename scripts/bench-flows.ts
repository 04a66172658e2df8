// The driver's CPU time for a step of a flow, as a ratio to that for a plain call in the same run. The goal is at most 2.
import { median } from 'simple-statistics';
import { startLocalDriver } from '../src/load/local-driver.ts';
import { createToolCall, type Workload } from '../src/load/workload/schema.ts';
import { startServer } from '../src/targets/launcher.ts';
import { createReferenceTarget, NO_SETUP } from '../src/targets/target.ts';

const MAX_RATIO = 2;
const PAIR_COUNT = 9;
const SHARD = {
  clients: 1,
  partition: { index: 0, count: 1 },
  seed: 1,
  timeoutMs: 10_000,
  startTimeoutMs: 30_000,
};
const LOADS = [
  { transport: 'stdio', inFlight: 1 },
  { transport: 'stdio', inFlight: 32 },
  { transport: 'http-json', inFlight: 8 },
] as const;

const PLAIN_WORKLOAD: Workload = {
  calls: [createToolCall('echo', { text: '{"id":"{{unique}}"}' }, { echoes: true })],
};
const STEPS = [
  createToolCall(
    'echo',
    { text: '{"id":"{{unique}}"}' },
    { label: 'create', echoes: true, capture: { id: { path: '$.id' } } },
  ),
  createToolCall('echo', { text: 'note {{var:id}} of {{seq}}' }, { label: 'read' }),
  createToolCall('echo', { text: '{{var:id}}' }, { label: 'delete' }),
];
const FLOW_WORKLOAD: Workload = {
  calls: [{ label: 'flow', weight: 1, stages: STEPS.map((step) => ({ steps: [step] })) }],
};

for (const { transport, inFlight } of LOADS) {
  const target = createReferenceTarget({ transport, protocol: '2025-11-25', setup: NO_SETUP }, 'bare');
  const server = await startServer(target, { startTimeoutMs: SHARD.startTimeoutMs });
  const drivers = { plain: startLocalDriver(), flow: startLocalDriver() };
  const measureCpuUs = async (kind: keyof typeof drivers, durationMs: number) => {
    const [workload, requestCount] = kind === 'flow' ? [FLOW_WORKLOAD, STEPS.length] : [PLAIN_WORKLOAD, 1];
    await drivers[kind].prepare({ ...SHARD, endpoint: server.endpoint, workload, inFlight, durationMs });
    const {
      cpuUs,
      callStatsList: [stats],
    } = await drivers[kind].run();
    if (!stats?.ok || stats.ok < stats.sent)
      throw new Error(`Calls failed: ${JSON.stringify(stats?.examples)}`);
    return cpuUs / (stats.ok * requestCount);
  };
  const measurePair = async (durationMs: number) => ({
    plainUs: await measureCpuUs('plain', durationMs),
    stepUs: await measureCpuUs('flow', durationMs),
  });
  await measurePair(1500);
  const pairs = await Array.fromAsync({ length: PAIR_COUNT }, () => measurePair(300));
  await Promise.all([drivers.plain.stop(), drivers.flow.stop()]);
  await server.stop();
  const ratio = median(pairs.map(({ plainUs, stepUs }) => stepUs / plainUs));
  const plainUs = median(pairs.map((pair) => pair.plainUs));
  console.log(
    `${transport}, ${inFlight} in flight: a plain call takes ${plainUs.toFixed(1)} µs, and a step ${ratio.toFixed(2)} times that`,
  );
  if (ratio > MAX_RATIO) process.exitCode = 1;
}
