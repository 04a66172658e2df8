// The generated tables. A page requests one with `<!-- generated: TABLE ARGUMENT… -->`, followed by `<!-- end -->`.
import { Command } from 'commander';
import { addCommands } from '../../src/cli/commands.ts';
import { COMMAND_FLAGS, describeFlag, type FlagTable, toFlagName } from '../../src/config/flags.ts';
import { MEASURES } from '../../src/measures/definitions.ts';
import { FAULTS } from '../../src/proxy/faults/index.ts';
import { PRESETS } from '../../src/proxy/presets.ts';
import { FINDING_KINDS } from '../../src/results/finding-kinds.ts';

const MARKED_REGION = /(<!-- generated: (.+?) -->\n).*?(<!-- end -->)/gs;
const UNIT_NAMES: Record<string, string> = { us: 'µs' };

const toCode = (text: string) => `\`${text}\``;
const toSentence = (text: string) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;

function formatTable(headings: string[], rows: string[][]): string {
  const formatRow = (cells: string[]) =>
    `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [headings, headings.map(() => '---'), ...rows].map(formatRow).join('\n');
}

function getEntry<Value>(table: Record<string, Value>, key = ''): Value {
  const value = table[key];
  if (value) return value;
  throw new Error(`A generated table names "${key}". Expected one of: ${Object.keys(table).join(', ')}.`);
}

function getCommands(): Record<string, Command> {
  const program = new Command();
  addCommands(program);
  return Object.fromEntries(program.commands.map((command) => [command.name(), command]));
}

function formatCommandTable(): string[] {
  const rows = Object.values(getCommands()).map((command) => {
    const operands = command.usage().replace('[options]', '').toUpperCase();
    return [toCode(`${command.name()}${operands.replace(/[<>]/g, '')}`), toSentence(command.description())];
  });
  return [formatTable(['Command', 'Purpose'], rows)];
}

/** One table for each of `headings`, or without any, for each group of the command's flags. */
function formatFlagTables([command, ...headings]: string[]): string[] {
  const groups = getEntry<Record<string, FlagTable>>(COMMAND_FLAGS, command);
  return (headings.length > 0 ? headings : Object.keys(groups)).map((heading) => {
    const rows = Object.entries(getEntry(groups, heading)).map(([key, flag]) => {
      const syntax = [toFlagName(key), flag.placeholder?.toUpperCase() ?? []].flat().join(' ');
      const names = flag.isNegatable ? [syntax, toFlagName(`no-${key}`)] : [syntax];
      return [names.map(toCode).join(', '), describeFlag(flag)];
    });
    return formatTable([heading, 'Description'], rows);
  });
}

/** For the commands that declare their options directly, and not in the flag table. */
function formatOptionTables(commandNames: string[]): string[] {
  return commandNames.map((name) => {
    const rows = getEntry(getCommands(), name).options.map(({ flags, description, defaultValue }) => [
      toCode(flags.replace(/<(.*)>/, (_, placeholder) => placeholder.toUpperCase())),
      defaultValue === undefined ? description : `${description} (default: ${toCode(defaultValue)})`,
    ]);
    return formatTable([toCode(name), 'Description'], rows);
  });
}

function formatMeasureTable(): string[] {
  const rows = Object.entries(MEASURES).map(([name, { summary }]) => [
    `[${toCode(name)}](#${name})`,
    summary,
  ]);
  return [formatTable(['Measure', 'What it measures'], rows)];
}

function formatMetricTable([measure]: string[]): string[] {
  const { metrics, params } = getEntry(MEASURES, measure);
  const rows = Object.entries(metrics).map(([name, { unit, isGated, description }]) => [
    toCode(name),
    UNIT_NAMES[unit] ?? unit,
    isGated ? 'yes' : '',
    description,
  ]);
  const table = formatTable(['Metric', 'Unit', 'Gated', 'Meaning'], rows);
  return params ? [table, `Params: ${params.map(toCode).join(', ')}.`] : [table];
}

function formatFindingTable([group]: string[]): string[] {
  const descriptions = getEntry<Record<string, string>>(FINDING_KINDS, group);
  const rows = Object.entries(descriptions).map(([kind, description]) => [toCode(kind), description]);
  return [formatTable(['Kind', 'Meaning'], rows)];
}

function formatFaultTable(): string[] {
  const rows = [...FAULTS].map(([name, { parameters, inject, summary }]) => {
    const defaults = Object.entries(parameters).map(([key, { defaultValue }]) => `:${key}=${defaultValue}`);
    return [toCode(name + defaults.join('')), inject ? 'transient' : 'persistent', toSentence(summary)];
  });
  return [formatTable(['Fault, with its defaults', 'Type', 'Effect'], rows)];
}

function formatPresetTable(): string[] {
  const rows = [...PRESETS].map(([name, { summary, faults, scale, source }]) => [
    toCode(name),
    summary,
    toCode(faults),
    String(scale),
    source,
  ]);
  return [formatTable(['Preset', 'Imitates', 'Faults', 'Scale', 'Source'], rows)];
}

/** Each returns Markdown blocks. */
const GENERATORS: Record<string, (args: string[]) => string[]> = {
  commands: formatCommandTable,
  flags: formatFlagTables,
  options: formatOptionTables,
  measures: formatMeasureTable,
  metrics: formatMetricTable,
  findings: formatFindingTable,
  faults: formatFaultTable,
  presets: formatPresetTable,
};

export function replaceGeneratedTables(page: string): string {
  return page.replace(MARKED_REGION, (_, startMarker, request: string, endMarker) => {
    const [name, ...args] = request.split(' ');
    return `${startMarker}\n${getEntry(GENERATORS, name)(args).join('\n\n')}\n\n${endMarker}`;
  });
}
