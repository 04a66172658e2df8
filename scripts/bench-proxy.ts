// Measures the overhead of the built-in proxy with no fault enabled, and of nginx, in front of the bare server.
import { median } from 'simple-statistics';
import type { HttpEndpoint } from '../src/client/endpoint.ts';
import { Session } from '../src/client/session.ts';
import { getErrorMessage } from '../src/common/errors.ts';
import { REFERENCE_WORKLOAD } from '../src/load/workload/match-tools.ts';
import { RequestGenerator } from '../src/load/workload/request-generator.ts';
import { measureProxyOverhead } from '../src/measures/resilience/clients/overhead.ts';
import { runOnOneCore } from '../src/process/cpu-affinity.ts';
import { readCpuTimeUs } from '../src/process/resource-usage.ts';
import type { RunningProxy } from '../src/proxy/builtin.ts';
import { startExternalProxy } from '../src/proxy/external/start.ts';
import { CONTROL_SPEC } from '../src/proxy/fault-spec.ts';
import { startProxyProcess } from '../src/proxy/proxy-process.ts';
import { getServerUrl } from '../src/proxy/replicas.ts';
import { startServer } from '../src/targets/launcher.ts';
import { createReferenceTarget, NO_SETUP } from '../src/targets/target.ts';

const ROUNDS = 5;
const STEP_MS = 600;
const WARMUP_MS = 2000;
const CLIENTS = 32;
const GOAL = { addedUs: 150, callsPerCoreSecond: 10_000, nginxRatio: 1.5 };

const toEndpoint = (url: string): HttpEndpoint => ({
  transportType: 'http',
  protocol: '2025-11-25',
  url,
  headers: {},
});

/** Runs `CLIENTS` closed loops for `durationMs`, and returns the call count. */
async function generateLoad(url: string, durationMs: number): Promise<number> {
  const generator = new RequestGenerator(REFERENCE_WORKLOAD, 1);
  const endMs = performance.now() + durationMs;
  let calls = 0;
  const runLoop = async () => {
    const session = await Session.open(toEndpoint(url), { timeoutMs: 10_000 });
    for (; performance.now() < endMs; calls++) await session.request(generator.next().request);
    await session.close();
  };
  await Promise.all(Array.from({ length: CLIENTS }, runLoop));
  return calls;
}

async function measureProxy({ url, pid }: RunningProxy) {
  const overhead = await runOnOneCore([process.pid, pid, server.pid], () =>
    measureProxyOverhead({
      proxied: toEndpoint(url),
      direct: server.endpoint,
      workload: REFERENCE_WORKLOAD,
      warmupMs: WARMUP_MS,
      durationMs: STEP_MS,
    }),
  );
  const readCpuUs = async () => (pid && (await readCpuTimeUs([pid]))) || Number.NaN;
  const beforeUs = await readCpuUs();
  const calls = await generateLoad(url, STEP_MS);
  return {
    addedUs: overhead?.overheadUs ?? Number.NaN,
    rate: calls / (STEP_MS / 1000),
    cpuPerCallUs: ((await readCpuUs()) - beforeUs) / calls,
  };
}

const options = { startTimeoutMs: 30_000 };
const target = createReferenceTarget(
  { transport: 'http-json', protocol: '2025-11-25', setup: NO_SETUP },
  'bare',
);
const server = await startServer(target, options);
const upstreams = [getServerUrl(server)];
const proxyProcess = startProxyProcess();
const builtin = await proxyProcess.open(CONTROL_SPEC, { upstreams, seed: 1 });
const nginx = await startExternalProxy('nginx', CONTROL_SPEC, upstreams, options).catch((error) =>
  console.error(getErrorMessage(error)),
);
const proxies = [builtin, ...(nginx ? [nginx] : [])].map((proxy) => ({
  ...proxy,
  rounds: [] as Awaited<ReturnType<typeof measureProxy>>[],
}));

for (const { url } of proxies) await generateLoad(url, WARMUP_MS);
for (let round = 0; round < ROUNDS; round++)
  for (const proxy of proxies) proxy.rounds.push(await measureProxy(proxy));
await Promise.all([nginx?.close(), proxyProcess.stop(), server.stop()]);

const medians = proxies.map(({ program, rounds }) => ({
  program,
  addedUs: median(rounds.map(({ addedUs }) => addedUs)),
  rate: median(rounds.map(({ rate }) => rate)),
  cpuPerCallUs: median(rounds.map(({ cpuPerCallUs }) => cpuPerCallUs)),
}));
console.table(
  medians.map(({ program, addedUs, rate, cpuPerCallUs }) => ({
    proxy: program,
    'added µs': Math.round(addedUs),
    [`calls/s, ${CLIENTS} clients`]: Math.round(rate),
    'proxy CPU µs per call': Math.round(cpuPerCallUs),
    'calls per core-second': Math.round(1e6 / cpuPerCallUs),
  })),
);
const { addedUs = Number.NaN, cpuPerCallUs = Number.NaN } = medians[0] ?? {};
const isGoalMet = addedUs < GOAL.addedUs && 1e6 / cpuPerCallUs >= GOAL.callsPerCoreSecond;
console.log(
  `Goal (under ${GOAL.addedUs} µs added, ${GOAL.callsPerCoreSecond} calls per core-second): ${isGoalMet ? 'met' : 'missed'}`,
);
const [builtinRounds = [], nginxRounds = []] = proxies.map(({ rounds }) => rounds);
// Paired by round, so that drift cancels.
const ratios = nginxRounds.map((round, index) => Number(builtinRounds[index]?.addedUs) / round.addedUs);
const isRatioMet = ratios.length === 0 || median(ratios) <= GOAL.nginxRatio;
if (ratios.length > 0) {
  const [ratio, low, high] = [median(ratios), Math.min(...ratios), Math.max(...ratios)].map((value) =>
    value.toFixed(2),
  );
  console.log(
    `Added time: ${ratio}× that of nginx (${low}–${high}). Goal (at most ${GOAL.nginxRatio}×): ${isRatioMet ? 'met' : 'missed'}`,
  );
}
process.exitCode = isGoalMet && isRatioMet ? 0 : 1;
