import { setTimeout as sleep } from 'node:timers/promises';
import { median } from 'simple-statistics';
import { joinCommand } from '../../src/common/shell.ts';
import { formatNumber, parseQuantity } from '../../src/common/units.ts';
import { readCpuTimeUs } from '../../src/process/resource-usage.ts';
import {
  buildRunCommand,
  buildScriptCommand,
  type CliFlags,
  getMetricValue,
  isInstalled,
  pinToCore,
  runBenchmark,
  startCommand,
  toArguments,
  withServer,
  writeTempFile,
} from './harness.ts';

const CLIENTS = 32;
const WARMUP_MS = 2500;
const WINDOW_MS = 1500;
const SECONDS = String(Math.ceil((WARMUP_MS + WINDOW_MS) / 1000) + 1);
const buildServerCommand = (...modes: string[]) => pinToCore(0, buildScriptCommand('null-server', ...modes));
const HTTP_SERVER = buildServerCommand();
const STDIO_SERVER = buildServerCommand('stdio');
const PROTOCOL = '2025-11-25';

const K6_SCRIPT = `import http from 'k6/http';
import exec from 'k6/execution';
const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
let id = 0;
export default function () {
  const text = (__VU + ':' + ++id).padEnd(64, 'x');
  const call = { jsonrpc: '2.0', id, method: 'tools/call', params: { name: 'echo', arguments: { text } } };
  const reply = http.post(__ENV.URL, JSON.stringify(call), { headers }).json();
  if (reply.id !== id || reply.result.isError || reply.result.content[0].text !== text) exec.test.abort('wrong reply');
}`;

const ECHO_TEXT = 'x'.repeat(64);
const REQUEST_BODY = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":"${ECHO_TEXT}"}}}`;
const WRK_SCRIPT = `wrk.method = "POST"
wrk.headers["content-type"] = "application/json"
wrk.headers["accept"] = "application/json, text/event-stream"
wrk.body = '${REQUEST_BODY}'`;

function buildWrkCommand(url: string, clients: number): string[] {
  const flags = { threads: 1, connections: clients, duration: `${SECONDS}s` };
  return ['wrk', '--latency', '--script', writeTempFile('post.lua', WRK_SCRIPT), ...toArguments(flags), url];
}

function buildH2loadCommand(url: string): string[] {
  const headers = ['content-type: application/json', 'accept: application/json, text/event-stream'];
  const flags = { clients: CLIENTS, duration: SECONDS, data: writeTempFile('call.json', REQUEST_BODY) };
  return ['h2load', ...headers.flatMap((header) => ['--header', header]), ...toArguments(flags), url];
}

function buildInspectorCommand(url: string): string[] {
  const load = { 'load-concurrency': CLIENTS, 'load-connections': CLIENTS, 'load-duration': SECONDS };
  const call = { method: 'tools/call', 'tool-name': 'echo', 'tool-arg': `text=${ECHO_TEXT}` };
  return ['mcp-inspector', '--cli', url, '--load', ...toArguments({ ...load, ...call })];
}

function buildK6Command(url: string): string[] {
  const flags = { address: '127.0.0.1:0', vus: CLIENTS, duration: `${SECONDS}s`, env: `URL=${url}` };
  const scriptPath = writeTempFile('k6.js', K6_SCRIPT);
  return ['k6', 'run', '--no-usage-report', '--quiet', ...toArguments(flags), scriptPath];
}

function buildNodePeerCommand(peer: string, url: string, server: string[] = []): string[] {
  return buildScriptCommand('node-peer', peer, url, String(CLIENTS), SECONDS, ...server);
}

/** The CPU time of a command's process tree divided by the server's call count, in one window of steady load. */
export function measureCpuPerCallUs(
  buildCommand: (url: string) => string[],
  server = HTTP_SERVER,
): Promise<number> {
  return withServer(server, async (url, readCallCount) => {
    const { pid, output } = startCommand(pinToCore(1, buildCommand(url)));
    const readSample = async () => ({
      calls: await readCallCount(),
      cpuUs: Number(await readCpuTimeUs([pid])),
    });
    const measureWindow = async () => {
      while ((await readCallCount()) < 100) await sleep(20);
      await sleep(WARMUP_MS);
      const before = await readSample();
      await sleep(WINDOW_MS);
      const after = await readSample();
      return (after.cpuUs - before.cpuUs) / (after.calls - before.calls);
    };
    return (await Promise.all([measureWindow(), output]))[0];
  });
}

function runOurs(flags: CliFlags) {
  return runBenchmark({ protocol: PROTOCOL, warmup: '1s', duration: `${WINDOW_MS}ms`, ...flags }, 1);
}

function measureOurCpuPerCallUs({ http2 = false } = {}): Promise<number> {
  const load = { measure: 'throughput', clients: CLIENTS, warmup: '200ms', duration: `${SECONDS}s` };
  return measureCpuPerCallUs(
    (url) => [...buildRunCommand({ url, protocol: PROTOCOL, ...load }), ...(http2 ? ['--http2'] : [])],
    buildServerCommand(http2 ? 'http2' : ''),
  );
}

