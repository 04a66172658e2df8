import { Command } from 'commander';
import { parsePolicy } from '../../src/analysis/policy.ts';
import { addCommands } from '../../src/cli/commands.ts';
import { buildAbPlan } from '../../src/config/ab.ts';
import { buildPlan } from '../../src/config/build.ts';
import type { Plan } from '../../src/harness/plan.ts';

export interface PlannedCommand {
  name: string;
  args: string[];
  options: Record<string, unknown>;
  /** Absent for a command that has no targets. */
  plan?: Plan;
}

/** Passes `args` through the real parser and planner, which throw on invalid input. It sends no request. */
export async function planCommand(args: string[]): Promise<PlannedCommand> {
  const program = new Command().exitOverride().configureOutput({ outputError() {} });
  addCommands(program);
  let parsed = program;
  for (const command of program.commands) {
    command.allowExcessArguments(false).action(() => {
      parsed = command;
    });
  }
  program.parse(args, { from: 'user' });

  const name = parsed.name();
  const { json: _, ...options } = parsed.opts();
  if (name === 'ab' || name === 'compare') parsePolicy(options);
  if (name === 'ab') return { name, args, options, plan: (await buildAbPlan(options)).candidate };
  const python = process.env.MCP_BENCH_TEST_PYTHON;
  const hasTargets = ['run', 'doctor', 'init'].includes(name);
  return { name, args, options, plan: hasTargets ? await buildPlan({ python, ...options }) : undefined };
}
