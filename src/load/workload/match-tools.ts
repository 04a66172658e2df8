import { findHeaderParameters } from '../../client/request.ts';
import { InputError } from '../../common/errors.ts';
import { type JsonObject, toObject } from '../../common/json.ts';
import { formatSuggestion } from '../../common/text.ts';
import { applyCsvTypes } from './csv-types.ts';
import { createListWorkload, createToolCall, type Workload, type WorkloadCall } from './schema.ts';
import { UNIQUE_LENGTH } from './template.ts';

const STRING_CONSTRAINTS = ['enum', 'const', 'pattern', 'format', 'maxLength'];
const ECHO_BYTES = 64;
/** The default text argument of an `echo` tool. */
export const ECHO_TEXT = `{{unique}}{{text:${ECHO_BYTES - UNIQUE_LENGTH}}}`;

export const REFERENCE_WORKLOAD: Workload = { calls: [createToolCall('echo', { text: ECHO_TEXT })] };

/** Lists the first of tools, resources and prompts that `capabilities` declares. */
export function createDefaultWorkload(capabilities: JsonObject): Workload {
  const kind = (['tools', 'resources', 'prompts'] as const).find((name) => name in capabilities);
  return createListWorkload(kind ?? 'tools');
}

/** Completes `call` from its entry in `tools`. Throws an `InputError` if the tool is absent or must not be called. */
export function resolveToolCall(
  call: WorkloadCall,
  tools: JsonObject[],
  invalidTools: JsonObject[],
  { isStep = false } = {},
): WorkloadCall {
  if (call.method !== 'tools/call') return { ...call, resend: call.resend ?? true };
  const name = String(call.params[0]?.name);
  const tool = tools.find((listed) => listed.name === name);
  if (invalidTools.some((listed) => listed.name === name)) {
    throw new InputError(
      `The tool "${name}" has an invalid x-mcp-header annotation, so no HTTP client may call it.`,
    );
  }
  if (!tool) {
    const names = tools.map((listed) => String(listed.name));
    throw new InputError(`There is no tool "${name}". ${formatSuggestion(name, names)}`);
  }
  const { readOnlyHint, idempotentHint, destructiveHint } = toObject(tool.annotations);
  if (destructiveHint === true && !call.allowDestructive) {
    throw new InputError(
      `The tool "${name}" is annotated with destructiveHint: true, so it was not called. A run calls it thousands of times: point the server at disposable data, and give --allow-destructive.`,
    );
  }
  const inputSchema = toObject(tool.inputSchema);
  const rows = applyCsvTypes(call, inputSchema);
  return {
    ...call,
    ...(toObject(tool.execution).taskSupport === 'required' && { task: call.task ?? {} }),
    // A later step may depend on the exact text.
    params: name === 'echo' && !isStep ? rows.map((params) => addUniqueEchoText(params, inputSchema)) : rows,
    ...(call.csv && { csv: undefined }),
    resend: call.resend ?? (readOnlyHint === true || idempotentHint === true),
    inputSchema: findHeaderParameters(inputSchema)?.length ? inputSchema : undefined,
  };
}

/**
 * Makes the only string argument of an `echo` tool unique, which detects a response sent to the wrong client.
 * No other tool's arguments are changed: a unique path or key could make a server store something for every call.
 */
function addUniqueEchoText(params: JsonObject, { properties, required }: JsonObject): JsonObject {
  const strings = Object.entries(toObject(properties)).filter(([, item]) => toObject(item).type === 'string');
  const [key, schema] = strings[0] ?? [];
  const inputArguments = toObject(params.arguments);
  const isConstrained = STRING_CONSTRAINTS.some((keyword) => keyword in toObject(schema));
  if (key === undefined || strings.length > 1 || isConstrained) return params;
  const text = inputArguments[key];
  const isMissing =
    Object.keys(inputArguments).length === 0 && Array.isArray(required) && required.includes(key);
  if (isMissing) return { ...params, arguments: { [key]: ECHO_TEXT } };
  if (typeof text !== 'string' || text.includes('{{unique}}')) return params;
  return { ...params, arguments: { ...inputArguments, [key]: `${text}{{unique}}` } };
}
