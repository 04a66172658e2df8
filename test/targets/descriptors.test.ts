import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { judgeRun } from '../../src/analysis/outcome.ts';
import { buildPlan } from '../../src/config/build.ts';
import { executePlan } from '../../src/runner/execute.ts';
import { checkContract } from '../../src/targets/implementations/contract-check.ts';
import { createTempFile } from '../support/temp-files.ts';

const DESCRIPTOR = {
  name: 'custom',
  command: [process.execPath, 'contract-server.ts'],
  cwd: import.meta.dirname,
  transports: ['stdio', 'http-json', 'http-stream'],
  protocols: ['2025-11-25'],
  capabilities: ['executionLog', 'monotonicClock', 'forcedGc'],
  versions: { library: '1.10' },
};

/** The version is written without quotes, as a user would. */
function buildDescriptorPlan(implementations, options) {
  const scenario = createTempFile(
    'custom.yaml',
    stringify({ reference: { implementations } }).replace('"1.10"', '1.10'),
  );
  return buildPlan({ scenario, ...options });
}

describe('the contract check', { tags: 'slow' }, () => {
  test.each([
    ['missing-tool', 'stdio', 'in tools/list: the tool cpu is missing'],
    ['wrong-text', 'stdio', 'the content was ["x"], not ["xxxxx"]'],
    ['structured-content', 'stdio', 'structuredContent was {"text"'],
    ['no-error', 'stdio', 'in fail: isError was null, not true'],
    ['crashing-tool', 'stdio', 'in echo:'],
    ['lost-event', 'http-stream', 'was ["1/2","2/2"], not ["1/3","2/3","3/3"]'],
    ['wall-clock', 'stdio', 'monotonicClock is declared, but'],
    ['no-execution-log', 'stdio', 'in executionLog:'],
    ['always-streams', 'http-json', 'the content type was "text/event-stream", not "application/json"'],
    ['always-json', 'http-stream', 'the content type was "application/json", not "text/event-stream"'],
    ['earlier-revision', 'stdio', '2025-06-18'],
    ['banner', 'http-json', 'must be its URL on 127.0.0.1, but was "Starting up"'],
    ['exit-at-start', 'stdio', /exited with code 2[\s\S]*Unknown flag --transport/],
  ])('rejects %s on %s', async (deviation, transport, message) => {
    const plan = await buildDescriptorPlan([{ ...DESCRIPTOR, env: { DEVIATION: deviation } }], { transport });
    const { signal } = new AbortController();
    await expect(checkContract(plan.targets[0], { ...plan, signal })).rejects.toThrow(message);
  });
});

test('a descriptor is measured and restarted, and one that deviates is not timed', async () => {
  const deviating = { ...DESCRIPTOR, name: 'deviating', env: { DEVIATION: 'wrong-text' } };
  const plan = await buildDescriptorPlan([DESCRIPTOR, deviating], {
    transport: 'http-stream',
    measure: 'latency,overhead',
    fault: 'cut',
    rounds: 1,
    warmup: '50ms',
    duration: '100ms',
  });
  plan.resilience.stormClients = 0;
  const result = await executePlan(plan);
  const [name, deviatingName] = ['custom', 'deviating'].map((suffix) => `http-stream@2025-11-25+${suffix}`);
  expect(result.targets.map((target) => target.name)).toEqual([name, deviatingName]);
  expect(result.targets[0]).toMatchObject({ implementation: 'custom', versions: { library: '1.10' } });
  expect(new Set(result.metrics.map(({ target }) => target))).toEqual(new Set([name]));
  expect(result.resilience.find(({ fault }) => fault === 'cut').evidence.executedTwice).toBeGreaterThan(0);
  expect(result.findings).toContainEqual(
    expect.objectContaining({ target: name, measure: 'overhead', kind: 'not-measured' }),
  );
  expect(judgeRun(result)).toMatchObject({
    exitCode: 3,
    errors: [{ target: deviatingName, kind: 'contract-violation' }],
  });
});

test("--implementation selects among a scenario's descriptors, which start in its directory", async () => {
  const { cwd, ...descriptor } = DESCRIPTOR;
  const scenario = createTempFile(
    'a.yaml',
    stringify({ reference: { implementations: ['typescript-sdk', descriptor] } }),
  );
  const { targets } = await buildPlan({ scenario, implementation: 'Custom', transport: 'stdio,sse' });
  expect(targets.map(({ name }) => name)).toEqual(['stdio@2025-11-25+custom']);
  expect(targets[0].implementation.command.cwd).toBe(join(scenario, '..'));
});

test.each([
  [{ command: undefined }, 'command: a value is required'],
  [{ transports: ['http-jsn'] }, 'Did you mean "http-json"?'],
  [{ capabilities: ['v8Flags'] }, '"v8Flags" is not known'],
  [{ protocol: '2025-11-25' }, 'Did you mean "protocols"?'],
  [{ name: 'Go SDK' }, 'lower-case letters'],
  [{ name: 'bun' }, 'the name "bun" is taken'],
  [{ transports: ['stdio-h2'] }, '"stdio-h2" is not known'],
  [{ command: 'server > log' }, 'no shell runs the command'],
])('a descriptor with %o is rejected', async (fields, message) => {
  await expect(buildDescriptorPlan([{ ...DESCRIPTOR, ...fields }])).rejects.toThrow(message);
});
