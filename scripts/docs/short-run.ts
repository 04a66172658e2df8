// The library as the documented examples import it here: the real one, with a `run` that ends quickly.
import { type RunControls, type RunOptions, run as runFully } from '../../src/index.ts';

export * from '../../src/index.ts';

export const SHORT_RUN_OPTIONS = { warmup: '100ms', duration: '200ms', rounds: 1 };

export const run = (options: RunOptions & RunControls) => runFully({ ...options, ...SHORT_RUN_OPTIONS });
