import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { getErrorMessage, MeasureError } from '../../common/errors.ts';
import { mapStrings } from '../../common/json.ts';
import { startLocalDriver } from '../local-driver.ts';
import type { CallStats, Driver } from '../shard.ts';
import { workloadSchema } from '../workload/schema.ts';
import { type EndpointAccess, resolveAccess } from './access.ts';
import type { Cipher, KeyPair } from './cipher.ts';
import { type Broker, Queue, settleWithinTimeout, Worker } from './connection.ts';
import { type DriverJob, type JobReply, jobSchema, LIVENESS_TIMEOUT_MS } from './messages.ts';

/** The rates of shards are summed, which is valid only if the shards ran concurrently. */
const MAX_START_SKEW_MS = 500;
const MAX_START_DELAY_MS = 30_000;
const LOCK_RENEWAL_INTERVAL_MS = 500;
/** The `lease` job, a running shard, and the jobs that probe or end it. */
const CONCURRENCY = 5;

export interface WorkerPermissions {
  /** One for each `--allow`. If empty, only loopback is allowed. */
  allowed: readonly EndpointAccess[];
  /** Redacts the worker's secrets, which a server may echo in an error. */
  redact(text: string): string;
}

function parseJobData<T>(schema: z.ZodType<T>, data: unknown): T {
  const parsed = schema.safeParse(data);
  if (!parsed.success) throw new MeasureError(`it rejected a job: ${z.prettifyError(parsed.error)}`);
  return parsed.data;
}

/**
 * Processes the jobs of `queueName` with one local driver at a time, until the returned function is called.
 * After `onBrokerError`, a job or its reply may be lost.
 */
export function processJobs(
  broker: Broker,
  queueName: string,
  { allowed, redact }: WorkerPermissions,
  keyPair: KeyPair,
  onBrokerError: (error: Error) => void,
): () => Promise<void> {
  const redactStrings = <T>(value: T) => mapStrings(value, redact);
  // Histograms are not redacted: their base64 could contain a short secret by chance.
  const redactRows = (rows: CallStats<string>[]) =>
    rows.map((stats) => ({ ...stats, examples: redactStrings(stats.examples) }));
  let driver: Driver | undefined;
  let cipher: Cipher | undefined;
  let isStopped = false;
  let shardStart: Promise<unknown> = Promise.resolve();

  async function waitForStartTime(startAtMs: number): Promise<void> {
    const localStartMs = startAtMs - (await broker.measureClockOffsetMs());
    const delayMs = Math.max(0, localStartMs - performance.now());
    await sleep(Math.min(delayMs, MAX_START_DELAY_MS), undefined, { ref: false });
    const skewMs = Math.round(Math.abs(localStartMs - performance.now()));
    if (skewMs > MAX_START_SKEW_MS) {
      throw new MeasureError(
        `it missed the shared start time by ${skewMs} ms; its machine or its link to the broker is overloaded`,
      );
    }
  }

  async function executeJob(job: DriverJob): Promise<unknown> {
    if (job.type === 'run') shardStart = waitForStartTime(job.startAtMs);
    // `closeClients` must not overtake the `run` that it ends.
    await (job.type === 'run' ? shardStart : shardStart.catch(() => {}));
    if (isStopped) return undefined;
    if (job.type === 'readRecentCalls') return driver?.readRecentCalls();
    if (job.type === 'takeCallRecords') return driver?.takeCallRecords() ?? [];
    if (job.type === 'readSegment') {
      const reading = await driver?.readSegment(job.index);
      return reading && { ...reading, callStatsList: redactRows(reading.callStatsList) };
    }
    if (job.type === 'endLoad') return driver?.endLoad();
    driver ??= startLocalDriver();
    switch (job.type) {
      case 'prepare': {
        const { address, ...settings } = job.shard.endpoint;
        const endpoint = { ...settings, ...resolveAccess(address, allowed) };
        const workload = parseJobData(workloadSchema, cipher?.decrypt(job.shard.workload));
        return redactStrings(await driver.prepare({ ...job.shard, workload, endpoint }));
      }
      case 'run': {
        const { callStatsList, segments, callRecords, timeline, ...outcome } = await driver.run();
        const rows = { callStatsList: redactRows(callStatsList), segments: segments?.map(redactRows) };
        return { ...redactStrings(outcome), ...rows, callRecords, timeline };
      }
      case 'probe':
        return redactStrings(await driver.probe(job.sendsCalls));
      case 'closeIdleConnections':
        return driver.closeIdleConnections(job.collectsGarbage);
      case 'closeClients':
        return redactStrings(await driver.closeClients());
      case 'stop':
        await driver.stop();
        driver = undefined;
    }
  }

  async function processJob({ data }: { data: unknown }): Promise<string> {
    const job = parseJobData(jobSchema, data);
    if (job.type === 'lease') {
      cipher ??= keyPair.createCipher(job.publicKey);
      return new Promise(() => {});
    }
    if (!cipher) throw new MeasureError(`it rejected a job: "${job.type}" came before "lease"`);
    const reply: JobReply<unknown> = await executeJob(job).then(
      // A shard that this worker truncated must not be reported as complete.
      (outcome) => (isStopped ? { failure: 'it was stopped' } : { outcome }),
      (error) => ({ failure: redact(getErrorMessage(error)) }),
    );
    return cipher.encrypt(reply);
  }

  const consumer = new Worker(queueName, processJob, {
    ...broker.queueOptions,
    concurrency: CONCURRENCY,
    lockDuration: LIVENESS_TIMEOUT_MS,
    lockRenewTime: LOCK_RENEWAL_INTERVAL_MS,
    // The run checks for stalled jobs, since that check must outlive this process.
    skipStalledCheck: true,
  });
  const queue = new Queue(queueName, { ...broker.queueOptions, skipMetasUpdate: true });
  for (const emitter of [consumer, queue] as NodeJS.EventEmitter[])
    emitter.on('error', (error) => isStopped || onBrokerError(error));

  return async () => {
    isStopped = true;
    await Promise.all([driver?.stop(), settleWithinTimeout(consumer.close(true))]);
    // The run also deletes the queue, unless it has died.
    await settleWithinTimeout(queue.obliterate({ force: true }).finally(() => queue.close()));
  };
}
