import { BOTTLENECK_TITLES } from '../../results/findings.ts';
import type { Finding, Result } from '../../results/schema.ts';
import { selectUserFindings } from './findings.ts';

/** The other measures report limits on sessions under one of the same kinds. */
const EXPLAINED_MEASURES = ['latency', 'throughput'];

const TITLES = new Map(Object.entries(BOTTLENECK_TITLES));

export const getBottleneckTitle = (kind: string): string | undefined => TITLES.get(kind);

export function listBottlenecks(result: Result): Finding[] {
  return selectUserFindings(result).filter(
    ({ kind, measure = '' }) => TITLES.has(kind) && EXPLAINED_MEASURES.includes(measure),
  );
}
