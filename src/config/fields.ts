// The schemas of the values that flags and scenario files share. Each also accepts its value as a string.

import { z } from 'zod';
import { InputError } from '../common/errors.ts';
import { formatSuggestion } from '../common/text.ts';
import { formatQuantity, parseQuantity } from '../common/units.ts';
import type { RateRange } from '../load/schedule.ts';
import { parseJsonc } from './files.ts';
import { type FieldType, type FlagDefinition, type FlagTable, toFlagName } from './flags.ts';

/** Node's timers overflow at about 24.8 days. */
const MAX_DURATION_MS = 24 * 24 * 3_600_000;
const MIN_RATE = 0.001;
const MAX_REPORTED_ISSUES = 10;
/** Rejected, so that "1,024" is not parsed as a list of 1 and 24. */
const LEADING_ZERO = /^\s*0\d/;
/** The generated JSON Schema does not reflect that preprocessing also accepts a single value. */
const ARRAY_OR_SCALAR = { type: ['array', 'string', 'number'] };
const DURATION_EXAMPLES = 'with a unit, such as 500ms, 2s or 5m';

interface ItemValues {
  integer: number;
  duration: number;
  size: number;
  bandwidth: number;
  rate: number | RateRange;
  warmup: number | 'auto';
  string: string;
  fault: string;
  choice: string;
  boolean: boolean;
  'json-object': Record<string, unknown>;
  pair: Record<string, string>;
}
export type MultipleValues = { isList: true } | { isRepeatable: true };

/** The validated value of a field: an array if `F` extends `Multiple`. */
export type FieldValue<F extends FieldType, Multiple = MultipleValues> = F extends { type: 'pair' }
  ? ItemValues['pair']
  : F extends Multiple
    ? ItemValue<F>[]
    : ItemValue<F>;
type ItemValue<F extends FieldType> = F extends { values: readonly (infer V)[] } ? V : ItemValues[F['type']];

/** What a library caller may pass for a field. */
type FieldInput<F extends FieldType> = F extends MultipleValues
  ? ItemInput<F> | readonly ItemInput<F>[]
  : ItemInput<F>;
type ItemInput<F extends FieldType> = F['type'] extends 'boolean'
  ? boolean
  : string | (F['type'] extends 'integer' | 'size' | 'rate' | 'json-object' ? ItemValues[F['type']] : never);

export type FlagInputs<T extends FlagTable> = { -readonly [K in keyof T]?: FieldInput<T[K]> };
export type FlagValues<T extends FlagTable> = { -readonly [K in keyof T]?: FieldValue<T[K]> };

/** Validates `value`, or throws an InputError with one line per issue, each prefixed by `formatPath`. */
export function parseInput<S extends z.ZodType>(
  schema: S,
  value: unknown,
  formatPath: (path: PropertyKey[]) => string,
): z.output<S> {
  const parsed = schema.safeParse(value, { reportInput: true });
  if (parsed.success) return parsed.data;
  const lines = parsed.error.issues.slice(0, MAX_REPORTED_ISSUES).map((issue) => {
    const path = issue.code === 'unrecognized_keys' ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path;
    const isMissing = issue.code !== 'custom' && (issue.input === undefined || issue.input === null);
    return `${formatPath(path)}: ${isMissing ? 'a value is required. Set one, or remove the key.' : issue.message}`;
  });
  throw new InputError(lines.join('\n'));
}

/** A mapping whose keys are all optional. The error for an unknown key suggests the closest valid one. */
export function createSectionSchema<Shape extends z.ZodRawShape>(shape: Shape) {
  const keys = Object.keys(shape);
  const formatError = (issue: z.core.$ZodRawIssue) =>
    issue.code === 'unrecognized_keys'
      ? `unknown key. ${formatSuggestion(issue.keys[0] ?? '', keys)}`
      : `expected "key: value" lines, with keys from: ${keys.join(', ')}.`;
  return z.strictObject(shape, { error: formatError }).partial();
}

/** `key` names the flag in the syntax errors of a `json-object`. */
export function createFieldSchema<const F extends FieldType & Pick<FlagDefinition, 'isRepeatable'>>(
  field: F,
  key = '',
) {
  let schema: z.ZodType = createItemSchema(field, key);
  if (field.isList) schema = createListSchema(schema, field.singleValueError);
  else if (field.isRepeatable)
    schema = z.preprocess((input) => [input].flat(), z.array(schema).meta(ARRAY_OR_SCALAR));
  if (field.type === 'pair') schema = schema.transform((pairs) => Object.fromEntries(pairs as string[][]));
  return schema as z.ZodType<FieldValue<F>>;
}

