import { addAbortListener } from 'node:events';
import { geometricMean } from 'simple-statistics';
import type { HttpEndpoint } from '../../client/endpoint.ts';
import { getTransport } from '../../client/transports/definitions.ts';
import { ENTRY_POINTS } from '../../common/entry-points.ts';
import { getErrorMessage } from '../../common/errors.ts';
import { formatQuantity } from '../../common/units.ts';
import { MIN_ROUNDS } from '../../harness/durations.ts';
import type { TestEnvironment } from '../../harness/environment.ts';
import { resolveEndpoint } from '../../harness/resolved-target.ts';
import type { StepResult } from '../../harness/step.ts';
import { isReplayable } from '../../load/workload/entries.ts';
import { spawnRpcChild } from '../../process/rpc-child.ts';
import type { CaveatKind } from '../../results/findings.ts';
import type { MeasureContext } from '../measure.ts';
import type { WitnessApi } from './witness-main.ts';

type ThroughputContext = MeasureContext<'throughput'>;

const MAX_GAP = 0.15;
/** Warms up autocannon, and the server's code paths for its requests. */
export const WITNESS_WARMUP_MS = 1500;

function getSkipReason({ plan, resolved }: ThroughputContext, endpoint: HttpEndpoint): string | undefined {
  if (!getTransport(endpoint).responsePerCall)
    return 'it cannot match the answers on a legacy SSE stream to its requests';
  if (new URL(endpoint.url).protocol === 'https:')
    return 'it would send credentials without checking the certificate';
  if (endpoint.http2 || endpoint.oauth || endpoint.cookies) return 'it has no HTTP/2, OAuth or cookies';
  if (endpoint.linkPort) return 'it cannot use the emulated network';
  if (endpoint.proxiedOrigin) return 'it cannot use HTTP_PROXY';
  if (resolved.workload.thinkTimeMs || resolved.workload.callsPerSession)
    return 'it cannot pause or renew sessions';
  if (!isReplayable(resolved.workload)) return 'it sends only requests that depend on no other';
  return plan.broker ? 'it runs on this machine alone' : undefined;
}

/** Has autocannon repeat a closed-loop step, as a check on the driver's rate. */
export function runWitness(context: ThroughputContext, environment: TestEnvironment, step: StepResult) {
  return context.scheduler.runExclusively(() => replayStep(context, environment, step));
}

async function replayStep(
  context: ThroughputContext,
  environment: TestEnvironment,
  { load, total }: StepResult,
) {
  const { plan, resolved, round, recorder, signal } = context;
  const recordSkip = (reason: string) =>
    recorder.recordInfo('not-measured', `witnessRate was not measured with autocannon: ${reason}.`);
  const endpoint = resolveEndpoint(environment.server.endpoint, resolved);
  if (!('url' in endpoint)) return recordSkip('it speaks only HTTP');
  const skipReason = getSkipReason(context, endpoint);
  if (skipReason) return recordSkip(skipReason);

  signal.throwIfAborted();
  await using child = spawnRpcChild<WitnessApi>(ENTRY_POINTS.witness);
  using _ = addAbortListener(signal, () => void child.api.halt().catch(() => {}));
  const { seed, timeoutMs } = plan;
  const warmupMs = plan.warmupMs === 'auto' ? WITNESS_WARMUP_MS : plan.warmupMs;
  const callOffsets = load.workload.calls.map(({ label }) => resolved.sentCounts.get(label) ?? 0);
  // The sessions of both drivers together might exceed a limit of the server.
  await environment.closeClients();
  const job = { ...load, callOffsets, endpoint, seed, timeoutMs, warmupMs };
  const outcome = await child.api.replayLoad(job).catch(getErrorMessage);
  signal.throwIfAborted();
  if (typeof outcome === 'string') {
    await environment.checkLiveness({ phase: "during autocannon's step", sendsCalls: true });
    return recordSkip(outcome);
  }
  const { rate, ok } = outcome;

  // autocannon's rate over the driver's, by round. A single round is too noisy to compare.
  const ratios = await context.getTargetState('witness ratios', (): number[] => []);
  ratios.push(rate / total.rate);
  const gap = geometricMean(ratios) - 1;
  const isDecisive = round === (plan.hasAutomaticRounds ? MIN_ROUNDS : plan.rounds) - 1;
  const disagrees = isDecisive && Math.abs(gap) > MAX_GAP;
  const caveats: CaveatKind[] = disagrees ? ['witness-gap'] : [];
  recorder.recordMetric('witnessRate', rate, { params: { clients: load.clients }, samples: ok, caveats });
  if (!disagrees) return;
  const message = `With ${load.clients} client(s), autocannon measured a rate ${formatQuantity(Math.abs(gap), 'ratio', 2)} ${gap > 0 ? 'above' : 'below'} the driver's.`;
  const remedy =
    gap > 0
      ? 'The driver may be the limit, or the server was still warming up: add --workers, or set a longer --warmup.'
      : 'autocannon costs more for each call, so it may be the limit. If the server is the slow part, use more --rounds on an idle machine.';
  recorder.recordWarning('witness-gap', message, remedy);
}
