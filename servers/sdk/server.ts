import { McpServer, type ServerContext } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { COLLECT_GARBAGE, collectGarbage, listLegacyRevisions, MODERN_REVISION } from '../contract.ts';
import { ANNOTATIONS, SERVER_INFO, TOOLS, type ToolContext } from '../tools.ts';
import { buildZodSchema } from '../zod-schema.ts';

function toToolContext({ mcpReq }: ServerContext): ToolContext {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined) return { signal: mcpReq.signal };
  return {
    signal: mcpReq.signal,
    reportProgress: (progress) =>
      mcpReq.notify({ method: 'notifications/progress', params: { progressToken, ...progress } }),
  };
}

// Built once: some targets create a server for each request, and only the SDK's part of that cost should count.
const registrations = TOOLS.map((tool) => ({
  name: tool.name,
  config: { description: tool.description, annotations: ANNOTATIONS, inputSchema: buildZodSchema(z, tool) },
  handler: (args: object, context: ServerContext) => tool.run(args, toToolContext(context)),
}));
export const agentTools = process.env.MCP_BENCH_AGENT_TOOLS ? await import('./agent-tools.ts') : undefined;
const anyParams = { params: z.unknown() };

export function createServerFactory(protocol: string, respondsWithJson = false): () => McpServer {
  const options =
    protocol === MODERN_REVISION ? {} : { supportedProtocolVersions: listLegacyRevisions(protocol) };
  return () => {
    const server =
      agentTools?.createAgentServer(options, protocol === MODERN_REVISION, respondsWithJson) ??
      new McpServer(SERVER_INFO, options);
    for (const { name, config, handler } of registrations) server.registerTool(name, config, handler);
    server.server.setRequestHandler(COLLECT_GARBAGE, anyParams, collectGarbage);
    return server;
  };
}
