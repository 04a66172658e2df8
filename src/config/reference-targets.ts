import { LATEST_LEGACY_REVISION, MODERN_REVISION, REVISIONS, type Revision } from '../client/endpoint.ts';
import { getTransport, TRANSPORT_NAMES } from '../client/transports/definitions.ts';
import { InputError } from '../common/errors.ts';
import {
  DEFAULT_IMPLEMENTATION,
  type ResolvedImplementation,
  VARIANTS,
} from '../targets/implementations/definitions.ts';
import { getUnsupportedReason } from '../targets/reference-server.ts';
import { createReferenceTarget, type ReferenceTarget } from '../targets/target.ts';
import { type ImplementationContext, selectImplementations } from './implementations.ts';
import type { Scenario } from './schema.ts';

/** Expands `all` to the latest revision of each era. */
export function expandRevisions<T extends string>(protocols: readonly (T | 'all')[]): (T | Revision)[] {
  const all = [LATEST_LEGACY_REVISION, MODERN_REVISION] as const;
  return [...new Set(protocols.flatMap<T | Revision>((protocol) => (protocol === 'all' ? all : protocol)))];
}

export function buildReferenceTargets(
  reference: Scenario['reference'] = {},
  context: ImplementationContext = {},
): ReferenceTarget[] {
  const { transports = ['all'], protocols = ['all'], with: variants = [] } = reference;
  const setup = { durationMs: reference.setup?.duration ?? 0, memoryBytes: reference.setup?.memory ?? 0 };
  const transportNames = TRANSPORT_NAMES.filter((name) => {
    const { type, isInAll } = getTransport(name);
    return transports.some((choice) => choice === name || choice === type || (choice === 'all' && isInAll));
  });
  const listCombinations = (implementation?: ResolvedImplementation, variant?: string) =>
    transportNames.flatMap((transport) =>
      listRevisions(protocols, implementation).map((protocol) =>
        createReferenceTarget({ transport, protocol, setup, implementation }, variant),
      ),
    );

  const baseTargets = selectImplementations(reference, context).flatMap(({ implementation, isImplied }) => {
    const isDefault =
      implementation.name === DEFAULT_IMPLEMENTATION.name && implementation.runtime === 'node';
    const isBare = VARIANTS.includes(implementation.name) && implementation.runtime === 'node';
    const combinations = isBare
      ? listCombinations(undefined, implementation.name)
      : listCombinations(isDefault ? undefined : implementation);
    const reasons = combinations.map(getUnsupportedReason);
    if (!isImplied || isDefault || !reasons.every(Boolean)) return filterSupported(combinations);
    context.notInstalled?.push(`Not measured: ${implementation.name}. ${reasons[0]}`);
    return [];
  });
  const variantTargets = variants.flatMap((variant) =>
    filterSupported(
      variant in DEFAULT_IMPLEMENTATION.variants
        ? baseTargets.map((target) => createReferenceTarget(target, variant))
        : listCombinations(undefined, variant),
    ),
  );
  const targetsByName = new Map([...baseTargets, ...variantTargets].map((target) => [target.name, target]));
  // By transport and then by era, so that the targets which differ only in their server are adjacent.
  const getSortKey = ({ transport, protocol }: ReferenceTarget) =>
    transportNames.indexOf(transport) * REVISIONS.length + getRevisionIndex(protocols, protocol);
  return [...targetsByName.values()].sort((a, b) => getSortKey(a) - getSortKey(b));
}

type ProtocolChoice = Revision | 'all' | 'auto';

/** For `all`, the latest revision of each era, which in the legacy era is the latest that `implementation` has. */
function listRevisions(
  protocols: readonly ProtocolChoice[],
  implementation?: ResolvedImplementation,
): Revision[] {
  const isLegacy = (revision: Revision) =>
    revision !== MODERN_REVISION && implementation?.revisions.includes(revision);
  const all = [REVISIONS.findLast(isLegacy) ?? LATEST_LEGACY_REVISION, MODERN_REVISION] as const;
  return [...new Set(protocols.flatMap((choice) => (choice === 'all' || choice === 'auto' ? all : choice)))];
}

/** In the order requested. A revision that stands in for the latest legacy one has the index of that. */
function getRevisionIndex(protocols: readonly ProtocolChoice[], revision: Revision): number {
  const revisions = listRevisions(protocols);
  return revisions.indexOf(revisions.includes(revision) ? revision : LATEST_LEGACY_REVISION);
}

/** Omits the combinations that no implementation serves, and throws if none remains. */
function filterSupported(targets: ReferenceTarget[]): ReferenceTarget[] {
  const reasons = targets.map(getUnsupportedReason);
  if (reasons.every(Boolean)) throw new InputError(reasons[0]);
  return targets.filter((_, index) => !reasons[index]);
}
