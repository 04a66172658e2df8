import { bare } from './bare/definition.ts';
import { fastmcp, pythonSdk } from './python/definition.ts';
import { tmcp } from './tmcp/definition.ts';
import { typescriptSdk } from './typescript-sdk/definition.ts';
import { typescriptSdkV1 } from './typescript-sdk-v1/definition.ts';

/** The optional parts of docs/server-contract.md. A user's server has none of them. */
export interface ServerCapabilities {
  /** Serves the tools of servers/tools.ts. */
  referenceTools?: boolean;
  /** With MCP_BENCH_AGENT_TOOLS set, also serves the tools and the resource of servers/sdk/agent-tools.ts. */
  agentTools?: boolean;
  /** Answers `bench/collect-garbage` with the heap size after a full collection. */
  forcedGc?: boolean;
  /** Records each call that it starts in the file that `--execution-log` names. */
  executionLog?: boolean;
  /** Also lists the tools in the JSON file that `--extra-tools` names. */
  extraTools?: boolean;
  /** The message of a progress event is a reading of the clock behind Node's `process.hrtime`. */
  monotonicClock?: boolean;
  /** Takes the interval of its heartbeat from `MCP_BENCH_HEARTBEAT_MS`, or sends none. */
  scaledHeartbeat?: boolean;
  /** Its runtime accepts V8 flags, so the launcher can enable early optimisation or disable the optimisers. */
  v8Flags?: boolean;
  /** Is built on an SDK, whose cost `overhead` separates from the transport's. */
  sdk?: boolean;
  /** Serves HTTPS with the PEM file that `--tls` names. */
  tls?: boolean;
  /** Serves HTTP/2 when given `--http-version 2`. */
  http2?: boolean;
}

/** Those that a descriptor in a scenario may list. */
export const DECLARABLE_CAPABILITIES = [
  'forcedGc',
  'executionLog',
  'extraTools',
  'monotonicClock',
  'scaledHeartbeat',
  'tls',
  'http2',
] as const satisfies (keyof ServerCapabilities)[];

/** Every combination of these is served, except legacy SSE at a revision that no longer has it. */
export interface ProtocolSupport {
  transports: readonly string[];
  revisions: readonly string[];
}

export interface Implementation extends ProtocolSupport {
  /** What `--implementation` selects, and what follows the plus in a target's name. */
  name: string;
  /** The launcher appends the contract's flags to `args`. */
  command: { command: string; args: readonly string[]; env?: Record<string, string>; cwd?: string };
  /** By the value of the contract's `--variant`. */
  variants: Record<string, ProtocolSupport>;
  capabilities: ServerCapabilities;
  /** The npm packages that `install NAME` puts in the cache, at exact versions. */
  packages?: Record<string, string>;
  /** The dependencies of this package that it runs, whose versions a result records. */
  dependencies?: readonly string[];
  /** Present if it runs on Python. Any other built-in implementation is JavaScript. */
  python?: {
    /** The distributions that must be installed. */
    required: readonly string[];
    /** Others whose versions a result records. */
    reported: readonly string[];
    getOverrides(versions: Record<string, string>): Partial<Implementation>;
  };
}

/** An implementation as found on this machine, with the command that starts it on one runtime. */
export interface ResolvedImplementation extends Implementation {
  /** `node`, `bun`, `deno` or `python`. Absent for a user's descriptor. */
  runtime?: string;
  /** Of the runtime and the libraries, by name. */
  versions: Record<string, string>;
}

/** A JavaScript runtime other than the Node that runs the benchmark. */
export interface Runtime {
  name: string;
  packages: Record<string, string>;
  /** A glob under `node_modules`. The packages' own commands are wrappers, or need an install script. */
  executablePattern: string;
  hasV8: boolean;
  /** Precede the script. */
  args: readonly string[];
  /** Turns off telemetry and update checks. */
  env: Record<string, string>;
}

export const RUNTIMES: Runtime[] = [
  {
    name: 'bun',
    packages: { bun: '1.5.0' },
    executablePattern: '@oven/bun-*/bin/bun{,.exe}',
    hasV8: false,
    // Bun would otherwise read the .env file of the user's project.
    args: ['--no-install', '--no-env-file'],
    env: { DO_NOT_TRACK: '1' },
  },
  {
    name: 'deno',
    packages: { deno: '2.9.10' },
    executablePattern: '@deno/*/deno{,.exe}',
    hasV8: true,
    args: ['run', '--quiet', '--allow-all', '--no-lock', '--node-modules-dir=manual'],
    env: { DENO_NO_UPDATE_CHECK: '1' },
  },
];
export const RUNTIME_NAMES = ['node', ...RUNTIMES.map(({ name }) => name)];

export const DEFAULT_IMPLEMENTATION: Implementation = typescriptSdk;
export const IMPLEMENTATIONS: Implementation[] = [
  typescriptSdk,
  typescriptSdkV1,
  tmcp,
  pythonSdk,
  fastmcp,
  bare,
];
/** What `--implementation all` selects. */
export const IMPLEMENTATION_NAMES = IMPLEMENTATIONS.filter(({ capabilities }) => capabilities.sdk).map(
  ({ name }) => name,
);

/** The values of `--with` and of a target's `variant`. */
export const VARIANTS = [bare.name, ...Object.keys(DEFAULT_IMPLEMENTATION.variants)];

/** Returns the default implementation unless `variant` names another. */
export function getImplementation(variant?: string): Implementation {
  return IMPLEMENTATIONS.find(({ name }) => name === variant) ?? DEFAULT_IMPLEMENTATION;
}
