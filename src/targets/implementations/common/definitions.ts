// What the descriptors of several implementations have in common.
import { resolvePackagePath } from '../../../common/package.ts';
import type { Implementation, ProtocolSupport, ServerCapabilities } from '../definitions.ts';

/** Those of the specification, which the official client speaks. */
export const STANDARD_TRANSPORTS = ['stdio', 'http-json', 'http-stream', 'sse'];
export const LEGACY_REVISIONS = ['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25'];
export const ALL_REVISIONS = [...LEGACY_REVISIONS, '2026-07-28'];
export const SESSIONLESS: ProtocolSupport = {
  transports: ['http-json', 'http-stream'],
  revisions: LEGACY_REVISIONS,
};

/** What `runServer` and the tools in servers/ give every server on Node. */
export const NODE_CAPABILITIES: ServerCapabilities = {
  referenceTools: true,
  forcedGc: true,
  executionLog: true,
  extraTools: true,
  monotonicClock: true,
  scaledHeartbeat: true,
  v8Flags: true,
  tls: true,
};

export function toNodeCommand(serverDirectory: string): Implementation['command'] {
  return {
    command: process.execPath,
    args: [resolvePackagePath('dist/servers', serverDirectory, 'main.js')],
  };
}
