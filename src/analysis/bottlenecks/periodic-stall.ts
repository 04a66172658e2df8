import { median, sum } from 'simple-statistics';
import { formatQuantity } from '../../common/units.ts';
import type { Finding, Timeline } from '../../results/schema.ts';

interface Stall {
  /** The start of the interval in which the stalled call ended. */
  atUs: number;
  durationUs: number;
}

/** Longer than a busy machine delays a call, and far outside the tool's own spread. */
const MIN_STALL = { us: 80_000, medianFactor: 3 };
/** Fewer could be regular by chance. */
const MIN_STALL_COUNT = 3;
/** Stalls with one cause are within this factor of the typical one. Any other is the machine's. */
const MAX_DURATION_FACTOR = 1.7;
const PERIOD_TOLERANCE = 0.15;

/** `timelines` are the rounds of one step. */
export function findPeriodicStall(timelines: Timeline[]): Finding | undefined {
  const medians = timelines.flatMap(({ p50 }) => p50.filter((value) => value !== null));
  const [first] = timelines;
  if (!first || medians.length === 0) return undefined;
  const medianUs = median(medians);
  const candidates = timelines.map((timeline) => listStalls(timeline, medianUs));
  if (candidates.flat().length < MIN_STALL_COUNT) return undefined;

  const durationUs = median(candidates.flat().map((stall) => stall.durationUs));
  const isTypical = (stall: Stall) =>
    Math.abs(Math.log(stall.durationUs / durationUs)) <= Math.log(MAX_DURATION_FACTOR);
  const timesUs = candidates.map((stalls) => stalls.filter(isTypical).map(({ atUs }) => atUs));
  const gapsUs = timesUs.flatMap((times) => times.slice(1).map((atUs, index) => atUs - Number(times[index])));
  const stallCount = timesUs.flat().length;
  if (stallCount < MIN_STALL_COUNT || gapsUs.length === 0) return undefined;

  const periodUs = sum(gapsUs) / gapsUs.length;
  const toleranceUs = first.intervalUs + PERIOD_TOLERANCE * periodUs;
  const isRegular = gapsUs.every((gapUs) => Math.abs(gapUs - periodUs) <= toleranceUs);
  // A step that starts or ends with a longer time free of stalls contradicts the period.
  const isUninterrupted = timelines.every(({ elapsedUs }, index) => {
    const times = timesUs[index] ?? [];
    return Math.max(times[0] ?? elapsedUs, elapsedUs - (times.at(-1) ?? 0)) <= periodUs + toleranceUs;
  });
  if (!isRegular || !isUninterrupted) return undefined;
  const formatTime = (timeUs: number) => formatQuantity(timeUs, 'us', 2);
  return {
    target: first.target,
    measure: first.measure,
    kind: 'periodic-stall',
    severity: 'warning',
    message: `Calls stop for about ${formatTime(durationUs)} every ${formatTime(periodUs)}: ${stallCount} times in ${formatTime(sum(timelines.map(({ elapsedUs }) => elapsedUs)))}, against a median latency of ${formatTime(medianUs)}.`,
    remedy: 'Look for work on a timer, such as a cache refresh or a flush, and for long garbage collections.',
  };
}

/** Adjacent intervals with a stalled call are one stall, since the calls that queued behind it end later. */
function listStalls({ max, intervalUs }: Timeline, medianUs: number): Stall[] {
  const excessesUs = max.map((maxUs) => (maxUs ?? 0) - medianUs);
  const isStalled = (index: number) =>
    Number(excessesUs[index]) >= Math.max(MIN_STALL.us, MIN_STALL.medianFactor * medianUs);
  return excessesUs.flatMap((durationUs, index) =>
    isStalled(index) && !isStalled(index - 1) ? { atUs: index * intervalUs, durationUs } : [],
  );
}
