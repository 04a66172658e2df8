import { createRequire } from 'node:module';
import type * as JsonP3 from 'json-p3';
import { CallFailure, truncateText } from '../../client/failure.ts';
import { getResultText } from '../../client/message.ts';
import { getErrorMessage } from '../../common/errors.ts';
import { type JsonObject, parseJson } from '../../common/json.ts';
import { MAX_CAPTURE_LENGTH } from '../../common/limits.ts';
import { isSecretName, toSnakeCase } from '../../common/secrets/find-secrets.ts';
import { createRedactor } from '../../common/secrets/redact.ts';
import { redactResultText } from '../../common/secrets/result-text.ts';
import type { WorkloadCall } from './schema.ts';
import type { Variables } from './template.ts';

type Captures = NonNullable<WorkloadCall['capture']>;

/** Throws if the JSONPath or the regular expression is invalid. The function returns undefined if nothing matches. */
export function compileSelector(source: Captures[string]): (result: JsonObject) => unknown {
  if ('regex' in source) {
    const pattern = new RegExp(source.regex);
    return (result) => {
      const match = pattern.exec(getResultText(result));
      return match?.[match.length > 1 ? 1 : 0];
    };
  }
  // Loaded on demand, since few workloads capture anything and every driver would pay for it at start-up.
  const { compile }: typeof JsonP3 = createRequire(import.meta.url)('json-p3');
  const query = compile(source.path);
  const selectValue = (document: unknown) =>
    document === undefined ? undefined : query.query(document as JsonP3.JSONValue).nodes[0]?.value;
  // A null id is a failure to create something, so it counts as no match.
  return (result) =>
    selectValue(result.structuredContent) ?? selectValue(parseJson(getResultText(result))) ?? undefined;
}

/** The function stores each captured value in `variables` as JSON text, or returns why it cannot. */
export function compileCaptures(captures: Captures) {
  const selectors = Object.entries(captures).map(([name, source]) => ({
    name,
    description: `the capture "${name}" (${Object.values(source)[0]})`,
    selectValue: compileSelector(source),
  }));
  return (result: JsonObject, variables: Variables): CallFailure | undefined => {
    for (const { name, description, selectValue } of selectors) {
      let value: unknown;
      try {
        value = selectValue(result);
      } catch (error) {
        // json-p3 limits the depth that `..` searches.
        const message = `${description} failed: ${getErrorMessage(error)}. Write the full path of the value.`;
        return new CallFailure('unexpected-result', message);
      }
      const json = JSON.stringify(value);
      const problem = findCaptureProblem(value, json, result);
      if (problem) return new CallFailure('unexpected-result', `${description} ${problem}`);
      variables.set(name, json);
    }
    return undefined;
  };
}

/** The captured values whose names suggest a credential. */
export function listSecretCaptures(...scopes: (Variables | undefined)[]): string[] {
  return scopes
    .flatMap((variables) => [...(variables ?? [])])
    .filter(([name]) => isSecretName(toSnakeCase(name)))
    .map(([, json]) => String(JSON.parse(json)));
}

/** A server may quote a credential that it rejects, and only the flow that captured it knows it. */
export function redactCaptures(message: string, ...scopes: (Variables | undefined)[]): string {
  const secrets = listSecretCaptures(...scopes);
  return secrets.length > 0 ? createRedactor(secrets)(message) : message;
}

const quoteText = (text: string) => truncateText(redactResultText(text, []));

function findCaptureProblem(value: unknown, json: string, result: JsonObject): string | undefined {
  if (value === undefined) {
    const { structuredContent } = result;
    const structured = structuredContent
      ? `; structuredContent: ${quoteText(JSON.stringify(structuredContent))}`
      : '';
    return `matches nothing in: ${quoteText(getResultText(result))}${structured}`;
  }
  if (json.length > MAX_CAPTURE_LENGTH)
    return `has ${json.length} characters, over the limit of ${MAX_CAPTURE_LENGTH}`;
  // Parsing has rounded it, so a later step would name another record.
  const isRounded = typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isRounded ? 'is a number too large to be sent exactly. Capture it as text, with regex' : undefined;
}
