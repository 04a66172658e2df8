import { z } from 'zod';
import { InputError } from '../common/errors.ts';
import {
  createFieldSchema,
  createSectionSchema,
  type FlagInputs,
  type FlagValues,
  parseInput,
} from './fields.ts';
import { type FlagDefinition, type FlagTable, type GATE_FLAGS, RUN_FLAGS, toFlagName } from './flags.ts';
import type { Scenario, ServerSpec } from './schema.ts';

interface ServerOrder {
  /** The order in which `url` and `command` were given, which `label` follows. By default URLs come first. */
  serverOrder?: readonly ('url' | 'command')[];
}

/** The flags of `run`, each under its name in camel case and with the value that would be typed. */
export interface RunOptions extends FlagInputs<typeof RUN_FLAGS>, ServerOrder {}
export interface Flags extends FlagValues<typeof RUN_FLAGS>, ServerOrder {}
/** The flags of `compare` and `ab` that configure the gate, in camel case. */
export type GateOptions = FlagValues<typeof GATE_FLAGS>;

const flagsSchema = createSectionSchema({
  ...Object.fromEntries(
    Object.entries<FlagDefinition>(RUN_FLAGS).map(([key, flag]) => [key, createFieldSchema(flag, key)]),
  ),
  serverOrder: z.array(z.enum(['url', 'command'])),
});

export function readFlags(options: RunOptions): Flags {
  return parseInput(flagsSchema, options, ([key = '']) => toFlagName(key));
}

/** The values of the flags that have a key of the same name in `section` of a scenario. */
export function selectFlags(flags: Flags, section: FlagDefinition['section']): object {
  const definitions: FlagTable = RUN_FLAGS;
  return Object.fromEntries(Object.entries(flags).filter(([key]) => definitions[key]?.section === section));
}

/** The flags that override a scenario's settings, in the shape of a scenario. */
export function toScenarioOverrides(flags: Flags): Scenario {
  const { tool, args, argsFile } = flags;
  if (!tool && (args || argsFile)) {
    throw new InputError(
      `${args ? '--args' : '--args-file'} needs --tool, the tool that takes the arguments.`,
    );
  }
  return {
    ...selectFlags(flags, 'root'),
    reference: {
      transports: flags.transport,
      protocols: flags.protocol,
      implementations: flags.implementation,
      runtimes: flags.runtime,
      bridges: flags.bridge,
      http2: flags.http2,
      ...selectFlags(flags, 'reference'),
    },
    network: selectFlags(flags, 'network'),
    measures: flags.measure,
    workload: { calls: tool ? [{ tool, args, argsFile }] : undefined, ...selectFlags(flags, 'workload') },
  };
}

/** The servers of `--url` and `--command`, in command-line order. */
export function toServerSpecs(flags: Flags): ServerSpec[] {
  const { url: urls = [], command: commands = [], serverOrder = [] } = flags;
  for (const key of ['start', 'pid'] as const) {
    if (flags[key] && flags[key].length !== urls.length) {
      throw new InputError(
        `Give --${key} once for each --url. There are ${flags[key].length} and ${urls.length}.`,
      );
    }
  }
  const queues = {
    url: urls.map((url, index) => ({ url, start: flags.start?.[index], pid: flags.pid?.[index] })),
    command: commands.map((command) => ({ command })),
  };
  const ordered = serverOrder.flatMap((key): ServerSpec[] => queues[key].splice(0, 1));
  return [...ordered, ...queues.url, ...queues.command];
}
