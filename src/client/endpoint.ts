import type { Command } from '../process/group.ts';
import { type CommandTransportType, getTransport, type UrlTransportType } from './transports/definitions.ts';

export const LEGACY_REVISIONS = ['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25'] as const;
export const LATEST_LEGACY_REVISION = '2025-11-25';
export const MODERN_REVISION = '2026-07-28';
export const REVISIONS = [...LEGACY_REVISIONS, MODERN_REVISION] as const;
export type Revision = (typeof REVISIONS)[number];

export interface StdioEndpoint extends Command {
  transportType: CommandTransportType;
  protocol: Revision | 'auto';
}

/** For the client credentials grant. */
export type OAuthCredentials = {
  clientId: string;
  /** Without it, the server's metadata must name a token endpoint on the server's own origin. */
  tokenUrl?: string;
  scope?: string;
} & (
  | { clientSecret: string }
  /** PEM text, for `private_key_jwt`. */
  | { privateKey: string }
);

export interface HttpEndpoint {
  /** `http` is Streamable HTTP, `sse` the legacy transport, and `auto` requests detection. */
  transportType: UrlTransportType | 'auto';
  protocol: Revision | 'auto';
  url: string;
  headers: Record<string, string>;
  /** PEM text. */
  tls?: { ca?: string; cert?: string; key?: string };
  http2?: boolean;
  oauth?: OAuthCredentials;
  /**
   * Requests to this origin follow HTTP_PROXY, HTTPS_PROXY and NO_PROXY. A copy of the endpoint whose
   * `url` points at the run's own fault proxy therefore connects directly.
   */
  proxiedOrigin?: string;
  /** Sockets connect to this port of 127.0.0.1, where the network emulator relays them to `url`. */
  linkPort?: number;
  /** Each client has a separate cookie jar, and sends its cookies. */
  cookies?: boolean;
  acceptGzip?: boolean;
}

/** Plain data: everything a client needs in order to reach a server. It may hold secrets. */
export type Endpoint = StdioEndpoint | HttpEndpoint;

/** Narrows `endpoint` to one with a command if true, and to one with a URL if false. */
export function hasCommand(endpoint: Endpoint): endpoint is StdioEndpoint {
  return getTransport(endpoint).processPerSession;
}
