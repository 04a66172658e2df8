import type * as Mcp from '@modelcontextprotocol/sdk/server/mcp.js';
import type { RequestHandlerExtra } from '@modelcontextprotocol/sdk/shared/protocol.js';
import type { ServerNotification, ServerRequest } from '@modelcontextprotocol/sdk/types.js';
import type * as Zod from 'zod';
import { COLLECT_GARBAGE, collectGarbage } from '../contract.ts';
import { importPackage } from '../packages.ts';
import { ANNOTATIONS, SERVER_INFO, TOOLS, type ToolContext } from '../tools.ts';
import { buildZodSchema } from '../zod-schema.ts';

type Extra = RequestHandlerExtra<ServerRequest, ServerNotification>;

const { McpServer } = await importPackage<typeof Mcp>('@modelcontextprotocol/sdk/server/mcp.js');
const { z } = await importPackage<typeof Zod>('zod');

function toToolContext({ signal, _meta, sendNotification }: Extra): ToolContext {
  const progressToken = _meta?.progressToken;
  if (progressToken === undefined) return { signal };
  return {
    signal,
    reportProgress: (progress) =>
      sendNotification({ method: 'notifications/progress', params: { progressToken, ...progress } }),
  };
}

// Built once, so that a server for each session or request costs only the SDK's part.
const registrations = TOOLS.map((tool) => ({
  name: tool.name,
  config: { description: tool.description, annotations: ANNOTATIONS, inputSchema: buildZodSchema(z, tool) },
  handler: (args: object, extra: Extra) => tool.run(args, toToolContext(extra)),
}));
const collectGarbageSchema = z.object({ method: z.literal(COLLECT_GARBAGE) });

export function createServer(): Mcp.McpServer {
  const server = new McpServer(SERVER_INFO);
  for (const { name, config, handler } of registrations) server.registerTool(name, config, handler);
  server.server.setRequestHandler(collectGarbageSchema, collectGarbage);
  return server;
}
