import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { tmcp } from '../../src/targets/implementations/tmcp/definition.ts';
import { typescriptSdkV1 } from '../../src/targets/implementations/typescript-sdk-v1/definition.ts';
import { findPackages, installPackages, resolveBin } from '../../src/targets/package-cache.ts';
import { PACKAGE_SETS } from '../../src/targets/package-sets.ts';
import { runCli } from '../support/cli.ts';
import { createTempDirectory } from '../support/temp-files.ts';

let cacheDirectory;

beforeEach(() => {
  cacheDirectory = join(createTempDirectory(), 'a cache');
  vi.stubEnv('MCP_BENCH_CACHE', cacheDirectory);
  onTestFinished(() => void vi.unstubAllEnvs());
});

test('a set is installed without its scripts, can be imported, and is repaired', async () => {
  const source = createTempDirectory();
  const scripts = { postinstall: 'exit 1' };
  const manifest = { name: 'sample', version: '1.2.3', type: 'module', bin: 'index.js', scripts };
  writeFileSync(join(source, 'package.json'), JSON.stringify(manifest));
  writeFileSync(join(source, 'index.js'), 'export const value = 42;');
  const set = { name: 'sample', packages: { sample: `file:${source}` } };
  expect(findPackages(set)).toBeUndefined();
  // npm would otherwise link the directory, by a relative path.
  vi.stubEnv('npm_config_install_links', 'true');

  const installed = await installPackages(set);
  expect(installed.versions).toEqual({ sample: '1.2.3' });
  expect(readdirSync(cacheDirectory)).toHaveLength(1);
  expect(readFileSync(resolveBin(installed, 'sample'), 'utf8')).toContain('42');
  const importer = await import(pathToFileURL(join(installed.directory, 'import.mjs')).href);
  expect((await importer.default('sample')).value).toBe(42);
  expect(findPackages({ ...set, packages: { sample: '2.0.0' } })).toBeUndefined();

  rmSync(join(installed.directory, 'node_modules'), { recursive: true });
  expect(findPackages(set)).toBeUndefined();
  expect(await installPackages(set)).toEqual(installed);
});

test('a failed install leaves nothing in the cache', async () => {
  mkdirSync(cacheDirectory);
  const set = { name: 'sample', packages: { sample: `file:${join(cacheDirectory, 'missing.tgz')}` } };
  await expect(installPackages(set)).rejects.toThrow('npm could not install sample');
  expect(readdirSync(cacheDirectory)).toEqual([]);
});

test('every pin is exact, and equals the version whose types the servers are checked against', () => {
  for (const { packages } of PACKAGE_SETS)
    for (const version of Object.values(packages)) expect(version).toMatch(/^\d+\.\d+\.\d+$/);
  const locked = JSON.parse(readFileSync('package-lock.json', 'utf8')).packages;
  for (const [name, version] of Object.entries({ ...tmcp.packages, ...typescriptSdkV1.packages }))
    expect(locked[`node_modules/${name}`].version, name).toBe(version);
});

test('everything that is requested and missing is named at once, with exit code 2', async () => {
  const args = ['--implementation', 'tmcp,fastmcp', '--runtime', 'deno'];
  const { exitCode, stderr } = await runCli(args, { env: { PATH: cacheDirectory, npm_lifecycle_event: '' } });
  expect(exitCode).toBe(2);
  expect(stderr).toContain('tmcp is not installed. Run: mcp-transport-bench install tmcp');
  expect(stderr).toContain('Run: mcp-transport-bench install deno');
  expect(stderr).toContain('Install Python, or give --python');
});

test('all takes what is installed, and names the rest', async () => {
  vi.stubEnv('PATH', cacheDirectory);
  const plan = await buildPlan({ implementation: 'all', runtime: 'all', transport: 'sse' });
  expect(plan.targets.map(({ name }) => name)).toEqual(['sse@2025-11-25']);
  const names = plan.notInstalled.map((message) => /^Not measured: (\S+)\./.exec(message)[1]);
  expect(new Set(names)).toEqual(
    new Set(['bun', 'deno', 'typescript-sdk-v1', 'tmcp', 'python-sdk', 'fastmcp']),
  );
});

test.each([
  [{ implementation: 'pyton-sdk' }, 'Did you mean "python-sdk"?'],
  [{ implementation: 'python-sdk+bun' }, 'to an implementation in JavaScript'],
  [{ implementation: 'all', python: process.execPath }, 'did not run as Python 3'],
  [{ implementation: 'tmcp', command: 'node server.js' }, 'not measured together with your own'],
  [{ runtime: 'bun', command: 'node server.js' }, 'not measured together with your own'],
])('%o is rejected', async (options, message) => {
  await expect(buildPlan(options)).rejects.toThrow(message);
});

test('install rejects an unknown name before it installs any', async () => {
  const { exitCode, stderr } = await runCli(['install', 'tmcp', 'denno']);
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining('Did you mean "deno"?')]);
  expect(findPackages(tmcp)).toBeUndefined();
});
