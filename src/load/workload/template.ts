import { randomBytes } from 'node:crypto';
import { InputError } from '../../common/errors.ts';
import { MAX_MESSAGE_BYTES } from '../../common/limits.ts';
import { formatSuggestion } from '../../common/text.ts';

/** Captured values, as JSON text. */
export type Variables = Map<string, string>;

/** The inputs of one call's placeholders. */
export interface TemplateContext {
  unique: string;
  sequence: number;
  random: () => number;
  /** Captured by earlier steps of the flow. */
  variables?: Variables;
  /** Captured by the session's `setup`. */
  sessionVariables?: Variables;
}

type Part = string | ((context: TemplateContext) => string | number);

interface Placeholder {
  example: string;
  /** If it is the whole string, it becomes a JSON number. */
  isNumber?: boolean;
  /** Undefined if `argument` is invalid. */
  compile(argument: string): Part | undefined;
  /** Replaces `compile` if the placeholder is the whole string, and yields any JSON value. */
  compileValue?(argument: string): Part;
}

export const VARIABLE_NAME = /^[A-Za-z_][\w-]*$/;

function readVariable(name: string, { variables, sessionVariables }: TemplateContext): string {
  return variables?.get(name) ?? sessionVariables?.get(name) ?? 'null';
}

const PLACEHOLDERS: Record<string, Placeholder> = {
  unique: { example: '{{unique}}', compile: () => (context) => context.unique },
  seq: { example: '{{seq}}', isNumber: true, compile: () => (context) => context.sequence },
  uuid: {
    example: '{{uuid}}',
    compile: () => (context) =>
      'xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx'.replace(/x/g, () =>
        Math.floor(context.random() * 16).toString(16),
      ),
  },
  int: {
    example: '{{int:1-100}}',
    isNumber: true,
    compile(range) {
      const [, low = Number.NaN, high = Number.NaN] =
        /^(-?\d+)\s*-\s*(-?\d+)$/.exec(range)?.map(Number) ?? [];
      return low <= high ? (context) => low + Math.floor(context.random() * (high - low + 1)) : undefined;
    },
  },
  pick: {
    example: '{{pick:red|green}}',
    compile(list) {
      const choices = list.split('|');
      return list ? (context) => choices[Math.floor(context.random() * choices.length)] ?? '' : undefined;
    },
  },
  text: {
    example: `{{text:1024}}, with at most ${MAX_MESSAGE_BYTES} bytes`,
    compile: (size) =>
      /^\d+$/.test(size) && Number(size) <= MAX_MESSAGE_BYTES ? 'x'.repeat(Number(size)) : undefined,
  },
  var: {
    example: '{{var:id}}',
    compile(name) {
      if (!VARIABLE_NAME.test(name)) return undefined;
      return (context) => {
        const json = readVariable(name, context);
        return (json[0] === '"' ? json : JSON.stringify(json)).slice(1, -1);
      };
    },
    compileValue: (name) => (context) => readVariable(name, context),
  },
  braces: { example: '{{braces}}', compile: () => '{{' },
};

// Works on JSON text, so it also takes the quotes around a placeholder that fills a whole string.
const PLACEHOLDER = /((?<!\\)")?\{\{\s*(\w+)\s*(?::((?:[^"\\}]|\\.)*))?\}\}(")?/g;

export const UNIQUE_LENGTH = 16;
const UNIQUE_PREFIX = randomBytes(3).toString('hex');
let uniqueCount = 1e9;

/** Differs between calls, drivers and runs, and always has `UNIQUE_LENGTH` characters. */
export function generateUniqueValue(): string {
  return UNIQUE_PREFIX + uniqueCount++;
}

/** Compiles JSON text with placeholders once, so that each call only joins strings. */
export function compileTemplate(json: string): (context: TemplateContext) => string {
  const parts: Part[] = [];
  const appendPart = (part: Part) => {
    const last = parts.at(-1);
    if (typeof part === 'string' && typeof last === 'string') parts[parts.length - 1] = last + part;
    else parts.push(part);
  };
  let end = 0;
  for (const match of json.matchAll(PLACEHOLDER)) {
    const [whole, openingQuote = '', name = '', argument = '', closingQuote = ''] = match;
    const placeholder = Object.hasOwn(PLACEHOLDERS, name) ? PLACEHOLDERS[name] : undefined;
    if (!placeholder) {
      const remedy = `${formatSuggestion(name, Object.keys(PLACEHOLDERS))} To send the braces themselves, write {{braces}}${name}}}.`;
      throw new InputError(`There is no placeholder {{${name}}}. ${remedy}`);
    }
    const part = placeholder.compile(argument.trim());
    if (part === undefined)
      throw new InputError(`Cannot read {{${name}:${argument}}}. Write it like ${placeholder.example}.`);
    appendPart(json.slice(end, match.index));
    end = match.index + whole.length;
    const isWholeValue = openingQuote && closingQuote && json[end] !== ':';
    const valuePart =
      isWholeValue && (placeholder.isNumber ? part : placeholder.compileValue?.(argument.trim()));
    for (const piece of valuePart ? [valuePart] : [openingQuote, part, closingQuote]) appendPart(piece);
  }
  appendPart(json.slice(end));

  return (context) => {
    let text = '';
    for (const part of parts) text += typeof part === 'string' ? part : part(context);
    return text;
  };
}

/** Throws an `InputError` for a placeholder that a run could not fill. */
export function validatePlaceholders(params: unknown): void {
  compileTemplate(JSON.stringify(params));
}

/** The names in the `{{var:…}}` placeholders of `params`. */
export function listVariableNames(params: unknown): string[] {
  const matches = JSON.stringify(params).matchAll(PLACEHOLDER);
  return [
    ...new Set(matches.flatMap(([, , name, argument = '']) => (name === 'var' ? [argument.trim()] : []))),
  ];
}
