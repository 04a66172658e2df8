import {
  type Document,
  type ErrorCode,
  isMap,
  isNode,
  isPair,
  isScalar,
  Lexer,
  LineCounter,
  type Node,
  parseDocument,
  visit,
} from 'yaml';
import { getErrorMessage, InputError } from '../common/errors.ts';
import { MAX_SCENARIO_VALUES } from '../common/limits.ts';
import { formatNumber } from '../common/units.ts';
import { getPasteHint, MAX_NESTING_MESSAGE } from './files.ts';

/** Replacements for parser messages that name no remedy. */
const ERROR_MESSAGES: Partial<Record<ErrorCode, string>> = {
  MULTIPLE_DOCS: 'a second document begins here. Keep one scenario in a file.',
  RESOURCE_EXHAUSTION: MAX_NESTING_MESSAGE,
  TAG_RESOLVE_FAILED: 'YAML reads a value that begins with ! as a tag. Put quotes around it.',
};

/** The keys of a call whose content is JSON for the server, so that the type of each value matters. */
const TYPED_KEYS = ['args', 'structured', 'elicit'];
const VALUE_INDICATORS = new Set(',-:?[{');

/** Returns the content (undefined for an empty file), and a function that formats a field's file and line. */
export function parseYaml(text: string, path: string) {
  validateValueCount(text, path);
  const lineCounter = new LineCounter();
  const formatLocation = (offset = 0) => `${path}, line ${lineCounter.linePos(offset).line}`;
  const document = parseDocument(text, {
    lineCounter,
    merge: true,
    logLevel: 'error',
    // A pretty error quotes the line, which may contain a secret.
    prettyErrors: false,
    // The parser's check takes quadratic time, so `preserveSourceText` detects duplicate keys.
    uniqueKeys: false,
  });
  const error = document.errors[0] ?? document.warnings.find(({ code }) => code in ERROR_MESSAGES);
  if (error) {
    const message = ERROR_MESSAGES[error.code] ?? `not valid YAML. ${getPasteHint(text) || error.message}`;
    throw new InputError(`${formatLocation(error.pos[0])}: ${message}`);
  }
  preserveSourceText(document, (node) => formatLocation(node.range?.[0]));

  function locateField(field: PropertyKey[]): string {
    const nodes = field.map((_, depth) => document.getIn(field.slice(0, depth + 1), true));
    return formatLocation(nodes.findLast(isNode)?.range?.[0]);
  }

  try {
    const content: unknown = document.contents ? document.toJS() : undefined;
    // Throws for an alias that contains itself.
    JSON.stringify(content);
    return { content, locateField };
  } catch (cause) {
    throw new InputError(`${path}: not valid YAML. ${getErrorMessage(cause)}`);
  }
}

function validateValueCount(text: string, path: string): void {
  if (text.length <= MAX_SCENARIO_VALUES) return;
  let valueCount = 0;
  for (const token of new Lexer().lex(text)) {
    if (VALUE_INDICATORS.has(token) && ++valueCount > MAX_SCENARIO_VALUES) {
      throw new InputError(
        `${path} contains over ${formatNumber(MAX_SCENARIO_VALUES)} values. Move long arguments into an argsFile.`,
      );
    }
  }
}

/** Rejects or reverts the YAML conversions that would silently change a value. */
function preserveSourceText(document: Document, formatLocation: (node: Node) => string): void {
  visit(document, {
    Map(_, { items }) {
      const keyNames = new Set<string>();
      for (const { key } of items) {
        if (isMap(key)) {
          throw new InputError(
            `${formatLocation(key)}: put quotes around a placeholder, as in "{{seq}}", or YAML reads it as a mapping.`,
          );
        }
        if (!isScalar(key) || typeof key.value === 'symbol') continue;
        if (keyNames.has(`${key.source}`))
          throw new InputError(`${formatLocation(key)}: duplicate key. Remove one.`);
        keyNames.add(`${key.source}`);
      }
    },
    // Outside TYPED_KEYS, numbers and booleans keep their source text, so a header of 1.10 is not sent as 1.1.
    Scalar(role, scalar, parents) {
      if (typeof scalar.value !== 'number' && typeof scalar.value !== 'boolean') return;
      const [section, ...keys] = parents.filter(isPair).map(({ key }) => `${key}`);
      const isTyped =
        role !== 'key' && section === 'workload' && keys.some((key) => TYPED_KEYS.includes(key));
      if (!isTyped) scalar.value = scalar.source;
      else if (/^[-+]?0\d|^\.nan/i.test(`${scalar.source}`)) {
        throw new InputError(
          `${formatLocation(scalar)}: YAML would change this value. Quote a string, or remove the leading zero of a number.`,
        );
      }
    },
  });
}
