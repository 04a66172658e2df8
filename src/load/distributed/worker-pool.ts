import { type Endpoint, hasCommand } from '../../client/endpoint.ts';
import { InputError, MeasureError } from '../../common/errors.ts';
import { createRedactor } from '../../common/secrets/redact.ts';
import type { Driver } from '../shard.ts';
import { toAddress } from './access.ts';
import { connectBroker, settleWithinTimeout } from './connection.ts';
import { type JobQueue, openJobQueue } from './job-queue.ts';
import { WorkerRegistry } from './worker-registry.ts';

/** Shards start this long after they are submitted, plus `START_DELAY_ROUND_TRIPS` of the farthest worker. */
const START_DELAY_MS = 5;
const START_DELAY_ROUND_TRIPS = 4;

export interface WorkerPoolOptions {
  /** The broker's URL. */
  broker?: string;
  workers: number;
  /** A target that the run starts itself has no `endpoint`. */
  targets: { name: string; endpoint?: Endpoint }[];
  secrets: string[];
}

/** The run holds the workers exclusively, from its first round to its last. */
export async function acquireWorkers(options: WorkerPoolOptions, signal: AbortSignal) {
  const redact = createRedactor(options.secrets);
  const addresses = options.targets.map(({ name, endpoint }) => {
    if (endpoint && !hasCommand(endpoint)) return toAddress(endpoint, redact);
    throw new InputError(
      `--broker needs a server that workers can reach by URL, and ${name} is not one. Give it with --url; \`serve\` starts a reference server.`,
    );
  });
  await using stack = new AsyncDisposableStack();
  const broker = stack.use(await connectBroker(options.broker ?? ''));
  const queues: JobQueue[] = [];
  const registry = stack.adopt(new WorkerRegistry(broker, addresses), async (registry) => {
    registry.release();
    await Promise.all(queues.map((queue) => queue.close()));
    // Redis replies in order, so this reply confirms that the last heartbeat was published.
    await settleWithinTimeout(broker.measureClockOffsetMs());
  });
  const workers = await registry.acquire(options.workers, signal);
  queues.push(...workers.map((worker) => openJobQueue(broker, worker)));
  await Promise.all(queues.map((queue) => queue.startLease()));

  let pendingStartTime: Promise<number> | undefined;
  /** On the broker's clock. Concurrent callers get the same value. */
  function getStartTimeMs(): Promise<number> {
    const maxRoundTripMs = Math.max(...workers.map(({ minRoundTripMs }) => minRoundTripMs));
    pendingStartTime ??= broker.measureClockOffsetMs().then((offsetMs) => {
      pendingStartTime = undefined;
      return performance.now() + offsetMs + START_DELAY_MS + START_DELAY_ROUND_TRIPS * maxRoundTripMs;
    });
    return pendingStartTime;
  }

  async function startRemoteDriver({ label, encrypt, submitJob }: JobQueue): Promise<Driver> {
    await submitJob({ type: 'startDriver' });
    let stopping: Promise<unknown> | undefined;
    // The queue may already serve the next driver.
    const sendJob: typeof submitJob = (job) =>
      stopping
        ? Promise.reject(new MeasureError(`The driver of worker ${label} was stopped.`))
        : submitJob(job);
    return {
      label,
      async prepare({ endpoint, workload, ...settings }) {
        if (hasCommand(endpoint)) throw new MeasureError('A worker cannot drive a server that has no URL.');
        const { transportType, protocol, http2, cookies, acceptGzip } = endpoint;
        const address = toAddress(endpoint, redact);
        const publicEndpoint = { address, transportType, protocol, http2, cookies, acceptGzip };
        const shard = { ...settings, workload: encrypt(workload), endpoint: publicEndpoint };
        return sendJob({ type: 'prepare', shard });
      },
      run: () => sendJob(async () => ({ type: 'run', startAtMs: await getStartTimeMs() })),
      readRecentCalls: () => sendJob({ type: 'readRecentCalls' }),
      takeCallRecords: () => sendJob({ type: 'takeCallRecords' }),
      readSegment: (index) => sendJob({ type: 'readSegment', index }),
      endLoad: () => sendJob({ type: 'endLoad' }),
      probe: (sendsCalls) => sendJob({ type: 'probe', sendsCalls }),
      closeIdleConnections: (collectsGarbage) => sendJob({ type: 'closeIdleConnections', collectsGarbage }),
      closeClients: () => sendJob({ type: 'closeClients' }),
      async stop() {
        // A lost worker stops its driver itself, if it is still running.
        stopping ??= submitJob({ type: 'stop' }).catch(() => {});
        await stopping;
      },
    };
  }

  const resources = stack.move();
  const release = () => resources.disposeAsync();
  return {
    /** Starts a new driver on each worker. Stop them before opening more. Rejects once any worker is lost. */
    async openDrivers(): Promise<Driver[]> {
      for (const { lossController } of workers) lossController.signal.throwIfAborted();
      return Promise.all(queues.map(startRemoteDriver));
    },
    release,
    [Symbol.asyncDispose]: release,
  };
}
