import { ALL_REVISIONS, NODE_CAPABILITIES, toNodeCommand } from '../common/definitions.ts';
import type { Implementation } from '../definitions.ts';

/** Node's standard library with no SDK, which shows the cost of the transport alone. */
export const bare: Implementation = {
  name: 'bare',
  command: toNodeCommand('bare'),
  transports: ['stdio', 'http-json', 'http-stream', 'sse', 'stdio-h2'],
  revisions: ALL_REVISIONS,
  variants: {},
  capabilities: { ...NODE_CAPABILITIES, http2: true },
};
