import { mcpProxy } from './mcp-proxy/definition.ts';
import { mcpRemote } from './mcp-remote/definition.ts';
import { supergateway, supergatewayStateless } from './supergateway/definition.ts';

export type BridgedTransport = 'http-stream' | 'sse';

export interface BridgeRoute {
  /** On whichever side of the bridge is HTTP. The other is stdio. */
  httpTransport: BridgedTransport;
  protocol: string;
}

/** A program that serves another server's MCP over a different transport. */
export interface Bridge {
  /** What `--bridge` selects, and what follows the plus in a target's name. */
  name: string;
  /** The npm package, whose command and argument of `install` have the same name. */
  packageName: string;
  version: string;
  /** What clients reach it over. It reaches the server over the other. */
  serves: 'http' | 'stdio';
  /** The first is the default. */
  httpTransports: readonly BridgedTransport[];
  revisions: readonly string[];
  /** What it starts a process for: its own, if it serves stdio, and otherwise the server's. */
  processPer: 'bridge' | 'session' | 'request';
  /** Of the variables that configure it, which it must not inherit. */
  envPrefix: string;
  /** `upstream` is the server's URL, or the words of its command. `{port}` becomes the port to listen on. */
  buildArgs(route: BridgeRoute, upstream: string[]): string[];
}

export const BRIDGES: Bridge[] = [supergateway, supergatewayStateless, mcpProxy, mcpRemote];
export const BRIDGE_NAMES = BRIDGES.map(({ name }) => name);

export function toPackageSet({ packageName, version }: Bridge) {
  return { name: packageName, packages: { [packageName]: version } };
}
