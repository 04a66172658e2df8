import { build, encodeIntoCompressedBase64, type Histogram } from 'hdr-histogram-js';
import { getMetricDefinition, type MeasureName, type MetricName } from '../measures/definitions.ts';
import { listComparisons } from './comparisons.ts';
import type { CaveatKind } from './findings.ts';
import { buildKey } from './identity.ts';
import { poolTailMetrics } from './pooling.ts';
import type { Profile } from './profile-schema.ts';
import { listOutlierFindings, listOverloadFindings, type RoundReadings, summarizeRounds } from './rounds.ts';
import {
  type Calls,
  type Finding,
  type Params,
  type Resilience,
  type Result,
  type Series,
  type StoredHistogram,
  type TargetInfo,
  type Timeline,
  VERDICTS,
} from './schema.ts';

export type ResultHeader = Pick<
  Result,
  'formatVersion' | 'startedAt' | 'command' | 'git' | 'machine' | 'versions' | 'plan'
>;

export type StepTimeline = Omit<Timeline, 'target' | 'measure' | 'params' | 'round'>;

export interface FindingRecorder {
  recordFinding(finding: Omit<Finding, 'target' | 'measure'>): void;
  recordInfo(kind: Finding['kind'], message: string, remedy?: string): void;
  recordWarning(kind: Finding['kind'], message: string, remedy?: string): void;
}

/** Records one round of one measure on one target. */
export interface RoundRecorder<M extends MeasureName = MeasureName> extends FindingRecorder {
  readonly measure: M;
  /** Replaces what this round has recorded for the metric, so a long measure can store a provisional value. */
  recordMetric(
    name: MetricName<M>,
    value: number,
    details?: { params?: Params; samples?: number; caveats?: readonly CaveatKind[] },
  ): void;
  recordCalls(params: Params, counts: Pick<Calls, 'sent' | 'ok' | 'unfinished' | 'failed'>): void;
  /** Pools a histogram over rounds, and stores it in the result. */
  recordHistogram(name: string, params: Params, histogram: Histogram): void;
  recordTimeline(params: Params, timeline: StepTimeline): void;
  recordSeries(name: string, params: Params, x: Series['x'], y: Series['y'], points: Series['points']): void;
  recordResilience(row: Omit<Resilience, 'target'>): void;
  recordProfile(profile: Omit<Profile, 'target'>): void;
}

export interface ResultBuilder {
  /** Rounds count from 0. A round that records no value for a metric is stored as null. */
  createRecorder<M extends MeasureName>(target: string, measure: M, round: number): RoundRecorder<M>;
  recordFinding(finding: Finding): void;
  describeTarget(info: TargetInfo): void;
  buildResult(status: Result['status']): Result;
}

const MAX_TIMELINES_PER_STEP = 30;

const createHistogram = () => build({ bitBucketSize: 64, numberOfSignificantValueDigits: 3 });

export function createFindingRecorder(recordFinding: FindingRecorder['recordFinding']): FindingRecorder {
  return {
    recordFinding,
    recordInfo: (kind, message, remedy) => recordFinding({ kind, severity: 'info', message, remedy }),
    recordWarning: (kind, message, remedy) => recordFinding({ kind, severity: 'warning', message, remedy }),
  };
}

