// Declares the commands. Each action imports its module on demand, so that `--help` loads none of them.
// An interruptible action installs its signal handlers before that import.
import { type Command, Option } from 'commander';
import { LATEST_LEGACY_REVISION, REVISIONS } from '../client/endpoint.ts';
import { TRANSPORT_NAMES } from '../client/transports/definitions.ts';
import { InputError } from '../common/errors.ts';
import { formatSuggestion } from '../common/text.ts';
import { COMMAND_FLAGS, describeFlag, type FlagTable, stripMarkdown, toFlagName } from '../config/flags.ts';
import { IMPLEMENTATION_NAMES, RUNTIME_NAMES, VARIANTS } from '../targets/implementations/definitions.ts';
import { PACKAGE_SETS } from '../targets/package-sets.ts';
import { createInterruptSignal } from './interrupt.ts';

export function addCommands(program: Command): void {
  addFlags(program.command('run', { isDefault: true }), COMMAND_FLAGS.run)
    .description('measure, and write result.json and report.html (the default command)')
    .allowExcessArguments()
    .action(async (options, { args }: Command) => {
      rejectPositionalArguments(program, args);
      const signal = createInterruptSignal();
      await (await import('./actions/run.ts')).runBenchmark(options, signal);
    });

  program
    .command('report')
    .description('render stored results; several are shown side by side')
    .argument('<result...>', 'a result.json, or the directory that contains one')
    .requiredOption('--out <dir>', 'the output directory')
    .option(
      '--format <list>',
      'any of html, markdown, svg, png, vega-lite, junit, csv, github-benchmark, bencher, hgrm',
      'html',
    )
    .action(async (paths, options) => (await import('./actions/results.ts')).writeReport(paths, options));

  addFlags(program.command('compare'), COMMAND_FLAGS.compare)
    .description('compare two stored results; exit 1 on a regression, 3 if undecided')
    .argument('<base>', 'a result.json, or the directory that contains one')
    .argument('<candidate>', 'the result under test')
    .action(async (base, candidate, options) =>
      (await import('./actions/results.ts')).compareStoredResults(base, candidate, options),
    );

  addFlags(program.command('ab'), COMMAND_FLAGS.ab)
    .description(
      'run two builds in interleaved pairs and compare them; exit 1 on a regression, 3 if undecided',
    )
    .addHelpText('after', '\n--rounds is the number of pairs in each of up to two looks.')
    .action(async (options) => {
      const signal = createInterruptSignal();
      await (await import('./actions/ab.ts')).compareBuilds(options, signal);
    });

  program
    .command('history')
    .description('chart each metric over stored results, and mark its change points')
    .argument('<dir>', 'contains results, as JSON files or as the output directories of runs')
    .option('--out <dir>', 'the directory for history.html (default: the same directory)')
    .action(async (directory, { out }) =>
      (await import('./actions/results.ts')).writeHistory(directory, out),
    );

  addFlags(program.command('doctor'), COMMAND_FLAGS.doctor)
    .description('diagnose a target in seconds, with no load')
    .action(async (options) => {
      const signal = createInterruptSignal();
      await (await import('./actions/doctor.ts')).diagnoseTargets(options, signal);
    });

  addFlags(program.command('init'), COMMAND_FLAGS.init)
    .description("write a starter scenario from your server's tool list; no tool is called")
    .argument('[file]', 'the scenario to write', 'mcp-bench.yaml')
    .action(async (file, options) => {
      const signal = createInterruptSignal();
      await (await import('./actions/init.ts')).writeStarterScenario(file, options, signal);
    });

  program
    .command('install')
    .description('install optional npm packages, at pinned versions, into the cache (MCP_BENCH_CACHE)')
    .argument('[name...]', `${PACKAGE_SETS.map(({ name }) => name).join(', ')} (default: all)`)
    .action(async (names) => {
      const signal = createInterruptSignal();
      await (await import('./actions/install.ts')).installPackageSets(names, signal);
    });

  program
    .command('serve')
    .description('start one reference server, for use with other clients; on HTTP, print its URL')
    .option('--transport <name>', `${TRANSPORT_NAMES.join(', ')} (a draft)`, 'http-stream')
    .option('--protocol <revision>', REVISIONS.join(', '), LATEST_LEGACY_REVISION)
    .option('--with <variant>', VARIANTS.join(', '))
    .option('--implementation <name>', IMPLEMENTATION_NAMES.join(', '))
    .option('--runtime <name>', RUNTIME_NAMES.join(', '))
    .option('--python <path>', 'the interpreter, for an implementation in Python')
    .option('--port <number>', 'the port on 127.0.0.1; 0 selects a free one', '0')
    .option('--max-message-bytes <size>', "replace the SDK's limit on a request, such as 32MiB")
    .action(async (options) => (await import('./actions/serve.ts')).startReferenceServer(options));

  program
    .command('proxy')
    .description('inject faults between any MCP client and a server; prints the URL to use')
    .option('--upstream <url>', 'the server; repeat it for replicas', appendValue)
    .option(
      '--fault <faults>',
      'a fault or preset, such as delay:latency=50ms; several are combined',
      appendValue,
    )
    .option('--start <command>', 'start the server behind --upstream; {port} in both becomes a free port')
    .option('--strike-every <duration>', 'the interval between injections of a transient fault', '10s')
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--port <number>', '0 selects a free one', '0')
    .option('--seed <number>', 'seeds the jitter', '1')
    .option('--list', 'describe the faults and presets')
    .action(async (options) => (await import('./actions/proxy.ts')).runProxy(options));

  addFlags(program.command('worker'), COMMAND_FLAGS.worker)
    .description('generate load for distributed runs, until Ctrl-C')
    .action(async (options) => {
      const signal = createInterruptSignal();
      await (await import('./actions/worker.ts')).startWorker(options, signal);
    });
}

/** As the default command, `run` also receives any misspelt command. */
function rejectPositionalArguments(program: Command, [argument]: string[]): void {
  if (argument === undefined) return;
  // Only the first argument is quoted: a later one may be the rest of an unquoted secret.
  if (argument === process.argv[2] && /^[a-z-]+$/i.test(argument)) {
    const names = program.commands.map((command) => command.name());
    throw new InputError(`There is no command "${argument}". ${formatSuggestion(argument, names)}`);
  }
  throw new InputError(
    "Unexpected positional argument. Pass a server with --url or --command, and quote a value that has spaces, as in --command 'node server.js'.",
  );
}

function appendValue(value: string, previous: string[] = []): string[] {
  return [...previous, value];
}

/** Values stay strings: `buildPlan` validates them, as it does for callers of the library. */
export function addFlags(command: Command, groups: Record<string, FlagTable>): Command {
  for (const [heading, flags] of Object.entries(groups)) {
    command.optionsGroup(`${heading}:`);
    for (const [key, flag] of Object.entries(flags)) {
      const syntax = flag.placeholder ? `${toFlagName(key)} <${flag.placeholder}>` : toFlagName(key);
      const option = new Option(syntax, stripMarkdown(describeFlag(flag)));
      if (flag.isList || flag.isRepeatable) option.argParser<string[]>(appendValue);
      command.addOption(option.makeOptionMandatory(flag.isRequired ?? false));
      if (flag.isNegatable)
        command.option(toFlagName(`no-${key}`), `disable ${syntax}, overriding the scenario`);
    }
  }
  for (const key of ['url', 'command']) {
    command.on(`option:${key}`, () =>
      command.setOptionValue('serverOrder', appendValue(key, command.getOptionValue('serverOrder'))),
    );
  }
  return command.optionsGroup('Options:');
}
