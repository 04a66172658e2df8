// Adds the targets of `--bridge`, each with the direct route that it is compared with.
import { LATEST_LEGACY_REVISION } from '../client/endpoint.ts';
import { InputError } from '../common/errors.ts';
import { createBridgedTarget } from '../targets/bridges/bridged-target.ts';
import { BRIDGES, type Bridge } from '../targets/bridges/definitions.ts';
import { omitIfNotInstalled } from '../targets/package-cache.ts';
import { getUnsupportedReason } from '../targets/reference-server.ts';
import { createReferenceTarget, type ReferenceTarget } from '../targets/target.ts';
import type { Scenario } from './schema.ts';

type Reference = NonNullable<Scenario['reference']>;

/** Unless `reference` selects other targets, only the bridges and their direct routes remain of `targets`. */
export function addBridgedTargets(
  targets: ReferenceTarget[],
  { reference = {}, network = {} }: Pick<Scenario, 'reference' | 'network'>,
  notInstalled: string[] = [],
): ReferenceTarget[] {
  const { bridges: requested = [], transports, implementations, runtimes } = reference;
  if (requested.length === 0) return targets;
  // Each would apply to only one route of a pair.
  const options = { tls: reference.tls, http2: reference.http2, rtt: Object.values(network).some(Boolean) };
  const [option] = Object.entries(options).find(([, isSet]) => isSet) ?? [];
  if (option) throw new InputError(`--${option} does not apply to a bridge. Omit it, or --bridge.`);

  const servers = selectServers(targets);
  const routes = BRIDGES.flatMap((bridge) => {
    const buildRoutes = () => buildBridgeRoutes(bridge, servers, reference);
    if (requested.includes(bridge.name)) {
      const bridgeRoutes = buildRoutes();
      if (bridgeRoutes.length === 0) throw new InputError(formatNoRoute(bridge));
      return bridgeRoutes;
    }
    if (!requested.includes('all')) return [];
    const bridgeRoutes = omitIfNotInstalled(bridge.name, notInstalled, buildRoutes);
    if (bridgeRoutes?.length === 0) notInstalled.push(`Not measured: ${formatNoRoute(bridge)}`);
    return bridgeRoutes ?? [];
  });
  const others = transports || implementations || runtimes || reference.with ? targets : [];
  if (routes.length + others.length === 0) throw new InputError(notInstalled.join('\n'));
  const all = [...others, ...routes.map(({ direct }) => direct), ...routes.map(({ bridged }) => bridged)];
  return [...new Map(all.map((target) => [target.name, target])).values()];
}

function formatNoRoute({ name, revisions }: Bridge): string {
  return `${name} needs a server with stdio and HTTP at one of the revisions ${revisions.join(', ')}. Change --protocol or --implementation.`;
}

/** One target for each revision of the default implementation, or else of the first. */
function selectServers(targets: ReferenceTarget[]): ReferenceTarget[] {
  const plain = targets.filter(({ variant }) => !variant);
  const { implementation } = plain.find((target) => !target.implementation) ?? plain[0] ?? {};
  const candidates = plain.filter((target) => target.implementation === implementation);
  return [...new Map(candidates.map((target) => [target.protocol, target])).values()];
}

function buildBridgeRoutes(
  bridge: Bridge,
  servers: ReferenceTarget[],
  { transports = [], protocols }: Reference,
) {
  const named = bridge.httpTransports.filter((name) => transports.includes(name));
  const httpTransports = named.length > 0 ? named : bridge.httpTransports.slice(0, 1);
  // Most hosts that need a bridge predate 2026-07-28, so that revision is measured only on request.
  const requestedServers = servers.filter(
    ({ protocol }) =>
      bridge.revisions.includes(protocol) && (protocols || protocol <= LATEST_LEGACY_REVISION),
  );
  return requestedServers.flatMap((server) =>
    httpTransports.flatMap((httpTransport) => {
      const direct = createReferenceTarget({
        ...server,
        transport: bridge.serves === 'http' ? 'stdio' : httpTransport,
      });
      return getUnsupportedReason(direct)
        ? []
        : { direct, bridged: createBridgedTarget(direct, bridge, httpTransport) };
    }),
  );
}
