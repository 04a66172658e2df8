// Turns an implementation's descriptor into a command that follows docs/server-contract.md.
import { spawnSync } from 'node:child_process';
import { MODERN_REVISION } from '../client/endpoint.ts';
import { getTransport } from '../client/transports/definitions.ts';
import { InputError } from '../common/errors.ts';
import type { Command } from '../process/group.ts';
import { V8_PROFILES, type V8Profile } from '../process/node-flags.ts';
import { getImplementation, type ResolvedImplementation, VARIANTS } from './implementations/definitions.ts';

export interface ReferenceServerOptions {
  transport: string;
  protocol: string;
  /** One of `VARIANTS`. */
  variant?: string;
  /** Absent: the implementation that `variant` selects. */
  implementation?: ResolvedImplementation;
  /** Absent or 0: any free port. */
  port?: number;
  /** Absent: the implementation's default limit. */
  maxMessageBytes?: number;
  setup?: { durationMs: number; memoryBytes: number };
  executionLogPath?: string;
  tlsPath?: string;
  http2?: boolean;
  extraToolsPath?: string;
}

/** Returns an error message if no implementation serves this combination. */
export function getUnsupportedReason(options: ReferenceServerOptions): string | undefined {
  const { transport, protocol, variant, implementation } = options;
  const formatUnknown = (option: string, value: string, choices: readonly string[], scope = '') =>
    `There is no ${option} "${value}"${scope}. Choose from: ${choices.join(', ')}.`;
  if (variant !== undefined && !VARIANTS.includes(variant))
    return formatUnknown('variant', variant, VARIANTS);
  const { name, transports, revisions, variants } = implementation ?? getImplementation(variant);
  const versions = Object.entries(implementation?.versions ?? {})
    .slice(0, 3)
    .map((entry) => entry.join(' '));
  const scope = ` in ${name}${versions.length > 0 ? ` (${versions.join(', ')})` : ''}`;
  if (variant && variant !== name && !variants[variant]) return `There is no variant "${variant}"${scope}.`;
  if (!transports.includes(transport)) return formatUnknown('transport', transport, transports, scope);
  if (!revisions.includes(protocol)) return formatUnknown('protocol', protocol, revisions, scope);
  if (protocol === MODERN_REVISION && !getTransport(transport)?.eras.includes('modern'))
    return `The ${transport} transport is not part of ${protocol}. Choose an earlier revision, or http-stream.`;
  if (protocol !== MODERN_REVISION && !getTransport(transport)?.eras.includes('legacy'))
    return `The ${transport} transport carries only ${MODERN_REVISION}, not ${protocol}. Choose that revision.`;
  const support = variant && variants[variant];
  if (!support || (support.transports.includes(transport) && support.revisions.includes(protocol)))
    return undefined;
  return `The ${variant} variant needs ${support.transports.join(' or ')}, at one of the revisions ${support.revisions.join(', ')}.`;
}

export function buildServerCommand(options: ReferenceServerOptions, v8Profile: V8Profile = 'plain'): Command {
  const { name, command, capabilities } = options.implementation ?? getImplementation(options.variant);
  const { nodeFlags, env } = V8_PROFILES[v8Profile];
  const flags = Object.entries({
    transport: options.transport,
    protocol: options.protocol,
    variant: options.variant !== name && options.variant,
    port: options.port,
    'max-message-bytes': options.maxMessageBytes,
    'setup-ms': options.setup?.durationMs,
    'setup-bytes': options.setup?.memoryBytes,
    tls: options.tlsPath,
    'http-version': options.http2 && 2,
    'execution-log': capabilities.executionLog && options.executionLogPath,
    'extra-tools': options.extraToolsPath,
  }).flatMap(([flag, value]) => (value ? [`--${flag}`, String(value)] : []));
  return {
    ...command,
    args: [
      ...(capabilities.v8Flags && command.command === process.execPath ? nodeFlags : []),
      ...command.args,
      ...flags,
    ],
    // Node reads that file at start-up, which can add a third to the time that a stdio session takes to open.
    env: { NODE_EXTRA_CA_CERTS: '', ...env, ...command.env },
  };
}

/** Replaces this process with the server, which inherits its pid, its signals and its standard streams. */
export function execServer(options: ReferenceServerOptions): void {
  const unsupportedReason = getUnsupportedReason(options);
  if (unsupportedReason) throw new InputError(unsupportedReason);
  const { command, args, env } = buildServerCommand(options);
  Object.assign(process.env, env);
  // `env` searches the PATH, which execve does not. Windows has no execve.
  if (process.platform !== 'win32') process.execve?.('/usr/bin/env', ['env', command, ...args]);
  const { status, error } = spawnSync(command, args, { stdio: 'inherit' });
  if (error) throw error;
  process.exitCode = status ?? 1;
}
