import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startRedis, startWorker } from '../load/distributed/support.ts';
import { readStoredResult, runCli } from '../support/cli.ts';
import { describeWith } from '../support/programs.ts';
import { createTempDirectory } from '../support/temp-files.ts';
import {
  findCalls,
  MODERN,
  readCallLog,
  startAgentServer,
  UNMEASURED_COUNT,
  writeScenario,
} from './support.ts';

describeWith('redis-server', 'remote workers', (path) => {
  test('run flows with callbacks and tasks on a ramp, log their calls, and measure fan-out', async () => {
    const [{ url: broker }, { options, countExecutions }] = await Promise.all([
      startRedis(path),
      startAgentServer('http-stream', MODERN),
    ]);
    await Promise.all(['east', 'west'].map((label) => startWorker(broker, label)));
    const steps = [
      { tool: 'create_note', capture: { id: '$.id' } },
      { parallel: [{ tool: 'confirm' }, { tool: 'run_task', args: { ms: 1 }, task: true }] },
      { tool: 'delete_note', args: { id: '{{var:id}}' } },
    ];
    const runOnWorkers = async (scenario, ...flags) => {
      const out = createTempDirectory();
      const settings = {
        targets: [options],
        broker,
        workers: 2,
        warmup: 0,
        duration: '1s',
        rounds: 1,
        ...scenario,
      };
      const { exitCode, stderr } = await runCli([
        '--scenario',
        writeScenario(settings),
        '--out',
        out,
        ...flags,
      ]);
      expect(exitCode, stderr).toBe(0);
      return readStoredResult(out);
    };

    const callLog = join(createTempDirectory(), 'calls.jsonl');
    const ramp = { rate: '5..15', stopOnFailure: true, thresholds: ['latency.p50<10s'] };
    const result = await runOnWorkers(
      { ...ramp, workload: { elicit: {}, flows: [{ steps }] } },
      '--call-log',
      callLog,
    );
    expect(findCalls(result)).toMatchObject({ sent: 10, ok: 10 });
    for (const tool of ['create_note', 'confirm', 'run_task', 'delete_note'])
      expect(countExecutions(tool)).toBe(10 + UNMEASURED_COUNT);
    expect(readCallLog(callLog).filter(({ worker }) => worker === 'west')).toHaveLength(5 * 5);

    const fanOut = { resource: 'bench://counter', subscribers: 5 };
    const { metrics } = await runOnWorkers({ measures: 'fan-out', fanOut }, '--tool', 'increment');
    expect(metrics.find(({ name }) => name === 'p50').samples).toBe(5 * (countExecutions('increment') - 2));
  });
});
