import { z } from 'zod';
import { REVISIONS } from '../client/endpoint.ts';
import { expectationSchema } from '../load/workload/schema.ts';
import { type ConfigurableMeasure, MEASURES } from '../measures/definitions.ts';
import { STANDARD_TRANSPORTS } from '../targets/implementations/common/definitions.ts';
import { DECLARABLE_CAPABILITIES } from '../targets/implementations/definitions.ts';
import {
  booleanSchema,
  createChoiceSchema,
  createFieldSchema,
  createSectionSchema,
  type FieldValue,
  type MultipleValues,
  nonEmptySchema,
  stringSchema,
} from './fields.ts';
import {
  BUILT_IN_SCENARIOS,
  type FlagDefinition,
  GATE_FLAGS,
  RUN_FLAGS,
  stripMarkdown,
  TRANSPORT_CHOICES,
} from './flags.ts';

const ALL_FLAGS = { ...RUN_FLAGS, ...GATE_FLAGS };
type AllFlags = typeof ALL_FLAGS;
type FlagSection = FlagDefinition['section'];
type SectionShape<S extends FlagSection> = {
  -readonly [K in keyof AllFlags as AllFlags[K] extends { section: S } ? K : never]: z.ZodType<
    FieldValue<AllFlags[K], S extends 'target' ? { isList: true } : MultipleValues>
  >;
};

/** The keys of `section` that have a flag of the same name. */
function createFlagShape<S extends FlagSection>(section: S): SectionShape<S> {
  const entries = Object.entries<FlagDefinition>(ALL_FLAGS)
    .filter(([, flag]) => flag.section === section)
    .map(([key, flag]) => {
      const schema = createFieldSchema({ ...flag, isRepeatable: flag.isRepeatable && section !== 'target' });
      return [key, schema.describe(stripMarkdown(flag.description))];
    });
  return Object.fromEntries(entries);
}

const measureShape: Record<
  ConfigurableMeasure['section'],
  z.ZodType<Record<string, unknown>>
> = Object.fromEntries(
  Object.values(MEASURES).flatMap(({ section, settings = {} }): unknown[][] => {
    const entries = Object.entries(settings).map(([key, setting]) => [key, createFieldSchema(setting)]);
    return section ? [[section, createSectionSchema(Object.fromEntries(entries))]] : [];
  }),
);

const stringMapSchema = z.record(z.string(), stringSchema, 'expected "name: value" lines.');
const commandLineSchema = z.union(
  [nonEmptySchema, z.array(stringSchema).min(1)],
  'expected a command line, or a list of its words.',
);

const serverSchema = createSectionSchema({
  ...createFlagShape('target'),
  command: commandLineSchema.describe('starts a stdio server, without a shell'),
  start: commandLineSchema.describe('starts the server behind url; {port} in both becomes a free port'),
  transport: createChoiceSchema([...TRANSPORT_CHOICES, 'auto']).describe('detected by default'),
  env: stringMapSchema.describe('added to the environment of command or start'),
  cwd: nonEmptySchema.describe('the working directory of command or start (default: that of this file)'),
  headers: stringMapSchema,
  oauth: createSectionSchema({
    clientId: nonEmptySchema,
    secretEnv: nonEmptySchema.describe('the environment variable that holds the client secret'),
    keyFile: nonEmptySchema.describe('a PEM private key, instead of a secret'),
    tokenUrl: nonEmptySchema,
    scope: nonEmptySchema,
  }).describe('the client credentials grant'),
  tls: createSectionSchema({ ca: nonEmptySchema, cert: nonEmptySchema, key: nonEmptySchema }).describe(
    'PEM files',
  ),
});

const buildSchema = z.union([nonEmptySchema, serverSchema], 'expected a command, or the keys of a target.');

// `workloadHash` depends on the order of expect, echoes and progress.
const callSchema = createSectionSchema({
  ...createFlagShape('call'),
  resource: nonEmptySchema.describe('the URI to read'),
  prompt: nonEmptySchema.describe('the prompt to get'),
  list: createChoiceSchema(['tools', 'resources', 'resources/templates', 'prompts']).describe('what to list'),
  args: z
    .record(z.string(), z.unknown(), 'expected "name: value" lines.')
    .describe('may contain {{placeholders}}'),
  label: nonEmptySchema.describe('the name of this call in metrics and thresholds'),
  weight: z.coerce.number('expected a number, such as 3.').positive('a weight must be above 0.'),
  expect: createSectionSchema({ ...expectationSchema.shape, contains: stringSchema }),
  echoes: booleanSchema.describe('the result must contain the value of {{unique}}'),
  progress: booleanSchema.describe('request progress events'),
});

const EXPECTED_LIST = 'expected a list, each item beginning "- ".';

