import type { Dirent } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { median, sampleStandardDeviation } from 'simple-statistics';
import { getErrorMessage, InputError } from '../common/errors.ts';
import { getMetricDefinition } from '../measures/definitions.ts';
import { buildMetricKey } from '../results/identity.ts';
import { poolTailMetrics } from '../results/pooling.ts';
import { readResultMetrics } from '../results/read.ts';
import { getRoundValues } from '../results/rounds.ts';
import type { Metric, Result, TargetInfo } from '../results/schema.ts';
import { RESULT_FILE } from '../results/write.ts';
import { type ChangePoint, findChangePoints } from '../stats/change-points.ts';
import { supportsPercentile } from '../stats/percentile.ts';

export const COMPARISON_FILE = 'comparison.json';
const MIN_CHANGE_RATIO = 0.05;

export type HistoryRun = Pick<Result, 'startedAt' | 'git' | 'machine' | 'versions' | 'plan'> & {
  path: string;
  /** In `History.runs`. */
  index: number;
};

export interface HistoryPoint extends Pick<Metric, 'value' | 'low' | 'high' | 'caveats' | 'pooled'> {
  run: HistoryRun;
  /** The standard error over its rounds, divided by the value. */
  relativeError: number;
}

export interface Trend extends Pick<Metric, 'target' | 'measure' | 'name' | 'params' | 'unit' | 'better'> {
  /** Oldest first. */
  points: HistoryPoint[];
  /** Each `index` refers to `points`. */
  changePoints: ChangePoint[];
}

export interface History {
  /** Oldest first. */
  runs: HistoryRun[];
  targets: TargetInfo[];
  trends: Trend[];
  /** Why each file was left out. */
  skipped: string[];
}

export async function readHistory(directory: string): Promise<History> {
  const skipped: string[] = [];
  const runs: HistoryRun[] = [];
  const targets = new Map<string, TargetInfo>();
  const trends = new Map<string, Trend>();
  const paths = await findResults(directory, true).catch((error) => {
    throw new InputError(`Cannot list ${directory}: ${getErrorMessage(error)}. Give a directory of results.`);
  });

  for (const path of paths) {
    const result = await readResultMetrics(path)
      .then((stored) => poolTailMetrics(stored))
      .catch((error) => void skipped.push(getErrorMessage(error)));
    if (!result) continue;
    const { startedAt, git, machine, versions, plan } = result;
    const run = { path, index: 0, startedAt, git, machine, versions, plan };
    runs.push(run);
    for (const target of result.targets) targets.set(target.name, target);
    for (const metric of result.metrics) {
      const { value, low, high, caveats, pooled, rounds, samples, ...identity } = metric;
      if (!supportsPercentile(samples, getMetricDefinition(metric)?.pooled?.percent)) continue;
      const trend = trends.getOrInsert(buildMetricKey(metric), { ...identity, points: [], changePoints: [] });
      const relativeError = computeRelativeError(metric);
      trend.points.push({ run, value, low, high, caveats, pooled, relativeError });
    }
  }
  if (runs.length === 0) {
    throw new InputError(
      [`${directory} contains no readable result. Store some there with --out.`, ...skipped].join('\n'),
    );
  }

  runs.sort((a, b) => Date.parse(a.startedAt) - Date.parse(b.startedAt));
  for (const [index, run] of runs.entries()) run.index = index;
  for (const trend of trends.values()) {
    trend.points.sort((a, b) => a.run.index - b.run.index);
    trend.changePoints = findTrendChangePoints(trend.points);
  }
  return { runs, targets: [...targets.values()], trends: [...trends.values()], skipped };
}

/** Lists JSON files recursively. A run's output directory contributes only its result, not the exports beside it. */
async function findResults(directory: string, isRoot = false): Promise<string[]> {
  const entries = await readdir(directory, { withFileTypes: true });
  if (!isRoot && entries.some(({ name }) => name === RESULT_FILE)) return [join(directory, RESULT_FILE)];
  const listEntryResults = (entry: Dirent) => {
    const path = join(directory, entry.name);
    if (entry.name.startsWith('.') || entry.name === COMPARISON_FILE) return [];
    if (entry.isDirectory()) return findResults(path);
    return /\.json$/i.test(entry.name) ? [path] : [];
  };
  return (await Promise.all(entries.map(listEntryResults))).flat().sort();
}

function computeRelativeError({ rounds, value }: Metric): number {
  const values = getRoundValues({ rounds });
  if (values.length < 2 || value === 0) return 0;
  return sampleStandardDeviation(values) / Math.sqrt(values.length) / Math.abs(value);
}

function findTrendChangePoints(points: HistoryPoint[]): ChangePoint[] {
  const values = points.map(({ value }) => value);
  const isLogScale = values.every((value) => value > 0);
  const scale = values.reduce((sum, value) => sum + Math.abs(value), 0) / values.length || 1;
  const scaled = values.map((value) => (isLogScale ? Math.log(value) : value / scale));
  const denormalizeValue = (value: number) => (isLogScale ? Math.exp(value) : value * scale);
  const noise = median(points.map(({ relativeError }) => relativeError));
  return findChangePoints(scaled, noise, MIN_CHANGE_RATIO).map(({ index, before, after }) => ({
    index,
    before: denormalizeValue(before),
    after: denormalizeValue(after),
  }));
}
