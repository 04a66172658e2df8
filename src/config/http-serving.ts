import { getTransport } from '../client/transports/definitions.ts';
import { InputError } from '../common/errors.ts';
import { formatTruncatedList } from '../common/text.ts';
import { getTargetProperties, type ReferenceTarget } from '../targets/target.ts';
import type { Scenario } from './schema.ts';

/** Applies `tls` and `http2` to the reference targets that serve HTTP. */
export function applyHttpServing(
  targets: ReferenceTarget[],
  reference: Scenario['reference'] = {},
): ReferenceTarget[] {
  const httpTargets = targets.filter(({ transport }) => !getTransport(transport).processPerSession);
  const options = (['tls', 'http2'] as const).filter((option) => reference[option]);
  for (const option of options) {
    if (httpTargets.length === 0)
      throw new InputError(`--${option} applies to HTTP servers, and --transport selects none.`);
    const unsupported = httpTargets.filter((target) => !getTargetProperties(target)[option]);
    if (unsupported.length > 0) {
      const names = formatTruncatedList(unsupported.map(({ name }) => name));
      throw new InputError(`--${option} is not supported by ${names}. Omit the flag or those targets.`);
    }
  }
  const serving = Object.fromEntries(options.map((option) => [option, true]));
  return targets.map((target) => (httpTargets.includes(target) ? { ...target, ...serving } : target));
}
