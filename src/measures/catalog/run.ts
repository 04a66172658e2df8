import { getTargetProperties } from '../../targets/target.ts';
import type { Measure } from '../measure.ts';
import { measureListing } from './listing.ts';
import { measureToolCount } from './sweep.ts';

/** Two server starts, two warm-ups and the sessions of a memory profile. */
const TOOL_COUNT_ESTIMATE_MS = 6000;

export const measure: Measure<'catalog'> = {
  estimateMs: ({ catalog, durationMs }, { target, preflightMs }) =>
    getTargetProperties(target).extraTools
      ? catalog.toolCounts.length * (TOOL_COUNT_ESTIMATE_MS + 3 * durationMs)
      : preflightMs + durationMs,

  async run(context) {
    const { plan, resolved, recorder } = context;
    const { extraTools, referenceTools } = getTargetProperties(resolved.target);
    if (extraTools) {
      for (const toolCount of plan.catalog.toolCounts) await measureToolCount(context, toolCount);
      return;
    }
    await using environment = await context.openEnvironment(resolved);
    await measureListing(context, environment, {});
    if (!referenceTools) return;
    const message = 'The tool counts were not swept: the implementation lacks the extraTools capability.';
    recorder.recordInfo('not-measured', message);
  },
};
