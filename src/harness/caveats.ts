import { availableParallelism } from 'node:os';
import { sum } from 'simple-statistics';
import { formatQuantity } from '../common/units.ts';
import { MIN_SERVED_RATIO } from '../load/backlog.ts';
import type { StepTimeline } from '../results/builder.ts';
import type { CaveatKind } from '../results/findings.ts';
import { countFailures } from '../results/identity.ts';
import type { Finding } from '../results/schema.ts';
import { findGrowth } from '../stats/growth.ts';
import { describeLoad, getConcurrency, readPercentileUs, type StepResult } from './step.ts';

/** A finding that limits the figures of a step. */
export type Caveat = Pick<Finding, 'severity' | 'message' | 'remedy'> & { kind: CaveatKind };

const MAX_UTILISATION = 0.8;
const MAX_CORE_BUSY_RATIO = 0.9;
const LAG_FLOOR_US = 1000;
const MAX_LAG_RATIO = 0.1;
export const MAX_FAILURE_RATIO = 0.01;
const GROWTH = { minCallsPerWorker: 8, minFactor: 1.25 };

export const OUT_OF_RESOURCES = {
  kind: 'driver-resources',
  severity: 'error',
  remedy:
    'Raise the limit on open files (ulimit -n), use fewer clients, or wait a minute for used ports to come free. This is no fault of the server.',
} as const;

const formatPercent = (ratio: number) => formatQuantity(Math.min(1, ratio), 'ratio', 2);

function describeDriverLimit({ total, outcomes }: StepResult): string | undefined {
  const { lag, latency } = total.histograms;
  if (!lag) {
    const utilization = Math.max(...outcomes.map((outcome) => outcome.utilization));
    return utilization > MAX_UTILISATION
      ? `the driver was busy ${formatPercent(utilization)} of the time`
      : undefined;
  }
  // An open loop polls, so it is judged by its lag and not by its utilisation.
  const isLate = (percent: number, floorUs: number) =>
    latency &&
    readPercentileUs(lag, percent) > Math.max(floorUs, MAX_LAG_RATIO * readPercentileUs(latency, percent));
  const percentile = isLate(50, 0) ? 50 : isLate(99, LAG_FLOOR_US) ? 99 : undefined;
  return (
    percentile &&
    `the driver sent ${formatQuantity(readPercentileUs(lag, percentile), 'us')} late at p${percentile}`
  );
}

function computeCoreBusyRatio({ machineBusyRatio, outcomes, serverCpuUs = 0 }: StepResult): number {
  // The process may be confined to fewer cores than the machine has.
  const elapsedUs = Math.max(...outcomes.map((outcome) => outcome.elapsedUs));
  const benchmarkRatio =
    (serverCpuUs + sum(outcomes.map(({ cpuUs }) => cpuUs))) / elapsedUs / availableParallelism();
  return Math.max(machineBusyRatio, benchmarkRatio);
}

/** Whether an open loop's successful calls were served more slowly than they were due. */
export function isOverloaded({ total, load }: StepResult): boolean {
  return (total.rate * load.durationMs) / 1000 < MIN_SERVED_RATIO * total.ok;
}

export function detectCaveats(step: StepResult): Caveat[] {
  const { total, isWarmupSettled, parts } = step;
  const loadText = describeLoad(step.load);
  const caveats: Caveat[] = [];
  const addWarning = (kind: CaveatKind, message: string, remedy: string) =>
    caveats.push({ kind, severity: 'warning', message, remedy });

  const driverLimit = describeDriverLimit(step);
  if (driverLimit) {
    const message = `${loadText}, ${driverLimit}, so the figures describe it as much as the server.`;
    addWarning('driver-limited', message, 'Add --workers, on a machine with cores to spare.');
  }
  const busyRatio = computeCoreBusyRatio(step);
  if (busyRatio > MAX_CORE_BUSY_RATIO && !parts.some(({ params }) => 'worker' in params)) {
    const message = `${loadText}, the cores were ${formatPercent(busyRatio)} busy, so driver and server had to wait for them.`;
    addWarning('core-contention', message, 'Use a machine with more cores, and run nothing else on it.');
  }
  if (step.emulatorLimit) {
    const message = `${loadText}, the network emulator ${step.emulatorLimit}.`;
    addWarning('emulator-limited', message, 'Send less load, or use a machine with more idle cores.');
  }
  if (!isWarmupSettled) {
    const message = 'The warm-up reached its cap before latency had settled.';
    addWarning('unsettled-warmup', message, 'Set a longer --warmup.');
  }
  const exhaustionMessage = total.examples['driver-resources'];
  if (exhaustionMessage) {
    const message = `${loadText}, this machine ran out of ports or descriptors: ${exhaustionMessage}`;
    caveats.push({ ...OUT_OF_RESOURCES, message });
  }
  const failureRatio = countFailures(total) / total.sent;
  if (failureRatio > MAX_FAILURE_RATIO) {
    const message = `${loadText}, ${formatPercent(failureRatio)} of calls failed. The figures are of the successes alone.`;
    addWarning('failed-calls', message, 'See the findings on each kind of failure.');
  }
  return caveats;
}

/** In an open loop a rising latency is a growing queue, which `overloaded` reports. */
export function detectLatencyGrowth({ load, total }: StepResult, { p50 }: StepTimeline): Caveat | undefined {
  // Calls that start at once on a serial server also take longer and longer, until its queue has filled.
  if (load.rate || total.ok < GROWTH.minCallsPerWorker * getConcurrency(load)) return undefined;
  const growth = findGrowth(p50, GROWTH.minFactor);
  if (!growth) return undefined;
  return {
    kind: 'latency-growth',
    severity: 'warning',
    message: `${describeLoad(load)}, the median latency rose from ${formatQuantity(growth.first, 'us')} to ${formatQuantity(growth.last, 'us')} and was still rising, so the figures depend on how many calls the server had served.`,
    remedy: 'Look for state that grows with each call. --measure soak follows it for longer.',
  };
}
