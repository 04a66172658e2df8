import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { z } from 'zod';
import { getErrorMessage, InputError } from '../common/errors.ts';
import { toObject } from '../common/json.ts';
import { MAX_RESULT_BYTES } from '../common/limits.ts';
import { manifest } from '../common/package.ts';
import { formatQuantity } from '../common/units.ts';
import { FORMAT_VERSION, type Result, resultSchema } from './schema.ts';
import { RESULT_FILE } from './write.ts';

const versionSchema = z.object({ formatVersion: z.number() });

/** Reads a result file, or the one in a directory. */
export function readResult(path: string): Promise<Result> {
  return readResultWith(path, {});
}

/** Without the parts that only the charts and verdicts of one run need, which are most of the time to validate. */
export function readResultMetrics(path: string): Promise<Result> {
  return readResultWith(path, { comparisons: [], series: [], timelines: [], profiles: [], resilience: [] });
}

async function readResultWith(path: string, overrides: Partial<Result>): Promise<Result> {
  const text = await readText(path).catch((error) => {
    throw new InputError(
      `Cannot read the result ${path}: ${getErrorMessage(error)}. Give a ${RESULT_FILE}, or the directory that holds one.`,
    );
  });
  const createDamageError = (cause: string) =>
    new InputError(`${path} is damaged, or is not a result: ${cause}. Restore it, or measure again.`);

  let data: unknown;
  try {
    data = JSON.parse(text);
  } catch (error) {
    throw createDamageError(getErrorMessage(error));
  }
  const version = versionSchema.safeParse(data).data?.formatVersion;
  if (version === undefined) throw createDamageError('it has no formatVersion');
  if (version > FORMAT_VERSION) {
    throw new InputError(
      `${path} has format version ${version}, and this release reads up to ${FORMAT_VERSION}. Upgrade ${manifest.name} to open it.`,
    );
  }
  const parsed = resultSchema.safeParse({ ...toObject(data), ...overrides });
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw createDamageError(`${issue?.path.join('.')}: ${issue?.message}`);
}

async function readText(path: string): Promise<string> {
  const stats = await stat(path);
  if (stats.isDirectory()) return readText(join(path, RESULT_FILE));
  if (!stats.isFile()) throw new Error('it is not a regular file');
  if (stats.size > MAX_RESULT_BYTES) {
    throw new Error(
      `at ${formatQuantity(stats.size, 'bytes')} it is over the limit of ${formatQuantity(MAX_RESULT_BYTES, 'bytes')}`,
    );
  }
  // `git show … > base.json` writes UTF-16 in Windows PowerShell.
  return legacyHookDecode(await readFile(path));
}
