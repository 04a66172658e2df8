import type { FailureKind } from '../../client/failure.ts';
import { MeasureError } from '../../common/errors.ts';
import { formatQuantity } from '../../common/units.ts';
import type { TestEnvironment } from '../../harness/environment.ts';
import type { Workload } from '../../load/workload/schema.ts';
import type { MeasureContext } from '../measure.ts';

/** A call whose request or response can be given any size. */
export interface SizedCall {
  direction: 'request' | 'response';
  buildWorkload(bytes: number): Workload;
}

const FIRST_PROBE_BYTES = 2 ** 16;
const PRECISION = 0.01;
/** More than one, so that a sporadic failure is not mistaken for a limit. */
const CALLS_PER_PROBE = 2;
/** These failures are unrelated to size, and end the search. */
const INCONCLUSIVE_FAILURES: FailureKind[] = ['timeout', 'unanswered', 'throttled', 'driver-resources'];

export const formatSize = (bytes: number) => formatQuantity(bytes, 'bytes', 4);

/** Doubles or halves to bracket the limit, then bisects. The search ends early if a probe resolves to undefined. */
export async function findLargestAccepted(
  maxBytes: number,
  isAccepted: (bytes: number) => Promise<boolean | undefined>,
): Promise<number | undefined> {
  let accepted: number | undefined;
  let refused: number | undefined;
  let bytes = Math.min(maxBytes, FIRST_PROBE_BYTES);
  while (bytes !== accepted && bytes !== refused) {
    const outcome = await isAccepted(bytes);
    if (outcome === undefined) break;
    if (outcome) accepted = bytes;
    else refused = bytes;
    if (accepted === undefined) bytes = Math.max(1, Math.floor(bytes / 2));
    else if (refused === undefined) bytes = Math.min(maxBytes, bytes * 2);
    else if (refused > accepted * (1 + PRECISION)) bytes = Math.round(Math.sqrt(accepted * refused));
  }
  // Rechecked, since a server that failed during the search rejects every size.
  return accepted !== undefined && (await isAccepted(accepted)) !== false ? accepted : undefined;
}

/** Finds and records the largest size that a server accepts, to within 1% and up to `maxBytes`. */
export async function probeLimit(
  { plan, recorder, signal }: MeasureContext<'payload'>,
  environment: TestEnvironment,
  { direction, buildWorkload }: SizedCall,
  maxBytes: number,
): Promise<number> {
  const params = { direction };
  // After a line just over its limit, the SDK's stdio server stops reading but does not exit.
  const allowedStdioFailures: FailureKind[] = ['server-exited', 'timeout'];
  const load = { clients: 1, maxCalls: CALLS_PER_PROBE, durationMs: plan.timeoutMs, allowedStdioFailures };
  let refused: { bytes: number; cause: string } | undefined;
  const largestBytes = await findLargestAccepted(maxBytes, async (bytes) => {
    const { total, serverDown } = await environment.run({ ...load, workload: buildWorkload(bytes) });
    signal.throwIfAborted();
    recorder.recordCalls(params, total);
    if (serverDown) throw serverDown;
    if (total.ok === total.sent) return true;
    // A rejection may end the session, and on stdio the process.
    await environment.closeClients();
    if (total.ok > 0) return true;
    if (INCONCLUSIVE_FAILURES.some((kind) => total.failed[kind])) return undefined;
    refused = { bytes, cause: Object.values(total.examples)[0] ?? '' };
    return false;
  });
  if (largestBytes === undefined) {
    throw new MeasureError(
      `The server stopped answering while larger ${direction}s were tried. ${refused?.cause ?? ''}`,
    );
  }

  recorder.recordMetric('largestAccepted', largestBytes, { params, caveats: refused ? [] : ['at-least'] });
  if (refused) {
    recorder.recordMetric('smallestRefused', refused.bytes, { params });
    const message = `A ${direction} with ${formatSize(refused.bytes)} of text is refused: ${refused.cause}`;
    recorder.recordInfo('size-limit', message);
  }
  return largestBytes;
}
