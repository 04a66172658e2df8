// Why throughput stops growing: the rate and the CPU time at the two ends of the sweep tell the causes apart.
import { toObject } from '../../common/json.ts';
import { maxBy } from '../../common/lists.ts';
import { formatNumber, formatQuantity } from '../../common/units.ts';
import type { Finding, Result, TargetInfo } from '../../results/schema.ts';
import { readSweep, type SweepStep } from './sweep.ts';

type Diagnosis = Pick<Finding, 'kind' | 'severity' | 'message' | 'remedy'>;

interface Evidence {
  single: SweepStep;
  peak: SweepStep;
  /** The time for which one call occupies the server, without an emulated network. */
  serviceUs: number;
  /** By Little's law, the calls that the server works on at once. */
  concurrency: number;
}

const MIN_CALLS_IN_FLIGHT = 4;
/** A saturated server works on at most this part of the calls in flight, and the others wait. */
const SATURATION = { maxServedRatio: 0.6, minLatencyFactor: 1.5 };
const OTHER_LIMITS = ['driver-limited', 'emulator-limited'];
const MAX_FAILURE_RATE = 0.01;
/** Below this part of its time in calls, a client pauses or stalls, so its rate does not show the service time. */
const MIN_CALL_TIME_RATIO = 0.5;
/** In cores. A process that competes for a core gets about half of it. */
const CPU = { full: 0.75, fullIfContended: 0.45, idle: 0.6, maxOneCore: 1.4 };
/** The transport's part of a call overlaps with the next call even on a serial server. */
const MAX_SERIAL_CONCURRENCY = 1.5;
/** A faster call has no room for waiting. */
const MIN_WAIT_US = 1000;
/** A faster server of unknown CPU time has most likely filled a core, which is no fault. */
const MIN_UNEXPLAINED_SERVICE_US = 5000;
/** A tool explains the serial time of a call if its own time is within this factor of it. */
const MAX_CULPRIT_FACTOR = 1.6;

const formatRate = ({ rate }: SweepStep) => formatQuantity(rate, 'calls/s', 2);
const formatTime = (timeUs: number) => formatQuantity(timeUs, 'us', 2);
const formatCores = (coreCount: number) => `${formatQuantity(coreCount, 'ratio', 2)} of one core`;
const describeSweep = ({ single, peak }: Evidence) =>
  `${formatRate(single)} with 1 call in flight and ${formatRate(peak)} with ${peak.callsInFlight}`;

export function findSaturation(result: Result, target: TargetInfo): Finding | undefined {
  const evidence = gatherEvidence(result, target);
  const diagnosis = evidence && diagnose(evidence);
  return diagnosis ? { target: target.name, measure: 'throughput', ...diagnosis } : undefined;
}

/** Undefined unless the server, and not the driver, was saturated. */
function gatherEvidence(result: Result, target: TargetInfo): Evidence | undefined {
  const { single, peak } = readSweep(result, target);
  if (!single || !peak || peak.callsInFlight < MIN_CALLS_IN_FLIGHT) return undefined;
  const hasOtherLimit =
    target.network?.bytesPerSecond || peak.caveats.some((kind) => OTHER_LIMITS.includes(kind));
  if (hasOtherLimit || peak.failureRate > MAX_FAILURE_RATE) return undefined;
  const cycleUs = 1e6 / single.bestRate;
  const meanMedianUs = [...single.tools.values()].reduce(
    (total, tool) => total + tool.callRatio * tool.medianUs,
    0,
  );
  const medianUs = meanMedianUs || single.medianUs;
  if (medianUs < MIN_CALL_TIME_RATIO * cycleUs) return undefined;
  const { thinkTimeMs, calls } = toObject(result.plan.workload);
  // The cycle gives the mean time of a call, unless clients may pause, as they do between the steps of a flow.
  const mayPause = thinkTimeMs || [calls].flat().some((entry) => 'steps' in toObject(entry));
  const isSaturated =
    peak.bestRate / single.bestRate <= SATURATION.maxServedRatio * peak.callsInFlight &&
    (peak.medianUs >= SATURATION.minLatencyFactor * single.medianUs || single.tools.size > 0);
  const serviceUs = (mayPause ? medianUs : cycleUs) - 1000 * (target.network?.rttMs ?? 0);
  return isSaturated
    ? { single, peak, serviceUs, concurrency: (peak.bestRate * serviceUs) / 1e6 }
    : undefined;
}

