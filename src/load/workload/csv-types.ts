// Gives the cells of a CSV file the types of a tool's input schema.
import { InputError } from '../../common/errors.ts';
import { containsUnsafeInteger, isObject, type JsonObject, parseJson, toObject } from '../../common/json.ts';
import { formatSuggestion } from '../../common/text.ts';
import type { WorkloadCall } from './schema.ts';

const MAX_REFERENCE_DEPTH = 8;
/** A spreadsheet writes a long integer with an exponent and without its last digits, so an integer may have none. */
const NUMBER_SYNTAX = { integer: /^[-+]?\d+(?:\.0*)?$/, number: /^[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?$/i };
const TYPED_PLACEHOLDER = /^\{\{\s*(?:seq|int|var)\b[^}]*\}\}$/;

/** Empty if `schema` allows any type. */
function listTypes(schema: unknown, root: JsonObject, depth = 0): unknown[] {
  if (!isObject(schema) || depth > MAX_REFERENCE_DEPTH) return [];
  const { type, $ref, anyOf = [], oneOf = [], allOf = [] } = schema;
  if (type) return [type].flat();
  const values = [schema.enum ?? schema.const ?? []].flat();
  if (values.length > 0) return values.map((value) => (value === null ? 'null' : typeof value));
  const path = typeof $ref === 'string' ? $ref.split('/').slice(1) : undefined;
  const referenced = path?.reduce<unknown>((parent, key) => toObject(parent)[key], root);
  return [referenced, anyOf, oneOf, allOf].flat().flatMap((each) => listTypes(each, root, depth + 1));
}

/** Undefined if `text` is no value of `type`. */
function parseCell(text: string, type: unknown, hasDecimalComma: boolean): unknown {
  if (type === 'boolean')
    return /^(?:true|1)$/i.test(text) || (/^(?:false|0)$/i.test(text) ? false : undefined);
  if (type === 'integer' || type === 'number') {
    // With a decimal comma, 1.000 may be a thousand.
    if (hasDecimalComma && /^[-+]?[1-9]\d{0,2}\.\d{3}$/.test(text)) return undefined;
    const digits = hasDecimalComma ? text.replace(',', '.') : text;
    const isValid = NUMBER_SYNTAX[type].test(digits) && Math.abs(Number(digits)) <= Number.MAX_SAFE_INTEGER;
    return isValid ? Number(digits) : undefined;
  }
  const value = parseJson(text);
  const actualType = value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
  return actualType === type && !containsUnsafeInteger(value) ? value : undefined;
}

/** Returns `call.params` with typed cells. Throws an `InputError` for a column or a cell that does not fit `inputSchema`. */
export function applyCsvTypes({ params, csv, label }: WorkloadCall, inputSchema: JsonObject): JsonObject[] {
  if (!csv) return params;
  const properties = toObject(inputSchema.properties);
  const required = [inputSchema.required].flat();
  const names = Object.keys(properties);
  const columns = csv.columns.map((name) => {
    if (names.length > 0 && !names.includes(name) && !inputSchema.additionalProperties)
      throw new InputError(
        `The CSV column "${name}" is no argument of ${label}. ${formatSuggestion(name, names)}`,
      );
    return { name, types: listTypes(properties[name], inputSchema) };
  });
  return params.map((row, rowIndex) => {
    const values = { ...toObject(row.arguments) };
    for (const { name, types } of columns) {
      const cell = values[name];
      if (types.length === 0 || types.includes('string')) {
        if (cell === undefined && required.includes(name)) values[name] = '';
      } else if (typeof cell === 'string' && !TYPED_PLACEHOLDER.test(cell)) {
        values[name] = types
          .map((type) => parseCell(cell.trim(), type, csv.hasDecimalComma))
          .find((value) => value !== undefined);
        if (values[name] !== undefined) continue;
        throw new InputError(
          `The CSV column "${name}" of ${label} needs the type ${types.join(' or ')}, which its cell in data row ${rowIndex + 1} does not have. Write numbers without a thousands separator or a unit, booleans as true or false, and lists as JSON.`,
        );
      }
    }
    return { ...row, arguments: values };
  });
}
