// Passes every documented example through the real parser and planner, in a temporary project with a local server.
// With --run, it also runs those that need nothing but that server. Arguments replace the default pages.
import assert from 'node:assert/strict';
import { globSync, mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import pMap from 'p-map';
import { parse } from 'yaml';
import { getErrorMessage } from '../../src/common/errors.ts';
import { resolvePackagePath } from '../../src/common/package.ts';
import { NotInstalledError } from '../../src/targets/package-cache.ts';
import { EXAMPLE_ENVIRONMENT, startExampleServer, writeExampleProject } from './example-project.ts';
import { type Example, extractExamples } from './extract-examples.ts';
import { listPages } from './pages.ts';
import { planCommand } from './plan-command.ts';
import { isRunnable, runCommand, runLibraryExample } from './run-example.ts';

type Outcome = 'planned' | 'ran' | 'skipped' | 'failed';

/** Stands for a running server in the docs. It is replaced, since any program could be listening on that port. */
const DOCUMENTED_URL = 'http://127.0.0.1:3000/mcp';

const { values, positionals } = parseArgs({ options: { run: { type: 'boolean' } }, allowPositionals: true });
const pagePaths = positionals.length > 0 ? positionals.map((path) => resolve(path)) : listPages();
const readPackageFile = (path: string) => parse(readFileSync(resolvePackagePath(path), 'utf8'));
let scenarioCount = 0;

async function checkCommand(args: string[]): Promise<Outcome> {
  const command = await planCommand(args.map((word) => word.replace(DOCUMENTED_URL, server.url)));
  // The next example may read the file that `init` writes.
  if (!(values.run || command.name === 'init') || !isRunnable(command, server.url)) return 'planned';
  await runCommand(command);
  return 'ran';
}

async function checkExample(example: Example): Promise<Outcome> {
  switch (example.kind) {
    case 'command':
      return checkCommand(example.args);
    case 'scenario': {
      const { fileName = `example-${++scenarioCount}.yaml`, text, namesServers } = example;
      writeFileSync(fileName, text);
      // An HTTP server, because `network` applies to no other.
      const serverFlags = namesServers ? [] : ['--url', DOCUMENTED_URL];
      return checkCommand(['--scenario', fileName, ...serverFlags]);
    }
    case 'npm-script':
      assert.ok(example.name in readPackageFile('package.json').scripts, 'package.json has no such script.');
      return 'planned';
    case 'workflow':
      for (const name of example.inputNames)
        assert.ok(name in readPackageFile('action.yml').inputs, `action.yml has no input "${name}".`);
      return 'planned';
    case 'library':
      await runLibraryExample(example.text);
      return 'ran';
  }
}

async function reportExample(source: string, example: Example): Promise<Outcome> {
  const startMs = performance.now();
  let detail = '';
  const outcome = await checkExample(example).catch((error): Outcome => {
    detail = `\n${getErrorMessage(error)}\n`;
    // CI installs every optional package before it runs the examples.
    return error instanceof NotInstalledError && !(values.run && process.env.CI) ? 'skipped' : 'failed';
  });
  const seconds = ((performance.now() - startMs) / 1000).toFixed(1);
  console.log(`${outcome} (${seconds} s) ${source}: ${example.text.split('\n')[0]}${detail}`);
  return outcome;
}

async function checkPage(path: string): Promise<Outcome[]> {
  const examples = extractExamples(readFileSync(path, 'utf8'));
  return pMap(examples, (example) => reportExample(basename(path), example), { concurrency: 1 });
}

/** Most of these files have many targets, so they are only planned. */
async function checkScenarioFile(path: string): Promise<Outcome> {
  await planCommand(['--scenario', path]);
  return 'planned';
}

using directory = mkdtempDisposableSync(join(tmpdir(), 'mcp-bench-docs-'));
await writeExampleProject(directory.path);
process.chdir(directory.path);
Object.assign(process.env, EXAMPLE_ENVIRONMENT);
await using server = await startExampleServer();

const outcomes = (await pMap(pagePaths, checkPage, { concurrency: 3 })).flat();
outcomes.push(...(await pMap(globSync('scenarios/examples/*.yaml'), checkScenarioFile)));
const counts = Object.entries(Object.groupBy(outcomes, String)).map(
  ([name, group]) => `${group?.length} ${name}`,
);
console.log(`Examples: ${counts.join(', ')}.`);
if (outcomes.includes('failed')) process.exitCode = 1;
