import type * as Stdio from '@modelcontextprotocol/sdk/server/stdio.js';
import { importPackage } from '../packages.ts';
import { createServer } from './server.ts';

const { StdioServerTransport } = await importPackage<typeof Stdio>(
  '@modelcontextprotocol/sdk/server/stdio.js',
);

export async function start(): Promise<undefined> {
  await createServer().connect(new StdioServerTransport());
}
