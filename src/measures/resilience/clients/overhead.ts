import { median } from 'simple-statistics';
import type { Endpoint } from '../../../client/endpoint.ts';
import { Session } from '../../../client/session.ts';
import { getErrorMessage, MeasureError } from '../../../common/errors.ts';
import { BRIEF_MINIMUM } from '../../../harness/warmup.ts';
import { RequestGenerator } from '../../../load/workload/request-generator.ts';
import type { Workload } from '../../../load/workload/schema.ts';
import { readCpuTimeUs } from '../../../process/resource-usage.ts';

/** Plain data: two routes to one server, and the workload for both. */
export interface OverheadConfig {
  proxied: Endpoint;
  direct: Endpoint;
  workload: Workload;
  /** The maximum duration of the warm-up. */
  warmupMs: number;
  durationMs: number;
  /** Of client, proxy and server, to detect core contention. */
  pids?: number[];
}

export interface ProxyOverhead {
  overheadUs: number;
  pairCount: number;
  caveats: ('core-contention' | 'unsettled-warmup')[];
}

const MIN_PAIRS = 20;
/** One of the three processes is always runnable, so CPU time that they do not use went to another process. */
const MIN_CORE_USAGE_RATIO = 0.8;
const TIMEOUT_MS = 10_000;

/**
 * What a proxy adds to a call: the median difference over pairs of calls, one through it and one directly to the
 * server. Pairs cancel any drift of the machine. Undefined with fewer than `MIN_PAIRS`.
 */
export async function measureProxyOverhead(
  config: OverheadConfig,
  signal?: AbortSignal,
): Promise<ProxyOverhead | undefined> {
  const sessions: Session[] = [];
  const generator = new RequestGenerator(config.workload, 0);

  async function timePairs(durationMs: number, maxPairs = Number.POSITIVE_INFINITY): Promise<number[]> {
    const differencesUs: number[] = [];
    const endMs = performance.now() + durationMs;
    while (performance.now() < endMs && differencesUs.length < maxPairs) {
      let differenceMs = 0;
      for (const session of differencesUs.length % 2 ? sessions : sessions.toReversed()) {
        const { request } = generator.next();
        const startMs = performance.now();
        await session.request(request);
        differenceMs += (performance.now() - startMs) * (session === sessions[0] ? 1 : -1);
      }
      differencesUs.push(differenceMs * 1000);
    }
    return differencesUs;
  }

  try {
    for (const endpoint of [config.proxied, config.direct])
      sessions.push(await Session.open(endpoint, { timeoutMs: TIMEOUT_MS, signal }));
    // On the same sessions, since closing them deoptimizes much of the compiled code.
    const warmupPairs = await timePairs(config.warmupMs, BRIEF_MINIMUM.calls);
    const readCpuUs = async () => (await readCpuTimeUs(config.pids ?? [])) ?? Number.NaN;
    const cpuBeforeUs = await readCpuUs();
    const differencesUs = await timePairs(config.durationMs);
    const coreUsageRatio = ((await readCpuUs()) - cpuBeforeUs) / (config.durationMs * 1000);
    if (differencesUs.length < MIN_PAIRS) return undefined;
    const caveats: ProxyOverhead['caveats'] = [];
    if (coreUsageRatio < MIN_CORE_USAGE_RATIO) caveats.push('core-contention');
    if (warmupPairs.length < BRIEF_MINIMUM.calls) caveats.push('unsettled-warmup');
    return { overheadUs: median(differencesUs), pairCount: differencesUs.length, caveats };
  } catch (error) {
    throw new MeasureError(`A call failed while the proxy's overhead was timed: ${getErrorMessage(error)}`);
  } finally {
    await Promise.all(sessions.map((session) => session.close()));
  }
}
