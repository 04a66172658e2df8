// The flag table. The help text, RunOptions, the validation schemas, the scenario keys of the same name and the
// tables of docs/cli.md are derived from it. `--help` loads this file, so it imports only plain data.
// biome-ignore-all format: a row of the table is one line, or two with the description on the second
import { REVISIONS } from '../client/endpoint.ts';
import { TRANSPORT_NAMES, TRANSPORT_TYPES } from '../client/transports/definitions.ts';
import type { SettingType } from '../measures/definition.ts';
import { type ConfigurableMeasure, MEASURE_NAMES, MEASURES } from '../measures/definitions.ts';
import { BRIDGE_NAMES } from '../targets/bridges/definitions.ts';
import { IMPLEMENTATION_NAMES, RUNTIME_NAMES, VARIANTS } from '../targets/implementations/definitions.ts';

export type FieldType = { isList?: boolean; singleValueError?: string } & (
  | SettingType
  | { type: 'string' | 'boolean' | 'rate' | 'bandwidth' | 'warmup' | 'json-object' }
  /** `pattern` captures a name and a value. `syntax` describes it in error messages. */
  | { type: 'pair'; pattern: RegExp; syntax: string }
);

export type FlagDefinition = FieldType & {
  /** Markdown. `--help` prints it without the markup. */
  description: string;
  /** Names the value. Absent for a boolean. */
  placeholder?: string;
  isRepeatable?: boolean;
  isRequired?: boolean;
  /** Also accepted as `--no-NAME`. */
  isNegatable?: boolean;
  /** The default, as it would be typed. A scenario takes precedence over it. */
  defaultText?: string;
  /** The section of a scenario that has a key of the same name. In `target`, the key is not repeatable. */
  section?: 'root' | 'target' | 'reference' | 'network' | 'workload' | 'call' | 'ab';
};

/** By the flag's name in camel case. */
export type FlagTable = Record<string, FlagDefinition>;

export const BUILT_IN_SCENARIOS = ['quick', 'standard', 'full', 'publish', 'ci', 'ecosystem', 'network'] as const;
export const TRANSPORT_CHOICES = [...new Set([...TRANSPORT_NAMES, ...TRANSPORT_TYPES])];

const defineString = (placeholder: string) => ({ type: 'string', placeholder }) as const;
const defineStrings = (placeholder: string) => ({ type: 'string', placeholder, isRepeatable: true }) as const;
const defineInteger = (min: number, max?: number) =>
  ({ type: 'integer', min, max, placeholder: 'n' }) as const;
const defineChoices = <const Value extends string>(values: readonly Value[]) =>
  ({ type: 'choice', values, isList: true, placeholder: 'list' }) as const;
const definePairs = (placeholder: string, pattern: RegExp, syntax: string) =>
  ({ type: 'pair', placeholder, pattern, syntax, isRepeatable: true }) as const;
const BOOLEAN = { type: 'boolean' } as const;
const DURATION = { type: 'duration', min: 1, placeholder: 'time' } as const;
const formatChoices = (values: readonly string[]) => values.map((value) => `\`${value}\``).join(', ');

const TARGET_FLAGS = {
  scenario: { ...defineString('name|file'), defaultText: 'standard',
    description: `${formatChoices(BUILT_IN_SCENARIOS)}, or a [YAML file](scenarios.md)` },
  transport: { ...defineChoices([...TRANSPORT_CHOICES, 'all']),
    description: `${formatChoices(TRANSPORT_NAMES)} (a draft) or \`all\`, which omits the draft; for a URL, \`http\` or \`sse\` skips detection` },
  protocol: { ...defineChoices([...REVISIONS, 'all', 'auto']), section: 'target',
    description: 'revisions, `all` (2025-11-25 and 2026-07-28), or `auto` (the default for your own server)' },
  with: { ...defineChoices(VARIANTS), section: 'reference',
    description: `more reference targets: ${formatChoices(VARIANTS)}` },
  implementation: { ...defineString('list'), isList: true,
    description: `the [implementations](reference-servers.md#implementations) to measure: ${formatChoices(IMPLEMENTATION_NAMES)}, or \`all\` that are installed (default: the first)` },
  runtime: { ...defineChoices([...RUNTIME_NAMES, 'all']),
    description: `what runs those in JavaScript: ${formatChoices(RUNTIME_NAMES)}, or \`all\` that are installed (default: \`node\`)` },
  bridge: { ...defineChoices([...BRIDGE_NAMES, 'all']),
    description: `[bridges](reference-servers.md#bridges) to compare with the direct route: ${formatChoices(BRIDGE_NAMES)}, or \`all\` that are installed` },
  python: { ...defineString('path'), section: 'root',
    description: 'the interpreter that has the Python packages (default: `python3` on the PATH)' },
  tls: { ...BOOLEAN, section: 'reference',
    description: 'reference servers serve HTTPS, with a certificate generated for the run' },
} as const satisfies FlagTable;

