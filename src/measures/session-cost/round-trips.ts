import { sum } from 'simple-statistics';
import type { HttpEndpoint } from '../../client/endpoint.ts';
import { CallFailure } from '../../client/failure.ts';
import type { Session } from '../../client/session.ts';
import { MeasureError } from '../../common/errors.ts';
import type { TestEnvironment } from '../../harness/environment.ts';
import { startLinkMeter } from '../../harness/network.ts';
import { resolveEndpoint } from '../../harness/resolved-target.ts';
import { NO_DELAY, openNetworkLink } from '../../proxy/network/emulator.ts';
import type { CaveatKind } from '../../results/findings.ts';
import { type NetworkProfile, removeRttSuffix } from '../../targets/target.ts';
import type { MeasureContext } from '../measure.ts';
import { createCallSource } from '../plain-calls.ts';
import { SESSION_STEPS } from './definition.ts';
import { type StepName, type Trace, type TracedStep, type TraceOptions, traceSession } from './trace.ts';

type Context = MeasureContext<'session-cost'>;
type RoundTripCounts = Map<StepName, number>;

const COUNTING_RTT_MS = { min: 60, max: 1000 };
/** The RTT for counting is at least this many times the difference between two traces without delay. */
const NOISE_FACTOR = 4;
/** In round trips. A step that is further from a whole number is not counted. */
const MAX_RESIDUAL = 0.3;
/** The most that one request takes: TCP, TLS and its own. */
const MAX_REQUEST_ROUND_TRIPS = 3;

/** Records the round trips and the time of each step to a first result, of a call after idle, and of recovery. */
export async function measureRoundTrips(context: Context, environment: TestEnvironment): Promise<void> {
  const { plan, resolved, recorder, signal } = context;
  const { network } = resolved.target;
  if (!network?.rttMs) return;
  // Some servers keep only one session.
  await environment.closeClients();
  // The link is cut, so it is not the one that the drivers use.
  const endpoint = resolveEndpoint(environment.server.endpoint, resolved) as HttpEndpoint;
  await using link = await openNetworkLink(endpoint, network, plan.seed + context.round);
  const generateCall = createCallSource(context);
  const options: TraceOptions = {
    link,
    protocol: resolved.protocol,
    listsTools: resolved.tools.length > 0,
    timeoutMs: plan.timeoutMs + MAX_REQUEST_ROUND_TRIPS * COUNTING_RTT_MS.max,
    signal,
    async sendCall(session: Session) {
      const { request, check, unique } = generateCall();
      const failure = check(await session.request(request), unique);
      if (failure) throw failure;
    },
  };
  try {
    await context.scheduler.runExclusively(async () => {
      const counts = await context.getSharedResource(
        `round trips ${removeRttSuffix(resolved.target.name)}`,
        () => countRoundTrips(options),
      );
      const describeEmulatorLimit = await startLinkMeter(link, resolved.target);
      const trace = await traceSession(options, network);
      recordTimes(context, trace, network, (await describeEmulatorLimit()) ? ['emulator-limited'] : []);
      if (counts) recordCounts(context, counts);
      else
        recorder.recordInfo(
          'not-measured',
          'roundTrips was not counted: the response times varied too much.',
        );
    });
  } catch (error) {
    signal.throwIfAborted();
    if (!(error instanceof CallFailure)) throw error;
    await environment.checkLiveness({ phase: 'while round trips were counted', sendsCalls: true });
    throw new MeasureError(`Round trips could not be counted: ${error.message}`);
  }
}

/**
 * A step's count is the time that a plain link adds to it, divided by that link's RTT. So the server's own time, the
 * jitter and the bandwidth have no part in it. Undefined if no RTT up to the maximum stands out from the noise.
 */
async function countRoundTrips(options: TraceOptions): Promise<RoundTripCounts | undefined> {
  const baselines = [await traceSession(options, NO_DELAY), await traceSession(options, NO_DELAY)];
  const listBaselinesMs = (name: StepName) => baselines.map((trace) => trace.get(name)?.elapsedMs ?? 0);
  const spreadsMs = [...(baselines[0]?.keys() ?? [])]
    .map(listBaselinesMs)
    .map(([a = 0, b = 0]) => Math.abs(a - b));
  const firstRttMs = Math.max(COUNTING_RTT_MS.min, NOISE_FACTOR * Math.max(...spreadsMs));
  for (let rttMs = firstRttMs; rttMs <= COUNTING_RTT_MS.max; rttMs *= 2) {
    const ratios = [...(await traceSession(options, { rttMs }))].map(
      ([name, { elapsedMs }]) => [name, (elapsedMs - Math.min(...listBaselinesMs(name))) / rttMs] as const,
    );
    if (ratios.every(([, ratio]) => Math.abs(ratio - Math.round(ratio)) <= MAX_RESIDUAL))
      return new Map(ratios.map(([name, ratio]) => [name, Math.round(ratio)]));
  }
  return undefined;
}

function recordCounts({ recorder }: Context, counts: RoundTripCounts): void {
  recorder.recordMetric('roundTrips', sum(SESSION_STEPS.map((step) => counts.get(step) ?? 0)));
  recorder.recordMetric('idleRoundTrips', counts.get('idle') ?? 0);
  recorder.recordMetric('recoveryRoundTrips', counts.get('recovery') ?? 0);
}

/** The kernel completes the client's TCP handshake at once, so its part is the round trip that the emulator charges. */
function splitStepMs({ elapsedMs, securedAfterMs }: TracedStep, rttMs: number): Record<string, number> {
  if (securedAfterMs === undefined) return { request: elapsedMs };
  const connect = Math.min(rttMs, securedAfterMs || elapsedMs);
  return { connect, tls: securedAfterMs - connect, request: elapsedMs - (securedAfterMs || connect) };
}

function recordTimes({ recorder }: Context, trace: Trace, { rttMs }: NetworkProfile, caveats: CaveatKind[]) {
  const getElapsedUs = (name: StepName) => 1000 * (trace.get(name)?.elapsedMs ?? 0);
  recorder.recordMetric('firstResult', sum(SESSION_STEPS.map(getElapsedUs)), { caveats });
  recorder.recordMetric('idleCall', getElapsedUs('idle'), { caveats });
  recorder.recordMetric('recovery', getElapsedUs('recovery'), { caveats });
  for (const step of SESSION_STEPS) {
    const traced = trace.get(step);
    for (const [part, partMs] of Object.entries(traced ? splitStepMs(traced, rttMs) : {}))
      if (partMs > 0) recorder.recordMetric('stepTime', 1000 * partMs, { params: { step, part }, caveats });
  }
}
