import type { JsonObject } from '../common/json.ts';
import { MAX_CONTINUATIONS } from './callbacks.ts';
import { MODERN_REVISION } from './endpoint.ts';
import { CallFailure, truncateText } from './failure.ts';
import { getResultText } from './message.ts';
import type { TransportListener } from './transport.ts';

/** By method, the key of the array that its result must contain. */
const LIST_KEYS = {
  'tools/call': 'content',
  'resources/read': 'contents',
  'prompts/get': 'messages',
  'tools/list': 'tools',
  'resources/list': 'resources',
  'resources/templates/list': 'resourceTemplates',
  'prompts/list': 'prompts',
};
export const RESULT_LISTS: Record<string, string | undefined> = LIST_KEYS;
export const WORKLOAD_METHODS = Object.keys(LIST_KEYS) as (keyof typeof LIST_KEYS)[];

/** Keys that show a `tools/call` result without `content` to be an error, or the result of another method. */
const FOREIGN_KEYS = [
  ...Object.values(RESULT_LISTS),
  ...['error', 'task', 'inputRequests', 'requestState', 'protocolVersion', 'supportedVersions'],
];

/** `result` has the `inputRequests`. */
export function createInputFailure(result: JsonObject): CallFailure {
  const message = `the server requested input that has no configured answer, or over ${MAX_CONTINUATIONS} times in one call`;
  return new CallFailure('input-required', message, { data: result });
}

/** Detects a failed call in a successful JSON-RPC response. */
export function findResultFailure(
  method: string,
  result: JsonObject,
  listener?: TransportListener,
): CallFailure | undefined {
  const { resultType, isError, structuredContent } = result;
  if (resultType === 'input_required') return createInputFailure(result);
  if (resultType !== undefined && resultType !== 'complete') {
    const description = `unknown resultType ${truncateText(String(resultType))}`;
    if (!listener || listener.protocol === MODERN_REVISION) return new CallFailure('malformed', description);
    listener.onDeviation?.('unknown-result-type', `The result of ${method} has the ${description}.`);
  }
  if (isError && isError !== 'false' && method !== 'initialize' && method !== 'server/discover') {
    return new CallFailure('tool-error', truncateText(getResultText(result)));
  }
  const list = RESULT_LISTS[method];
  if (list === undefined || Array.isArray(result[list])) return undefined;
  // The official client reads an absent `content` as empty, which is what a serializer that omits empty lists means.
  const isEmptyToolResult =
    method === 'tools/call' && !Object.keys(result).some((key) => FOREIGN_KEYS.includes(key));
  if (structuredContent === undefined && !isEmptyToolResult) {
    const text = truncateText(JSON.stringify(result));
    return new CallFailure('malformed', `the result of ${method} has no "${list}" list: ${text}`);
  }
  listener?.onDeviation?.('missing-content', `The result of ${method} has no "${list}" list.`);
  return undefined;
}