function diagnose(evidence: Evidence): Diagnosis | undefined {
  const { peak, serviceUs, concurrency } = evidence;
  if (peak.cpuPerCallUs === undefined) return describePlateau(evidence);
  const coreCount = (peak.rate * peak.cpuPerCallUs) / 1e6;
  const isContended = peak.caveats.includes('core-contention');
  const culprit = findCulprit(evidence);
  if (coreCount >= (isContended ? CPU.fullIfContended : CPU.full))
    return describeCpuBound(evidence, peak.cpuPerCallUs, coreCount, culprit);
  // A server that waits for a core looks as idle as one that waits for a lock.
  if (isContended || serviceUs - peak.cpuPerCallUs < MIN_WAIT_US) return undefined;
  const cpu = `the server uses ${formatCores(coreCount)}`;
  if (concurrency <= MAX_SERIAL_CONCURRENCY || culprit)
    return {
      kind: 'blocked-event-loop',
      severity: 'warning',
      message: `The rate is ${describeSweep(evidence)}, while ${cpu}. So each call blocks the others for about ${formatTime(1e6 / peak.rate)}, mostly without computing.${culprit ?? ''}`,
      remedy:
        'Look for synchronous I/O, a sleep or one global lock in the handler. Use an asynchronous call, or move it to a thread.',
    };
  if (coreCount > CPU.idle) return undefined;
  return {
    kind: 'concurrency-limit',
    severity: 'warning',
    message: `Throughput stops growing at about ${Math.round(concurrency)} calls in flight, while ${cpu}: the rate is ${describeSweep(evidence)}.`,
    remedy:
      'Look for a connection pool, a thread pool or a semaphore of that size, in the server or in a service that it calls.',
  };
}

function describeCpuBound(
  { peak }: Evidence,
  cpuPerCallUs: number,
  coreCount: number,
  culprit = '',
): Diagnosis {
  const isOneCore = coreCount <= CPU.maxOneCore;
  const usage = `With ${peak.callsInFlight} calls in flight the server uses ${isOneCore ? formatCores(coreCount) : `${formatNumber(coreCount, 2)} cores`}`;
  return {
    kind: 'cpu-bound',
    // Every server that waits for nothing has this limit.
    severity: 'info',
    message: `${usage}, at ${formatTime(cpuPerCallUs)} of CPU a call, so it tops out at ${formatRate(peak)}.${culprit}`,
    remedy: 'For a higher rate, run more processes, or find where the time goes with --profile.',
  };
}

function describePlateau(evidence: Evidence): Diagnosis | undefined {
  if (evidence.serviceUs < MIN_UNEXPLAINED_SERVICE_US) return undefined;
  return {
    kind: 'throughput-plateau',
    severity: 'info',
    message: `Throughput stops growing at about ${Math.max(1, Math.round(evidence.concurrency))} call(s) in flight: the rate is ${describeSweep(evidence)}. Without the server's CPU time, a full core, a blocking call and an exhausted pool look alike.`,
    remedy: 'To tell them apart, run the server on this machine and give --start or --pid.',
  };
}

/** In a mix whose tools all wait under load, a sentence on the one whose own time explains the rate. */
function findCulprit({ single, peak }: Evidence): string | undefined {
  const tools = [...single.tools].map(([label, { medianUs }]) => {
    const { medianUs: loadedUs = 0, callRatio = 0 } = peak.tools.get(label) ?? {};
    const mismatch = Math.abs(Math.log((callRatio * medianUs * peak.bestRate) / 1e6));
    return { label, medianUs, loadedUs, mismatch };
  });
  const culprit = maxBy(tools, ({ mismatch }) => -mismatch);
  const others = tools.filter((tool) => tool !== culprit);
  const victim = maxBy(others, ({ medianUs, loadedUs }) => loadedUs / medianUs);
  const allWait = others.every(
    ({ medianUs, loadedUs }) => loadedUs >= SATURATION.minLatencyFactor * medianUs,
  );
  if (!culprit || !victim || !allWait || culprit.mismatch > Math.log(MAX_CULPRIT_FACTOR)) return undefined;
  return ` ${culprit.label}, at ${formatTime(culprit.medianUs)} a call, delays the others: the median of ${victim.label} rises from ${formatTime(victim.medianUs)} to ${formatTime(victim.loadedUs)}.`;
}
