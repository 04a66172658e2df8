// The messages that pass through the broker. A run publishes a heartbeat and every worker responds, which is how
// workers are discovered and acquired. Each acquired worker then gets a BullMQ queue for the jobs of that run.
//
// BullMQ has no substitute for this heartbeat. It never tells a worker that a producer has died. `Queue.getWorkers`
// returns connection names from CLIENT LIST, which needs admin permission, still lists a machine that vanished
// without closing its connection, and cannot report whether a worker is busy or why it rejects a given run.
import { z } from 'zod';
import { REVISIONS } from '../../client/endpoint.ts';
import { URL_TRANSPORT_TYPES } from '../../client/transports/definitions.ts';
import { MAX_CLIENTS_PER_MACHINE } from '../../common/limits.ts';
import { countPartitionClients } from '../shard.ts';
import { shardSchema } from '../shard-schema.ts';

/** This name and the keys of both heartbeat schemas are frozen, so that later releases can report a version mismatch. */
export const HEARTBEAT_CHANNEL = 'heartbeat';
export const HEARTBEAT_INTERVAL_MS = 500;
/** The timeout of a run's heartbeat, of a worker's lock, and of acquiring workers. */
export const LIVENESS_TIMEOUT_MS = 3000;

/** A server's endpoint without credentials. */
const addressSchema = z.object({
  url: z.url({ protocol: /^https?$/ }),
  /** The URL contains a secret, so `url` is only its origin. */
  urlWithheld: z.boolean(),
  /** The names of the headers that the run sends. */
  headers: z.array(z.string()),
  clientCertificate: z.boolean(),
});

export const heartbeatSchema = z.object({
  run: z.uuid(),
  version: z.string(),
  /** The run's `performance.now()`. Responses echo it, which gives the round-trip time. */
  sentAtMs: z.number(),
  addresses: z.array(addressSchema),
  /** The queue name of each worker that the run has acquired, by worker id. */
  queueNames: z.record(z.string(), z.uuid()),
});

export const heartbeatResponseSchema = z.object({
  id: z.string(),
  label: z.string(),
  sentAtMs: z.number(),
  /** `acquired` and `abandoned` refer to this run. After `abandoned`, the run need not wait for the lock to expire. */
  state: z.enum(['free', 'acquired', 'busy', 'abandoned']),
  /** Why this worker rejects or abandoned this run. */
  reason: z.string().optional(),
  /** For the key that encrypts workloads and outcomes. */
  publicKey: z.base64(),
});

const remoteShardSchema = shardSchema
  .extend({
    endpoint: z.strictObject({
      address: addressSchema,
      transportType: z.enum([...URL_TRANSPORT_TYPES, 'auto']),
      protocol: z.enum([...REVISIONS, 'auto']),
      http2: z.boolean().optional(),
      cookies: z.boolean().optional(),
      acceptGzip: z.boolean().optional(),
    }),
    /** Encrypted. The worker validates it after decryption. */
    workload: z.string(),
  })
  .refine(
    ({ clients, partition }) => countPartitionClients(clients, partition) <= MAX_CLIENTS_PER_MACHINE,
    `more than ${MAX_CLIENTS_PER_MACHINE} clients on one machine`,
  );

export const jobSchema = z.discriminatedUnion('type', [
  /** The first job of a queue. It never completes, so the worker holds a BullMQ lock between the other jobs too. */
  z.strictObject({ type: z.literal('lease'), publicKey: z.base64() }),
  z.strictObject({ type: z.literal('startDriver') }),
  z.strictObject({ type: z.literal('prepare'), shard: remoteShardSchema }),
  /** `startAtMs` is on the broker's clock. */
  z.strictObject({ type: z.literal('run'), startAtMs: z.number() }),
  z.strictObject({ type: z.literal('probe'), sendsCalls: z.boolean() }),
  z.strictObject({ type: z.literal('closeIdleConnections'), collectsGarbage: z.boolean() }),
  z.strictObject({ type: z.literal('readSegment'), index: z.int().nonnegative() }),
  z.strictObject({ type: z.enum(['readRecentCalls', 'takeCallRecords', 'endLoad', 'closeClients', 'stop']) }),
]);

/** The return value of a job, before encryption. */
export type JobReply<Outcome> = { outcome: Outcome } | { failure: string };

export type ServerAddress = z.infer<typeof addressSchema>;
export type Heartbeat = z.infer<typeof heartbeatSchema>;
export type HeartbeatResponse = z.infer<typeof heartbeatResponseSchema>;
export type DriverJob = z.infer<typeof jobSchema>;
