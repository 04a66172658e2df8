import type * as Adapter from '@tmcp/adapter-zod';
import type * as Tmcp from 'tmcp';
import type * as Zod from 'zod';
import { COLLECT_GARBAGE, collectGarbage } from '../contract.ts';
import { importPackage } from '../packages.ts';
import { ANNOTATIONS, SERVER_INFO, TOOLS, type ToolProgress } from '../tools.ts';
import { buildZodSchema } from '../zod-schema.ts';

const { McpServer } = await importPackage<typeof Tmcp>('tmcp');
const { ZodJsonSchemaAdapter } = await importPackage<typeof Adapter>('@tmcp/adapter-zod');
const { z } = await importPackage<typeof Zod>('zod');

/** One server for all sessions, which is how tmcp is meant to be used. */
export const server = new McpServer(SERVER_INFO, {
  adapter: new ZodJsonSchemaAdapter(),
  capabilities: { tools: { listChanged: true } },
});

const reportProgress = ({ progress, total, message }: ToolProgress) =>
  server.progress(progress, total, message);

for (const tool of TOOLS) {
  const { name, description } = tool;
  server.tool({ name, description, annotations: ANNOTATIONS, schema: buildZodSchema(z, tool) }, (args) =>
    tool.run(args, { signal: server.ctx.signal, reportProgress }),
  );
}

// tmcp has no way to register a method of one's own.
const hasMethod = server.hasMethod.bind(server);
server.hasMethod = (method) => method === COLLECT_GARBAGE || hasMethod(method);
const receive = server.receive.bind(server);
server.receive = (message, context) => {
  const { id = null, method } = message as { id?: string | number; method?: string };
  if (method !== COLLECT_GARBAGE) return receive(message, context);
  return collectGarbage().then((heap) => ({
    jsonrpc: '2.0',
    id,
    result: { ...heap, resultType: 'complete' },
  }));
};
