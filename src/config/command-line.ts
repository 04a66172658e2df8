import { homedir } from 'node:os';
import { parseArgsStringToArgv } from 'string-argv';
import { InputError } from '../common/errors.ts';

/** Splits a command line into words. Rejects shell operators, because no shell runs the command. */
export function splitCommand(line: string | string[]): string[] {
  if (Array.isArray(line)) return line;
  const words = parseArgsStringToArgv(`${line} .`);
  if (words.pop() !== '.') throw new InputError(`a quote in the command is never closed.`);
  const unquoted = line.replace(/"[^"]*"|'[^']*'/g, '_');
  const operator = /(?<=\s)(?:&&?|\|\|?|\d?>|<)|;(?=\s)/.exec(unquoted)?.[0];
  if (operator) {
    throw new InputError(`no shell runs the command, so "${operator}" would not work. Use: sh -c '…'`);
  }
  return words.map(expandTilde);
}

/** Replaces the `~` of `~`, `~/path` and `~\path` with the home directory. */
export function expandTilde(path: string): string {
  return path.replace(/^~(?=$|[/\\])/, homedir);
}
