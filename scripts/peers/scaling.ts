import { setTimeout as sleep } from 'node:timers/promises';
import {
  getTransport,
  TRANSPORT_NAMES,
  type TransportName,
} from '../../src/client/transports/definitions.ts';
import { ENTRY_POINTS } from '../../src/common/entry-points.ts';
import { joinCommand } from '../../src/common/shell.ts';
import { formatNumber, formatQuantity } from '../../src/common/units.ts';
import { listProcesses, readProcFile } from '../../src/process/procfs.ts';
import { readResult } from '../../src/results/read.ts';
import { buildServerCommand } from '../../src/targets/reference-server.ts';
import {
  buildRunCommand,
  type CliFlags,
  createTempPath,
  getMetricValue,
  runBenchmark,
  startCommand,
  withServer,
  writeTempFile,
} from './harness.ts';
import { measureCpuPerCallUs } from './peers.ts';

const SIZES_BYTES = [64, 2 ** 18, 2 ** 20, 2 ** 22, 2 ** 24];
const MIB = 2 ** 20;

function buildBareServerCommand(transport: TransportName): string[] {
  const protocol = getTransport(transport).eras.includes('legacy') ? '2025-11-25' : '2026-07-28';
  const options = { transport, protocol, variant: 'bare', maxMessageBytes: 32 * MIB } as const;
  const { command, args } = buildServerCommand(options, 'plain');
  return [command, ...args];
}

function withTarget<T>(transport: TransportName, use: (target: CliFlags) => Promise<T>): Promise<T> {
  const server = buildBareServerCommand(transport);
  return getTransport(transport).processPerSession
    ? use({ command: joinCommand(server), transport })
    : withServer(server, (url) => use({ url }));
}

/** The driver's CPU for an echo of each size, which it both sends and receives. */
export async function compareSizes(): Promise<string[]> {
  const rows = [];
  for (const transport of TRANSPORT_NAMES) {
    const cells = [];
    for (const bytes of SIZES_BYTES) {
      const clients = bytes < 1024 && !getTransport(transport).processPerSession ? 32 : 1;
      const args = JSON.stringify({ text: `{{unique}}{{text:${bytes - 16}}}` });
      const load = { args, measure: 'throughput', clients, warmup: '700ms', duration: '700ms' };
      const result = await withTarget(transport, (target) => runBenchmark({ ...target, ...load }));
      const cpuUs = getMetricValue(result, 'throughput.driverCpuPerCall', { clients });
      cells.push(
        bytes < 1024
          ? `${formatNumber(cpuUs)} µs a call`
          : `${formatNumber((1000 * cpuUs) / bytes)} ns a byte`,
      );
    }
    rows.push(`| ${transport} | ${cells.join(' | ')} |`);
  }
  const sizes = SIZES_BYTES.map((bytes) => formatQuantity(bytes, 'bytes'));
  return [`| Transport | ${sizes.join(' | ')} |`, `|${' --- |'.repeat(sizes.length + 1)}`, ...rows];
}

/** The resident memory of a run's driver, about once a second. */
async function sampleMemoryBytes(flags: CliFlags): Promise<number[]> {
  const { pid, output } = startCommand(buildRunCommand(flags));
  const samples: number[] = [];
  const completion = output.then(() => true);
  while (!(await Promise.race([completion, sleep(1000, false)]))) {
    const driver = listProcesses().find(
      (stat) => stat.parent === pid && readProcFile(stat.pid, 'cmdline')?.includes(ENTRY_POINTS.driver),
    );
    const [, kib] = /VmRSS:\s+(\d+)/.exec((driver && readProcFile(driver.pid, 'status')) ?? '') ?? [];
    if (kib) samples.push(Number(kib) * 1024);
  }
  return samples;
}

export async function measureMemory(): Promise<string[]> {
  const formatBytes = (bytes = Number.NaN) => formatQuantity(bytes, 'bytes');
  const sessionCost = { sessions: [9600, 9700, 9800, 9900, 10_000] };
  const scenario = writeTempFile('sessions.yaml', JSON.stringify({ sessionCost }));
  const lines = [];
  for (const transport of ['http-stream', 'sse'] as const) {
    const start = joinCommand([...buildBareServerCommand(transport), '--port', '{port}']);
    const url = `http://127.0.0.1:{port}/${getTransport(transport).streamIsSession ? 'sse' : 'mcp'}`;
    const flags = { scenario, url, start, measure: 'session-cost', warmup: '100ms' };
    const peak = formatBytes(Math.max(...(await sampleMemoryBytes(flags))));
    lines.push(`- 10,000 sessions with their streams open, ${transport}: ${peak} at the most.`);
  }
  const load = { measure: 'throughput', clients: 32, warmup: '100ms', duration: '32s' };
  const samples = await withTarget('http-stream', (target) => sampleMemoryBytes({ ...target, ...load }));
  return [
    ...lines,
    `- 32 clients at full speed: ${formatBytes(samples[5])} after 5 s, ${formatBytes(samples[15])} after 15 s, ${formatBytes(samples[30])} after 30 s.`,
  ];
}

export async function measureOpenLoop(): Promise<string[]> {
  const out = createTempPath();
  const load = { protocol: '2025-11-25', measure: 'latency', rate: 1000, warmup: '1s', duration: '5s', out };
  const cpuUs = await measureCpuPerCallUs((url) => buildRunCommand({ url, ...load }));
  const result = await readResult(out);
  const [p50, p99] = ['lagP50', 'lagP99'].map((name) =>
    formatQuantity(getMetricValue(result, `latency.${name}`), 'us'),
  );
  return [
    `An open loop at 1,000 calls/s takes ${formatNumber(cpuUs)} µs of CPU per call (goal: under 100 µs).`,
    `It sends ${p50} late at the median (goal: under 20 µs), and ${p99} late at p99.`,
  ];
}
