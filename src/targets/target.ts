import type { Endpoint, Revision } from '../client/endpoint.ts';
import { getTransport, type TransportName } from '../client/transports/definitions.ts';
import type { MeasureName } from '../measures/definitions.ts';
import type { Command } from '../process/group.ts';
import type { TargetInfo } from '../results/schema.ts';
import type { ResolvedBridge } from './bridges/bridged-target.ts';
import {
  DEFAULT_IMPLEMENTATION,
  getImplementation,
  type ResolvedImplementation,
  type ServerCapabilities,
} from './implementations/definitions.ts';

/** Readable on any target without a test of `kind`. The optional ones are absent on a reference target with no bridge. */
interface BaseTarget {
  /** The same in every run, and free of secrets and chosen ports. Such as `http-stream@2025-11-25+resumable`. */
  name: string;
  /** Starts the user's server behind an HTTP endpoint, or a bridge. `{port}` in it and in the URL becomes a free port. */
  start?: Command;
  /** On another machine, behind a relay to one, or marked with `--remote`. */
  isRemote?: boolean;
  /** Set for a remote server when the user requested no particular load: one client at this rate. */
  remoteRateLimit?: number;
  /** Calls per second that no phase may exceed. Absent when a closed loop may run. */
  maxRate?: number;
  /** Replaces the plan's values, for a remote target in a run that also has local ones. */
  limits?: LoadLimits;
  /** Emulated between the clients and an HTTP server. */
  network?: NetworkProfile;
}

export interface NetworkProfile {
  rttMs: number;
  /** A round trip differs from `rttMs` by up to this much. */
  jitterMs?: number;
  /** In each direction, for all connections together. */
  bytesPerSecond?: number;
}

export interface ReferenceTarget extends BaseTarget {
  kind: 'reference';
  transport: TransportName;
  protocol: Revision;
  /** A value of `--with`. */
  variant?: string;
  /** Absent: the implementation that `variant` selects, on the Node that runs the benchmark. */
  implementation?: ResolvedImplementation;
  /** Added to the server's environment. */
  env?: Record<string, string>;
  tls?: boolean;
  http2?: boolean;
  /** For an implementation with the `extraTools` capability. */
  extraToolsPath?: string;
  /** See `ServerCapabilities.agentTools`. */
  servesAgentTools?: boolean;
  /** What clients reach the server through. `transport` is then that of the bridge. */
  bridge?: ResolvedBridge;
  /** Work that each server process does before it serves. */
  setup: { durationMs: number; memoryBytes: number };
}

export interface UserTarget extends BaseTarget {
  kind: 'user';
  endpoint: Endpoint;
  /** The process of an HTTP server that is already running on this machine. */
  pid?: number;
}

export interface LoadLimits {
  measures: MeasureName[];
  durationMs: number;
  warmupMs: number | 'auto';
}

export type Target = ReferenceTarget | UserTarget;

/** Callers branch on these properties, not on `kind`. */
export interface TargetProperties extends ServerCapabilities {
  /** As configured. `ResolvedTarget.transportType` holds what `auto` resolved to. */
  transportType: Endpoint['transportType'];
  /** The run starts every process of the server, so none outlives it. */
  isStartedByRun: boolean;
  /** The run starts a listening server, so it can restart it and start replicas. */
  canRestart: boolean;
  /** Calls have no side effects and the server has no other users, so any load and any number of sessions are safe. */
  isDisposable: boolean;
  /** Absent for a user's gateway, whose behaviour can only be observed. */
  bridge?: ResolvedBridge;
  /** Calls per second that no phase may exceed: `remoteRateLimit`, or else `maxRate`. */
  rateLimit?: number;
}

/** The bridge's own process has none of these, whatever its server has. */
const BRIDGED_CAPABILITIES: ServerCapabilities = {
  forcedGc: false,
  sdk: false,
  tls: false,
  http2: false,
};

export const NO_SETUP = { durationMs: 0, memoryBytes: 0 };

/** What follows a plus in the target's name, in order: whatever differs from the default SDK on Node. */
function listSuffixes({ implementation, variant }: Omit<ReferenceTarget, 'kind' | 'name'>): string[] {
  const implied = [DEFAULT_IMPLEMENTATION.name, 'node', 'python'];
  const suffixes = new Set([implementation?.name, variant, implementation?.runtime]);
  return [...suffixes].filter((suffix) => suffix !== undefined).filter((suffix) => !implied.includes(suffix));
}

export function createReferenceTarget(
  { transport, protocol, setup, implementation }: Omit<ReferenceTarget, 'kind' | 'name' | 'variant'>,
  variant?: string,
): ReferenceTarget {
  const fields = {
    transport,
    protocol,
    ...(variant && { variant }),
    ...(implementation && { implementation }),
    setup,
  };
  const name = [`${transport}@${protocol}`, ...listSuffixes(fields)].join('+');
  return { kind: 'reference', name, ...fields };
}

/** A bridge has its own copy of an SDK, whose version may differ from the server's. */
function mergeBridgeVersions(serverVersions: Record<string, string> | undefined, bridge: ResolvedBridge) {
  const entries = Object.entries(bridge.versions).map(([name, version]) => [
    name === bridge.packageName ? name : `${name} in ${bridge.packageName}`,
    version,
  ]);
  return { ...serverVersions, ...Object.fromEntries(entries) };
}

/** What a result stores of a target before it has answered, including the versions of what it runs. */
export function describeTarget(target: Target): TargetInfo {
  const { name, network } = target;
  if (target.kind === 'user') return { name, reference: false, network };
  const { implementation = { ...getImplementation(target.variant), runtime: 'node', versions: undefined } } =
    target;
  return {
    name,
    reference: true,
    variant: removeRttSuffix(name).split('+').slice(1).join('+') || undefined,
    implementation: implementation.name,
    runtime: implementation.runtime,
    network,
    versions: target.bridge
      ? mergeBridgeVersions(implementation.versions, target.bridge)
      : implementation.versions,
    bridge: target.bridge?.name,
    direct: target.bridge?.direct.name,
    tls: target.tls,
    http2: target.http2,
  };
}

/** Derived on each call, so the properties stay correct for a copy such as `{ ...target, start }`. */
export function getTargetProperties(target: Target): TargetProperties {
  const isReference = target.kind === 'reference';
  const transportType = isReference ? getTransport(target.transport).type : target.endpoint.transportType;
  const { processPerSession } = getTransport(transportType);
  const bridge = isReference ? target.bridge : undefined;
  const canRestart = !processPerSession && (isReference || target.start !== undefined);
  return {
    ...(isReference && (target.implementation ?? getImplementation(target.variant)).capabilities),
    ...(bridge && BRIDGED_CAPABILITIES),
    ...(bridge?.processPer === 'request' && { v8Flags: false }),
    bridge,
    transportType,
    isStartedByRun: processPerSession || canRestart,
    canRestart,
    isDisposable: isReference && !bridge,
    rateLimit: target.remoteRateLimit ?? target.maxRate,
  };
}

/** Returns `target`, served and reached in the same way as `model`. */
export function copyConnection(target: ReferenceTarget, model: ReferenceTarget): ReferenceTarget {
  return { ...target, tls: model.tls, http2: model.http2, network: model.network };
}

/** The name that a target shares with its copies at the other values of `--rtt`. */
export function removeRttSuffix(targetName: string): string {
  return targetName.replace(/\+rtt-[^+]*$/, '');
}
