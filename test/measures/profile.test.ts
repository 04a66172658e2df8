// @module-tag slow
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { listGrownFunctions } from '../../src/analysis/profile-change.ts';
import { resolvePackagePath } from '../../src/common/package.ts';
import { joinCommand } from '../../src/common/shell.ts';
import { run } from '../../src/index.ts';
import { readStoredResult, runCli, SHORT_RUN_FLAGS } from '../support/cli.ts';
import { createStdioMock, startHttpMock } from '../support/mock.ts';
import { describeWith } from '../support/programs.ts';
import { describeWithPython } from '../support/python.ts';
import { createTempDirectory, createTempFile } from '../support/temp-files.ts';

const OPTIONS = { measure: 'profile', warmup: '200ms', rounds: 1 };
const PLANTED_SERVER = resolvePackagePath('dist/scripts/prove-bottlenecks/server.js');

/** A stdio server whose tool runs `statement`. */
function createServerCommand(statement) {
  const source = `import { createHash } from 'node:crypto';
    import { createInterface } from 'node:readline';
    const data = Buffer.alloc(2 ** 20);
    function hashRequest() { return createHash('sha512').update(data).digest(); }
    function auditRequest() { return createHash('sha512').update(data).update(data).digest(); }
    for await (const line of createInterface(process.stdin)) {
      const { id, method } = JSON.parse(line);
      const result = { protocolVersion: '2025-11-25', capabilities: { tools: {} }, serverInfo: { name: 's', version: '1' },
        tools: [{ name: 'work', inputSchema: { type: 'object' } }], content: [{ type: 'text', text: 'done' }] };
      if (method === 'tools/call') { ${statement} }
      if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result }));
    }`;
  return joinCommand([process.execPath, createTempFile('server.mjs', source)]);
}

test('a Node server on HTTP gets a standard profile, in which its busy function comes first', async () => {
  const start = joinCommand([process.execPath, PLANTED_SERVER, '{port}', 'cpu-bound', '30']);
  const out = createTempDirectory();
  const { result, outcome } = await run({
    ...OPTIONS,
    url: 'http://127.0.0.1:{port}/mcp',
    start,
    tool: 'work',
    out,
  });
  expect(outcome.exitCode).toBe(0);
  const [profile] = result.profiles;
  expect(profile.functions[0]).toMatchObject({
    name: 'burnCpu',
    package: '(application)',
    file: 'server.js',
  });
  expect(profile.functions[0].timeUs / profile.callCount).toBeGreaterThan(27_000);
  expect(profile.packages.map(({ name }) => name)).toContain('@modelcontextprotocol/server');
  const { nodes, samples } = JSON.parse(readFileSync(join(out, profile.files[0]), 'utf8'));
  expect(nodes.map(({ id }) => id)).toEqual(expect.arrayContaining([...new Set(samples)]));
  expect(result.metrics).toEqual([]);
  const page = readFileSync(join(out, 'report.html'), 'utf8');
  expect(page).toMatch(/<title>burnCpu, in \(application\) server.js/);
  expect(page).not.toContain('<script');
});

test('--profile adds its measure, and profiles a reference server with its garbage collections', async () => {
  const options = { transport: 'stdio', protocol: '2025-11-25', measure: 'latency', profile: true };
  const { result } = await run({ ...OPTIONS, ...options, out: createTempDirectory() });
  expect(result.plan.measures).toEqual(['latency', 'profile']);
  expect(result.profiles).toMatchObject([
    { runtime: 'node', files: ['profiles/stdio@2025-11-25.cpuprofile'] },
  ]);
  expect(result.profiles[0].gc.pauseCount).toBeGreaterThan(0);
});

test('ab names the function that the candidate added', async () => {
  const out = createTempDirectory();
  const builds = [
    '--base',
    createServerCommand('hashRequest()'),
    '--candidate',
    createServerCommand('hashRequest(); auditRequest()'),
  ];
  const flags = [
    '--tool',
    'work',
    '--protocol',
    '2025-11-25',
    '--measure',
    'latency',
    '--profile',
    ...SHORT_RUN_FLAGS,
  ];
  const { stdout } = await runCli(['ab', ...builds, ...flags, '--out', out]);
  expect(stdout).toContain('auditRequest grew the most');
  expect(readFileSync(join(out, 'comparison.md'), 'utf8')).toContain('auditRequest grew the most');
  expect(readFileSync(join(out, 'comparison.html'), 'utf8')).toContain('Differential flame graph');
  expect(readStoredResult(join(out, 'base')).profiles[0].functions[0].name).toBe('hashRequest');
});

test('a slower machine grows no function, and hides no function that grew', () => {
  const createProfile = (callCount, timesUs) => ({
    callCount,
    sampleIntervalUs: 500,
    timeUs: 3e6,
    functions: timesUs.map((timeUs, index) => ({
      name: `f${index}`,
      package: '(application)',
      file: 'a.js',
      timeUs,
    })),
  });
  const base = createProfile(10_000, Array(6).fill(5e5));
  expect(listGrownFunctions(base, createProfile(6000, Array(6).fill(5e5)))).toEqual([]);
  // As between two processes of one build.
  expect(listGrownFunctions(base, createProfile(10_000, [7.5e5, ...Array(5).fill(5e5)]))).toEqual([]);
  expect(listGrownFunctions(base, createProfile(4800, [4e5, 4e5, 1e6, 4e5, 4e5, 4e5]))).toMatchObject([
    { name: 'f2', baseUs: 50, candidateUs: expect.closeTo(125) },
  ]);
});

test('a server that cannot be profiled gets the reason', async () => {
  const listMessages = async (server) => {
    const { result } = await run({ ...OPTIONS, ...server, out: createTempDirectory() });
    expect(result.profiles).toBeUndefined();
    return result.findings.filter(({ kind }) => kind === 'not-measured').map(({ message }) => message);
  };
  const { command, args } = createStdioMock().endpoint;
  expect(
    await listMessages({ command: joinCommand(['env', '-u', 'NODE_OPTIONS', command, ...args]) }),
  ).toEqual([expect.stringContaining('supports Node and, on Linux, CPython')]);
  expect(await listMessages({ url: (await startHttpMock()).url })).toEqual([
    'Only a server that the run starts can be profiled.',
  ]);
});

describeWithPython('a Python server', (python) =>
  describeWith('py-spy', 'is profiled', () => {
    test('and its busy function comes first', async () => {
      const server = resolvePackagePath('scripts/prove-bottlenecks/server.py');
      const command = joinCommand([python, server, 'stdio', 'cpu-bound', '30', '1']);
      const out = createTempDirectory();
      const [profile] = (await run({ ...OPTIONS, command, tool: 'work', out })).result.profiles;
      expect(profile.functions[0]).toMatchObject({
        name: 'work',
        package: '(application)',
        file: 'server.py',
      });
      expect(JSON.parse(readFileSync(join(out, profile.files[0]), 'utf8')).$schema).toContain('speedscope');
    });
  }),
);
