import { isDeepStrictEqual } from 'node:util';
import { CallFailure, truncateText } from '../../client/failure.ts';
import { getResultText } from '../../client/message.ts';
import { createRequest, type Request } from '../../client/request.ts';
import { isObject, type JsonObject } from '../../common/json.ts';
import { findErrorText } from './error-text.ts';
import type { WorkloadCall } from './schema.ts';
import { compileTemplate, type TemplateContext } from './template.ts';

export type ResultCheck = (result: JsonObject, unique: string) => CallFailure | undefined;
type Renderer = (context: TemplateContext) => Request;

export interface CompiledCall {
  /** `rowIndex` selects among the call's `params`, and wraps around. */
  renderRequest(rowIndex: number, context: TemplateContext): Request;
  check: ResultCheck;
}

export function compileCall(call: WorkloadCall): CompiledCall {
  const renderers: Renderer[] = [];
  return {
    renderRequest(rowIndex, context) {
      const row = rowIndex % call.params.length;
      renderers[row] ??= compileRequest(call, call.params[row]);
      return renderers[row](context);
    },
    check: compileCheck(call),
  };
}

function compileRequest(call: WorkloadCall, params: JsonObject = {}): Renderer {
  const { method, members, mirrorHeaders, progress, answerCount, task } = createRequest(
    call.method,
    params,
    call,
  );
  const renderMembers = compileTemplate(members);
  const headersVary = call.inputSchema !== undefined || `${params.name}${params.uri}`.includes('{{');
  if (headersVary) return (context) => createRequest(method, JSON.parse(`{${renderMembers(context)}}`), call);
  return (context) => ({
    method,
    members: renderMembers(context),
    mirrorHeaders,
    progress,
    answerCount,
    task,
  });
}

function compileCheck({ method, echoes, expect = {} }: WorkloadCall): ResultCheck {
  // A result that meets an expectation is accepted even if its text looks like an error.
  const hasExpectation = Object.values(expect).some((value) => value !== undefined);
  const rejectsErrorText = method === 'tools/call' && !hasExpectation;
  const pattern = expect.matches === undefined ? undefined : new RegExp(expect.matches);
  return (result, unique) => {
    const errorText = rejectsErrorText && findErrorText(result);
    if (errorText) return new CallFailure('error-text', truncateText(errorText));
    if (echoes && !containsUniqueValue(result, unique)) {
      const text = truncateText(getResultText(result));
      return new CallFailure('wrong-reply', `sent ${unique}, but the result contains: ${text}`);
    }
    if (!hasExpectation) return undefined;
    const text = getResultText(result);
    const createMismatchFailure = (expected: string, actual = text) =>
      new CallFailure('unexpected-result', `expected ${expected}, but got: ${truncateText(actual)}`);
    if (expect.contains !== undefined && !text.includes(expect.contains))
      return createMismatchFailure(`"${expect.contains}"`);
    if (pattern && !pattern.test(text)) return createMismatchFailure(`a match for ${pattern}`);
    if (expect.structured && !matchesSubset(result.structuredContent, expect.structured)) {
      const actual = JSON.stringify(result.structuredContent ?? null);
      return createMismatchFailure(JSON.stringify(expect.structured), actual);
    }
    return undefined;
  };
}

export function containsUniqueValue(result: JsonObject, unique: string): boolean {
  const text = Array.isArray(result.content) ? result.content[0]?.text : undefined;
  return (typeof text === 'string' && text.includes(unique)) || JSON.stringify(result).includes(unique);
}

function matchesSubset(actual: unknown, expected: unknown): boolean {
  if (!isObject(expected) || !isObject(actual)) return isDeepStrictEqual(actual, expected);
  return Object.entries(expected).every(([key, value]) => matchesSubset(actual[key], value));
}
