// Queries over the calls and flows of a workload. Separate from schema.ts, so that a driver process does not load zod.
import type { Flow, Workload, WorkloadCall, WorkloadEntry } from './schema.ts';

export function isFlow(entry: WorkloadEntry): entry is Flow {
  return 'stages' in entry;
}

/** The steps of a flow, or a plain call itself. */
export function listSteps(entry: WorkloadEntry): WorkloadCall[] {
  return isFlow(entry) ? entry.stages.flatMap(({ steps }) => steps) : [entry];
}

export function listPlainCalls({ calls }: Workload): WorkloadCall[] {
  return calls.flatMap((entry) => (isFlow(entry) ? [] : entry));
}

/** Every call that `workload` can send, those of `setup` and `teardown` included. */
export function listAllCalls({ calls, session }: Workload): WorkloadCall[] {
  return [session?.setup ?? [], calls, session?.teardown ?? []].flat().flatMap(listSteps);
}

export function mapFlowSteps(flow: Flow, transform: (call: WorkloadCall) => WorkloadCall): Flow {
  return { ...flow, stages: flow.stages.map((stage) => ({ ...stage, steps: stage.steps.map(transform) })) };
}

export function mapSteps(
  entry: WorkloadEntry,
  transform: (call: WorkloadCall) => WorkloadCall,
): WorkloadEntry {
  return isFlow(entry) ? mapFlowSteps(entry, transform) : transform(entry);
}

/** Whether each call is one request that depends on nothing else, so that another client can replay it. */
export function isReplayable({ calls, session }: Workload): boolean {
  return !session && calls.every((entry) => !isFlow(entry) && !entry.task);
}

/** The params of each row of a shard's statistics: one for each of `calls`, and then one for each step of a flow. */
export function listRowParams({ calls }: { calls: WorkloadEntry[] }): { flow?: string; tool?: string }[] {
  return [
    ...calls.map((entry) => (isFlow(entry) ? { flow: entry.label } : { tool: entry.label })),
    ...calls
      .filter(isFlow)
      .flatMap((flow) => listSteps(flow).map(({ label }) => ({ flow: flow.label, tool: label }))),
  ];
}

/** The mean time for which a client waits during and after one call or flow. It is in no latency. */
export function getMeanPauseMs({ calls, session, thinkTimeMs = 0 }: Workload): number {
  let [weightedMs, totalWeight] = [0, 0];
  for (const entry of calls) {
    totalWeight += entry.weight;
    if (isFlow(entry))
      for (const stage of entry.stages) weightedMs += entry.weight * (stage.thinkTimeMs ?? 0);
  }
  // As if each call asked once.
  return thinkTimeMs + (session?.answers?.delayMs ?? 0) + weightedMs / totalWeight;
}
