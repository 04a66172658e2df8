import { getTransport } from '../../client/transports/definitions.ts';
import { groupBy } from '../../common/lists.ts';
import type { TargetInfo } from '../../results/schema.ts';
import { removeRttSuffix } from '../../targets/target.ts';
import type { Cell } from '../document/model.ts';

/** One row of the decision table. */
export interface Decision {
  choice: Cell | string;
  /** Sentences without a final full stop, as are `costs`. */
  figures: string[];
  costs: string[];
  /** The protocol revision, where only targets of one were compared. */
  revision?: string;
}

/** Such as `http-json or http-stream at 2026-07-28`. A user's target keeps its name. */
export function formatAlternatives(targets: TargetInfo[]): string {
  return groupBy(targets, ({ reference, protocol }) => reference && protocol)
    .map((group) =>
      group[0].reference
        ? `${group.map(({ transport }) => transport).join(' or ')} at ${group[0].protocol}`
        : group.map(({ name }) => removeRttSuffix(name)).join(' or '),
    )
    .join(', or ');
}

/** For reference servers whose responses are never event streams. A user's server may stream when it has progress. */
export function describeMissingProgress(targets: TargetInfo[]): string[] {
  return [...new Set(targets.flatMap(({ reference, transport }) => (reference && transport) || []))]
    .filter(
      (name: string) =>
        getTransport(name)?.supportsProxy && !getTransport(name)?.eventStreamNames.includes(name),
    )
    .map((name) => `No progress events on ${name}`);
}