/** Collects what the measures observe, and sums, pools and de-duplicates it over rounds. */
export function createResultBuilder(header: ResultHeader, redact: (text: string) => string): ResultBuilder {
  const startedMs = performance.now();
  const roundCounts = new Map<MeasureName, number>();
  const targets = new Map<string, TargetInfo>();
  const readings = new Map<string, RoundReadings>();
  const calls = new Map<string, Calls>();
  const pools = new Map<string, Histogram>();
  const timelines = new Map<string, Timeline[]>();
  const histograms = new Map<string, StoredHistogram>();
  const series = new Map<string, Series>();
  const resilience = new Map<string, Resilience>();
  const profiles: Profile[] = [];
  const findings = new Map<string, { round?: number; byMessage: Map<string, Finding> }>();

  // Names and params identify a row across runs, so only the fields around them are redacted.
  const redactStrings = <T>(value: T): T =>
    JSON.parse(JSON.stringify(value), (_, field) => (typeof field === 'string' ? redact(field) : field));
  const { measures, thresholds, workloadHash, baseline, hasAutomaticRounds } = header.plan;
  const plan = { ...redactStrings(header.plan), measures, thresholds, workloadHash, baseline };

  function addFinding({ message, remedy, ...fields }: Finding, round?: number): void {
    // Later rounds repeat a finding with other numbers, so only the first round's are kept.
    const { target, measure, kind, severity } = fields;
    const key = JSON.stringify([target, measure, kind, severity, message.replace(/\d[\d.,]*/g, '')]);
    const first = findings.getOrInsert(key, { round, byMessage: new Map() });
    if (first.round === round)
      first.byMessage.set(message, { ...fields, ...redactStrings({ message, remedy }) });
  }

  function createRecorder<M extends MeasureName>(
    target: string,
    measure: M,
    round: number,
  ): RoundRecorder<M> {
    roundCounts.set(measure, Math.max(round + 1, roundCounts.get(measure) ?? 0));
    return {
      measure,
      recordMetric(name, value, { params = {}, samples = 1, caveats = [] } = {}) {
        const definition = getMetricDefinition({ measure, name });
        if (!definition || !Number.isFinite(value))
          throw new RangeError(`Cannot record ${measure}.${name} = ${value} for ${target}.`);
        const key = buildKey([target, measure, name], params);
        const entry = { target, measure, name, params, definition, byRound: new Map() };
        readings.getOrInsert(key, entry).byRound.set(round, { value, samples, caveats });
      },
      recordCalls(params, counts) {
        const key = buildKey([target, measure], params);
        const entry = { target, measure, params, sent: 0, ok: 0, unfinished: 0, failed: {} };
        const total = calls.getOrInsert(key, entry);
        for (const field of ['sent', 'ok', 'unfinished'] as const) total[field] += counts[field];
        for (const [kind, count] of Object.entries(counts.failed))
          total.failed[kind] = (total.failed[kind] ?? 0) + count;
      },
      recordHistogram(name, params, histogram) {
        if (histogram.totalCount === 0) return;
        const key = buildKey([target, measure, name], params);
        const pool = pools.getOrInsertComputed(key, createHistogram);
        pool.add(histogram);
        histograms.set(key, { target, measure, params, name, encoded: encodeIntoCompressedBase64(pool) });
      },
      recordTimeline(params, timeline) {
        const stored = timelines.getOrInsert(buildKey([target, measure], params), []);
        if (stored.length < MAX_TIMELINES_PER_STEP)
          stored.push({ target, measure, params, round, ...timeline });
      },
      recordSeries(name, params, x, y, points) {
        const key = buildKey([target, measure, name, String(round)], params);
        series.set(key, { target, measure, params, name, round, x, y, points });
      },
      recordResilience({ reason, remedy, proxy, ...row }) {
        const key = buildKey([target, row.fault], row.params);
        const previous = resilience.get(key);
        if (previous && VERDICTS.indexOf(previous.verdict) > VERDICTS.indexOf(row.verdict)) return;
        resilience.set(key, { target, ...row, ...redactStrings({ reason, remedy, proxy }) });
      },
      recordProfile: (profile) => void profiles.push({ ...redactStrings(profile), target }),
      ...createFindingRecorder((finding) => addFinding({ target, measure, ...finding }, round)),
    };
  }

  return {
    createRecorder,
    recordFinding: (finding) => addFinding(finding),
    describeTarget({ server, ...info }) {
      targets.set(info.name, { ...targets.get(info.name), ...info, ...redactStrings({ server }) });
    },
    buildResult(status) {
      const metrics = [...readings.values()].map((entry) =>
        summarizeRounds(entry, roundCounts.get(entry.measure) ?? 0),
      );
      const result = {
        ...header,
        command: redact(header.command),
        plan: hasAutomaticRounds ? { ...plan, rounds: Math.max(0, ...roundCounts.values()) } : plan,
        status,
        elapsedUs: Math.round((performance.now() - startedMs) * 1000),
        targets: [...targets.values()],
        metrics,
        calls: structuredClone([...calls.values()]),
        histograms: [...histograms.values()],
        series: [...series.values()],
        timelines: [...timelines.values()].flat(),
        ...(profiles.length > 0 && { profiles: [...profiles] }),
        resilience: [...resilience.values()],
        findings: [
          ...[...findings.values()].flatMap(({ byMessage }) => [...byMessage.values()]),
          ...listOverloadFindings(metrics),
          ...listOutlierFindings(metrics),
        ],
      };
      const pooled = poolTailMetrics(result, (key) => pools.get(key));
      return { ...pooled, comparisons: listComparisons(pooled) };
    },
  };
}
