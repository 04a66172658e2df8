import { z } from 'zod';
import { WORKLOAD_METHODS } from '../../client/result.ts';
import { MAX_CLIENTS_PER_MACHINE } from '../../common/limits.ts';

const jsonObject = z.record(z.string(), z.unknown());

export const expectationSchema = z.strictObject({
  contains: z.string().optional().describe('Text that the result must hold.'),
  matches: z.string().optional().describe('A regular expression that the text of the result must match.'),
  structured: jsonObject.optional().describe('Fields that structuredContent must have, with these values.'),
});

const workloadCallSchema = z.strictObject({
  /** Names the call in `params.tool` of its metrics. */
  label: z.string(),
  weight: z.number().positive(),
  method: z.enum(WORKLOAD_METHODS),
  /** The request's params, used round-robin. Any string in them may hold `{{placeholders}}`. */
  params: z.array(jsonObject).min(1),
  expect: expectationSchema.optional(),
  /** The result must repeat the call's `{{unique}}` value. */
  echoes: z.boolean().optional(),
  /** Requests progress events. */
  progress: z.boolean().optional(),
  /** The call may be sent again after a failure. */
  resend: z.boolean().optional(),
  /** The tool may be called although it is annotated as destructive. */
  allowDestructive: z.boolean().optional(),
  /** The tool's schema, when it mirrors arguments into headers. */
  inputSchema: jsonObject.optional(),
  /** Until the preflight has typed them, these arguments are the text of CSV cells. */
  csv: z.strictObject({ columns: z.array(z.string()), hasDecimalComma: z.boolean() }).optional(),
  /** Runs the call as a task. */
  task: z.strictObject({ pollIntervalMs: z.number().positive().optional() }).optional(),
  /** The requests that the server sent for this call in the preflight. */
  answerCount: z.int().positive().optional(),
  /** In a step: by variable name, where the result has its value. */
  capture: z
    .record(
      z.string(),
      z.union([z.strictObject({ path: z.string() }), z.strictObject({ regex: z.string() })]),
    )
    .optional(),
});

/** Steps that are sent at once, and the think time after the last of their results. */
const stageSchema = z.strictObject({
  steps: z.array(workloadCallSchema),
  thinkTimeMs: z.number().nonnegative().optional(),
});

const flowSchema = z.strictObject({
  /** Names the flow in `params.flow` of its metrics. */
  label: z.string(),
  weight: z.number().positive(),
  stages: z.array(stageSchema).min(1),
});

/** What every session of a run does, whichever calls it is opened for. */
const sessionSettingsSchema = z.strictObject({
  setup: flowSchema.optional(),
  teardown: flowSchema.optional(),
  /** See `Answers`. */
  answers: z
    .strictObject({
      elicit: jsonObject,
      sample: z.string(),
      roots: z.array(z.string()),
      delayMs: z.number().nonnegative(),
    })
    .partial()
    .optional(),
});

export const workloadSchema = z.strictObject({
  /** A flow counts as one call: in weights, rates, totals and `callsPerSession`. */
  calls: z.array(z.union([workloadCallSchema, flowSchema])).min(1),
  session: sessionSettingsSchema.optional(),
  /** Selects the fan-out loop: the first of `subscriberCount` sessions sends `calls`, which update `uri`. */
  fanOut: z
    .strictObject({ uri: z.string(), subscriberCount: z.int().positive().max(MAX_CLIENTS_PER_MACHINE) })
    .optional(),
  thinkTimeMs: z.number().nonnegative().optional(),
  callsPerSession: z.int().positive().optional(),
});

export type WorkloadCall = z.infer<typeof workloadCallSchema>;
export type Flow = z.infer<typeof flowSchema>;
export type WorkloadEntry = WorkloadCall | Flow;
export type SessionSettings = z.infer<typeof sessionSettingsSchema>;
export type Workload = z.infer<typeof workloadSchema>;

export function createToolCall(
  name: string,
  args: Record<string, unknown>,
  overrides?: Partial<WorkloadCall>,
): WorkloadCall {
  return { label: name, weight: 1, method: 'tools/call', params: [{ name, arguments: args }], ...overrides };
}

/** Calls no tool. */
export function createListWorkload(kind: 'tools' | 'resources' | 'prompts'): Workload {
  const method = `${kind}/list` as const;
  return { calls: [{ label: method, weight: 1, method, params: [{}] }] };
}
