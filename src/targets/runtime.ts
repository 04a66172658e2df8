import { readlinkSync } from 'node:fs';
import { basename } from 'node:path';
import { HAS_PROCFS, readIfAccessible } from '../process/procfs.ts';
import { readProcessTree } from '../process/resource-usage.ts';

const CPYTHON = /^python[\d.]*$/;
/** They start a server, and take no part in its calls. */
const LAUNCHER = /^(?:uvx?|micromamba|(?:ba|da|z)?sh)$/;

/** The first process of a server that runs entirely on CPython. */
export function findCpythonPid(rootPid: number | undefined): number | undefined {
  const processes = ((HAS_PROCFS && rootPid && readProcessTree([rootPid])) || [])
    .map(({ pid }) => ({
      pid,
      name: basename(readIfAccessible(() => readlinkSync(`/proc/${pid}/exe`)) ?? ''),
    }))
    .filter(({ name }) => !LAUNCHER.test(name));
  return processes.every(({ name }) => CPYTHON.test(name)) ? processes[0]?.pid : undefined;
}

/** CPython has no compiler that a warm-up would have to outlast. */
export function runsOnCpython(rootPid: number | undefined): boolean {
  return findCpythonPid(rootPid) !== undefined;
}
