import { z } from 'zod';
import { TRANSPORT_NAMES } from '../client/transports/definitions.ts';
import { MAX_TIMELINE_INTERVALS } from '../common/limits.ts';
import { UNITS } from '../common/units.ts';
import { MEASURE_NAMES } from '../measures/definitions.ts';
import type { FindingKind } from './finding-kinds.ts';
import type { CaveatKind } from './findings.ts';
import { profileSchema } from './profile-schema.ts';

export const FORMAT_VERSION = 1;

/** From best to worst. */
export const VERDICTS = ['not-applicable', 'ok', 'degraded', 'broken'] as const;

/**
 * Accepts any string, so that a result with names from a later release opens. The type stays closed, so that the
 * compiler checks every name that is written or compared. A table lookup by such a name needs a fallback.
 */
const createOpenEnum = <Name extends string>(examples?: readonly Name[]) =>
  z.string().meta({ examples }) as z.ZodType as z.ZodType<Name>;

const measure = createOpenEnum(MEASURE_NAMES);
const unit = createOpenEnum(UNITS);
const count = z.int().nonnegative();
const params = z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]));
const step = { target: z.string(), measure, params };

const metric = z.object({
  ...step,
  name: z.string(),
  unit,
  better: z.enum(['lower', 'higher']),
  value: z.number().describe('The mean over rounds; if pooled, the percentile of the calls of all rounds.'),
  low: z
    .number()
    .optional()
    .describe(
      'The 95% interval over rounds; if pooled, the lowest and highest round. Absent with one round.',
    ),
  high: z.number().optional(),
  samples: count.describe('Observations behind the value, over all rounds.'),
  rounds: z.array(z.number().nullable()).describe('By round index; null where a round gave no value.'),
  caveats: z.array(createOpenEnum<CaveatKind>()).describe('Kinds of finding that limit this number.'),
  pooled: z.boolean().optional().describe('True for tail percentiles and maxima.'),
});

const comparison = z.object({
  ...step,
  baseline: z.string(),
  name: z.string(),
  ratio: z.number().describe('Target ÷ baseline, paired by round.'),
  low: z.number().optional().describe('The 95% interval of the ratio. Absent with one round.'),
  high: z.number().optional(),
  difference: z.number().describe("Target − baseline, paired by round, in the metric's unit."),
  differenceLow: z.number().optional().describe('The 95% interval of the difference.'),
  differenceHigh: z.number().optional(),
});

const optionalValues = z.array(z.number().nullable()).max(MAX_TIMELINE_INTERVALS);
const intervalCounts = z.array(count).max(MAX_TIMELINE_INTERVALS);
const timeline = z
  .object({
    ...step,
    round: count,
    intervalUs: z.number().describe('The last interval may be shorter.'),
    elapsedUs: z.number().describe("The step's own time, without the slices of other targets."),
    offeredRate: optionalValues
      .optional()
      .describe('Calls per second of an open loop; null while its last calls drain.'),
    objectiveFailedAtUs: z
      .number()
      .optional()
      .describe('Where the objective first failed, in a list or a ramp of rates.'),
    ok: intervalCounts,
    failed: intervalCounts,
    p50: optionalValues.describe('In microseconds; null where no call succeeded.'),
    p99: optionalValues.describe('Null for an interval of under 100 calls.'),
    max: optionalValues,
    serverCpuRatio: optionalValues.optional().describe('1 is one full core.'),
    serverMemoryBytes: optionalValues.optional().describe('Resident memory.'),
  })
  .describe('One value for each interval of a step. A call counts in the interval in which it ended.');

const calls = z
  .object({ ...step, sent: count, ok: count, unfinished: count, failed: z.record(z.string(), count) })
  .describe('Measured attempts over all rounds: sent = ok + failed + unfinished.');

const histogram = z.object({
  ...step,
  name: z.string().describe('latency; in an open loop also service and lag.'),
  encoded: z.string().describe('Compressed base64 HdrHistogram of nanoseconds, pooled over rounds.'),
});

const axis = z.object({ name: z.string(), unit });
const series = z.object({
  ...step,
  name: z.string(),
  round: count,
  x: axis,
  y: axis,
  points: z.array(z.tuple([z.number(), z.number()])),
});