const SERVER_FLAGS = {
  url: { ...defineStrings('url'), section: 'target', description: 'the endpoint of an HTTP server' },
  command: { ...defineStrings('command'), description: 'a stdio server, run without a shell' },
  start: { ...defineStrings('command'),
    description: 'starts the server behind `--url`; `{port}` in both becomes a free port' },
  pid: { ...defineInteger(1, 2 ** 31 - 1), isRepeatable: true, section: 'target',
    description: 'the running process behind the URL, for memory and CPU metrics' },
  config: { ...defineString('file'), section: 'target',
    description: "an [MCP client's config file](connections.md#client-config-files) to read servers from" },
  name: { ...defineStrings('name'), section: 'target',
    description: 'the server to select from the config file' },
  label: { ...defineStrings('name'), section: 'target',
    description: 'names each server in results and thresholds, in the order given' },
  env: { ...definePairs('name=value', /^([^=\s]+)=(.*)$/s, 'NAME=value'),
    description: 'added to the environment of a server that the run starts' },
  cwd: { ...defineString('dir'), description: 'the working directory of a server that the run starts' },
  remote: { ...BOOLEAN, section: 'target',
    description: 'apply the load limit of a remote server to one that looks local, such as a tunnel' },
  allowDestructive: { ...BOOLEAN, section: 'call',
    description: 'call a tool although its annotations say `destructiveHint: true`' },
} as const satisfies FlagTable;

const CREDENTIAL_FLAGS = {
  header: { ...definePairs('header', /^\s*([^:\s]+)\s*:(.*)$/s, "'Name: value', in quotes"),
    description: "`'Name: value'`, sent with every request" },
  bearerEnv: { ...defineString('name'), section: 'target',
    description: 'the environment variable that holds a bearer token' },
  oauthClientId: { ...defineString('id'), description: 'get and renew tokens with OAuth client credentials' },
  oauthSecretEnv: { ...defineString('name'),
    description: 'the environment variable that holds the client secret' },
  oauthKey: { ...defineString('file'),
    description: 'a PEM private key that signs the client assertion, instead of a secret' },
  oauthTokenUrl: { ...defineString('url'),
    description: "the token endpoint (default: from the server's metadata)" },
  oauthScope: { ...defineString('scopes'), description: 'the scopes to request, separated by spaces' },
  ca: { ...defineString('file'), description: 'the PEM certificate of a private authority to trust' },
  cert: { ...defineString('file'), description: 'a PEM client certificate' },
  key: { ...defineString('file'), description: 'the PEM key of the client certificate' },
} as const satisfies FlagTable;

/** Invalid unless a server has a URL, except `http2` on reference servers. */
export const HTTP_FLAGS = {
  ...CREDENTIAL_FLAGS,
  http2: { ...BOOLEAN, section: 'target', description: 'use HTTP/2; reference servers then serve it' },
  cookies: { ...BOOLEAN, section: 'target', description: 'each client stores and returns its own cookies' },
  gzip: { ...BOOLEAN, section: 'target', description: 'accept compressed responses' },
} as const satisfies FlagTable;

const TIMEOUT_FLAGS = {
  timeout: { ...DURATION, section: 'root', defaultText: '10s', description: 'the timeout of each call' },
  startTimeout: { ...DURATION, section: 'root', defaultText: '30s',
    description: "the timeout of a server's first response" },
} as const satisfies FlagTable;

/** Shorter than those of a run, so that even a server that hangs is diagnosed within 10 s. */
export const DOCTOR_TIMEOUT_FLAGS = {
  timeout: { ...TIMEOUT_FLAGS.timeout, defaultText: '2s' },
  startTimeout: { ...TIMEOUT_FLAGS.startTimeout, defaultText: '5s' },
} satisfies FlagTable;

