import { InputError } from '../common/errors.ts';
import { MAX_RATE_STEPS } from '../common/limits.ts';
import type { Plan } from '../harness/plan.ts';
import { RAMP_SEGMENT_COUNT } from '../load/schedule.ts';
import type { Scenario } from './schema.ts';

const DEFAULT_RAMP_MS = 20_000;

/** `rate` is the lowest of a list or a ramp, since warm-ups and other measures must not overload the server. */
export function resolveRates({
  rate: values = [],
  duration,
  stopOnFailure,
}: Scenario): Pick<Plan, 'rate' | 'rates' | 'ramp' | 'stopOnFailure'> {
  const range = values.find((value) => typeof value === 'object');
  if (range && values.length > 1)
    throw new InputError('rate: give one ramp, such as 5..80, or a list, such as 10,20,40, but not both.');
  if (values.length > MAX_RATE_STEPS)
    throw new InputError(
      `rate: ${values.length} rates are over the limit of ${MAX_RATE_STEPS}. Use a ramp, such as 5..80.`,
    );
  if (stopOnFailure && !range && values.length < 2)
    throw new InputError('--stop-on-failure needs a list or a ramp of rates, such as --rate 5..80.');
  if (range) {
    const ramp = { ...range, durationMs: duration ?? DEFAULT_RAMP_MS };
    return { rate: range.from || range.to / RAMP_SEGMENT_COUNT, ramp, stopOnFailure };
  }
  const rates = values.map(Number).sort((a, b) => a - b);
  return rates.length > 1 ? { rate: rates[0], rates, stopOnFailure } : { rate: rates[0] };
}
