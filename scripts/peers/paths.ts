// What TLS and HTTP/2 cost the driver, against plain HTTP/1.1.
import { median } from 'simple-statistics';
import { formatNumber } from '../../src/common/units.ts';
import { writeCertificateFile } from '../../src/targets/certificate.ts';
import { buildScriptCommand, pinToCore, runBenchmark, withServer, writeTempFile } from './harness.ts';

const DRIVER_CORE = 1;
/** The first is the baseline. `limit` is the goal for the ratio. */
const PATHS = [
  { label: 'HTTP/1.1', tls: false, http2: false },
  { label: 'HTTP/1.1 on TLS', tls: true, http2: false, limit: 1.3 },
  { label: 'HTTP/2', tls: false, http2: true, limit: 2 },
  { label: 'HTTP/2 on TLS', tls: true, http2: true, limit: 2 },
];

/** The driver's CPU per call, by path and then by round. The paths are the targets of one run, so their slices interleave. */
async function measurePaths(roundCount: number, serverCore: number): Promise<number[][]> {
  using certificate = await writeCertificateFile();
  const runWithServers = (targets: object[]): ReturnType<typeof runBenchmark> => {
    const path = PATHS[targets.length];
    if (!path) {
      const scenario = writeTempFile('paths.yaml', JSON.stringify({ targets }));
      const load = { measure: 'throughput', clients: 32, warmup: '1500ms', duration: '600ms' };
      return runBenchmark({ scenario, rounds: roundCount, ...load }, DRIVER_CORE);
    }
    const { label, tls, http2 } = path;
    const server = buildScriptCommand('null-server', tls ? certificate.path : '', http2 ? 'http2' : '');
    const options = { label, http2, protocol: '2025-11-25', ...(tls && { tls: { ca: certificate.path } }) };
    return withServer(pinToCore(serverCore, server), (url) =>
      runWithServers([...targets, { url, ...options }]),
    );
  };
  const { metrics } = await runWithServers([]);
  return PATHS.map(({ label }) => {
    const metric = metrics.find(({ target, name }) => target === label && name === 'driverCpuPerCall');
    if (!metric) throw new Error(`The result has no driverCpuPerCall for ${label}.`);
    return metric.rounds.map(Number);
  });
}

/** With a core for each side, a driver that outruns its server sleeps and wakes for each call. On one core it never does. */
export async function comparePaths(roundCount: number): Promise<string[]> {
  const placements = [await measurePaths(roundCount, DRIVER_CORE), await measurePaths(roundCount, 0)];
  const rows = PATHS.map(({ label, limit }, index) => {
    const cells = placements.map((samplesByPath) => {
      const [baseline = [], samples = []] = [samplesByPath[0], samplesByPath[index]];
      const ratios = samples.map((value, round) => value / Number(baseline[round]));
      const [ratio, low, high] = [median(ratios), Math.min(...ratios), Math.max(...ratios)].map((value) =>
        formatNumber(value),
      );
      const verdict = limit
        ? `, ${ratio}× (${low}–${high}), ${median(ratios) <= limit ? 'met' : 'missed'}`
        : '';
      return `${formatNumber(median(samples))} µs${verdict}`;
    });
    return `| ${label} | ${limit ? `${limit}×` : ''} | ${cells.join(' | ')} |`;
  });
  return [
    '| Path | Goal | Both sides on one core | A core for each side |',
    '| --- | --- | --- | --- |',
    ...rows,
  ];
}
