import {
  LEGACY_REVISIONS,
  NODE_CAPABILITIES,
  SESSIONLESS,
  STANDARD_TRANSPORTS,
  toNodeCommand,
} from '../common/definitions.ts';
import type { Implementation } from '../definitions.ts';

export const typescriptSdkV1: Implementation = {
  name: 'typescript-sdk-v1',
  command: toNodeCommand('sdk-v1'),
  packages: { '@modelcontextprotocol/sdk': '1.32.3', express: '5.3.0', zod: '4.7.4' },
  transports: STANDARD_TRANSPORTS,
  revisions: LEGACY_REVISIONS,
  variants: { sessionless: SESSIONLESS },
  capabilities: { ...NODE_CAPABILITIES, sdk: true },
};