const WORKLOAD_FLAGS = {
  tool: { ...defineString('name'), section: 'call',
    description: 'the tool to call; without it, your own server gets only `tools/list`' },
  args: { type: 'json-object', placeholder: 'json',
    description: "the tool's arguments, which may contain placeholders such as `{{seq}}`" },
  argsFile: { ...defineString('file'), section: 'call',
    description: 'a JSON Lines or [CSV](scenarios.md#argument-files) file with one set of arguments per line, used in turn' },
  expect: { ...defineString('text'),
    description: 'every result must contain this text, and is then accepted even if it reads as an error' },
  resend: { ...BOOLEAN, section: 'call', description: 'the call is safe to send again after a fault' },
  thinkTime: { ...DURATION, min: 0, section: 'workload',
    description: "the delay between one client's calls; a step lasts at least ten of them" },
  callsPerSession: { ...defineInteger(1), section: 'workload',
    description: 'open a new session after this many calls' },
  elicit: { type: 'json-object', placeholder: 'json', section: 'workload',
    description: 'accept each [elicitation](scenarios.md#client-callbacks) with this content' },
  sample: { ...defineString('text'), section: 'workload', description: 'answer each sampling request with this text' },
  roots: { ...defineStrings('path'), section: 'workload', description: "a directory or URI among the client's roots" },
  answerDelay: { ...DURATION, min: 0, section: 'workload',
    description: 'the delay before an answer of `--elicit` or `--sample`; it is left out of the latency' },
  task: { ...BOOLEAN, section: 'call', description: 'run the call as a [task](scenarios.md#tasks), and poll for its result' },
  pollInterval: { ...DURATION, section: 'call',
    description: 'run the call as a task, and poll this often (default: as the server suggests)' },
} as const satisfies FlagTable;

type Setting<M = ConfigurableMeasure> = M extends { settings: infer S } ? S[keyof S] : never;
type SettingFlags = { [S in Extract<Setting, { flag: object }> as S['flag']['name']]: S & S['flag'] };

/** The flags that the measures' definitions declare. */
const SETTING_FLAGS: SettingFlags = Object.fromEntries(
  Object.entries(MEASURES).flatMap(([measure, { settings = {} }]) =>
    Object.values(settings).flatMap(({ flag, ...setting }): unknown[][] => {
      const description = `${flag?.description}; adds the measure \`${measure}\``;
      return flag ? [[flag.name, { ...setting, ...flag, description }]] : [];
    }),
  ),
);

const MEASURE_FLAGS = {
  measure: { ...defineChoices(MEASURE_NAMES), description: formatChoices(MEASURE_NAMES) },
  ...SETTING_FLAGS,
  witness: { ...BOOLEAN, isNegatable: true, section: 'root',
    description: 'have autocannon repeat the throughput measure' },
  profile: { ...BOOLEAN,
    description: '[profile](measures.md#profile) the servers that the run starts; adds the measure `profile`' },
  baseline: { ...defineString('name'), section: 'root',
    description: 'the target that the others are compared with (default: the first)' },
  threshold: { ...defineStrings('rule'),
    description: "a [threshold](ci.md#thresholds) such as `'latency.p99<50ms'`; exit 1 if it fails" },
} as const satisfies FlagTable;

const LOAD_FLAGS = {
  clients: { ...defineInteger(1), isList: true, placeholder: 'list', section: 'root',
    description: 'closed-loop client counts, such as `1,8,64`' },
  rate: { type: 'rate', isList: true, placeholder: 'n', section: 'root',
    description: 'total calls per second, [a list or a ramp](scenarios.md#rates) such as `10,20` or `5..80`; makes `latency` open-loop, and limits every phase on your server' },
  stopOnFailure: { ...BOOLEAN, section: 'root', description: 'end a list or a ramp of rates where the objective first fails' },
  callLog: { ...defineString('file'), description: 'write [one JSON line](result-format.md#the-call-log) for each measured call' },
  duration: { ...DURATION, section: 'root',
    description: 'the duration of each measured step, such as `500ms` or `2s` (default: as long as needed)' },
  warmup: { type: 'warmup', placeholder: 'time', section: 'root',
    description: 'a duration, or `auto` (the default): until the metrics are stable' },
  warmupCap: { ...DURATION, section: 'root', defaultText: '12s',
    description: 'the maximum duration of an automatic warm-up' },
  rounds: { ...defineInteger(1, 1000), section: 'root',
    description: 'repetitions, each with a new server; intervals need at least two (default: as many as needed)' },
  maxTime: { ...DURATION, section: 'root', defaultText: '5m',
    description: 'the budget within which automatic durations and rounds are chosen' },
  workers: { ...defineInteger(1, 1000), section: 'root', defaultText: '1', description: 'driver processes' },
  broker: { ...defineString('url'), section: 'root',
    description: 'the Redis server that connects [remote workers](distributed.md)' },
  seed: { ...defineInteger(0, 2 ** 32 - 1), section: 'root', defaultText: '1',
    description: 'seeds schedules, placeholders and the order of targets' },
} as const satisfies FlagTable;

const NETWORK_FLAGS = {
  rtt: { ...DURATION, min: 0, isList: true, section: 'network',
    description: 'the round-trip time of an [emulated network](choose-a-transport.md#add-a-network) in front of HTTP targets; a list repeats them' },
} as const satisfies FlagTable;

