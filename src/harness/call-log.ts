// Writes one JSON line for each measured call. Whether a step is measured is known only once a measure records it,
// so its records wait in a temporary file until then.
import {
  accessSync,
  appendFileSync,
  closeSync,
  constants,
  openSync,
  readSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { getErrorMessage, InputError, MeasureError } from '../common/errors.ts';
import type { CallRecord, Driver, Load, ShardOutcome } from '../load/shard.ts';
import { listRowParams } from '../load/workload/entries.ts';
import { createTempDirectory } from '../process/temp-directory.ts';
import type { Params } from '../results/schema.ts';

/** Bounds the records that a driver holds. */
const POLL_INTERVAL_MS = 500;
const LINE_START = '{"time":"';

/** Returns the absolute path. An earlier call log may be replaced, but no other file. */
export function validateCallLogPath(path: string): string {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    accessSync(stats ? path : dirname(resolve(path)), constants.W_OK);
    if (stats?.isDirectory()) throw new Error('it is a directory');
    if (stats?.isFile() && stats.size > 0) {
      using readBytes = openReader(path);
      if (String(readBytes(LINE_START.length)) !== LINE_START)
        throw new Error('it exists, and is no call log');
    }
    return resolve(path);
  } catch (error) {
    throw new InputError(`--call-log: cannot write ${path}: ${getErrorMessage(error)}. Name another file.`);
  }
}

/** The function returns the next `length` bytes. */
function openReader(path: string) {
  const descriptor = openSync(path, 'r');
  const readBytes = (length: number) => {
    const buffer = Buffer.allocUnsafe(length);
    return buffer.subarray(0, readSync(descriptor, buffer));
  };
  return Object.assign(readBytes, { [Symbol.dispose]: () => closeSync(descriptor) });
}

function wrapWriteError<T>(write: () => T): T {
  try {
    return write();
  } catch (error) {
    throw new MeasureError(`Cannot write the call log: ${getErrorMessage(error)}`);
  }
}

interface Spool {
  path: string;
  load: Load;
  batches: { byteLength: number; worker?: string }[];
}

export class CallLog implements AsyncDisposable {
  readonly #descriptor: number;
  readonly #directory = createTempDirectory('call-log');
  /** By the `total` of the step. */
  readonly #spools = new WeakMap<object, Spool>();
  #spoolCount = 0;

  constructor(path: string) {
    this.#descriptor = wrapWriteError(() => openSync(path, 'w'));
  }

  /** Collects the records of one step while it runs. The returned function ends that, and takes the step's `total`. */
  startStep(load: Load, drivers: Driver[], signal: AbortSignal) {
    const spool: Spool = { path: join(this.#directory.path, String(this.#spoolCount++)), load, batches: [] };
    const appendRecords = (records: CallRecord[] | undefined, worker?: string) => {
      if (!records?.length) return;
      const bytes = serialize(records);
      wrapWriteError(() => appendFileSync(spool.path, bytes));
      spool.batches.push({ byteLength: bytes.length, worker });
    };
    let polling = Promise.resolve();
    const pollDrivers = async () => {
      for (const { takeCallRecords, label } of drivers) appendRecords(await takeCallRecords(), label);
    };
    const timer = setInterval(() => {
      polling = polling.then(signal.aborted ? undefined : pollDrivers);
      // `finishStep` rethrows it.
      polling.catch(() => clearInterval(timer));
    }, POLL_INTERVAL_MS).unref();
    return async (outcomes: ShardOutcome[], total: object): Promise<void> => {
      clearInterval(timer);
      await polling;
      for (const [index, outcome] of outcomes.entries()) {
        appendRecords(outcome.callRecords, drivers[index]?.label);
        outcome.callRecords = undefined;
      }
      if (spool.batches.length > 0) this.#spools.set(total, spool);
    };
  }

  /** Writes the calls of the step that `total` belongs to, unless they are written already. Synchronous, so that it delays no timed call. */
  writeStep(total: object, step: { target: string; measure: string; round: number; params: Params }): void {
    const spool = this.#spools.get(total);
    if (!spool) return;
    this.#spools.delete(total);
    using readBytes = openReader(spool.path);
    for (const { byteLength, worker } of spool.batches) {
      const rows = listRowParams(spool.load.workload).map(({ flow, tool }) =>
        JSON.stringify({ ...step, worker, label: tool ?? flow, stepOf: tool && flow }).slice(1, -1),
      );
      const lines = (deserialize(readBytes(byteLength)) as CallRecord[]).map(
        ([endedAtMs, rowIndex, outcome, latencyMs]) =>
          `${LINE_START}${new Date(endedAtMs).toISOString()}",${rows[rowIndex]},"latencyUs":${Math.round(latencyMs * 1e4) / 10},"outcome":${JSON.stringify(outcome)}}\n`,
      );
      wrapWriteError(() => writeFileSync(this.#descriptor, lines.join('')));
    }
    rmSync(spool.path);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    closeSync(this.#descriptor);
    this.#directory.remove();
  }
}
