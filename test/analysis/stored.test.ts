import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseXml } from '@rgrove/parse-xml';
import { expect, test } from 'vitest';
import { readHistory } from '../../src/analysis/history.ts';
import { listCharts } from '../../src/report/document/model.ts';
import { buildHistoryPage } from '../../src/report/gate/history.ts';
import { runCli } from '../support/cli.ts';
import { createTempDirectory, createTempFile } from '../support/temp-files.ts';
import { createRounds, recordResult } from './results.ts';

const TARGET = '<script>a|b</script>';
const createRun = (us, rest) =>
  recordResult(
    { 'latency.p50': createRounds(us), 'throughput.rate': createRounds(5000) },
    { target: TARGET, ...rest },
  );

test('a history has no trend of a percentile that too few calls support', async () => {
  const result = recordResult({ 'latency.p90': createRounds(100), 'latency.p99': createRounds(200) });
  for (const metric of result.metrics) metric.samples = 50;
  const { trends } = await readHistory(dirname(createTempFile('result.json', JSON.stringify(result))));
  expect(trends.map(({ name }) => name)).toEqual(['p90']);
});

test('compare exits 1 on a regression, and reports it in every format', async () => {
  const out = createTempDirectory();
  const [base, candidate] = [100, 125].map((us) =>
    createTempFile('result.json', JSON.stringify(createRun(us))),
  );
  const { exitCode, stdout, stderr } = await runCli(['compare', base, dirname(candidate), '--out', out]);
  const readOutput = (extension) => readFileSync(join(out, `comparison.${extension}`), 'utf8');
  expect([exitCode, stderr]).toEqual([1, '']);
  expect(stdout).toMatch(/latency\.p50 +regressed +\+25\.0% \(\+2\d\.\d% to \+2\d\.\d%\)/);
  expect(readOutput('md')).toContain('## Failed: 1 regressed and 1 unchanged');
  expect(parseXml(readOutput('xml')).root.attributes).toMatchObject({ tests: '2', failures: '1' });
  expect(readOutput('html')).toMatch(/<svg.*<title>latency\.p50: 100 µs to 125 µs/s);
  expect(readOutput('html')).not.toContain('<script');
});

function storeHistory() {
  const directory = createTempDirectory();
  const writeEntry = (path, content) => {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), content);
  };
  for (let day = 10; day < 60; day++) {
    const metadata = {
      startedAt: new Date(Date.UTC(2027, 0, day)).toISOString(),
      git: { commit: `c0ffe${day}00`, dirty: false },
    };
    const result = createRun((day < 30 ? 100 : 130) + (day % 3), {
      ...metadata,
      versions: { node: day < 30 ? '20.0.0' : '22.0.0' },
    });
    // Names sort against the dates.
    writeEntry(day % 2 ? `${99 - day}.json` : `runs/${99 - day}/result.json`, JSON.stringify(result));
  }
  writeEntry('runs/89/bencher.json', '{}');
  writeEntry('truncated.json', '{"formatVersion": 1, "met');
  return directory;
}

test('history names the commit of a step, and names and skips a damaged file', async () => {
  const directory = storeHistory();
  const { exitCode, stdout, stderr } = await runCli(['history', directory]);
  const output = stdout.replace(/\s+/g, ' ');
  expect([exitCode, stderr]).toEqual([0, '']);
  expect(output).toContain('50 results from 2027-01-10 to 2027-02-28');
  expect(output).toMatch(
    /1 step found.*c0ffe30, 2027-01-30 .*latency\.p50 worse, \+29\.7%.*Node version differs/,
  );
  expect(output.match(/\S+ is damaged/g)).toEqual([`${join(directory, 'truncated.json')} is damaged`]);
  const page = readFileSync(join(directory, 'history.html'), 'utf8');
  expect(page).toContain('stepped from 101 µs to 131 µs at c0ffe30');
  expect(page).not.toContain('<script');
});

test('history of too few results does not report that nothing changed, and draws no zeros', async () => {
  const result = recordResult({
    'latency.firstCall': [900],
    'latency.failureRate': [0],
    'latency.p50': [100],
  });
  const page = buildHistoryPage(
    await readHistory(dirname(createTempFile('result.json', JSON.stringify(result)))),
  );
  expect(page.blocks[0].headline).toBe('It takes 4 results to find a step');
  expect(listCharts(page).map(({ title }) => title)).toEqual(['latency.p50', 'latency.firstCall']);
  expect(page.blocks[1].blocks.at(-1).text).toBe('Zero in every result: latency.failureRate.');
});

test('a directory with no result is rejected', async () => {
  await expect(readHistory(createTempDirectory())).rejects.toThrow('contains no readable result');
  await expect(readHistory(join(createTempDirectory(), 'absent'))).rejects.toThrow('Cannot list');
});
