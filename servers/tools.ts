import { appendFileSync, openSync, readFileSync, writeSync } from 'node:fs';
import { setImmediate, setTimeout } from 'node:timers/promises';

export const SERVER_INFO = { name: 'mcp-transport-bench-reference', version: '1.0.0' };

export type ToolParameter = { description?: string } & (
  | { type: 'string'; enum?: string[] }
  | { type: 'integer'; minimum: number; maximum: number }
);
export type ToolResult = { content: { type: 'text'; text: string }[]; isError?: true };
export type ToolProgress = { progress: number; total: number; message: string };

export interface ToolContext {
  signal?: AbortSignal;
  /** Absent when the caller sent no progress token. */
  reportProgress?: (progress: ToolProgress) => unknown;
}

export interface Tool {
  name: string;
  description: string;
  inputSchema: {
    $schema: string;
    type: 'object';
    properties: Record<string, ToolParameter>;
    required?: string[];
  };
  /** The arguments have been checked against `inputSchema`. */
  run(args: object, context: ToolContext): ToolResult | Promise<ToolResult>;
}

export const ANNOTATIONS = { readOnlyHint: true, idempotentHint: true, openWorldHint: false };

const HOUR_MS = 3_600_000;
const text = { type: 'string' } as const;
const createIntegerParameter = (maximum: number) => ({ type: 'integer', minimum: 0, maximum }) as const;
const toTextResult = (text: string): ToolResult => ({ content: [{ type: 'text', text }] });

function createInputSchema(
  required: Record<string, ToolParameter>,
  optional?: Record<string, ToolParameter>,
): Tool['inputSchema'] {
  const names = Object.keys(required);
  return {
    $schema: 'https://json-schema.org/draft/2020-12/schema',
    type: 'object',
    properties: { ...required, ...optional },
    ...(names.length > 0 && { required: names }),
  };
}

/** Timers cannot wait less than a millisecond, so an `ms` of 0 waits for one iteration of the event loop. */
function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return ms > 0 ? setTimeout(ms, undefined, { signal }) : setImmediate(undefined, { signal });
}

/** Plain data and functions, so that the servers with no SDK load no schema library either. */
export const TOOLS: Tool[] = [
  {
    name: 'echo',
    description: 'Returns the text it is given.',
    inputSchema: createInputSchema({ text }),
    run: ({ text }: { text: string }) => toTextResult(text),
  },
  {
    name: 'bytes',
    description: 'Returns a text of `size` bytes. Any `padding` is ignored; it makes the request large.',
    inputSchema: createInputSchema({ size: createIntegerParameter(2 ** 27) }, { padding: text }),
    run: ({ size }: { size: number }) => toTextResult('x'.repeat(size)),
  },
  {
    name: 'wait',
    description: 'Answers after `ms` milliseconds, using no CPU meanwhile.',
    inputSchema: createInputSchema({ ms: createIntegerParameter(HOUR_MS) }, { text }),
    async run({ ms, text = 'done' }: { ms: number; text?: string }, { signal }) {
      await sleep(ms, signal);
      return toTextResult(text);
    },
  },
  {
    name: 'cpu',
    description: 'Blocks the server for `iterations` steps of a random number generator.',
    inputSchema: createInputSchema({ iterations: createIntegerParameter(1e10) }),
    run({ iterations }: { iterations: number }) {
      let state = 1;
      for (let step = 0; step < iterations; step++) state = (Math.imul(state, 1664525) + 1013904223) | 0;
      return toTextResult(String(state));
    },
  },
  {
    name: 'progress',
    description:
      "Sends `steps` progress events, pausing `intervalMs` before each. An event's message is the server's monotonic clock in nanoseconds.",
    inputSchema: createInputSchema(
      { steps: createIntegerParameter(1e6), intervalMs: createIntegerParameter(HOUR_MS) },
      { text },
    ),
    async run(args: { steps: number; intervalMs: number; text?: string }, { signal, reportProgress }) {
      for (let progress = 1; progress <= args.steps; progress++) {
        await sleep(args.intervalMs, signal);
        await reportProgress?.({ progress, total: args.steps, message: String(process.hrtime.bigint()) });
      }
      return toTextResult(args.text ?? 'done');
    },
  },
  {
    name: 'fail',
    description: 'Always reports a tool error.',
    inputSchema: createInputSchema({}),
    run: () => ({ ...toTextResult('This tool always fails.'), isError: true }),
  },
];

/** Adds the tools of a JSON array of `{name, description, inputSchema}`. Each returns `done`. */
export function loadExtraTools(path: string): void {
  const definitions: Omit<Tool, 'run'>[] = JSON.parse(readFileSync(path, 'utf8'));
  for (const { inputSchema, ...definition } of definitions) {
    const run = () => toTextResult('done');
    TOOLS.push({ ...definition, inputSchema: { ...createInputSchema({}), ...inputSchema }, run });
  }
}

/** Makes each tool append `started` to `path` before it runs, and `finished` unless it is aborted. */
export function openCompletionLog(path: string): void {
  for (const tool of TOOLS) {
    const { run } = tool;
    tool.run = async (args, context) => {
      appendFileSync(path, 'started\n');
      const result = await run(args, context);
      appendFileSync(path, 'finished\n');
      return result;
    };
  }
}

let executionLogDescriptor: number | undefined;

/** The write is synchronous, so it survives SIGKILL. */
export function logExecution(line: unknown): void {
  if (executionLogDescriptor !== undefined) writeSync(executionLogDescriptor, `${line}\n`);
}

/** Makes each tool append its `text` argument to `path` before it runs. */
export function openExecutionLog(path: string): void {
  executionLogDescriptor = openSync(path, 'a');
  for (const tool of TOOLS) {
    const { run } = tool;
    tool.run = (args, context) => {
      logExecution('text' in args ? args.text : '');
      return run(args, context);
    };
  }
}
