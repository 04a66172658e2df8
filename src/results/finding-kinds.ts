// The kinds of finding that this release writes, with their rows in docs/findings.md. A stored result may hold others.
// biome-ignore-all format: one kind to a line

import type { FailureKind } from '../client/failure.ts';
import type { BOTTLENECK_TITLES, CaveatKind } from './findings.ts';

const bottlenecks: Record<keyof typeof BOTTLENECK_TITLES, string> = {
  'cpu-bound': 'The server is saturated, and uses at least 75% of a core. This is the normal limit of a server that waits for nothing.',
  'blocked-event-loop': 'The server handles one call at a time, but has CPU time to spare. A blocking call or a global lock causes this.',
  'concurrency-limit': 'The server handles several calls at a time and queues the rest, on under 60% of a core. This kind also reports a limit on sessions.',
  'throughput-plateau': 'The server is saturated, but its CPU time is unknown. Give `--start` or `--pid` to learn the cause.',
  'periodic-stall': 'At least three similar stalls of over 80 ms came at regular intervals. A period above 5 s may need a longer `--duration`.',
  'process-per-call': 'The server started a process for at least 90% of the calls.',
  'latency-growth': 'The median rose by 25% during a step, or by 5% in each of at least two rounds.',
};

const caveats: Record<CaveatKind, string> = {
  'at-least': 'The value is a lower bound, because the percentile falls among timeouts or a search found no limit.',
  'at-most': 'The value is an upper bound, because a memory slope did not converge. No threshold or gate fails on it.',
  'driver-limited': 'The driver was over 80% busy, or sent its calls late. In an open loop, the true latency lies between the service time and the reported time.',
  'core-contention': "The machine's cores were over 90% busy.",
  'emulator-limited': 'The network emulator added more than the requested delay, or its buffers were full.',
  'unsettled-warmup': 'The warm-up ended while latency was still falling.',
  'few-samples': 'Fewer than ten calls lie beyond the percentile. p99 needs 1,000 calls, and p99.9 needs 10,000.',
  'driver-resources': 'This machine ran out of ports or file descriptors.',
  rss: 'The value is resident memory, which cannot be compared with USS.',
  'uncollected-garbage': 'The server could not be made to collect its garbage during a soak.',
  'outlier-round': 'One round is far from the others. It is still included.',
  'witness-gap': "autocannon's rate differs from the driver's by over 15%.",
  overloaded: 'The server handled under 97% of the requested rate, so latency grows with the length of the step.',
  'latency-growth': 'Latency was still rising during the step, so the value passes no upper limit.',
  'failed-calls': "Over 1% of the step's calls failed, and the value omits them.",
};

const failures: Record<FailureKind, string> = {
  timeout: 'No response came within `--timeout`. Progress events do not extend it.',
  unanswered: 'The server accepted the call with HTTP 202, but never sent a response.',
  connection: 'The connection was refused or reset, or TLS failed.',
  'stream-ended': 'The stream ended before the response, and could not be resumed.',
  'server-exited': "The server's process ended. The finding gives its exit code and the end of its stderr.",
  'session-lost': 'The server answered 404 for an open session.',
  unauthorized: 'The server answered 401 or 403.',
  throttled: 'The server answered 429. The client then pauses for `Retry-After`, or for one second.',
  redirected: 'The server answered with a redirect that the client does not follow.',
  'too-large': 'The server answered 413, or its response exceeded the size limit.',
  'http-error': 'The server answered with another error status.',
  'rpc-error': 'The response is a JSON-RPC error.',
  'tool-error': 'The result has `isError`.',
  'error-text': 'The result has no `isError`, but its text begins like an error message, or is JSON with a top-level `error` or `"success": false`.',
  'input-required': 'The server asked for input that has no [configured answer](scenarios.md#client-callbacks).',
  malformed: 'The response is not an MCP message.',
  'wrong-reply': 'The response belongs to another call.',
  'unexpected-result': "The result does not meet the workload's expectation, or a capture matched nothing.",
  shed: 'The call was due in an open loop but was not sent, because too many were in flight or the client was pausing after a 429.',
  'driver-resources': 'This machine ran out of ports, file descriptors or processes.',
  closed: 'The client closed its session while the call was pending.',
};

const soak = {
  'memory-leak': 'Memory kept growing, by over 96 MiB in total.',
  'descriptor-leak': 'The number of open file descriptors kept growing, by over 24 in total.',
  'process-leak': 'The number of child processes kept growing, by over 4 in total.',
  'abandoned-memory-leak': 'Memory leaked while sessions were abandoned.',
  'abandoned-descriptor-leak': 'File descriptors leaked while sessions were abandoned.',
  'abandoned-process-leak': 'Child processes leaked while sessions were abandoned.',
  'latency-drift': 'Calls in the last third of the soak were at least 50% and 1 ms slower than in the first.',
  'failure-drift': 'The failure rate rose by over one percentage point.',
  'sessions-abandoned': 'The soak abandoned this many sessions on purpose.',
  'soak-stopped': 'The soak ended early, because the server had grown too much.',
};

const other = {
  // Preflight
  'not-installed': 'An optional implementation, runtime, bridge or client was skipped because it is not installed.',
  'contract-violation': 'A reference server does not follow the [contract](server-contract.md).',
  'no-answer': 'The first contact with the server failed.',
  redirect: 'The URL redirects within its origin, so the final URL was measured.',
  'draft-transport': 'The transport is a draft that no revision contains.',
  'tool-list-failed': '`tools/list` failed, so tool names and annotations were not checked.',
  'invalid-tools': 'Some tools have an invalid `x-mcp-header` annotation, so HTTP clients drop them.',
  'rate-limited': '`--rate` limited every phase, including the warm-up, so no closed loop ran.',
  'no-tool-named': 'No tool was named, so none was called.',
  'response-sample': 'The finding shows the start of the first response to a call.',
  // Any measure
  'not-measured': 'A measure or a metric does not apply to the target, for the reason given.',
  'measure-failed': 'An error stopped a measure.',
  'step-skipped': 'A step was skipped because its calls would time out or be refused.',
  'deferred-work': 'The server used CPU time between its slices, so the step was repeated without slices.',
  'not-interleaved': 'The servers cannot run side by side, so they were measured one after another.',
  'server-unresponsive': 'The server stopped responding, even to a probe.',
  'failed-handshakes': 'Some handshakes failed and were retried.',
  'warmup-failures': 'Some calls failed, but only during the warm-up.',
  'teardown-failed': "A step of the workload's `teardown` failed.",
  'stream-refused': 'The server refused or closed the notification stream of some clients.',
  'streams-resumed': 'Some streams ended before their response and were resumed. The wait is part of the latency.',
  'stdout-noise': 'A stdio server wrote lines to stdout that are not MCP messages.',
  // One measure
  'repeated-arguments': 'The arguments repeat and the first call was much slower, so the figure may describe a cache.',
  'client-version': 'The finding gives the version of an official client.',
  objective: 'The finding states the objective of the capacity search.',
  'objective-unmet': 'No tested load met the objective.',
  'objective-failed': 'A list or ramp of rates first missed its objective at this rate.',
  'objective-held': 'The objective held at every rate of a list or ramp.',
  'missed-notifications': 'Some resource updates did not reach their subscribers in time.',
  'size-limit': 'The server refuses messages of this size.',
};

/** By section of docs/findings.md. Each description is Markdown. */
export const FINDING_KINDS = { bottlenecks, caveats, failures, soak, other };

type Groups = typeof FINDING_KINDS;
export type FindingKind = { [G in keyof Groups]: keyof Groups[G] }[keyof Groups];
