import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { getErrorMessage, MeasureError } from '../common/errors.ts';
import { removeDirectoryOnExit } from './reaper.ts';

/** One exit listener serves them all, since every target of a run may hold one. */
const pendingRemovals = new Set<() => void>();

function removeAllDirectories(): void {
  for (const remove of pendingRemovals) remove();
}

/** The directory is removed on disposal, or else when this process exits. */
export function createTempDirectory(purpose: string): Disposable & { path: string; remove(): void } {
  try {
    const directory = mkdtempDisposableSync(join(tmpdir(), `mcp-bench-${purpose}-`));
    function remove(): void {
      pendingRemovals.delete(remove);
      if (pendingRemovals.size === 0) process.off('exit', removeAllDirectories);
      directory.remove();
    }
    // A second Ctrl-C exits without running disposers, and Windows has no reaper.
    if (pendingRemovals.size === 0) process.on('exit', removeAllDirectories);
    pendingRemovals.add(remove);
    removeDirectoryOnExit(directory.path);
    return { path: directory.path, remove, [Symbol.dispose]: remove };
  } catch (error) {
    throw new MeasureError(
      `Cannot create a temporary directory: ${getErrorMessage(error)}. Set TMPDIR to a writable directory.`,
    );
  }
}
