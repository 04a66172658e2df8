import { z } from 'zod';
import { MAX_PROFILE } from '../common/limits.ts';

export const APPLICATION_PACKAGE = '(application)';
export const GC_PACKAGE = '(garbage collection)';
export const RUNTIME_PACKAGES = { node: '(node)', python: '(python)' };

const count = z.int().nonnegative();
const frame = z.object({
  name: z.string(),
  package: z
    .string()
    .describe('A dependency, or in parentheses the application, the runtime or its garbage collection.'),
  file: z.string().describe('Without its directory.'),
});
const timedFrame = frame.extend({ timeUs: z.number() });

export const profileSchema = z
  .object({
    target: z.string(),
    runtime: z.string(),
    files: z.array(z.string()).describe("The full recordings, relative to the result's directory."),
    callCount: count,
    sampleIntervalUs: z.number(),
    timeUs: z.number().describe('Sampled time, without idle time.'),
    packages: z.array(z.object({ name: z.string(), timeUs: z.number() })),
    functions: z
      .array(timedFrame)
      .max(MAX_PROFILE.functionCount)
      .describe("The 200 largest. A function's time includes that of the runtime's functions that it calls."),
    flame: z
      .array(timedFrame.extend({ parent: z.int().min(-1) }))
      .max(MAX_PROFILE.flameNodeCount)
      .describe('A call tree of at most 400 nodes. parent is the index of an earlier node, or -1.'),
    gc: z
      .object({
        pauseCount: count,
        maxPauseUs: z.number(),
        intervalCount: count,
        explainedIntervalCount: count.describe(
          "Intervals in which a pause was at least half of the slowest call's delay.",
        ),
      })
      .optional(),
    maxEventLoopDelayUs: z.number().optional(),
  })
  .describe('From a step of its own, with one client. Its times include the overhead of the profiler.');

export type Frame = z.infer<typeof frame>;
export type Profile = z.infer<typeof profileSchema>;

export const isRuntimeFrame = (frame: Frame): boolean =>
  Object.values(RUNTIME_PACKAGES).includes(frame.package);

/** Identifies a function across builds, whose directories, line numbers and bundle names differ. */
export function buildFrameKey({ name, package: packageName, file }: Frame): string {
  return JSON.stringify([
    packageName,
    name,
    name.startsWith('(') && packageName !== APPLICATION_PACKAGE ? file : '',
  ]);
}
