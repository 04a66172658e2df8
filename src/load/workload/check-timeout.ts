import { runInNewContext } from 'node:vm';
import { InputError } from '../../common/errors.ts';
import { MAX_RESULT_CHECK_MS } from '../../common/limits.ts';
import type { WorkloadCall } from './schema.ts';

/**
 * Runs `check`, which applies the user's regular expressions and JSONPaths of `call` to a result. One that backtracks
 * exponentially would block a driver, and no timer can interrupt it. The timeout starts a thread, so load omits it.
 */
export function runCheckWithTimeout<T>({ label, capture, expect }: WorkloadCall, check: () => T): T {
  if (!capture && expect?.matches === undefined) return check();
  try {
    return runInNewContext('check()', { check }, { timeout: MAX_RESULT_CHECK_MS });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    throw new InputError(
      `${label}: capture and expect.matches took over ${MAX_RESULT_CHECK_MS} ms on one result. Remove nested repetition such as (a+)+ from a regular expression, or repeated .. from a JSONPath.`,
    );
  }
}
