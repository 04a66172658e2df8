// Flags for the benchmark's Node processes, which keep JIT and allocator effects out of the measurements.
import { setFlagsFromString } from 'node:v8';

/**
 * By default, V8 is still optimising after 15,000 calls or 2,000 handshakes, long after the median is stable.
 * These flags make it optimise sooner. The steady-state speed is the same.
 */
const EARLY_OPTIMISATION_FLAGS = [
  '--invocation-count-for-maglev=100',
  '--invocation-count-for-turbofan=600',
  '--minimum-invocations-after-ic-update=100',
];

/**
 * A driver's heap is so small that V8 would run its first full collection during a step, and then discard and
 * recompile optimised code. Beyond that size, V8 would let garbage grow to several times the live heap, which with
 * thousands of sessions is hundreds of megabytes.
 */
export const DRIVER_FLAGS = [
  '--initial-old-space-size=64',
  '--heap-growing-percent=50',
  ...EARLY_OPTIMISATION_FLAGS,
];

/** Deno takes V8's flags from the environment. */
function defineProfile(nodeFlags: string[], env: Record<string, string> = {}) {
  return { nodeFlags, env: { ...(nodeFlags.length > 0 && { DENO_V8_FLAGS: nodeFlags.join() }), ...env } };
}

/** How a reference server is started, by what is measured on it. */
export const V8_PROFILES = {
  // Any V8 flag invalidates Node's built-in code cache, which slows startup.
  plain: defineProfile([]),
  // While a server waits for its turn, V8 would shrink its heap and discard optimised code, which under load it never does.
  'early-optimisation': defineProfile([...EARLY_OPTIMISATION_FLAGS, '--no-memory-reducer']),
  // The optimisers of V8 and Bun allocate megabytes at a time, as much as hundreds of sessions do. glibc retains freed
  // memory, which new sessions would reuse without growing the process.
  'memory-measurement': defineProfile(['--no-opt', '--no-maglev'], {
    BUN_JSC_useDFGJIT: '0',
    MALLOC_MMAP_THRESHOLD_: '8192',
    MALLOC_TRIM_THRESHOLD_: '8192',
  }),
};

export type V8Profile = keyof typeof V8_PROFILES;

/** Changes V8 flags for the whole process, so only the entry point of a child process may call it. */
export function enableEarlyOptimisation(): void {
  for (const flag of EARLY_OPTIMISATION_FLAGS) setFlagsFromString(flag);
}
