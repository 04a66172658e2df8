// Reads the two ends of a target's throughput sweep.
import { max, sum } from 'simple-statistics';
import { getTransport } from '../../client/transports/definitions.ts';
import { maxBy } from '../../common/lists.ts';
import { buildKey, isBreakdown } from '../../results/identity.ts';
import { getRoundValues } from '../../results/rounds.ts';
import type { Metric, Params, Result, TargetInfo } from '../../results/schema.ts';

export interface SweepStep {
  /** On one process of the server. */
  callsInFlight: number;
  rate: number;
  /** Of the best round, since a stall or a busy machine only ever lowers it. */
  bestRate: number;
  medianUs: number;
  failureRate: number;
  caveats: string[];
  /** Absent if the server's process is unknown. */
  cpuPerCallUs?: number;
  /** In a mix, by label. `callRatio` is its part of the calls. */
  tools: Map<string, { medianUs: number; callRatio: number }>;
}

/** The steps with one call and with the most calls in flight on one process. */
export function readSweep(result: Result, target: TargetInfo): { single?: SweepStep; peak?: SweepStep } {
  const metrics = result.metrics.filter(
    (each) => each.target === target.name && each.measure === 'throughput',
  );
  const hasProcessPerSession = getTransport(target.transport)?.processPerSession;
  const steps = metrics
    .filter((metric) => metric.name === 'rate' && !isBreakdown(metric))
    .filter(({ params }) => !hasProcessPerSession || params.clients === 1)
    .flatMap((rate) => readStep(rate, metrics) ?? []);
  return {
    single: steps.find(({ callsInFlight }) => callsInFlight === 1),
    peak: maxBy(steps, ({ callsInFlight }) => callsInFlight),
  };
}

function readStep(rate: Metric, metrics: Metric[]): SweepStep | undefined {
  const isOfStep = (params: Params) => buildKey([], params) === buildKey([], rate.params);
  const findValue = (name: string) =>
    metrics.find((each) => each.name === name && isOfStep(each.params))?.value;
  const medianUs = findValue('p50');
  if (medianUs === undefined) return undefined;
  const tools = metrics.filter(
    ({ name, params: { tool, ...params } }) => name === 'p50' && tool && isOfStep(params),
  );
  const callCount = sum(tools.map(({ samples }) => samples));
  return {
    callsInFlight: Number(rate.params.inFlight ?? rate.params.clients),
    rate: rate.value,
    bestRate: max(getRoundValues(rate)),
    medianUs,
    failureRate: findValue('failureRate') ?? 0,
    caveats: rate.caveats,
    cpuPerCallUs: findValue('serverCpuPerCall'),
    tools: new Map(
      tools.map(({ params, value, samples }) => [
        String(params.tool),
        { medianUs: value, callRatio: samples / callCount },
      ]),
    ),
  };
}
