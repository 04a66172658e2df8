// Tools with state, requests to the client, tasks and a resource to subscribe to. They are loaded only on request,
// since a server that is created for each request would pay for registering them on every call.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type CallToolResult,
  type InputRequest,
  inputRequired,
  McpServer,
  type McpServerOptions,
  type ServerContext,
} from '@modelcontextprotocol/server';
import { InMemoryTaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { z } from 'zod';
import { logExecution, SERVER_INFO } from '../tools.ts';

const COUNTER_URI = 'bench://counter';
const TASK_OPTIONS = { defaultTtlMs: 60_000, defaultPollIntervalMs: 10 };
const CONFIRMATION_REQUEST = inputRequired.elicit({
  message: 'Proceed?',
  requestedSchema: { type: 'object', properties: { confirmed: { type: 'boolean' } } },
});

/** Each sends `notifications/resources/updated`: to one legacy session, or to all modern subscriptions. */
export const updateListeners = new Set<(uri: string) => void>();
const notes = new Map<string, string>();
const taskStore = new InMemoryTaskStore();
let counter = 0;

const toTextResult = (text: string): CallToolResult => ({ content: [{ type: 'text', text }] });
const toJsonResult = (value: Record<string, unknown>) => ({
  ...toTextResult(JSON.stringify(value)),
  structuredContent: value,
});
const createMissingNoteResult = (id: string) => ({
  ...toTextResult(`There is no note ${id}.`),
  isError: true,
});

/** What the tools of one server can use. */
interface ServerFeatures {
  tasks?: TasksExtension;
  /** Sends a request on the GET stream. Set where a JSON response cannot carry one. */
  sendUnrelatedRequest?(request: InputRequest): Promise<unknown>;
}

/** The handler runs again with the answer. Before 2026-07-28 the SDK turns the result into a request to the client. */
async function askClient({ mcpReq, sendUnrelatedRequest }: ToolContext, request: InputRequest, text: string) {
  const answer = mcpReq.inputResponses?.answer ?? (await sendUnrelatedRequest?.(request));
  return answer ? toJsonResult({ text, answer }) : inputRequired({ inputRequests: { answer: request } });
}

type ToolContext = ServerContext & ServerFeatures;
type Arguments = { id: string; text: string; ms: number };
type Handler = (args: Arguments, context: ToolContext) => unknown;

const idSchema = z.object({ id: z.string() });
const textSchema = z.object({ text: z.string().default('done') });

const TOOLS: Record<string, [description: string, inputSchema: z.ZodObject, handler: Handler]> = {
  create_note: [
    'Stores a text, and returns its id.',
    textSchema,
    ({ text }) => {
      const id = randomUUID();
      notes.set(id, text);
      return toJsonResult({ id });
    },
  ],
  read_note: [
    'Returns the text of a note.',
    idSchema,
    ({ id }) => (notes.has(id) ? toJsonResult({ text: notes.get(id) }) : createMissingNoteResult(id)),
  ],
  delete_note: [
    'Deletes a note.',
    idSchema,
    ({ id }) => (notes.delete(id) ? toTextResult('deleted') : createMissingNoteResult(id)),
  ],
  confirm: [
    'Asks the user for confirmation, and returns the answer.',
    textSchema,
    ({ text }, context) => askClient(context, CONFIRMATION_REQUEST, text),
  ],
  summarize: [
    "Asks the client's model for a summary, and returns the answer.",
    textSchema,
    ({ text }, context) => {
      const messages = [{ role: 'user', content: { type: 'text', text } } as const];
      return askClient(context, inputRequired.createMessage({ messages, maxTokens: 100 }), text);
    },
  ],
  list_roots: [
    'Asks the client for its roots, and returns the answer.',
    textSchema,
    ({ text }, context) => askClient(context, inputRequired.listRoots(), text),
  ],
  run_task: [
    'Starts a task that completes after `ms` milliseconds. It needs revision 2026-07-28.',
    textSchema.extend({ ms: z.int().min(0).max(3_600_000) }),
    async ({ ms, text }, context) => {
      const { tasks } = context;
      if (!tasks)
        return { ...toTextResult('This SDK has tasks only in revision 2026-07-28.'), isError: true };
      const task = await tasks.create(context);
      const handle = taskStore.handle(task.taskId);
      sleep(ms, undefined, { signal: handle.signal, ref: false })
        .then(() => handle.complete(toTextResult(text)))
        .catch(() => logExecution('cancelled'));
      return task;
    },
  ],
  increment: [
    `Increments ${COUNTER_URI}, and notifies its subscribers.`,
    z.object({}),
    () => {
      counter++;
      for (const listener of updateListeners) listener(COUNTER_URI);
      return toTextResult('incremented');
    },
  ],
};

function acceptSubscriptions({ server }: McpServer): void {
  const listener = (uri: string) => void server.sendResourceUpdated({ uri }).catch(() => {});
  server.onclose = () => updateListeners.delete(listener);
  server.setRequestHandler('resources/subscribe', ({ params }) => {
    if (params.uri === COUNTER_URI) updateListeners.add(listener);
    return {};
  });
}

export function createAgentServer(
  options: McpServerOptions,
  isModern: boolean,
  respondsWithJson: boolean,
): McpServer {
  const tasks = isModern ? new TasksExtension(taskStore, TASK_OPTIONS) : undefined;
  const capabilities = { resources: { subscribe: true } };
  const server = new McpServer(SERVER_INFO, { ...options, capabilities, extensions: tasks && [tasks] });
  const features: ServerFeatures = { tasks };
  if (respondsWithJson) features.sendUnrelatedRequest = (request) => server.server.request(request);
  for (const [name, [description, inputSchema, handler]] of Object.entries(TOOLS)) {
    server.registerTool(name, { description, inputSchema }, (args, context) => {
      if (!context.mcpReq.inputResponses) logExecution(name);
      return handler(args as Arguments, { ...context, ...features }) as CallToolResult;
    });
  }
  server.registerResource('counter', COUNTER_URI, {}, () => ({
    contents: [{ uri: COUNTER_URI, text: `${counter}` }],
  }));
  if (!isModern) acceptSubscriptions(server);
  return server;
}
