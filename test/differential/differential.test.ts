// @module-tag slow
// If the official TypeScript client can complete a call against a server, a run can measure that server.
import pMap from 'p-map';
import { describe, expect, test } from 'vitest';
import { callWithOfficialClients, getTargetFlags, runPreflight, setUpServers } from './clients.ts';
import { neverAnswers, TABLES } from './table.ts';

await setUpServers();

const runWithTimeouts = (deviation, timeoutMs, startTimeoutMs = 1.5 * timeoutMs) =>
  runPreflight({
    ...getTargetFlags(deviation),
    timeout: `${timeoutMs}ms`,
    startTimeout: `${startTimeoutMs}ms`,
  });

describe.for(Object.entries(TABLES))('on %s', ([, deviations]) => {
  const isStdio = deviations[0].transport === 'stdio';
  const concurrency = isStdio ? 8 : 100;
  const timeoutMs = isStdio ? 2000 : 1000;

  test('a run measures every server that the official client can call', async () => {
    let callableCount = 0;
    const compareClients = async (deviation) => {
      if (!(await callWithOfficialClients(deviation, timeoutMs))) return undefined;
      callableCount++;
      let { error } = await runWithTimeouts(deviation, timeoutMs);
      // A short timeout keeps servers that hang cheap, but a busy machine can exceed it.
      if (error) ({ error } = await runWithTimeouts(deviation, 8 * timeoutMs));
      return error && `${JSON.stringify(deviation)}: ${error.message}`;
    };
    // The official client reads some wrong results as empty successes. The next test covers those.
    const answering = deviations.filter((deviation) => !neverAnswers(deviation));
    const mismatches = await pMap(answering, compareClients, { concurrency });
    expect(mismatches.filter(Boolean)).toEqual([]);
    expect(callableCount).toBeGreaterThan(deviations.length / 10);
  });

  test('a run accepts no call that the server did not answer', async () => {
    const unanswering = deviations.filter(neverAnswers);
    const getErrorMessage = async (deviation) => [
      deviation,
      (await runWithTimeouts(deviation, 200, 30_000)).error?.message,
    ];
    expect(unanswering).not.toEqual([]);
    expect(await pMap(unanswering, getErrorMessage, { concurrency })).toEqual(
      unanswering.map((deviation) => [deviation, expect.stringContaining('lookup')]),
    );
  });
});
