import { median } from 'simple-statistics';
import type { ResourceUsage } from '../../process/resource-usage.ts';
import type { CaveatKind } from '../../results/findings.ts';
import { fitLine, listPoints } from '../../stats/line.ts';
import { getTargetProperties } from '../../targets/target.ts';
import type { MeasureContext } from '../measure.ts';

export interface MemoryProfile {
  /** At least one, by increasing session count. */
  samples: SessionSample[];
  /** The samples over which private memory has a reliable slope. Absent if it has none. */
  converged?: SessionSample[];
}

export type SessionSample = ResourceUsage & {
  sessions: number;
  heapBytes?: number;
  /** The server refused or closed the notification stream of some session. */
  hasRefusedStreams: boolean;
};

type Quantity = 'privateBytes' | 'proportionalBytes' | 'heapBytes' | 'processes' | 'sockets';

/** The largest difference between the slope of one interval and the fitted slope, as a fraction of the latter. */
const MAX_SLOPE_DEVIATION = 0.2;
const MAX_SLOPE_TO_MEDIAN_RATIO = 2;
const MIN_SAMPLE_COUNT = 3;

/** Undefined unless there are two samples, and every sample has `quantity`. */
export function fitQuantity(samples: SessionSample[], quantity: Quantity) {
  const points = listPoints(samples, 'sessions', quantity);
  return points.length > 1 && points.length === samples.length ? fitLine(points) : undefined;
}

/** Whether private memory grew by at least `minGrowthBytes`, at about the same rate between all adjacent samples. */
export function isLinear(samples: SessionSample[], minGrowthBytes: number): boolean {
  const [first, last] = [samples[0], samples.at(-1)];
  if (!first || !last || samples.length < MIN_SAMPLE_COUNT) return false;
  if (last.privateBytes - first.privateBytes < minGrowthBytes) return false;
  const { slope, intervalSlopes } = fitSlopes(samples);
  return intervalSlopes.every((intervalSlope) => Math.abs(intervalSlope / slope - 1) <= MAX_SLOPE_DEVIATION);
}

/** Whether private memory grew, and not mostly in one step, as when a heap doubles. */
export function growsSteadily(samples: SessionSample[]): boolean {
  if (samples.length < 2) return false;
  const { slope, intervalSlopes } = fitSlopes(samples);
  return slope > 0 && slope <= MAX_SLOPE_TO_MEDIAN_RATIO * median(intervalSlopes);
}

function fitSlopes(samples: SessionSample[]) {
  const points = listPoints(samples, 'sessions', 'privateBytes');
  const intervalSlopes = points.slice(1).map((_, index) => fitLine(points.slice(index, index + 2)).slope);
  return { slope: fitLine(points).slope, intervalSlopes };
}

export function hasProcessPerSession(samples: SessionSample[]): boolean {
  // With a process for each session, the number of other processes never falls.
  const otherCounts = samples.map(({ processes, sessions }) => processes - sessions);
  return samples.length > 1 && isNonDecreasing(otherCounts);
}

function isNonDecreasing(values: number[]): boolean {
  return values.every((value, index) => value >= (values[index - 1] ?? value));
}

const listBasisCaveats = (samples: SessionSample[]): CaveatKind[] =>
  samples.some(({ basis }) => basis === 'rss') ? ['rss'] : [];

/** The slope of private memory, or an upper bound if that has not converged. */
export function estimateMemoryPerSession({ samples, converged }: MemoryProfile) {
  const caveats = listBasisCaveats(samples);
  const slope = converged && fitQuantity(converged, 'privateBytes')?.slope;
  if (converged && slope) return { value: slope, samples: converged.length, caveats };
  // Growth is not an upper bound, since sessions can fill previously free heap. The total is.
  const { privateBytes, sessions } = samples.at(-1) as SessionSample;
  return { value: privateBytes / sessions, caveats: caveats.concat('at-most') };
}

export function recordMemoryProfile(
  { recorder, resolved }: MeasureContext<'session-cost'>,
  { samples, converged }: MemoryProfile,
): void {
  const last = samples.at(-1) as SessionSample;
  const caveats = listBasisCaveats(samples);
  const isRss = caveats.length > 0;
  if (isRss) {
    const message =
      'Memory here is RSS, which counts shared pages once for each process. It does not compare with USS.';
    recorder.recordInfo('rss', message);
  }

  if (converged) {
    const details = { samples: converged.length, caveats };
    for (const [name, quantity] of [
      ['memoryPerSession', 'privateBytes'],
      ['pssPerSession', 'proportionalBytes'],
      ['heapPerSession', 'heapBytes'],
    ] as const) {
      const line = fitQuantity(converged, quantity);
      if (!line || line.slope <= 0) continue;
      recorder.recordMetric(name, line.slope, details);
      if (quantity === 'privateBytes') recorder.recordMetric('fixedMemory', line.intercept, details);
    }
  } else {
    const bound = estimateMemoryPerSession({ samples });
    recorder.recordMetric('memoryPerSession', bound.value, bound);
    const isRunning = !getTargetProperties(resolved.target).isStartedByRun;
    const message = `The slope of memory had not converged at ${last.sessions} session(s), so memoryPerSession is an upper bound: the server's total memory divided by that count.`;
    const remedy = isRunning ? 'Give --start, so that a fresh server is measured.' : undefined;
    recorder.recordInfo('at-most', message, remedy);
  }

  const processes = fitQuantity(samples, 'processes');
  // Short-lived processes of calls would give a slope that is unrelated to sessions.
  const isMonotonic = isNonDecreasing(samples.map((sample) => sample.processes));
  if (processes && isMonotonic)
    recorder.recordMetric('processesPerSession', processes.slope, { samples: samples.length });
  const sockets = fitQuantity(samples, 'sockets');
  // A refused stream is reported by its own finding.
  if (sockets && isMonotonic && !last.hasRefusedStreams)
    recorder.recordMetric('socketsPerSession', Math.max(0, sockets.slope), { samples: samples.length });

  const sessions = { name: 'sessions', unit: 'count' } as const;
  const basis = { name: isRss ? 'RSS' : 'USS', unit: 'bytes' } as const;
  recorder.recordSeries('memory', {}, sessions, basis, listPoints(samples, 'sessions', 'privateBytes'));
  const pss = listPoints(samples, 'sessions', 'proportionalBytes');
  if (pss.length > 0) recorder.recordSeries('pss', {}, sessions, { name: 'PSS', unit: 'bytes' }, pss);
}