const OUTPUT_FLAGS = {
  out: { ...defineString('dir'),
    description: 'a directory without a result in it (default: a new dated one under `results/`)' },
} as const satisfies FlagTable;

export const BUILD_FLAGS = {
  base: { ...defineString('command'),
    description: 'starts the baseline build: on stdio, or behind `--url` with `{port}`' },
  candidate: { ...defineString('command'), description: 'starts the build under test' },
} as const satisfies FlagTable;

export const GATE_FLAGS = {
  gate: { ...defineStrings('metric'), section: 'ab',
    description: "a metric to gate instead of the defaults, such as `'throughput.rate{clients=8}'`" },
  tolerance: { ...defineString('percent'), section: 'ab',
    description: 'the regression that must not pass (default: `10%`)' },
  allowInconclusive: { ...BOOLEAN, section: 'ab',
    description: 'exit 0, not 3, when nothing regressed but the gate is undecided' },
  failOnInconclusive: { ...BOOLEAN, section: 'ab', description: 'exit 1, not 3, when the gate is undecided' },
} as const satisfies FlagTable;

const DIAGNOSIS_FLAGS = {
  tool: { ...WORKLOAD_FLAGS.tool,
    description: 'a tool to call, preferably one that reports progress (default: none is called)' },
  args: WORKLOAD_FLAGS.args,
  expect: WORKLOAD_FLAGS.expect,
  json: { ...BOOLEAN, description: 'print the diagnoses as JSON' },
} as const satisfies FlagTable;

export const WORKER_FLAGS = {
  broker: { ...defineString('url'), isRequired: true,
    description: 'the Redis or Valkey server, as `redis://…` or `rediss://…`' },
  allow: { ...defineStrings('origin'),
    description: 'an origin that the worker may send load to (default: loopback)' },
  label: { ...defineString('name'),
    description: 'names the worker in results, such as by region (default: the host name)' },
} as const satisfies FlagTable;

export const RUN_FLAGS = {
  ...TARGET_FLAGS, ...SERVER_FLAGS, ...HTTP_FLAGS, ...TIMEOUT_FLAGS,
  ...WORKLOAD_FLAGS, ...MEASURE_FLAGS, ...LOAD_FLAGS, ...NETWORK_FLAGS, ...OUTPUT_FLAGS,
};

const TARGET_GROUPS = {
  Targets: TARGET_FLAGS, 'Your own server': SERVER_FLAGS, HTTP: HTTP_FLAGS, Timeouts: TIMEOUT_FLAGS,
};
const RUN_GROUPS = {
  ...TARGET_GROUPS, Workload: WORKLOAD_FLAGS, Measures: MEASURE_FLAGS, Load: LOAD_FLAGS,
  Network: NETWORK_FLAGS, Output: OUTPUT_FLAGS,
};

/** The flags of each command, by heading. */
export const COMMAND_FLAGS = {
  run: RUN_GROUPS,
  compare: { Gate: GATE_FLAGS, Output: OUTPUT_FLAGS },
  ab: {
    Builds: BUILD_FLAGS,
    Gate: GATE_FLAGS,
    ...RUN_GROUPS,
    Targets: { ...TARGET_FLAGS, scenario: { ...TARGET_FLAGS.scenario, defaultText: 'ci' } },
  },
  doctor: { ...TARGET_GROUPS, Timeouts: DOCTOR_TIMEOUT_FLAGS, Diagnosis: DIAGNOSIS_FLAGS },
  init: TARGET_GROUPS,
  worker: { Worker: WORKER_FLAGS, 'Credentials for the allowed origin': CREDENTIAL_FLAGS },
} satisfies Record<string, Record<string, FlagTable>>;

export function toFlagName(key: PropertyKey): string {
  return `--${String(key).replace(/[A-Z]/g, '-$&').toLowerCase()}`;
}

/** Markdown, with the default. */
export function describeFlag({ description, defaultText, isRepeatable }: FlagDefinition): string {
  const defaultNote = defaultText ? ` (default: \`${defaultText}\`)` : '';
  return `${description}${defaultNote}${isRepeatable ? ' (repeatable)' : ''}`;
}

export function stripMarkdown(text: string): string {
  return text.replace(/\[(.*?)\]\(.*?\)|`/g, '$1');
}

export function getDefaultTexts(flags: FlagTable): Record<string, string> {
  return Object.fromEntries(
    Object.entries(flags).flatMap(([key, { defaultText }]) => (defaultText ? [[key, defaultText]] : [])),
  );
}
