import { readFileSync } from 'node:fs';
import { sum } from 'simple-statistics';
import { readStat } from '../process/procfs.ts';

/** Even `/bin/true` has more minor page faults than this. */
const MIN_FAULTS_PER_PROCESS = 30;

const readForkCount = () => Number(/^processes (\d+)/m.exec(readFileSync('/proc/stat', 'utf8'))?.[1]);

/**
 * Returns a function that estimates how many children `pids` have started and reaped since this call. Linux counts
 * forks only for the whole machine, and page faults for each parent, so the count is the most that both allow.
 */
export function startChildMeter(pids: number[]): () => number {
  if (pids.length === 0) return () => 0;
  const readFaultCount = () => sum(pids.map((pid) => readStat(pid)?.endedChildrenFaults ?? 0));
  const before = { forkCount: readForkCount(), faultCount: readFaultCount() };
  return () =>
    Math.min(
      readForkCount() - before.forkCount,
      (readFaultCount() - before.faultCount) / MIN_FAULTS_PER_PROCESS,
    );
}
