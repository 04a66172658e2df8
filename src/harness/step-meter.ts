import type { Driver, Load, ShardOutcome } from '../load/shard.ts';
import { getTimelineIntervalMs } from '../load/timeline.ts';
import { startMachineMeter } from '../process/resource-usage.ts';
import type { NetworkLink } from '../proxy/network/emulator.ts';
import { startChildMeter } from '../targets/child-meter.ts';
import { startCpuMeter } from '../targets/cpu-meter.ts';
import type { Target } from '../targets/target.ts';
import type { CallLog } from './call-log.ts';
import { startLinkMeter } from './network.ts';
import type { SegmentPredicate } from './ramp-watcher.ts';
import { ServerSampler } from './server-sampler.ts';
import { mergeOutcomes } from './step.ts';
import { buildLiveStats, type LiveStats } from './timeline.ts';

/** A load whose clients are open. */
export interface PreparedLoad {
  load: Load;
  drivers: Driver[];
  /** See `LoadRequest`. */
  isFailedSegment?: SegmentPredicate;
  /** Starts to collect the records of the calls, if the run has a call log. */
  startCallLog?(): ReturnType<CallLog['startStep']>;
}

export type StepMeter = Awaited<ReturnType<typeof startStepMeter>>;

/** Observes the server and the machine during one step. Reading `pids` scans all processes, so a warm-up passes none. */
export async function startStepMeter(
  target: Target,
  { load, drivers, startCallLog }: PreparedLoad,
  pids: number[],
  link?: NetworkLink,
) {
  const sampler = new ServerSampler(pids, getTimelineIntervalMs(load.durationMs));
  const readServerCpu = await startCpuMeter(pids);
  const describeEmulatorLimit = link && (await startLinkMeter(link, target));
  const countChildren = startChildMeter(sampler.pids);
  const readMachineBusyRatio = startMachineMeter();
  const finishCallLog = startCallLog?.();
  return {
    sampler,

    async readLiveStats(): Promise<LiveStats | undefined> {
      const recent = await Promise.all(drivers.map((driver) => driver.readRecentCalls()));
      return recent.every((calls) => calls !== undefined)
        ? buildLiveStats(target.name, recent, sampler.samples)
        : undefined;
    },

    /** The server's CPU time includes what it used between the slices. */
    async finish(outcomes: ShardOutcome[]) {
      const machineBusyRatio = readMachineBusyRatio();
      sampler.takeSample();
      const { cpuUs, unavailableReason } = await readServerCpu();
      const merged = mergeOutcomes(load, drivers, outcomes);
      await finishCallLog?.(outcomes, merged.total);
      return {
        ...merged,
        serverCpuUs: cpuUs,
        serverCpuUnavailableReason: unavailableReason,
        serverSamples: cpuUs === undefined ? [] : sampler.samples,
        serverChildCount: countChildren(),
        machineBusyRatio,
        emulatorLimit: await describeEmulatorLimit?.(),
      };
    },
  };
}
