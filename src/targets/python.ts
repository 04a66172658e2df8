import { execaSync } from 'execa';
import { InputError } from '../common/errors.ts';
import { formatList } from '../common/text.ts';
import { NotInstalledError } from './package-cache.ts';

export interface PythonEnvironment {
  /** The interpreter's own path, so that a shim such as pyenv's is not part of a server's start. */
  executable: string;
  /** Of `python`, and of each requested distribution that is installed. */
  versions: Record<string, string>;
}

const DEFAULT_PYTHON = process.platform === 'win32' ? 'python' : 'python3';
const QUERY_TIMEOUT_MS = 30_000;
const QUERY_SCRIPT = `
import json, platform, sys
from importlib.metadata import distributions
versions = {name: found.version for name in sys.argv[1:] for found in list(distributions(name=name))[:1]}
print(json.dumps({"executable": sys.executable, "versions": {"python": platform.python_version(), **versions}}))`;

/**
 * `python` is the value of `--python`; absent, the PATH is searched. Throws a `NotInstalledError`, with the command
 * that installs them, unless the `required` distributions are there. `optional` ones are only reported.
 */
export function requirePython(
  python: string | undefined,
  required: readonly string[],
  optional: readonly string[] = [],
): PythonEnvironment {
  const args = ['-c', QUERY_SCRIPT, ...required, ...optional];
  const query = execaSync(python ?? DEFAULT_PYTHON, args, { reject: false, timeout: QUERY_TIMEOUT_MS });
  const lastLine = query.stdout?.split('\n').at(-1) ?? '';
  if (query.failed || !lastLine.startsWith('{"executable"')) {
    const cause = query.code ?? (query.stderr.split('\n').at(-1) || 'unexpected output');
    throw python === undefined
      ? new NotInstalledError(
          `${DEFAULT_PYTHON} did not run (${cause}). Install Python, or give --python PATH.`,
        )
      : new InputError(
          `--python: ${python} did not run as Python 3 (${cause}). Give the path of an interpreter.`,
        );
  }
  const environment: PythonEnvironment = JSON.parse(lastLine);
  const { executable, versions } = environment;
  const missing = required.filter((name) => !versions[name]);
  if (missing.length === 0) return environment;
  const word = /\s/.test(executable) ? `"${executable}"` : executable;
  throw new NotInstalledError(
    `${executable} lacks ${formatList(missing)}. Give another --python, or run: ${word} -m pip install ${missing.join(' ')}`,
  );
}
