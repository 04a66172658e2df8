import { median, sum } from 'simple-statistics';
import { formatQuantity } from '../../common/units.ts';
import type { ResourceUsage } from '../../process/resource-usage.ts';
import type { RoundRecorder } from '../../results/builder.ts';
import { countFailures } from '../../results/identity.ts';
import type { Metric } from '../../results/schema.ts';
import type { Point } from '../../stats/line.ts';
import { listPoints } from '../../stats/line.ts';
import { getTargetProperties } from '../../targets/target.ts';
import type { MeasureContext } from '../measure.ts';

/** How sessions end. With none, as on stdio, growth is measured per call. */
export type Churn = 'closed' | 'abandoned' | 'none';

/** The steady load of one window. */
export interface SoakWindow {
  elapsedUs: number;
  p50Us?: number;
  calls: Parameters<RoundRecorder['recordCalls']>[1];
  caveats: Metric['caveats'];
}

/** The server's resource usage after `count` sessions, or calls, of one phase. */
export type SoakSample = ResourceUsage & { elapsedUs: number; count: number };

/** A Node server that keeps nothing still grows by some 70 MiB over its first thousand sessions. */
const GARBAGE_BYTES = 96 * 2 ** 20;
/** Level memory over fewer sessions than this does not show that there is no leak. */
const MIN_LEVEL_SPAN = 100;

/** Growth up to `noise` is what healthy servers show: garbage, pooled connections, a worker or two. */
// biome-ignore format: one resource to a line
const RESOURCES = [
  { metric: 'memoryPerSession', field: 'privateBytes', unit: 'bytes', noun: 'of memory', kind: 'memory-leak', noise: GARBAGE_BYTES },
  { metric: 'descriptorsPerSession', field: 'descriptors', unit: 'count', noun: 'descriptor(s)', kind: 'descriptor-leak', noise: 24 },
  { metric: 'processesPerSession', field: 'processes', unit: 'count', noun: 'process(es)', kind: 'process-leak', noise: 4 },
] as const;

const MIN_LATENCY_DRIFT = { ratio: 0.5, us: 1000 };
const MIN_FAILURE_DRIFT = 0.01;

const CHURN_TEXTS: Record<Churn, { subject: string; remedy: string }> = {
  closed: {
    subject: 'closed session',
    remedy:
      'Release everything that belongs to a session when it ends. If sessions hold nothing, look for something kept for each call.',
  },
  abandoned: {
    subject: 'abandoned session',
    remedy:
      'Expire idle sessions, since many hosts never send DELETE. If the server does, set soak.cooldown in a scenario to longer than that takes.',
  },
  none: { subject: 'call', remedy: 'Look for a cache, log or list of listeners that has no bound.' },
};

export function recordGrowth(context: MeasureContext<'soak'>, churn: Churn, samples: SoakSample[]): void {
  const { recorder, resolved } = context;
  const { subject, remedy } = CHURN_TEXTS[churn];
  const { forcedGc, referenceTools } = getTargetProperties(resolved.target);
  for (const { metric, field, unit, noun, kind, noise } of RESOURCES) {
    const growth = estimateGrowth(listPoints(samples, 'count', field), noise);
    const isMemory = unit === 'bytes';
    if (!growth) {
      const message = `The soak was too short to measure the growth per ${subject}.`;
      if (isMemory) recorder.recordInfo('not-measured', message, 'Use a longer --soak-duration.');
      continue;
    }
    const hasGarbage = isMemory && !forcedGc;
    const caveats: Metric['caveats'] = hasGarbage ? ['uncollected-garbage'] : [];
    if (isMemory && samples[0]?.basis === 'rss') caveats.push('rss');
    // Memory that still rises within the noise may be garbage alone, and over few sessions a leak can hide in it.
    const isShort = growth.span < MIN_LEVEL_SPAN;
    // After a forced collection, such a rise may still be compiled code, unless many abandoned sessions explain it.
    const mayBeWarmup = isMemory && (churn === 'closed' || isShort);
    const isUpperBound = {
      rising: hasGarbage || mayBeWarmup,
      level: hasGarbage && isShort,
      leak: false,
    }[growth.verdict];
    if (isUpperBound) caveats.push('at-most');
    const value =
      isUpperBound && hasGarbage && isShort ? Math.max(growth.slope, noise / growth.span) : growth.slope;
    const details = { params: { sessions: churn }, samples: growth.span, caveats };
    if (churn !== 'none') recorder.recordMetric(metric, value, details);
    // Reference servers never expire sessions, by design, to show the cost of an abandoned one.
    if (referenceTools && churn === 'abandoned') continue;
    if (growth.verdict === 'leak') {
      const message = `The server kept ${formatQuantity(growth.slope, unit, 2)} ${noun} for each ${subject}, over ${growth.span} of them, and still held that after the cool-down.`;
      recorder.recordWarning(churn === 'abandoned' ? `abandoned-${kind}` : kind, message, remedy);
    } else if (hasGarbage) {
      const observation =
        growth.verdict === 'level'
          ? `Memory levelled off as the number of ${subject}s rose`
          : `Memory was still rising by ${formatQuantity(growth.slope, unit, 2)} for each ${subject}`;
      const message = `${observation}. The run cannot force a garbage collection in this server, so a leak under ${formatQuantity(noise / growth.span, unit, 2)} for each is indistinguishable from garbage.`;
      recorder.recordInfo('uncollected-garbage', message, 'A longer --soak-duration shows smaller leaks.');
    }
  }
}

