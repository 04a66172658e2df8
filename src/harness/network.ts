// What the harness does differently for a target behind an emulated network.
import { formatQuantity } from '../common/units.ts';
import type { Load } from '../load/shard.ts';
import type { NetworkLink } from '../proxy/network/emulator.ts';
import type { Target } from '../targets/target.ts';

/** The emulator's stated accuracy, for one round trip. */
const MAX_ERROR = { ms: 1, ratio: 0.02 };
/** Without the delay, more clients than the default sweep has could overload a server that the step would not. */
const MAX_UNDELAYED_CLIENTS = 64;

export function getRttUs({ network }: Target): number {
  return (network?.rttMs ?? 0) * 1000;
}

/** A compiler needs thousands of calls, which would take minutes at one round trip each. */
export function canWarmWithoutDelay({ isRemote }: Target, { clients, rate }: Load): boolean {
  return !isRemote && !rate && clients <= MAX_UNDELAYED_CLIENTS;
}

/** Returns a function that describes how the emulator has fallen behind since this call, if it has. */
export async function startLinkMeter(link: NetworkLink, target: Target) {
  const before = await link.readStats();
  return async (): Promise<string | undefined> => {
    const after = await link.readStats();
    if (after.throttleCount > before.throttleCount) return 'reached its limit on bytes in flight';
    const lagMs = (2 * (after.totalLagMs - before.totalLagMs)) / (after.deliveryCount - before.deliveryCount);
    const maxLagMs = Math.max(MAX_ERROR.ms, (MAX_ERROR.ratio * getRttUs(target)) / 1000);
    return lagMs > maxLagMs
      ? `added ${formatQuantity(lagMs * 1000, 'us')} to the average round trip`
      : undefined;
  };
}
