// @module-tag idle-cores
import { describe, expect, test } from 'vitest';
import { startProcess } from '../../src/process/group.ts';
import { HAS_PROCFS } from '../../src/process/procfs.ts';
import { readCpuTimeUs, readPortableUsage, readResourceUsage } from '../../src/process/resource-usage.ts';
import { registerCleanup } from '../support/cleanup.ts';
import { waitForOutput } from '../support/cli.ts';

const MIB = 2 ** 20;

// Runs each line of its input, then reports the CPU time that the kernel has charged to it.
const SUBJECT = `
  const kept = [];
  const cpuUs = () => process.cpuUsage().user + process.cpuUsage().system;
  const burn = (us) => { for (const end = cpuUs() + us; cpuUs() < end; ); };
  require('readline').createInterface(process.stdin).on('line', async (line) => {
    await eval(line);
    console.log(cpuUs());
  });`;
const wrapper = startProcess({
  command: 'sh',
  args: ['-c', '"$0" -e "$1"; true', process.execPath, SUBJECT],
  env: {},
});
registerCleanup(wrapper.kill);
const pids = [wrapper.pid];

async function runInSubject(code) {
  wrapper.stdin.write(`${code}\n`);
  return Number((await waitForOutput(wrapper.stdout, /\d+\n/))[0]);
}

describe.runIf(HAS_PROCFS)('behind a wrapper, on Linux', () => {
  test.each([
    ['less than a clock tick', 'burn(4000)', 3000],
    [
      'a thread that has ended',
      `require('events').once(new (require('worker_threads').Worker)('const cpuUs = ' + cpuUs + '; (' + burn + ')(150000)', { eval: true }), 'exit')`,
      25_000,
    ],
  ])('CPU time agrees with the process itself over %s', async (_, code, toleranceUs) => {
    const [reportedBefore, before] = [await runInSubject('0'), await readCpuTimeUs(pids)];
    const [reportedAfter, after] = [await runInSubject(code), await readCpuTimeUs(pids)];
    expect(Math.abs(after - before - (reportedAfter - reportedBefore))).toBeLessThan(toleranceUs);
  });

  test('CPU time includes children that have ended', async () => {
    const before = await readCpuTimeUs(pids);
    await runInSubject(
      `require('child_process').execFileSync(process.execPath, ['-e', 'while (process.cpuUsage().user < 150000);'])`,
    );
    expect((await readCpuTimeUs(pids)) - before).toBeGreaterThan(120_000);
  });

  test('resource usage grows by the memory and sockets that were allocated', async () => {
    const listen = `require('events').once(require('net').createServer().listen(0, '127.0.0.1'), 'listening')`;
    await runInSubject(listen);
    const before = await readResourceUsage(pids);
    await runInSubject(`kept.push(Buffer.alloc(${64 * MIB}, 1)); ${listen}`);
    const after = await readResourceUsage(pids);
    expect(after).toMatchObject({ basis: 'uss', processes: 2, sockets: before.sockets + 1 });
    expect((after.privateBytes - before.privateBytes) / MIB).toBeCloseTo(64, -1);
    expect(after.proportionalBytes).toBeGreaterThan(after.privateBytes);
  });
});

test('the portable reading covers the tree, and is labelled as RSS', async () => {
  const before = await readPortableUsage(pids);
  const reportedUs = await runInSubject(`kept.push(Buffer.alloc(${64 * MIB}, 1)); burn(100000)`);
  const after = await readPortableUsage(pids);
  expect(after.resourceUsage).toMatchObject({ basis: 'rss', processes: 2 });
  expect(after.resourceUsage.privateBytes - before.resourceUsage.privateBytes).toBeGreaterThan(56 * MIB);
  expect(after.cpuUs / reportedUs).toBeCloseTo(1, 0);
});

test("a server in this process is measured without the benchmark's child processes", async () => {
  expect((await readResourceUsage([process.pid])).processes).toBe(1);
});

test('a process that has ended gives no reading, never zero', async () => {
  await wrapper.kill();
  expect(await readCpuTimeUs(pids)).toBeUndefined();
  expect(await readPortableUsage(pids)).toBeUndefined();
  await expect(readResourceUsage(pids)).rejects.toThrow('not running');
});