const resilience = z.object({
  target: z.string(),
  fault: z.string().describe('The fault, preset or combination; "none" is the control.'),
  params,
  verdict: z.enum(VERDICTS),
  proxy: z.string().optional().describe('What applied the fault: builtin, or a program and its version.'),
  reason: z.string().describe('What the clients observed, in a sentence.'),
  remedy: z.string().optional(),
  evidence: z
    .record(z.string(), z.number())
    .describe('Counts, and times whose names end in Us. What could not be observed is absent.'),
  timeline: z
    .object({
      bucketUs: z.number(),
      faultAtUs: z.number().optional(),
      ok: z.array(count),
      failed: z.array(count),
    })
    .optional(),
});

const finding = z.object({
  target: z.string().optional(),
  measure: measure.optional(),
  kind: createOpenEnum<FindingKind>(),
  severity: z
    .enum(['info', 'warning', 'error'])
    .describe('An error means that something could not be measured.'),
  message: z.string(),
  remedy: z.string().optional(),
});

const target = z.object({
  name: z.string(),
  reference: z.boolean(),
  transport: createOpenEnum(TRANSPORT_NAMES)
    .optional()
    .describe('As observed; absent if the target never answered.'),
  protocol: z.string().optional(),
  variant: z.string().optional().describe('What follows the first plus in the name of a reference target.'),
  implementation: z.string().optional().describe('Of a reference target, such as typescript-sdk.'),
  runtime: z.string().optional().describe('node, bun, deno or python.'),
  versions: z
    .record(z.string(), z.string())
    .optional()
    .describe('Of the runtime and the packages that it ran.'),
  network: z
    .object({ rttMs: z.number(), jitterMs: z.number().optional(), bytesPerSecond: z.number().optional() })
    .optional()
    .describe('The emulated network between the clients and this target.'),
  tls: z.boolean().optional().describe('Set for a reference server that served HTTPS.'),
  http2: z.boolean().optional().describe('Set for a reference server that served HTTP/2.'),
  bridge: z.string().optional(),
  direct: z.string().optional().describe('For a bridge, the target that reaches the same server without it.'),
  server: z.object({ name: z.string(), version: z.string() }).optional(),
});

export const resultSchema = z
  .object({
    formatVersion: z.literal(FORMAT_VERSION),
    status: z.enum(['running', 'complete', 'interrupted']),
    startedAt: z.iso.datetime(),
    elapsedUs: z.number(),
    command: z.string().describe('Repeats the run, once any secrets are filled in.'),
    git: z.object({ commit: z.string(), dirty: z.boolean() }).optional(),
    machine: z.object({
      os: z.string(),
      arch: z.string(),
      cpuModel: z.string(),
      cores: count,
      memoryBytes: count,
    }),
    versions: z
      .record(z.string(), z.string())
      .describe('node, this package and the packages that are timed.'),
    plan: z.looseObject({
      scenario: z.string(),
      measures: z.array(measure),
      rounds: count,
      seed: z.number(),
      durationMs: z.number(),
      timeoutMs: z.number().optional(),
      rate: z.number().optional().describe('Calls per second of an open loop.'),
      rates: z.array(z.number()).optional().describe('A list of rates, of which rate is the lowest.'),
      ramp: z.object({ from: z.number(), to: z.number(), durationMs: z.number() }).optional(),
      baseline: z.string().optional().describe('The target that the others are compared with.'),
      thresholds: z.array(z.string()),
      workloadHash: z.string().describe('Equal when two runs sent the same work in the same way.'),
    }),
    targets: z.array(target),
    metrics: z.array(metric),
    comparisons: z.array(comparison).optional(),
    calls: z.array(calls),
    histograms: z.array(histogram),
    series: z.array(series),
    timelines: z.array(timeline).optional(),
    profiles: z.array(profileSchema).optional(),
    resilience: z.array(resilience),
    findings: z.array(finding),
  })
  .meta({ title: 'mcp-transport-bench result' });

export type Verdict = (typeof VERDICTS)[number];
export type Params = z.infer<typeof params>;
export type Metric = z.infer<typeof metric>;
export type TargetComparison = z.infer<typeof comparison>;
export type Timeline = z.infer<typeof timeline>;
export type Calls = z.infer<typeof calls>;
export type StoredHistogram = z.infer<typeof histogram>;
export type Series = z.infer<typeof series>;
export type Resilience = z.infer<typeof resilience>;
export type Finding = z.infer<typeof finding>;
export type TargetInfo = z.infer<typeof target>;
export type Result = z.infer<typeof resultSchema>;
