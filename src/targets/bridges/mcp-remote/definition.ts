import type { Bridge } from '../definitions.ts';

export const mcpRemote: Bridge = {
  name: 'mcp-remote',
  packageName: 'mcp-remote',
  version: '0.18.3',
  serves: 'stdio',
  httpTransports: ['http-stream', 'sse'],
  revisions: ['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25'],
  processPer: 'session',
  envPrefix: 'MCP_REMOTE_',
  // Without OAuth it listens on no port and opens no browser. By default it logs every message.
  buildArgs: ({ httpTransport }, upstream) => [
    ...upstream,
    ...['--transport', httpTransport === 'sse' ? 'sse-only' : 'http-only'],
    ...['--no-oauth', '--silent'],
  ],
};
