// A tool that runs as a task of revision 2025-11-25, on the TypeScript SDK 1.x. It logs each request that it receives.
// Usage: node task-server.ts LOG
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { InMemoryTaskStore } from '@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

const capabilities = { tasks: { cancel: {}, requests: { tools: { call: {} } } } };
const server = new McpServer(
  { name: 'tasks', version: '1' },
  { capabilities, taskStore: new InMemoryTaskStore() },
);
server.experimental.tasks.registerToolTask(
  'run_task',
  { inputSchema: { ms: z.number(), text: z.string().default('done') } },
  {
    async createTask({ ms, text }, { taskStore, taskRequestedTtl }) {
      const task = await taskStore.createTask({ ttl: taskRequestedTtl, pollInterval: 20 });
      const isError = text === 'fail';
      const result = { content: [{ type: 'text', text }], isError };
      sleep(ms)
        .then(() => taskStore.storeTaskResult(task.taskId, isError ? 'failed' : 'completed', result))
        .catch(() => {});
      return { task };
    },
    getTask: (_, { taskId, taskStore }) => taskStore.getTask(taskId),
    getTaskResult: (_, { taskId, taskStore }) => taskStore.getTaskResult(taskId),
  },
);
const transport = new StdioServerTransport();
transport.onmessage = ({ method }) => appendFileSync(process.argv[2], `${method}\n`);
await server.connect(transport);
process.stdin.on('end', () => process.exit());
