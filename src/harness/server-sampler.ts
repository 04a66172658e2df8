import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from 'simple-statistics';
import { HAS_PROCFS, listThreadIds, readProcFile, readStat } from '../process/procfs.ts';
import { readProcessTree, sumFieldBytes } from '../process/resource-usage.ts';

export interface ServerSample {
  /** On the step's own clock. */
  elapsedMs: number;
  /** Cumulative. */
  cpuUs: number;
  residentBytes: number;
}

/** Sampling more processes than this would disturb the step. */
const MAX_PROCESS_COUNT = 64;

/** Samples a server's CPU time and memory on the clock of one step, which stops between slices. */
export class ServerSampler {
  readonly samples: ServerSample[] = [];
  elapsedMs = 0;
  /** Of all threads, while the clock was stopped and `waitUntilIdle` had returned. */
  pausedCpuUs = 0;
  /** Of the main threads, during `waitUntilIdle`. The others may be a compiler's, and delay no call. */
  waitedCpuUs = 0;
  readonly pids: number[];
  readonly #intervalMs: number;
  #cpuAtPauseUs: number | undefined;

  constructor(rootPids: number[], intervalMs: number) {
    const tree = (HAS_PROCFS && rootPids.length > 0 && readProcessTree(rootPids)) || [];
    this.pids = tree.length <= MAX_PROCESS_COUNT ? tree.map(({ pid }) => pid) : [];
    this.#intervalMs = intervalMs;
    this.takeSample();
  }

  get isProcessKnown(): boolean {
    return this.pids.length > 0;
  }

  /** Runs the clock during `work`. */
  async sampleDuring<T>(work: () => Promise<T>): Promise<T> {
    this.#countPausedCpu();
    const originMs = performance.now() - this.elapsedMs;
    const updateClock = () => {
      this.elapsedMs = performance.now() - originMs;
    };
    using _timer = setInterval(() => {
      updateClock();
      this.takeSample();
    }, this.#intervalMs);
    const result = await work();
    updateClock();
    if (this.elapsedMs - (this.samples.at(-1)?.elapsedMs ?? 0) >= this.#intervalMs) this.takeSample();
    return result;
  }

  /** Lets the server finish what it deferred until after its last response, so that no other target pays for it. */
  async waitUntilIdle(timeoutMs: number): Promise<void> {
    const deadlineMs = performance.now() + timeoutMs;
    const isBusy = (pid: number) => listThreadIds(pid).some((id) => readStat(pid, id)?.isRunnable);
    this.#countPausedCpu();
    if (this.pids.some(isBusy)) {
      const readMainCpuUs = () => sum(this.pids.map((pid) => readStat(pid, String(pid))?.cpuUs ?? 0));
      const startCpuUs = readMainCpuUs();
      do await sleep(1);
      while (this.pids.some(isBusy) && performance.now() < deadlineMs);
      this.waitedCpuUs += readMainCpuUs() - startCpuUs;
    }
    this.#cpuAtPauseUs = this.#readCpuUs();
  }

  #countPausedCpu(): void {
    if (this.#cpuAtPauseUs !== undefined) this.pausedCpuUs += this.#readCpuUs() - this.#cpuAtPauseUs;
    this.#cpuAtPauseUs = undefined;
  }

  takeSample(): void {
    if (!this.isProcessKnown) return;
    const statuses = this.pids.map((pid) => readProcFile(pid, 'status'));
    const residentBytes = sumFieldBytes(statuses, 'VmRSS');
    this.samples.push({ elapsedMs: this.elapsedMs, cpuUs: this.#readCpuUs(), residentBytes });
  }

  #readCpuUs(): number {
    const stats = this.pids.flatMap((pid) => readStat(pid) ?? []);
    return sum(stats.map(({ cpuUs, endedChildrenCpuUs }) => cpuUs + endedChildrenCpuUs));
  }
}

/** The cores in use from `startMs` to `endMs`, interpolated between samples. Undefined if they span no time there. */
export function computeCpuRatio(samples: ServerSample[], startMs: number, endMs: number): number | undefined {
  const interpolateCpuUs = (atMs: number) => {
    const after = samples.find(({ elapsedMs }) => elapsedMs >= atMs) ?? samples.at(-1);
    const before = samples.findLast(({ elapsedMs }) => elapsedMs < atMs) ?? after;
    if (!before || !after || before === after) return after?.cpuUs ?? 0;
    const weight = (atMs - before.elapsedMs) / (after.elapsedMs - before.elapsedMs);
    return before.cpuUs + weight * (after.cpuUs - before.cpuUs);
  };
  const spanMs = Math.min(endMs, samples.at(-1)?.elapsedMs ?? 0) - startMs;
  if (spanMs <= 0) return undefined;
  return Math.max(0, interpolateCpuUs(endMs) - interpolateCpuUs(startMs)) / (spanMs * 1000);
}
