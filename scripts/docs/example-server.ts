// The `server.js` of the documented examples, on the official SDK. It serves stdio, or HTTP with `--port N`.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const REPORT_STEPS = { count: 3, intervalMs: 80 };
const notes = new Map<string, string>();

const toResult = (value: unknown) => ({ content: [{ type: 'text' as const, text: JSON.stringify(value) }] });
const defineTool = <Shape extends z.ZodRawShape>(shape: Shape, readOnlyHint = true) => ({
  inputSchema: z.object(shape),
  annotations: { readOnlyHint },
});
const SEARCH = defineTool({ query: z.string().default(''), page: z.number().default(1) });
const READ_BY_ID = defineTool({ id: z.string() });
const CREATE_NOTE = defineTool({ text: z.string() }, false);
const DELETE_NOTE = defineTool({ id: z.string() }, false);

function createMcpServer(): McpServer {
  const server = new McpServer({ name: 'example', version: '1.0.0' });
  server.registerTool('search', SEARCH, ({ query }) => toResult({ results: [query] }));
  server.registerTool('get_order', READ_BY_ID, toResult);
  server.registerTool('create_note', CREATE_NOTE, ({ text }) => {
    const id = randomUUID();
    notes.set(id, text);
    return toResult({ id });
  });
  server.registerTool('read_note', READ_BY_ID, ({ id }) => ({
    ...toResult({ text: notes.get(id) }),
    isError: !notes.has(id),
  }));
  server.registerTool('delete_note', DELETE_NOTE, ({ id }) => toResult({ isDeleted: notes.delete(id) }));
  server.registerTool('build_report', { description: 'Reports progress.' }, async ({ mcpReq }) => {
    const progressToken = mcpReq._meta?.progressToken;
    for (let progress = 1; progress <= REPORT_STEPS.count; progress++) {
      await sleep(REPORT_STEPS.intervalMs);
      if (progressToken !== undefined)
        await mcpReq.notify({ method: 'notifications/progress', params: { progressToken, progress } });
    }
    return toResult({ pageCount: 1 });
  });
  server.registerResource('today', 'notes://today', {}, ({ href }) => ({
    contents: [{ uri: href, text: 'No notes.' }],
  }));
  server.registerPrompt('summarize', {}, () => ({
    messages: [{ role: 'user', content: { type: 'text', text: 'Summarize the notes.' } }],
  }));
  return server;
}

const { port } = parseArgs({ options: { port: { type: 'string' }, stdio: { type: 'boolean' } } }).values;
if (port === undefined) serveStdio(createMcpServer);
else {
  const { toNodeHandler } = await import('@modelcontextprotocol/node');
  createServer(toNodeHandler(createMcpHandler(createMcpServer))).listen(Number(port), '127.0.0.1');
}
