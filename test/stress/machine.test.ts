// @module-tag slow
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync, readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { CLI, readStoredResult, runCli, SHORT_RUN_FLAGS } from '../support/cli.ts';
import { startHttpMock } from '../support/mock.ts';
import { formatCommandLine } from '../support/servers.ts';
import { createTempDirectory, createTempFile } from '../support/temp-files.ts';
import { runCliWithLimits } from './limits.ts';

const LATENCY = ['--protocol', '2025-11-25', '--measure', 'latency', '--warmup', '0s', '--duration', '20ms'];

// A limit on file size stands in for a full disk: in both, a write is cut short and the next one fails.
test('when the disk fills up in mid-run, the last complete save is kept', async () => {
  const [mock, out] = [await startHttpMock(), createTempDirectory()];
  const run = await runCliWithLimits({ fileBlocks: 5 }, ['--url', mock.url, ...LATENCY, '--out', out]);
  expect(run.stderr).toMatch(/Cannot save .*result\.json.*Free some space/);
  expect(run.exitCode).toBe(3);
  expect(readdirSync(out)).toEqual(['result.json']);
  expect(readStoredResult(out).status).toBe('running');
  expect(mock.sessions.size).toBe(0);
});

test('when only the report does not fit, the result is kept', async () => {
  const [mock, out] = [await startHttpMock(), createTempDirectory()];
  const run = await runCliWithLimits({ fileBlocks: 20 }, [
    '--url',
    mock.url,
    ...LATENCY,
    '--rounds',
    '1',
    '--out',
    out,
  ]);
  expect(run.stderr).toMatch(/report\.html.*The result is saved/s);
  expect(run.exitCode).toBe(3);
  expect(readdirSync(out)).toEqual(['result.json']);
  expect(readStoredResult(out).status).toBe('complete');
});

test('init on a full disk reports the error, and leaves no partial file', async () => {
  const cwd = createTempDirectory();
  const run = await runCliWithLimits({ fileBlocks: 0 }, ['init', '--url', (await startHttpMock()).url], {
    cwd,
  });
  expect([run.exitCode, readdirSync(cwd)]).toEqual([3, []]);
  expect(run.stderr).toMatch(/Cannot write mcp-bench\.yaml/);
});

test.skipIf(!existsSync('/dev/full'))('a run whose progress cannot be written continues', async () => {
  const [mock, out, stderr] = [await startHttpMock(), createTempDirectory(), openSync('/dev/full', 'w')];
  const args = [CLI, '--url', mock.url, ...LATENCY, '--rounds', '1', '--out', out];
  const run = spawn(process.execPath, args, { stdio: ['ignore', 'ignore', stderr] });
  closeSync(stderr);
  await once(run, 'exit');
  expect([run.exitCode, readStoredResult(out).status]).toEqual([0, 'complete']);
});

test('too few descriptors are attributed to this machine, and the earlier step is kept', async () => {
  const [mock, out] = [await startHttpMock(), createTempDirectory()];
  // Light enough to start a hundred of: it gives every request the same answer.
  const answer = '"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"tools":[]}';
  const script = `while read -r line; do case $line in *'"id":'*)
    id=\${line#*'"id":'}; echo '{"jsonrpc":"2.0","id":'"\${id%%[!0-9]*}"',${answer}}'; esac; done`;
  const targets = [
    '--url',
    mock.url,
    '--command',
    formatCommandLine('sh', createTempFile('server.sh', script)),
  ];
  const load = [
    '--protocol',
    '2025-11-25',
    '--measure',
    'throughput',
    '--clients',
    '1,260',
    ...SHORT_RUN_FLAGS,
  ];
  const run = await runCliWithLimits({ descriptors: 256 }, [...targets, ...load, '--out', out]);
  expect(run.exitCode, run.all).toBe(3);
  const { targets: measured, findings, metrics } = readStoredResult(out);
  expect(measured).toHaveLength(2);
  for (const { name: target } of measured) {
    const remedy = expect.stringContaining('ulimit -n');
    expect(findings).toContainEqual(expect.objectContaining({ target, kind: 'driver-resources', remedy }));
    expect(metrics).toContainEqual(expect.objectContaining({ target, name: 'rate', params: { clients: 1 } }));
  }
  expect(mock.sessions.size).toBe(0);
});

test('too few descriptors to warm a reference server under its sweep leave its latency', async () => {
  const out = createTempDirectory();
  const flags = ['--transport', 'sse', '--measure', 'latency,throughput', '--rounds', '1', '--out', out];
  expect((await runCliWithLimits({ descriptors: 64 }, flags)).exitCode).toBe(3);
  const { findings, metrics } = readStoredResult(out);
  expect(findings).toContainEqual(expect.objectContaining({ kind: 'driver-resources' }));
  expect(metrics).toContainEqual(expect.objectContaining({ measure: 'latency', name: 'p50' }));
});

test.each([24, 28])('%i descriptors, too few to start a run, are named as the cause', async (descriptors) => {
  const run = await runCliWithLimits({ descriptors }, ['--url', (await startHttpMock()).url], {
    cwd: createTempDirectory(),
  });
  expect(run.stderr).toMatch(/^error: .*EMFILE.*\sRaise the limit on open files with ulimit -n\.$/m);
  expect(run.exitCode).toBe(3);
});

test('of two runs at once into one directory, one measures and the other is refused', async () => {
  const [mock, out] = [await startHttpMock(), createTempDirectory()];
  const startRun = () => runCli(['--url', mock.url, ...LATENCY, '--rounds', '1', '--out', out]);
  const runs = await Promise.all([startRun(), startRun()]);
  expect(runs.map(({ exitCode }) => exitCode).sort()).toEqual([0, 2]);
  expect(readStoredResult(out).status).toBe('complete');
});
