import { listAllCalls } from '../load/workload/entries.ts';
import type { Workload } from '../load/workload/schema.ts';
import type { Target } from '../targets/target.ts';

/** The tools and the resource of servers/sdk/agent-tools.ts. */
// biome-ignore format: a list of short strings
const AGENT_NAMES: unknown[] = [
  'create_note', 'read_note', 'delete_note', 'confirm', 'summarize', 'list_roots', 'run_task', 'increment', 'bench://counter',
];

/** Makes the reference servers among `targets` serve the agent tools, if `workload` uses one. */
export function enableAgentTools(targets: Target[], workload: Workload | undefined): void {
  const calls = workload ? listAllCalls(workload) : [];
  if (!calls.some(({ params: [first] }) => AGENT_NAMES.includes(first?.name ?? first?.uri))) return;
  for (const target of targets) if (target.kind === 'reference') target.servesAgentTools = true;
}
