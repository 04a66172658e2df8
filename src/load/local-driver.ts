import { ENTRY_POINTS } from '../common/entry-points.ts';
import { DRIVER_FLAGS } from '../process/node-flags.ts';
import { spawnRpcChild } from '../process/rpc-child.ts';
import type { DriverApi } from './driver.ts';
import type { DriverProcessApi } from './driver-main.ts';
import type { Driver } from './shard.ts';
import type { Workload } from './workload/schema.ts';

export interface DriverProcess {
  openDriver(): Driver;
  stop(): Promise<void>;
}

/** A process on this machine that hosts any number of drivers, which share its optimised code and memory layout. */
export function startDriverProcess(): DriverProcess {
  const { pid, api, stop } = spawnRpcChild<DriverProcessApi>(ENTRY_POINTS.driver, {
    nodeFlags: DRIVER_FLAGS,
  });
  let lastId = 0;
  function openDriver(): Driver {
    const id = ++lastId;
    const bindMethod = <M extends keyof DriverApi>(method: M) =>
      ((argument?: unknown) => api.callDriver(id, method, argument)) as DriverApi[M];
    let sentCalls: Workload['calls'] | undefined;
    return {
      pid,
      // A file of arguments would otherwise be copied and compared for every step and every window of a warm-up.
      prepare({ workload: { calls, ...workload }, ...shard }) {
        const newCalls = calls === sentCalls ? undefined : calls;
        sentCalls = calls;
        return api.prepareDriver(id, { ...shard, workload }, newCalls);
      },
      run: bindMethod('run'),
      runSlice: bindMethod('runSlice'),
      readRecentCalls: bindMethod('readRecentCalls'),
      takeCallRecords: bindMethod('takeCallRecords'),
      readSegment: bindMethod('readSegment'),
      endLoad: bindMethod('endLoad'),
      probe: bindMethod('probe'),
      closeIdleConnections: bindMethod('closeIdleConnections'),
      closeClients: bindMethod('closeClients'),
      // A process that has died has no clients left to close.
      stop: () => api.deleteDriver(id).catch(() => {}),
    };
  }
  return { openDriver, stop };
}

/** A driver in a process of its own. */
export function startLocalDriver(): Driver {
  const { openDriver, stop } = startDriverProcess();
  const driver = openDriver();
  return { ...driver, stop: () => driver.stop().then(stop) };
}
