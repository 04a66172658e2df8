// V8 lets garbage grow in proportion to the live heap, so the memory of a Node server overstates a session's cost
// at any session count. This hook makes the Node processes of a started server collect on request.
import type { Command } from '../process/group.ts';
import { V8_PROFILES } from '../process/node-flags.ts';
import { installNodeHook } from './node-hook.ts';

const COLLECTION_TIMEOUT_MS = 5000;
const HANDLER_SOURCE = `
  const { setFlagsFromString } = await import('node:v8');
  for (const flag of ${JSON.stringify(V8_PROFILES['memory-measurement'].nodeFlags)}) setFlagsFromString(flag);
  const handleRequest = () => post('HeapProfiler.collectGarbage');`;

export type GcHook = Awaited<ReturnType<typeof installGcHook>>;

export async function installGcHook(command: Command) {
  const hook = await installNodeHook(HANDLER_SOURCE);
  return {
    command: hook.addTo(command),
    /** Resolves when every hooked process has collected its garbage, has exited, or has timed out. */
    collectGarbage: () => hook.sendRequest('collect', COLLECTION_TIMEOUT_MS),
    [Symbol.dispose]: hook[Symbol.dispose],
  };
}