const { weight: weightSchema, ...stepCallShape } = callSchema.shape;
const stepShape = {
  ...stepCallShape,
  capture: z
    .record(
      z.string(),
      z.union(
        [nonEmptySchema, z.strictObject({ regex: nonEmptySchema })],
        'expected a JSONPath such as $.id, or { regex: … }.',
      ),
      'expected "name: JSONPath" lines.',
    )
    .describe('values of the result, which later steps read as {{var:NAME}}'),
};
const stepsSchema = z
  .array(
    createSectionSchema({
      ...stepShape,
      parallel: z
        .array(createSectionSchema(stepShape), EXPECTED_LIST)
        .min(1)
        .describe('steps that are sent at once'),
      thinkTime: createFieldSchema({ type: 'duration', min: 0 }).describe(
        'a pause, after any call of this step',
      ),
    }),
    EXPECTED_LIST,
  )
  .min(1);
const flowSchema = createSectionSchema({
  label: nonEmptySchema.describe('the name of this flow in metrics and thresholds'),
  weight: weightSchema,
  steps: stepsSchema,
});

const implementationSchema = createSectionSchema({
  name: z
    .string()
    .regex(/^[a-z][a-z\d.-]*$/, 'expected lower-case letters, digits, dots and hyphens, such as go-sdk.'),
  command: commandLineSchema.describe('starts the server; the flags of the contract are appended'),
  env: stringMapSchema.describe('added to the environment of command'),
  cwd: nonEmptySchema.describe('the working directory of command (default: that of this file)'),
  transports: createFieldSchema({ type: 'choice', values: STANDARD_TRANSPORTS, isList: true }),
  protocols: createFieldSchema({ type: 'choice', values: REVISIONS, isList: true }),
  capabilities: createFieldSchema({ type: 'choice', values: DECLARABLE_CAPABILITIES, isList: true }),
  versions: stringMapSchema.describe('of the language and the libraries, for the result'),
}).required({ name: true, command: true, transports: true, protocols: true });

// A union would hide which key of a descriptor is wrong.
const implementationsSchema = z.preprocess(
  (input) => (typeof input === 'string' ? input.split(',') : input),
  z
    .array(z.union([z.string(), implementationSchema], { error: formatUnionError }), EXPECTED_LIST)
    .min(1)
    .meta({ type: ['array', 'string'] }),
);

function formatUnionError({ errors = [] }: { errors?: z.core.$ZodIssue[][] }): string {
  const formatIssue = ({ path, message, code }: z.core.$ZodIssue) =>
    [...path.slice(0, 1), code === 'custom' || message.endsWith('.') ? message : 'a value is required.'].join(
      ': ',
    );
  return (errors[1] ?? []).map(formatIssue).join(' ');
}

export const scenarioSchema = createSectionSchema({
  $schema: z.string(),
  extends: createChoiceSchema(BUILT_IN_SCENARIOS).describe('supplies omitted keys (default: standard)'),
  targets: z.array(serverSchema, EXPECTED_LIST).min(1).describe('your own servers'),
  reference: createSectionSchema({
    transports: createFieldSchema(RUN_FLAGS.transport),
    protocols: createFieldSchema(RUN_FLAGS.protocol),
    implementations: implementationsSchema.describe(
      'names, such as tmcp or tmcp+bun, and descriptors of your own',
    ),
    runtimes: createFieldSchema(RUN_FLAGS.runtime),
    bridges: createFieldSchema(RUN_FLAGS.bridge),
    ...createFlagShape('reference'),
    http2: booleanSchema.describe('reference servers serve HTTP/2'),
    setup: createSectionSchema({
      duration: createFieldSchema({ type: 'duration', min: 0 }),
      memory: createFieldSchema({ type: 'size', max: 2 ** 32 }),
    }).describe('work that each server does at start-up'),
  }).describe('the reference servers, which are measured when there are no targets'),
  network: createSectionSchema({
    ...createFlagShape('network'),
    jitter: createFieldSchema({ type: 'duration', min: 0 }).describe(
      'a round trip differs from rtt by up to this much',
    ),
    bandwidth: createFieldSchema({ type: 'bandwidth' }).describe('in each direction, such as 10Mbit/s'),
  }).describe('the emulated network between the clients and each HTTP target'),
  measures: createFieldSchema(RUN_FLAGS.measure),
  workload: createSectionSchema({
    calls: z.array(callSchema, EXPECTED_LIST).min(1),
    flows: z.array(flowSchema, EXPECTED_LIST).min(1).describe('ordered steps in one session'),
    setup: stepsSchema.describe('runs once when each session opens, and is not measured'),
    teardown: stepsSchema.describe('runs once before each session closes, and is not measured'),
    ...createFlagShape('workload'),
  }),
  thresholds: createFieldSchema(RUN_FLAGS.threshold).describe('such as latency.p99<50ms'),
  ...createFlagShape('root'),
  ...measureShape,
  ab: createSectionSchema({ base: buildSchema, candidate: buildSchema, ...createFlagShape('ab') }).describe(
    'the two builds that the ab command compares',
  ),
}).meta({ title: 'mcp-transport-bench scenario' });

export type Scenario = z.output<typeof scenarioSchema>;
export type ServerSpec = z.output<typeof serverSchema>;
export type ImplementationSpec = z.output<typeof implementationSchema>;
export type CallSpec = z.output<typeof callSchema>;
export type StepSpec = z.output<typeof stepsSchema>[number];
