import {
  ALL_REVISIONS,
  LEGACY_REVISIONS,
  NODE_CAPABILITIES,
  SESSIONLESS,
  toNodeCommand,
} from '../common/definitions.ts';
import type { Implementation } from '../definitions.ts';

export const typescriptSdk: Implementation = {
  name: 'typescript-sdk',
  command: toNodeCommand('sdk'),
  dependencies: [
    '@modelcontextprotocol/server',
    '@modelcontextprotocol/node',
    '@modelcontextprotocol/server-legacy',
  ],
  transports: ['stdio', 'http-json', 'http-stream', 'sse', 'stdio-h2'],
  revisions: ALL_REVISIONS,
  variants: {
    sessionless: SESSIONLESS,
    resumable: { transports: ['http-stream'], revisions: LEGACY_REVISIONS },
    'parsed-body': { transports: ['http-json', 'http-stream', 'sse'], revisions: ALL_REVISIONS },
    'node-http2': { transports: ['stdio-h2'], revisions: ['2026-07-28'] },
  },
  capabilities: { ...NODE_CAPABILITIES, agentTools: true, http2: true, sdk: true },
};
