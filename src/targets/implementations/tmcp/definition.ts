import { NODE_CAPABILITIES, toNodeCommand } from '../common/definitions.ts';
import type { Implementation } from '../definitions.ts';

/** Shares no code with the official SDK. It always answers with an event stream, and does not know 2025-11-25. */
export const tmcp: Implementation = {
  name: 'tmcp',
  command: toNodeCommand('tmcp'),
  packages: {
    tmcp: '1.20.1',
    '@tmcp/adapter-zod': '0.1.7',
    '@tmcp/transport-http': '0.9.1',
    '@tmcp/transport-sse': '0.6.0',
    '@tmcp/transport-stdio': '0.5.0',
    '@remix-run/node-fetch-server': '1.2.0',
    zod: '4.7.4',
  },
  transports: ['stdio', 'http-stream', 'sse'],
  revisions: ['2024-11-05', '2025-03-26', '2025-06-18', '2026-07-28'],
  variants: {},
  capabilities: { ...NODE_CAPABILITIES, sdk: true },
};
