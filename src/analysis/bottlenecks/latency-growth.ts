import { formatQuantity } from '../../common/units.ts';
import type { Finding, Timeline } from '../../results/schema.ts';
import { canShowGrowth, findGrowth } from '../../stats/growth.ts';

/** After a long warm-up, a constant growth for each call is a small part of the latency. */
const MIN_FACTOR = 1.05;
const MIN_ROUND_COUNT = 2;

/** Finds growth that is too slow for the caveat on a single step, since it recurs in every round of `timelines`. */
export function findRepeatedGrowth(timelines: Timeline[]): Finding | undefined {
  // In an open loop a rising latency is a growing queue.
  const rounds = timelines.filter(
    ({ p50, params }) => canShowGrowth(p50) && params.clients === 1 && !params.rate && !params.inFlight,
  );
  const growths = rounds.flatMap(({ p50 }) => findGrowth(p50, MIN_FACTOR) ?? []);
  const [[timeline], [growth]] = [rounds, growths];
  if (!timeline || !growth || growths.length < Math.max(MIN_ROUND_COUNT, rounds.length)) return undefined;
  return {
    target: timeline.target,
    measure: timeline.measure,
    kind: 'latency-growth',
    severity: 'warning',
    message: `The median latency rose throughout each of ${growths.length} rounds, in the first from ${formatQuantity(growth.first, 'us')} to ${formatQuantity(growth.last, 'us')}. So the figures depend on how many calls the server had served.`,
    remedy: 'Look for state that grows with each call. --measure soak follows it for longer.',
  };
}