const TRIALS = {
  'ours, HTTP': () => measureOurCpuPerCallUs(),
  'ours, HTTP/2': () => measureOurCpuPerCallUs({ http2: true }),
  autocannon: () => measureCpuPerCallUs((url) => buildNodePeerCommand('autocannon', url)),
  'mcp-stress': () => {
    const load = ['--tool', 'echo', '-c', String(CLIENTS), '-d', SECONDS];
    return measureCpuPerCallUs((url) => ['mcp-stress', 'run', '--url', url, ...load]);
  },
  'Inspector --load': () => measureCpuPerCallUs(buildInspectorCommand),
  'h2load, which checks nothing': () => measureCpuPerCallUs(buildH2loadCommand, buildServerCommand('http2')),
  k6: () => measureCpuPerCallUs(buildK6Command),
  'official client, HTTP': () => measureCpuPerCallUs((url) => buildNodePeerCommand('official', url)),
  'wrk, which checks nothing': () => measureCpuPerCallUs((url) => buildWrkCommand(url, CLIENTS)),
  'ours, stdio': async () => {
    const result = await runOurs({ command: joinCommand(STDIO_SERVER), measure: 'throughput', clients: 1 });
    return getMetricValue(result, 'throughput.driverCpuPerCall', { inFlight: CLIENTS });
  },
  'official client, stdio': () =>
    startCommand(pinToCore(1, buildNodePeerCommand('official', '', STDIO_SERVER))).output.then(Number),
  'ours, median latency': () =>
    withServer(HTTP_SERVER, async (url) =>
      getMetricValue(await runOurs({ url, measure: 'latency' }), 'latency.p50'),
    ),
  'wrk, median latency': () =>
    withServer(HTTP_SERVER, async (url) => {
      const [, p50 = ''] =
        /50%\s+(\S+)/.exec(await startCommand(pinToCore(1, buildWrkCommand(url, 1))).output) ?? [];
      return Number(parseQuantity(p50, 'us'));
    }),
};
type TrialName = keyof typeof TRIALS;

/** `goal` is the minimum of the `peer` trial's value divided by the `baseline` trial's. */
const COMPARISONS: { peer: TrialName; baseline: TrialName; program?: string; goal?: number }[] = [
  { peer: 'autocannon', baseline: 'ours, HTTP', goal: 2 },
  { peer: 'mcp-stress', baseline: 'ours, HTTP', program: 'mcp-stress', goal: 4 },
  { peer: 'k6', baseline: 'ours, HTTP', program: 'k6', goal: 7 },
  { peer: 'official client, HTTP', baseline: 'ours, HTTP', goal: 35 },
  { peer: 'wrk, which checks nothing', baseline: 'ours, HTTP', program: 'wrk' },
  { peer: 'Inspector --load', baseline: 'ours, HTTP', program: 'mcp-inspector' },
  { peer: 'h2load, which checks nothing', baseline: 'ours, HTTP/2', program: 'h2load' },
  { peer: 'official client, stdio', baseline: 'ours, stdio', goal: 9 },
  { peer: 'wrk, median latency', baseline: 'ours, median latency', program: 'wrk', goal: 1 / 1.15 },
];

/** Runs every trial once per round, and pairs values by round, so that drift cancels in each ratio. */
export async function comparePeers(roundCount: number, peerPattern: RegExp): Promise<string[]> {
  const comparisons = COMPARISONS.filter(({ peer, program }) => {
    if (!peerPattern.test(peer)) return false;
    if (!program || isInstalled(program)) return true;
    console.error(`Skipped ${peer}: ${program} is not on the PATH.`);
    return false;
  });
  const samplesByTrial = new Map(
    comparisons
      .flatMap((comparison) => [comparison.baseline, comparison.peer])
      .map((trial) => [trial, [] as number[]]),
  );
  for (let round = 0; round < roundCount; round++) {
    for (const [trial, values] of round % 2 === 0 ? samplesByTrial : [...samplesByTrial].reverse()) {
      values.push(await TRIALS[trial]());
      console.error(`${trial}: ${formatNumber(Number(values.at(-1)))} µs`);
    }
  }
  const rows = comparisons.map(({ peer, baseline, goal }) => {
    const [peerSamples = [], baselineSamples = []] = [samplesByTrial.get(peer), samplesByTrial.get(baseline)];
    const ratios = peerSamples.map((value, round) => value / Number(baselineSamples[round]));
    const [ratio, low, high] = [median(ratios), Math.min(...ratios), Math.max(...ratios)].map((value) =>
      formatNumber(value),
    );
    const verdict = goal ? `${formatNumber(goal, 2)}×, ${median(ratios) >= goal ? 'met' : 'missed'}` : '';
    return `| ${peer} | ${formatNumber(median(peerSamples))} | ${formatNumber(median(baselineSamples))} | ${ratio}× (${low}–${high}) | ${verdict} |`;
  });
  return [
    '| Peer | Theirs, µs | Ours, µs | Theirs ÷ ours (range) | Goal |',
    '| --- | --- | --- | --- | --- |',
    ...rows,
  ];
}
