import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type * as Sdk from '@modelcontextprotocol/client';
import type * as StdioSdk from '@modelcontextprotocol/client/stdio';
import { MODERN_REVISION } from '../../../client/endpoint.ts';
import type { JsonObject } from '../../../common/json.ts';
import type { ClientConfig, ClientSession } from './messages.ts';

const METHOD_NAMES = {
  'tools/call': 'callTool',
  'tools/list': 'listTools',
  'resources/read': 'readResource',
  'resources/list': 'listResources',
  'resources/templates/list': 'listResourceTemplates',
  'prompts/get': 'getPrompt',
  'prompts/list': 'listPrompts',
} as const;

/** Returns a function that opens a session of the official client, with its default settings. */
export async function loadTypescriptSdk({ endpoint, timeoutMs }: ClientConfig, packageDirectory: string) {
  const { default: importPackage } = await import(pathToFileURL(join(packageDirectory, 'import.mjs')).href);
  const sdk: typeof Sdk = await importPackage('@modelcontextprotocol/client');
  const { StdioClientTransport }: typeof StdioSdk = await importPackage('@modelcontextprotocol/client/stdio');

  function createTransport(): Sdk.Transport {
    if (!('url' in endpoint)) return new StdioClientTransport(endpoint);
    const Transport =
      endpoint.transportType === 'sse' ? sdk.SSEClientTransport : sdk.StreamableHTTPClientTransport;
    return new Transport(new URL(endpoint.url), { requestInit: { headers: endpoint.headers } });
  }

  return async (): Promise<ClientSession> => {
    const isModern = endpoint.protocol === MODERN_REVISION;
    const options = isModern ? { versionNegotiation: { mode: { pin: MODERN_REVISION } } } : {};
    const client = new sdk.Client({ name: 'mcp-transport-bench', version: '1' }, options);
    const transport = createTransport();
    await client.connect(transport);
    // A response from the client's cache would measure no request.
    const requestOptions = { timeout: timeoutMs, cacheMode: 'refresh' } as const;
    return {
      protocol: client.getNegotiatedProtocolVersion(),
      send: ({ method, params }) =>
        client[METHOD_NAMES[method as keyof typeof METHOD_NAMES]](
          params as never,
          requestOptions,
        ) as Promise<JsonObject>,
      async close() {
        // A server may refuse the DELETE.
        if (transport instanceof sdk.StreamableHTTPClientTransport)
          await transport.terminateSession().catch(() => {});
        await client.close();
      },
    };
  };
}
