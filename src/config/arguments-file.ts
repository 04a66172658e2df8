import { CsvError, parse } from 'csv-parse/sync';
import { InputError } from '../common/errors.ts';
import { isObject, type JsonObject } from '../common/json.ts';
import { MAX_CSV } from '../common/limits.ts';
import { maxBy } from '../common/lists.ts';
import { formatNumber } from '../common/units.ts';
import type { WorkloadCall } from '../load/workload/schema.ts';
import { parseJsonc, readInputFile } from './files.ts';

const DELIMITERS = [',', ';', '\t'];
/** Not three digits, which may follow a thousands separator. */
const DECIMAL_COMMA = /^[-+]?[\d.]+,(?:\d{1,2}|\d{4,})$/;
/** Excel's own first line, which names the delimiter. */
const DELIMITER_LINE = /^"?sep=(.)"?\n/i;
const TOTAL_LABEL = /^(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|totaa?le?)\s*:?$/i;
const NUMERIC_CELL = /^[^\p{L}]*\d[^\p{L}]*$/u;

/** Reads JSON Lines, or CSV with a header row. The cells of a CSV file are strings, and `csv` is then set. */
export async function readArgumentsFile(
  path: string,
): Promise<{ rows: JsonObject[]; csv?: WorkloadCall['csv'] }> {
  const text = await readInputFile(path, 'the arguments file');
  const isCsv = !/^\s*[{[/`]/.test(text) && !/\.(?:nd)?jsonl?$/i.test(path);
  return isCsv ? parseCsv(text.replace(/^\s*\n/, ''), path) : { rows: parseJsonLines(text, path) };
}

function parseJsonLines(text: string, path: string): JsonObject[] {
  const rows = text.split('\n').flatMap((line, index) => {
    const sourceLocation = `${path}, line ${index + 1}`;
    const row = /^\s*\[/.test(line) ? [] : parseJsonc(line, () => sourceLocation);
    if (row === undefined || isObject(row)) return row ? [row] : [];
    throw new InputError(
      `${sourceLocation}: expected one object of arguments on each line, such as {"id": 1}.`,
    );
  });
  if (rows.length === 0) throw new InputError(`${path} is empty. Put one object of arguments on each line.`);
  return rows;
}

function parseCsv(text: string, path: string) {
  const [headerLine = ''] = text.split('\n', 1);
  const namedDelimiter = DELIMITER_LINE.exec(text)?.[1];
  const delimiter = namedDelimiter ?? maxBy(DELIMITERS, (each) => headerLine.split(each).length) ?? ',';
  const [header = [], ...records] = parseRecords(text.replace(DELIMITER_LINE, '\n'), delimiter, path);
  // A spreadsheet also saves the empty columns that were once formatted.
  const names = header.map((name) => name.trim());
  const columns = names.filter(Boolean);
  if (columns.length > MAX_CSV.columnCount)
    throw new InputError(
      `${path} has ${formatNumber(columns.length, 7)} columns, over the limit of ${MAX_CSV.columnCount}. Keep only the arguments of the tool.`,
    );
  const repeated = columns.find((name, index) => columns.indexOf(name) !== index);
  if (repeated) throw new InputError(`${path} has two columns named "${repeated}". Rename one.`);
  if (records.length === 0)
    throw new InputError(
      `${path} has no rows of arguments. Put their names on the first line, and their values below.`,
    );
  if (records.length > MAX_CSV.rowCount)
    throw new InputError(
      `${path} has over ${formatNumber(MAX_CSV.rowCount)} rows, the limit for CSV. Use fewer: a run repeats them.`,
    );
  if (records.length > 1 && isTotalRow(records.at(-1) ?? []))
    throw new InputError(
      `${path}, data row ${records.length}: the last row looks like a spreadsheet's total. Delete it, or move it up if it holds arguments.`,
    );
  const rows = records.map((cells, rowIndex) => {
    const entries = cells.flatMap((cell, index) => {
      if (cell === '' || (!names[index] && cell.trim() === '')) return [];
      if (names[index]) return [[names[index], cell]];
      throw new InputError(
        `${path}, data row ${rowIndex + 1}: column ${index + 1} has no name. The first line must name every column: delete any title above the header, and put quotes around a cell that contains the delimiter.`,
      );
    });
    return Object.fromEntries(entries);
  });
  // Where the decimal separator is a comma, spreadsheets separate cells with semicolons.
  return {
    rows,
    csv: {
      columns,
      hasDecimalComma:
        delimiter === ';' || (delimiter === '\t' && records.flat().some((cell) => DECIMAL_COMMA.test(cell))),
    },
  };
}

/** A label such as "Total", followed only by numbers. */
function isTotalRow(cells: string[]): boolean {
  const [label = '', ...values] = cells.map((cell) => cell.trim()).filter(Boolean);
  return TOTAL_LABEL.test(label) && values.length > 0 && values.every((cell) => NUMERIC_CELL.test(cell));
}

function parseRecords(text: string, delimiter: string, path: string): string[][] {
  try {
    return parse(text, {
      delimiter,
      relax_column_count: true,
      relax_quotes: true,
      skip_records_with_empty_values: true,
      // The header, the rows, and one more to show that the limit is exceeded.
      to: MAX_CSV.rowCount + 2,
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    // The library's message quotes the cell, which may be secret.
    throw new InputError(
      `${path}, line ${error.lines}: not valid CSV (${error.code}). Close each quoted cell, and double the quotes within it.`,
    );
  }
}
