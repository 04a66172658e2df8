import { getTransport } from '../client/transports/definitions.ts';
import { InputError } from '../common/errors.ts';
import { formatQuantity } from '../common/units.ts';
import { getTargetProperties, type Target } from '../targets/target.ts';
import type { Scenario } from './schema.ts';

/** Opening a legacy session over TLS and making a call take up to this many round trips. */
const MAX_SETUP_ROUND_TRIPS = 8;

interface NetworkLimits {
  timeoutMs: number;
  broker?: string;
}

/** Puts every HTTP target behind the emulated network. With several RTTs, each HTTP target is repeated for each. */
export function applyNetwork<T extends Target>(
  targets: T[],
  settings: Scenario['network'] = {},
  limits: NetworkLimits,
): T[] {
  const { rtt, jitter: jitterMs, bandwidth: bytesPerSecond } = settings;
  if (!rtt && !jitterMs && !bytesPerSecond) return targets;
  const rttsMs = rtt?.toSorted((a, b) => a - b) ?? [0];
  const httpTargets = targets.filter((target) => getTransport(getTargetProperties(target)).supportsProxy);
  validateNetwork(httpTargets, rttsMs, jitterMs ?? 0, limits);
  return targets.flatMap((target) => {
    if (!httpTargets.includes(target)) return target;
    return rttsMs.map((rttMs) => {
      const profile = {
        rttMs,
        ...(rttMs && jitterMs && { jitterMs }),
        ...(bytesPerSecond && { bytesPerSecond }),
      };
      const name = rttsMs.length > 1 ? `${target.name}+rtt-${rttMs}ms` : target.name;
      return { ...target, name, ...((rttMs || bytesPerSecond) && { network: profile }) };
    });
  });
}

function validateNetwork(targets: Target[], rttsMs: number[], jitterMs: number, limits: NetworkLimits): void {
  const formatMs = (ms: number) => formatQuantity(ms * 1000, 'us');
  const minRttMs = rttsMs.find(Boolean) ?? 0;
  const maxRttMs = Math.max(...rttsMs);
  const minTimeoutMs = Math.ceil(MAX_SETUP_ROUND_TRIPS * (maxRttMs + jitterMs));
  if (targets.length === 0)
    throw new InputError('--rtt applies to HTTP targets, and this run has none: stdio uses no network.');
  if (jitterMs > minRttMs) {
    throw new InputError(
      `network.jitter: ${formatMs(jitterMs)} exceeds the RTT of ${formatMs(minRttMs)}. Lower it, or raise network.rtt.`,
    );
  }
  if (limits.timeoutMs <= minTimeoutMs) {
    throw new InputError(
      `--rtt: a first call takes up to ${MAX_SETUP_ROUND_TRIPS} round trips of ${formatMs(maxRttMs)}. Set --timeout above ${minTimeoutMs}ms.`,
    );
  }
  if (limits.broker)
    throw new InputError(
      '--rtt emulates a network on this machine, which remote workers cannot use. Omit --broker.',
    );
  if (
    targets.some(
      (target) => target.kind === 'user' && 'url' in target.endpoint && target.endpoint.proxiedOrigin,
    )
  )
    throw new InputError(
      '--rtt connects to the server directly, and cannot use HTTP_PROXY. Unset NODE_USE_ENV_PROXY.',
    );
}
