import { resolve } from 'node:path';
import { getErrorMessage, InputError } from '../common/errors.ts';
import { containsUnsafeInteger } from '../common/json.ts';
import type { WorkloadCall } from '../load/workload/schema.ts';
import { validatePlaceholders } from '../load/workload/template.ts';
import { readArgumentsFile } from './arguments-file.ts';
import type { CallSpec } from './schema.ts';

/** `directory` is the base of a relative `argsFile`. */
export async function buildCall(spec: CallSpec, directory: string): Promise<WorkloadCall> {
  const {
    tool,
    resource,
    prompt,
    list,
    args,
    argsFile,
    label,
    weight = 1,
    task,
    pollInterval,
    ...callOptions
  } = spec;
  if ([tool, resource, prompt, list].filter(Boolean).length !== 1) {
    throw new InputError(`set exactly one of tool, resource, prompt and list.`);
  }
  const isTask = task ?? pollInterval !== undefined;
  if (isTask && !tool) throw new InputError('only a tool can run as a task. Name one with --tool.');
  const name = tool ?? prompt;
  if (!name && (args || argsFile)) throw new InputError(`only a tool or a prompt takes arguments.`);

  let request: Pick<WorkloadCall, 'label' | 'method' | 'params' | 'csv'>;
  if (name) {
    const { rows, csv } = argsFile
      ? await readArgumentsFile(resolve(directory, argsFile))
      : { rows: [{}], csv: undefined };
    const params = rows.map((row) => ({ name, arguments: { ...args, ...row } }));
    request = {
      label: name,
      method: tool ? 'tools/call' : 'prompts/get',
      params,
      ...(tool && csv && { csv }),
    };
  } else if (resource) {
    request = { label: 'resources/read', method: 'resources/read', params: [{ uri: resource }] };
  } else {
    const method = `${list ?? 'tools'}/list` as const;
    request = { label: method, method, params: [{}] };
  }

  try {
    validatePlaceholders(request.params);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    throw new InputError('its {{text:…}} placeholders add up to too long a string. Shorten them.');
  }
  if (containsUnsafeInteger(request.params)) {
    throw new InputError(`a numeric argument is too large to be sent exactly. Put quotes around it.`);
  }
  const hasUniqueValue = (params: unknown) => JSON.stringify(params).includes('{{unique}}');
  if (callOptions.echoes && !request.params.every(hasUniqueValue)) {
    throw new InputError(`echoes needs "{{unique}}" in an argument, for the result to repeat.`);
  }
  try {
    new RegExp(callOptions.expect?.matches ?? '');
  } catch (error) {
    throw new InputError(`expect.matches: ${getErrorMessage(error)}.`);
  }
  return {
    ...request,
    label: label ?? request.label,
    weight,
    ...callOptions,
    ...(isTask && { task: { pollIntervalMs: pollInterval } }),
  };
}
