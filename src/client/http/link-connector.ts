import { checkServerIdentity } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import type * as undici from 'undici';
import type { HttpEndpoint } from '../endpoint.ts';
import { buildConnector } from './undici.ts';

const LINK_ADDRESS = '127.0.0.1';

/** With `linkPort`, only the socket's address changes: Host, SNI and the certificate's identity stay those of `url`. */
export function buildEndpointConnector(
  { url, linkPort }: HttpEndpoint,
  options: undici.buildConnector.BuildOptions,
): undici.buildConnector.connector {
  if (!linkPort) return buildConnector(options);
  const urlHostname = urlToHttpOptions(new URL(url)).hostname ?? '';
  const connect = buildConnector({
    ...options,
    // An IP address is not sent as SNI, so Node would check the address of the socket.
    checkServerIdentity: (name, certificate) =>
      checkServerIdentity(name === LINK_ADDRESS ? urlHostname : name, certificate),
  });
  return (target, callback) =>
    connect({ ...target, hostname: LINK_ADDRESS, port: String(linkPort) }, callback);
}
