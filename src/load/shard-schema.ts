// Separate from shard.ts, so that a driver process does not load zod.
import { z } from 'zod';
import { workloadSchema } from './workload/schema.ts';

const countSchema = z.int().nonnegative();

export const loadSchema = z.strictObject({
  workload: workloadSchema,
  clients: countSchema,
  /** How many of the first clients stay open without calling. */
  idleClientCount: countSchema.optional(),
  durationMs: z.number().nonnegative(),
  /** Calls that each client of a closed loop keeps in flight. One by default. */
  inFlight: countSchema.optional(),
  /** Ends each closed loop early, after this many calls. */
  maxCalls: countSchema.optional(),
  /** Total calls per second. Selects an open loop. */
  rate: z.number().positive().optional(),
  /** The initial rate of a linear ramp, whose mean is `rate`. */
  rampFrom: z.number().nonnegative().optional(),
  /** Per driver. An open loop sheds calls while this many are in flight. */
  maxInFlight: countSchema.optional(),
  /** Each session waits for its notification stream to open, and holds no other connection while it is idle. */
  minimizeIdleConnections: z.boolean().optional(),
  /** Sessions that `callsPerSession` retires are closed without notifying the server. */
  abandonSessions: z.boolean().optional(),
});

export const shardSchema = loadSchema.extend({
  partition: z.strictObject({ index: countSchema, count: z.int().positive() }),
  seed: z.number(),
  /** Keeps a `CallRecord` of each call. */
  logsCalls: z.boolean().optional(),
  /** For each call of the workload, the index of its next row of arguments. 0 by default. */
  callOffsets: z.array(countSchema).optional(),
  timeoutMs: z.number().positive(),
  startTimeoutMs: z.number().positive(),
});
