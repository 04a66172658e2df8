import type { Command } from '../../process/group.ts';
import { V8_PROFILES, type V8Profile } from '../../process/node-flags.ts';
import { requirePackages, resolveBin } from '../package-cache.ts';
import type { ReferenceTarget } from '../target.ts';
import { type Bridge, type BridgedTransport, toPackageSet } from './definitions.ts';

/** A bridge as installed on this machine, on one route. */
export interface ResolvedBridge extends Bridge {
  httpTransport: BridgedTransport;
  /** The same server, reached without the bridge. */
  direct: Pick<ReferenceTarget, 'name' | 'transport'>;
  versions: Record<string, string>;
}

/** The pinned versions have neither telemetry nor an update check. These are the conventional switches for both. */
const OPT_OUT_ENV = { DO_NOT_TRACK: '1', NO_UPDATE_NOTIFIER: '1' };

/** Puts `bridge` in front of the server of `direct`. Throws a `NotInstalledError`. */
export function createBridgedTarget(
  direct: ReferenceTarget,
  bridge: Bridge,
  httpTransport: BridgedTransport,
): ReferenceTarget {
  const installed = requirePackages(toPackageSet(bridge));
  const transport = bridge.serves === 'http' ? httpTransport : 'stdio';
  // Only the HTTP side distinguishes two routes of a bridge that serves stdio.
  const isDefaultRoute = bridge.serves === 'http' || httpTransport === bridge.httpTransports[0];
  const suffix = isDefaultRoute ? bridge.name : `${bridge.name}-${httpTransport}`;
  return {
    ...direct,
    name: `${transport}${direct.name.slice(direct.transport.length)}+${suffix}`,
    transport,
    bridge: { ...bridge, httpTransport, direct, versions: installed.versions },
    start: {
      command: process.execPath,
      args: [resolveBin(installed, bridge.packageName)],
      // As for a reference server, so that reading that file lengthens the start of neither.
      env: { ...OPT_OUT_ENV, NODE_EXTRA_CA_CERTS: '' },
      unsetEnv: Object.keys(process.env).filter((name) => name.startsWith(bridge.envPrefix)),
    },
  };
}

/** `upstream` is the server's URL, or its command, which inherits the bridge's environment and directory. */
export function buildBridgeCommand(
  { bridge, start, protocol }: { bridge: ResolvedBridge; start: Command; protocol: string },
  upstream: string | Command,
  v8Profile: V8Profile = 'plain',
): Command {
  const server = typeof upstream === 'string' ? undefined : upstream;
  const words = server ? [server.command, ...server.args] : [String(upstream)];
  return {
    ...start,
    args: [
      ...V8_PROFILES[v8Profile].nodeFlags,
      ...start.args,
      ...bridge.buildArgs({ httpTransport: bridge.httpTransport, protocol }, words),
    ],
    env: { ...server?.env, ...start.env },
    cwd: server?.cwd,
  };
}
