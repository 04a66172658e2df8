import { join } from 'node:path';
import { judgeRun, type RunOutcome } from '../analysis/outcome.ts';
import { getErrorMessage, MeasureError } from '../common/errors.ts';
import { redactError } from '../common/secrets/redact.ts';
import { openDriverPool } from '../harness/drivers.ts';
import type { Plan } from '../harness/plan.ts';
import type { Result } from '../results/schema.ts';
import { RESULT_FILE } from '../results/write.ts';
import { openResultStore } from './result-store.ts';
import type { Progress } from './runner.ts';

export interface RunControls {
  /** By default, a new dated directory under `results/`. */
  out?: string;
  /** Ends the run early. What was measured is saved, with the status `interrupted`. */
  signal?: AbortSignal;
  onProgress?(progress: Progress): void;
}

export interface FinishedRun {
  result: Result;
  outcome: RunOutcome;
  folder: string;
  /** The paths of the result and the report. */
  files: string[];
}

async function measurePlan(plan: Plan, controls: RunControls) {
  const { out, signal = new AbortController().signal, onProgress } = controls;
  using store = await openResultStore(plan, out);
  await using pool = await openDriverPool(plan, signal);
  // The first drivers start while this process loads the measures.
  const { executePlan } = await import('./execute.ts');
  const { directory, builder, save } = store;
  const options = { signal, onProgress, builder, onResult: save, pool, directory };
  return { directory, result: await executePlan(plan, options) };
}

/** Measures, saving after every step, and writes the report. */
export async function runPlan(plan: Plan, controls: RunControls = {}): Promise<FinishedRun> {
  const { directory, result } = await measurePlan(plan, controls).catch((error) => {
    throw redactError(error, plan.secrets);
  });
  const resultPath = join(directory, RESULT_FILE);
  // Imported last: the chart libraries would delay the first call.
  const { renderReport } = await import('../report/render.ts');
  const reportPaths = await renderReport([result], { out: directory, formats: ['html'] }).catch((error) => {
    const remedy = `The result is saved in ${resultPath}, and the report command can render it.`;
    throw new MeasureError(`${getErrorMessage(error)}\n${remedy}`);
  });
  return { result, outcome: judgeRun(result), folder: directory, files: [resultPath, ...reportPaths] };
}
