import { serveRpc } from '../process/rpc-server.ts';
import { createDriver, type DriverApi } from './driver.ts';
import type { Shard } from './shard.ts';
import type { Workload } from './workload/schema.ts';

type ShardWithoutCalls = Omit<Shard, 'workload'> & { workload: Omit<Workload, 'calls'> };

const drivers = new Map<number, DriverApi>();
const lastCalls = new WeakMap<DriverApi, Workload['calls']>();

const api = {
  callDriver(id: number, method: keyof DriverApi, argument?: unknown): Promise<unknown> {
    return drivers.getOrInsertComputed(id, createDriver)[method](argument as never);
  },
  /** Without `newCalls`, the shard has the calls of the driver's previous one. */
  prepareDriver(id: number, shard: ShardWithoutCalls, newCalls?: Workload['calls']) {
    const driver = drivers.getOrInsertComputed(id, createDriver);
    const calls = newCalls ?? lastCalls.get(driver) ?? [];
    lastCalls.set(driver, calls);
    return driver.prepare({ ...shard, workload: { ...shard.workload, calls } });
  },
  async deleteDriver(id: number): Promise<void> {
    await drivers.get(id)?.closeClients();
    drivers.delete(id);
  },
};

export type DriverProcessApi = typeof api;

serveRpc(api);
