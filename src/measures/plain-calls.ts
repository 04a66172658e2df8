import { isReplayable } from '../load/workload/entries.ts';
import { type GeneratedCall, RequestGenerator } from '../load/workload/request-generator.ts';
import { createListWorkload } from '../load/workload/schema.ts';
import type { MeasureContext } from './measure.ts';

/**
 * Generates the workload's calls for a client other than the driver, continuing its rows and sequence numbers.
 * A workload with flows or a setup is replaced by `tools/list`.
 */
export function createCallSource({ plan, resolved, round }: MeasureContext): () => GeneratedCall {
  const { sentCounts } = resolved;
  const workload = isReplayable(resolved.workload) ? resolved.workload : createListWorkload('tools');
  const generator = new RequestGenerator(workload, plan.seed + round);
  generator.seek(workload.calls.map(({ label }) => sentCounts.get(label) ?? 0));
  return () => {
    const call = generator.next();
    const label = workload.calls[call.index]?.label ?? '';
    sentCounts.set(label, (sentCounts.get(label) ?? 0) + 1);
    return call;
  };
}
