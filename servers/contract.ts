// The flags and the readiness line of docs/server-contract.md, for the servers in JavaScript.
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { loadExtraTools, openCompletionLog, openExecutionLog } from './tools.ts';

export const MODERN_REVISION = '2026-07-28';
const LEGACY_REVISIONS = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05'];
export const COLLECT_GARBAGE = 'bench/collect-garbage';

export const IS_NODE = !process.versions.bun && !process.versions.deno;
/** A run that scales a proxy's idle timeout down must scale the heartbeat with it. */
export const HEARTBEAT_MS = Number(process.env.MCP_BENCH_HEARTBEAT_MS) || undefined;

declare const Bun: { gc(isSynchronous: boolean): void };

export interface ServerOptions {
  transport: string;
  protocol: string;
  variant?: string;
  /** Absent: any free port. */
  port?: number;
  /** Absent: the implementation's default limit. */
  maxMessageBytes?: number;
  /** From `--tls`: a PEM file with a certificate and its key, to serve HTTPS. It is removed once the URL is printed. */
  tlsPath?: string;
  /** From `--http-version 2`. With TLS, ALPN also offers HTTP/1.1; without, clients need prior knowledge. */
  http2?: boolean;
}

/** By transport. Start-up time and memory are measured, so a server loads only the module that it runs. */
type TransportLoaders = Record<
  string,
  () => Promise<{ start(options: ServerOptions): Promise<string | undefined> }>
>;

/** Filled so that its pages are resident, and exported so that it is never collected. */
export let setupMemory: Buffer | undefined;

function exitWithUsageError(message: string): never {
  console.error(message);
  process.exit(2);
}

export async function runServer(loaders: TransportLoaders, variants: string[] = []): Promise<void> {
  const stringFlag = { type: 'string' } as const;
  const flags = ['transport', 'protocol', 'variant', 'port', 'max-message-bytes', 'setup-ms', 'setup-bytes'];
  const { values } = parseArgs({
    options: Object.fromEntries(
      [...flags, 'execution-log', 'extra-tools', 'tls', 'http-version'].map((name) => [name, stringFlag]),
    ),
  });
  const { transport = '', protocol = '', variant, 'execution-log': executionLogPath } = values;
  const parseNumberFlag = (name: string) => {
    const input = values[name];
    if (input === undefined) return undefined;
    if (Number(input) >= 0) return Number(input);
    return exitWithUsageError(`--${name} takes a non-negative number, not "${input}".`);
  };
  const rejectFlag = (name: string) => exitWithUsageError(`Unsupported --${name} "${values[name] ?? ''}".`);
  const loadTransport = loaders[transport] ?? rejectFlag('transport');
  if (![MODERN_REVISION, ...LEGACY_REVISIONS].includes(protocol)) rejectFlag('protocol');
  if (variant && !variants.includes(variant)) rejectFlag('variant');
  if (!['1.1', '2'].includes(values['http-version'] ?? '1.1')) rejectFlag('http-version');
  const serving = { tlsPath: values.tls, http2: values['http-version'] === '2' };
  const [port, maxMessageBytes] = ['port', 'max-message-bytes'].map(parseNumberFlag);

  setupMemory = Buffer.alloc(parseNumberFlag('setup-bytes') ?? 0, 1);
  const setupMs = parseNumberFlag('setup-ms');
  if (setupMs) await sleep(setupMs);
  if (values['extra-tools']) loadExtraTools(values['extra-tools']);
  if (process.env.MCP_BENCH_COMPLETION_LOG) openCompletionLog(process.env.MCP_BENCH_COMPLETION_LOG);
  if (executionLogPath) openExecutionLog(executionLogPath);
  const { start } = await loadTransport();
  const url = await start({ transport, protocol, variant, port, maxMessageBytes, ...serving }).catch(
    (error) => {
      if (error.syscall !== 'listen') throw error;
      exitWithUsageError(`${error.message}. Choose another --port, or omit it for any free port.`);
    },
  );
  if (url) console.log(url);
}

/** For a stdio server. Pending tool calls must not keep the process alive, but buffered output must be flushed. */
export function exitAtEndOfInput(): void {
  process.stdin.on('end', () => process.stdout.write('', () => process.exit()));
  process.stdout.on('error', () => process.exit());
}

/** The revisions that a legacy server accepts, newest first. A client that requests a later one is offered `protocol`. */
export function listLegacyRevisions(protocol: string): string[] {
  return LEGACY_REVISIONS.filter((revision) => revision <= protocol);
}

/** Unlike `gc()`, the inspector's collection also returns unused heap pages to the system. */
export async function collectGarbage(): Promise<{ heapUsedBytes: number }> {
  if (process.versions.bun) {
    Bun.gc(true);
    return { heapUsedBytes: process.memoryUsage().heapUsed };
  }
  const { Session } = await import('node:inspector/promises');
  const session = new Session();
  session.connect();
  await session.post('HeapProfiler.collectGarbage');
  // Disconnecting inside the inspector's own callback would deadlock.
  await new Promise(setImmediate);
  session.disconnect();
  return { heapUsedBytes: process.memoryUsage().heapUsed };
}
