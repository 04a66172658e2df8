import { validateHeaderValue } from 'node:http';
import type { HttpEndpoint } from '../client/endpoint.ts';
import { createTokenSource, type TokenSource } from '../client/http/oauth/token-source.ts';
import type { ProxyExchange } from './exchange.ts';

export type TokenInjector = ReturnType<typeof createTokenInjector>;

/**
 * OAuth for one upstream, on behalf of clients that know only the proxy's URL and so cannot request a token for it.
 * Like a host, it renews a token before expiry and after a 401.
 */
export function createTokenInjector(endpoint: HttpEndpoint) {
  let creation: Promise<TokenSource> | undefined;
  let rejectedHeader: string | undefined;

  /** Rejects with a MeasureError if no token can be obtained. */
  function getTokenSource(): Promise<TokenSource> {
    creation ??= createTokenSource(endpoint).catch((error) => {
      creation = undefined;
      throw error;
    });
    return creation;
  }

  return {
    getTokenSource,
    async authorize({ request, response }: ProxyExchange): Promise<void> {
      const source = await getTokenSource();
      if (source.getHeader() === rejectedHeader) await source.pendingRenewal;
      const header = source.getHeader();
      validateHeaderValue('authorization', header);
      request.headers.authorization = header;
      response.once('close', () => {
        if (response.statusCode !== 401 || header !== source.getHeader()) return;
        rejectedHeader = header;
        source.onUnauthorized();
      });
    },
    /** Stops renewal permanently. Requests in flight keep the last token. */
    stopRenewal: () => void creation?.then((source) => source.stop()).catch(() => {}),
  };
}