function createItemSchema(field: FieldType, key: string): z.ZodType {
  switch (field.type) {
    case 'string':
      return nonEmptySchema;
    case 'fault':
      return nonEmptySchema.transform((fault) => fault.trim().toLowerCase());
    case 'boolean':
      return booleanSchema;
    case 'choice':
      return createChoiceSchema(field.values);
    case 'integer':
      return createIntegerSchema(field.min, field.max);
    case 'duration':
      return createQuantitySchema(
        (text) => parseDurationMs(text, field.min),
        `a time ${field.min ? 'from 1ms' : 'of up'} to 24 days ${DURATION_EXAMPLES}`,
      );
    case 'warmup':
      return createQuantitySchema(
        (text) => (/^\s*auto\s*$/i.test(text) ? 'auto' : parseDurationMs(text, 0)),
        `"auto" or a time ${DURATION_EXAMPLES}`,
      );
    case 'rate':
      return createQuantitySchema(
        parseRate,
        'a number of calls per second from 0.001 to 10000000, or a rising range of them such as 5..80',
      );
    case 'bandwidth':
      return createQuantitySchema(
        (text) => filterRange(parseQuantity(text, 'bytes/s'), 1000, 1e11),
        'a bandwidth from 8kbit/s to 800Gbit/s, such as 10Mbit/s or 2MB/s',
      );
    case 'size':
      return createQuantitySchema(
        (text) => parseSizeBytes(text, field.max),
        `a size of up to ${formatQuantity(field.max, 'bytes')}, such as 64B, 16KiB or 4MiB`,
      );
    case 'json-object':
      return z.preprocess(
        (input) => (typeof input === 'string' ? (parseJsonc(input, () => toFlagName(key)) ?? input) : input),
        z.record(z.string(), z.unknown(), `expected a JSON object, such as '{"text":"hello"}'.`),
      );
    case 'pair':
      // The message omits the value, which may be secret.
      return z
        .string()
        .regex(field.pattern, `write each as ${field.syntax}.`)
        .transform((text) => field.pattern.exec(text)?.slice(1));
  }
}

/** Ignores case and surrounding spaces. */
export function createChoiceSchema<const Values extends readonly string[]>(values: Values) {
  return z.preprocess(
    (input) => values.find((value) => value.toLowerCase() === `${input}`.trim().toLowerCase()) ?? input,
    z.enum(values, {
      error: ({ input }) => `"${input}" is not known. ${formatSuggestion(`${input}`, values)}`,
    }),
  );
}

/** Removes duplicates. Also accepts a comma-separated string, in which a comma inside brackets is no separator. */
function createListSchema(itemSchema: z.ZodType, singleValueError?: string) {
  const splitList = (input: unknown) =>
    typeof input === 'string' ? (input.match(/(?:[^,({]|[({][^)}]*[)}]?)+/g) ?? []) : [input];
  return z
    .preprocess(
      (input) => [input].flat().flatMap(splitList),
      z.array(itemSchema).min(1, 'the list is empty. Give at least one value.').meta(ARRAY_OR_SCALAR),
    )
    .transform((items) => [...new Set(items)])
    .refine((items) => !singleValueError || items.length > 1, singleValueError);
}

function createIntegerSchema(min: number, max = Number.MAX_SAFE_INTEGER) {
  const range =
    max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${max.toLocaleString('en-US')}`;
  const error = ({ input }: { input: unknown }) => `"${input}" is not an integer ${range}.`;
  return z.preprocess(
    (input) => (/^\s*\d+\s*$/.test(`${input}`) && !LEADING_ZERO.test(`${input}`) ? Number(input) : input),
    z.int({ error, abort: true }).min(min, { error }).max(max, { error }),
  );
}

function createQuantitySchema(parseText: (text: string) => unknown, expected: string) {
  return z.union([z.string(), z.number()], `expected ${expected}.`).transform((input, context) => {
    const value = parseText(`${input}`);
    if (value === undefined) context.addIssue(`"${input}" is not ${expected}.`);
    return value ?? z.NEVER;
  });
}

function filterRange(value: number | undefined, min: number, max: number): number | undefined {
  return value !== undefined && value >= min && value <= max ? value : undefined;
}

function parseRate(text: string): number | RateRange | undefined {
  const parts = text.split('..');
  const [from, to] = parts.map((part) => filterRange(parseQuantity(part, 'calls/s'), 0, 1e7));
  // 5...80 would otherwise end at 0.8.
  if (LEADING_ZERO.test(text) || text.includes('...') || parts.length > 2) return undefined;
  if (parts.length === 1) return filterRange(from, MIN_RATE, 1e7);
  return from !== undefined && to !== undefined && from < to && to >= MIN_RATE ? { from, to } : undefined;
}

function parseDurationMs(text: string, minMs: number): number | undefined {
  const us = text.trim() === '0' ? 0 : parseQuantity(text, 'us');
  return filterRange(us && us / 1000, minMs, MAX_DURATION_MS);
}

function parseSizeBytes(text: string, maxBytes: number): number | undefined {
  if (LEADING_ZERO.test(text)) return undefined;
  return filterRange(Math.round(parseQuantity(text, 'bytes') ?? -1), 0, maxBytes);
}

export const booleanSchema = z.preprocess(
  (input) => (typeof input === 'string' ? (z.stringbool().safeParse(input).data ?? input) : input),
  z.boolean('expected true or false.'),
);

export const stringSchema = z.preprocess(
  (input) => (typeof input === 'number' || typeof input === 'boolean' ? `${input}` : input),
  z.string('expected text. Put quotes around a value that begins with { or [, or contains ": ".'),
);

export const nonEmptySchema = stringSchema.refine((value) => value.trim() !== '', 'the value is empty.');

/** Prefixes the message of any InputError that `action` throws with `sourceLocation`. */
export async function withSourceLocation<T>(
  sourceLocation: string,
  action: () => T | Promise<T>,
): Promise<T> {
  try {
    return await action();
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${sourceLocation}: ${error.message}`) : error;
  }
}
