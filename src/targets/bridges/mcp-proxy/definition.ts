import type { Bridge } from '../definitions.ts';

/** The npm package. A Python project has the same name. */
export const mcpProxy: Bridge = {
  name: 'mcp-proxy',
  packageName: 'mcp-proxy',
  version: '6.11.8',
  serves: 'http',
  httpTransports: ['http-stream', 'sse'],
  revisions: ['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25'],
  processPer: 'bridge',
  // MCP_PROXY_TUNNEL would publish the server on the internet.
  envPrefix: 'MCP_PROXY_',
  buildArgs: (_, upstream) => ['--host', '127.0.0.1', '--port', '{port}', '--', ...upstream],
};
