import { setTimeout as sleep } from 'node:timers/promises';
import type { Driver, ShardOutcome } from '../load/shard.ts';

/** Takes the rows of one segment of a ramp, from each driver. */
export type SegmentPredicate = (outcomes: Pick<ShardOutcome, 'callStatsList'>[]) => boolean;

const POLL_INTERVAL_MS = 100;

/**
 * Until `running` settles, ends the load once two segments in a row have failed. It does not wait for the calls of a
 * segment that has failed already, since the ramp would meanwhile go on overloading the server.
 */
export async function watchSegments(
  drivers: Driver[],
  running: Promise<unknown>,
  isFailedSegment: SegmentPredicate,
): Promise<void> {
  const ended = running.then(
    () => true,
    () => true,
  );
  let index = 0;
  let hasPreviousFailed = false;
  while (!(await Promise.race([ended, sleep(POLL_INTERVAL_MS, false)]))) {
    const readings = await Promise.all(drivers.map((driver) => driver.readSegment(index)));
    if (!readings.every((reading) => reading !== undefined)) continue;
    const hasFailed = isFailedSegment(readings);
    if (hasFailed && hasPreviousFailed)
      return void (await Promise.all(drivers.map((driver) => driver.endLoad())));
    if (!hasFailed && !readings.every(({ hasEnded }) => hasEnded)) continue;
    hasPreviousFailed = hasFailed;
    index++;
  }
}
