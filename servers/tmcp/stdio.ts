import type * as Stdio from '@tmcp/transport-stdio';
import { importPackage } from '../packages.ts';
import { server } from './server.ts';

const { StdioTransport } = await importPackage<typeof Stdio>('@tmcp/transport-stdio');

export async function start(): Promise<undefined> {
  new StdioTransport(server).listen();
}