function computeFailureRate(windows: SoakWindow[]): number {
  return sum(windows.map(({ calls }) => countFailures(calls))) / sum(windows.map(({ calls }) => calls.sent));
}

/** Compares the last third of the windows with the first. */
export function recordDrift(recorder: RoundRecorder<'soak'>, allWindows: SoakWindow[]): void {
  const windows = allWindows.filter(({ calls }) => calls.sent > 0);
  if (windows.length === 0) return;
  const samples = sum(windows.map(({ calls }) => calls.sent));
  recorder.recordMetric('failureRate', computeFailureRate(windows), { samples });
  const third = Math.floor(windows.length / 3);
  if (third === 0) return;
  const [early, late] = [windows.slice(0, third), windows.slice(-third)];
  const formatPercent = (ratio: number) => formatQuantity(ratio, 'ratio', 2);

  const failureDrift = computeFailureRate(late) - computeFailureRate(early);
  recorder.recordMetric('failureDrift', failureDrift, { samples });
  if (failureDrift > MIN_FAILURE_DRIFT) {
    const message = `Failures rose from ${formatPercent(computeFailureRate(early))} of calls to ${formatPercent(computeFailureRate(late))} over the soak.`;
    recorder.recordWarning('failure-drift', message, 'Look for a pool, quota or token that runs out.');
  }

  const listMediansUs = (part: SoakWindow[]) => part.flatMap(({ p50Us }) => p50Us ?? []);
  if (listMediansUs(early).length === 0 || listMediansUs(late).length === 0) return;
  const [earlyUs, lateUs] = [median(listMediansUs(early)), median(listMediansUs(late))];
  const caveats = [...new Set([...early, ...late].flatMap((window) => window.caveats))];
  recorder.recordMetric('latencyDrift', lateUs / earlyUs - 1, { samples, caveats });
  // Every late window must be slow, which rules out a transient disturbance.
  const slowdownUs = Math.min(...listMediansUs(late)) - earlyUs;
  if (slowdownUs > Math.max(MIN_LATENCY_DRIFT.us, earlyUs * MIN_LATENCY_DRIFT.ratio)) {
    const isMachineBusy = late.some((window) => window.caveats.includes('core-contention'));
    const message = `The median call went from ${formatQuantity(earlyUs, 'us')} to ${formatQuantity(lateUs, 'us')} under the same load.`;
    const remedy = isMachineBusy
      ? "This machine's cores were all busy by then, which may be the cause. Repeat the soak with nothing else running."
      : 'Look for work that grows with the calls or sessions served so far.';
    recorder.recordWarning('latency-drift', message, remedy);
  }
}

export function recordSeries(recorder: RoundRecorder, windows: SoakWindow[], samples: SoakSample[]): void {
  const elapsed = { name: 'elapsed', unit: 'us' } as const;
  const medians = listPoints(windows, 'elapsedUs', 'p50Us');
  if (medians.length > 0)
    recorder.recordSeries('p50', {}, elapsed, { name: 'median latency', unit: 'us' }, medians);
  const basis = samples[0]?.basis.toUpperCase();
  const memory = listPoints(samples, 'elapsedUs', 'privateBytes');
  if (basis) recorder.recordSeries('memory', {}, elapsed, { name: basis, unit: 'bytes' }, memory);
}

export interface Growth {
  /** Per unit of x. */
  slope: number;
  /** The range of x that was evaluated. */
  span: number;
  /** `rising` had not levelled off by the end, but began late or is within the noise. */
  verdict: 'level' | 'rising' | 'leak';
}

/** In sustained growth, each half has at least this fraction of the overall slope. */
const MIN_HALF_SLOPE_RATIO = 0.4;

/**
 * Estimates retained usage per unit of x. Garbage makes usage a sawtooth, so each point is replaced by the minimum
 * from there on. The first third is omitted, since heaps and pools grow to their working size in it.
 */
export function estimateGrowth(points: Point[], noise: number): Growth | undefined {
  const usages = points.map(([, usage]) => usage);
  const minima = points.map(([x], index): Point => [x, Math.min(...usages.slice(index))]);
  const last = minima.at(-1);
  if (!last) return undefined;
  const [first, middle] = [1 / 3, 2 / 3].map((ratio) => minima.findLast(([x]) => x <= last[0] * ratio));
  if (!first || !middle || first === middle) return undefined;
  const getSlope = (from: Point, to: Point) => (to[1] - from[1]) / (to[0] - from[0]);
  const span = last[0] - first[0];
  const slope = getSlope(first, last);
  const [early, late] = [getSlope(first, middle), getSlope(middle, last)];
  // A one-time increase is not a cost per session.
  if (late <= slope * MIN_HALF_SLOPE_RATIO) return { slope: late, span, verdict: 'level' };
  const isLeak = early > slope * MIN_HALF_SLOPE_RATIO && slope * span > noise;
  return { slope, span, verdict: isLeak ? 'leak' : 'rising' };
}
