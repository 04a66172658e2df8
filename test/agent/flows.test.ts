import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { GeneratedFlow } from '../../src/load/workload/flow.ts';
import { RequestGenerator } from '../../src/load/workload/request-generator.ts';
import { executeRun } from '../support/execute.ts';
import { createTextResult, startHttpMock } from '../support/mock.ts';
import { describeWithPython } from '../support/python.ts';
import { formatCommandLine } from '../support/servers.ts';
import {
  createExecutionLog,
  EXACT_OPTIONS,
  findCalls,
  findValue,
  LEGACY,
  MODERN,
  SERVERS,
  startAgentServer,
  UNMEASURED_COUNT,
  writeScenario,
} from './support.ts';

const CREATE = { tool: 'create_note', args: { text: '{{unique}}' }, capture: { id: '$.id' } };
const READ = { tool: 'read_note', args: { id: '{{var:id}}' } };
const DELETE = { tool: 'delete_note', args: { id: '{{var:id}}' } };
const LIFECYCLE = [CREATE, { parallel: [READ, { ...READ, label: 'reread' }] }, DELETE];
const writeFlow = (steps, workload = {}) =>
  writeScenario({ workload: { flows: [{ label: 'notes', steps }], ...workload } });
const createWait = (label, ms) => ({ tool: 'wait', label, args: { ms } });

async function expectExactCounts({ options, countExecutions }) {
  const { result, exitCode } = await executeRun({
    ...options,
    ...EXACT_OPTIONS,
    scenario: writeFlow(LIFECYCLE),
  });
  expect(exitCode).toBe(0);
  const { sent, ok } = findCalls(result);
  expect(ok).toBeGreaterThan(0);
  for (const tool of [undefined, 'create_note', 'read_note', 'reread', 'delete_note'])
    expect(findCalls(result, { flow: 'notes', tool })).toMatchObject({ sent, ok: sent });
  const flowCount = sent + UNMEASURED_COUNT;
  expect(['create_note', 'read_note', 'delete_note'].map(countExecutions)).toEqual([
    flowCount,
    2 * flowCount,
    flowCount,
  ]);
}

test.each(SERVERS)("the counts of a flow on %s at %s equal the server's", async (transport, protocol) =>
  expectExactCounts(await startAgentServer(transport, protocol)),
);

describeWithPython('the Python SDK', (python) => {
  test("the counts of a flow equal the server's", () => {
    const { path, countExecutions } = createExecutionLog();
    const command = formatCommandLine(python, join(import.meta.dirname, 'notes_server.py'), path, 'stdio');
    return expectExactCounts({ options: { command }, countExecutions });
  });
});

test('the rate is of flows, whose latency overlaps parallel steps and leaves out think time', {
  tags: 'slow',
}, async () => {
  const { options } = await startAgentServer('http-json', LEGACY);
  const parallel = ['a', 'b', 'c', 'd', 'e'].map((label) => createWait(label, 600));
  const scenario = writeFlow([createWait('first', 50), { thinkTime: '2500ms' }, { parallel }]);
  const threshold = ['latency.max{flow=notes}<640ms', 'latency.max{tool=first}>40ms'];
  const { result, thresholds } = await executeRun({
    ...options,
    ...EXACT_OPTIONS,
    scenario,
    threshold,
    rate: 20,
    duration: '200ms',
  });
  expect(findCalls(result)).toMatchObject({ sent: 4, ok: 4 });
  expect(findValue(result, 'p50', { flow: 'notes' })).toBeGreaterThan(645_000);
  expect(findValue(result, 'p50', { flow: 'notes' })).toBeLessThan(3_000_000);
  expect(thresholds.map(({ observed }) => observed.split(' ')[0])).toEqual([
    'latency.max{clients=1,rate=20,flow=notes}',
    'latency.max{clients=1,rate=20,flow=notes,tool=first}',
  ]);
});

test('a failed step ends its flow as one failed flow', async () => {
  const { options, countExecutions } = await startAgentServer('http-stream', MODERN);
  // Only the first flow, which is that of the preflight, and the second pass this check.
  const check = { tool: 'echo', args: { text: 'n{{seq}}.' }, expect: { matches: 'n[12][.]' } };
  const { result, getFindings } = await executeRun({
    ...options,
    ...EXACT_OPTIONS,
    scenario: writeFlow([CREATE, check, DELETE]),
  });
  const { sent } = findCalls(result);
  const failed = { 'unexpected-result': sent };
  expect(findCalls(result)).toMatchObject({ ok: 0, failed });
  expect(findCalls(result, { flow: 'notes', tool: 'create_note' })).toMatchObject({ ok: sent });
  expect(findCalls(result, { flow: 'notes', tool: 'echo' })).toMatchObject({ sent, failed });
  expect(findCalls(result, { flow: 'notes', tool: 'delete_note' }).sent).toBe(0);
  expect(countExecutions('delete_note')).toBe(UNMEASURED_COUNT);
  expect(getFindings('unexpected-result')[0].message).toContain('echo: expected');
});

test('each session has its own setup and teardown, whose captures plain calls can read', async () => {
  const { options, countExecutions } = await startAgentServer('stdio', LEGACY);
  const scenario = writeScenario({
    workload: { setup: [CREATE], calls: [READ], teardown: [DELETE], callsPerSession: 2 },
  });
  const { result, exitCode } = await executeRun({ ...options, ...EXACT_OPTIONS, scenario, duration: '1s' });
  expect(exitCode).toBe(0);
  const { sent, ok } = findCalls(result);
  expect([ok, countExecutions('read_note')]).toEqual([sent, sent + UNMEASURED_COUNT]);
  const sessionCount = 1 + Math.ceil((sent + 1) / 2);
  expect(['create_note', 'delete_note'].map(countExecutions)).toEqual([sessionCount, sessionCount]);
});

test('sessions that open in different steps get different rows, which their teardowns share', async () => {
  const texts = [];
  const { url } = await startHttpMock({
    onMessage({ params }, { answer }) {
      if (params?.arguments?.text?.includes(' ')) texts.push(params.arguments.text);
      answer();
    },
  });
  const createEcho = (text) => ({ tool: 'echo', args: { text } });
  const workload = {
    setup: [createEcho('open {{seq}}')],
    calls: [createEcho('a')],
    teardown: [createEcho('close {{seq}}')],
  };
  await executeRun({
    ...EXACT_OPTIONS,
    url,
    scenario: writeScenario({ workload }),
    measure: 'throughput',
    rate: undefined,
    clients: '1,3',
  });
  // After the session of the preflight.
  expect(texts.slice(2).sort()).toEqual(['close 1', 'close 2', 'close 3', 'open 1', 'open 2', 'open 3']);
});

test('a captured credential that the server quotes in an error is in no result', async () => {
  let loginCount = 0;
  const { url } = await startHttpMock({
    onMessage({ params }, { answer, reply }) {
      const text = params?.arguments?.text;
      if (text === 'login') reply(createTextResult(JSON.stringify({ token: `letmein-${++loginCount}` })));
      else if (text && loginCount > 3) reply({ ...createTextResult(`${text} has expired`), isError: true });
      else answer();
    },
  });
  const login = { tool: 'echo', label: 'login', args: { text: 'login' }, capture: { token: '$.token' } };
  const scenario = writeFlow([login, { tool: 'echo', args: { text: '{{var:token}}' } }]);
  const { result } = await executeRun({ ...EXACT_OPTIONS, url, scenario, rate: 20, duration: '1s' });
  expect(JSON.stringify(result)).toContain('[redacted] has expired');
  expect(JSON.stringify(result)).not.toContain('letmein');
});

test('a teardown that fails under load is reported', async () => {
  const { options } = await startAgentServer('http-json', LEGACY);
  const teardown = [{ tool: 'echo', args: { text: 'n{{seq}}.' }, expect: { contains: 'n1.' } }];
  const scenario = writeFlow([CREATE, DELETE], { teardown });
  const { getFindings } = await executeRun({ ...options, ...EXACT_OPTIONS, scenario, rate: 20, clients: 2 });
  expect(getFindings('teardown-failed')[0].message).toContain('teardown: echo: expected');
});

test.each([
  ['the preflight', 2, { ...EXACT_OPTIONS }],
  ['a step', 12, { ...EXACT_OPTIONS, rate: 40, clients: 2, duration: '30s' }],
  ['resilience', 5, { measure: 'resilience', fault: 'buffer' }],
])(
  'an interruption during %s leaves no note behind',
  { tags: 'slow' },
  async (_, createdCount, runOptions) => {
    const { options, countExecutions } = await startAgentServer('http-stream', LEGACY);
    const steps = [CREATE, createWait('wait', 300), { thinkTime: '100ms' }, DELETE];
    const scenario = writeFlow(steps, { setup: [CREATE], teardown: [DELETE] });
    const controller = new AbortController();
    const run = executeRun({ ...options, ...runOptions, scenario }, { signal: controller.signal });
    await vi.waitUntil(() => countExecutions('create_note') >= createdCount, {
      timeout: 30_000,
      interval: 10,
    });
    controller.abort();
    expect((await run).result.status).toBe('interrupted');
    expect(countExecutions('delete_note')).toBe(countExecutions('create_note'));
  },
);

test('a capture that matches nothing stops the run with the result, after one attempt', async () => {
  const { options, countExecutions } = await startAgentServer('http-json', MODERN);
  const scenario = writeFlow([{ ...CREATE, capture: { id: '$.noteId' } }, DELETE]);
  await expect(executeRun({ ...options, scenario })).rejects.toThrow(
    /create_note in notes .* the capture "id" \(\$\.noteId\) matches nothing in: \{"id":/,
  );
  expect(countExecutions('create_note')).toBe(1);
});

test.each([{ capture: { id: { regex: '^(a+)+$' } } }, { expect: { matches: '^(a+)+$' } }])(
  'a regular expression that backtracks exponentially stops the run before any load: %j',
  async (check) => {
    const { url, counts } = await startHttpMock();
    const scenario = writeFlow([{ tool: 'echo', args: { text: `${'a'.repeat(60)}!` }, ...check }]);
    await expect(executeRun({ url, scenario })).rejects.toThrow('took over 2000 ms on one result');
    expect(counts['tools/call']).toBe(1);
  },
);

describe('a scenario', () => {
  async function renderSecondStep(capture, args, result) {
    const scenario = writeFlow([
      { tool: 'a', capture: { id: capture } },
      { tool: 'b', args },
    ]);
    const flow = new RequestGenerator((await buildPlan({ scenario })).workload, 1).nextEntry();
    expect(flow).toBeInstanceOf(GeneratedFlow);
    const [first, second] = flow.stages.map(({ steps }) => steps[0]);
    const failure = flow.generateCall(first).check(result, '');
    return failure?.message ?? JSON.parse(`{${flow.generateCall(second).request.members}}`).arguments;
  }
  const toResult = (text) => ({ content: [{ type: 'text', text }] });
  const args = { whole: '{{var:id}}', part: '<{{var:id}}>' };

  test.each([
    ['$.id', { content: [], structuredContent: { id: 7 } }, { whole: 7, part: '<7>' }],
    ['$.rows[1]', toResult('{"rows":[0,{"a":"b"}]}'), { whole: { a: 'b' }, part: '<{"a":"b"}>' }],
    [
      '$.id',
      { ...toResult('{"id":false}'), structuredContent: { result: '' } },
      { whole: false, part: '<false>' },
    ],
    [{ regex: 'id=(.+)' }, toResult('id="\\{{seq}}'), { whole: '"\\{{seq}}', part: '<"\\{{seq}}>' }],
    ['$.id', toResult('{"id":null}'), expect.stringContaining('matches nothing')],
    ['$.id', toResult('{"id":12345678901234567890}'), expect.stringContaining('too large')],
    [
      '$..id',
      toResult(`${'{"a":'.repeat(60)}1${'}'.repeat(60)}`),
      expect.stringContaining('Write the full path'),
    ],
    [{ regex: 'x+' }, toResult('x'.repeat(2 ** 20)), expect.stringContaining('over the limit')],
  ])('captures with %j, case %#', async (capture, result, expected) => {
    expect(await renderSecondStep(capture, args, result)).toEqual(expected);
  });

  test.each([
    [[READ], 'steps[0]: neither setup nor an earlier step captures {{var:id}}'],
    [[{ parallel: [CREATE, READ] }], 'neither setup nor an earlier step'],
    [[CREATE, READ, READ], 'another step is named "read_note"'],
    [[{ ...CREATE, capture: { id: 'id' } }], 'capture.id: '],
    [[{ ...CREATE, parallel: [READ] }], 'beside parallel'],
    [[{ thinkTime: '1s' }], 'no step sends anything'],
    [Array.from({ length: 101 }, (_, index) => createWait(`w${index}`, 0)), 'over the limit of 100'],
  ])('rejects invalid steps, case %#', async (steps, message) => {
    await expect(buildPlan({ scenario: writeFlow(steps) })).rejects.toThrow(message);
  });

  test('rejects more captures in a flow, or more steps in all flows, than the limit', async () => {
    const capture = Object.fromEntries(Array.from({ length: 100 }, (_, index) => [`v${index}`, '$.id']));
    await buildPlan({ scenario: writeFlow([{ tool: 'a', capture }]) });
    await expect(
      buildPlan({ scenario: writeFlow([{ tool: 'a', capture }, { parallel: [CREATE] }]) }),
    ).rejects.toThrow('101 captures are over the limit of 100');
    const flows = Array.from({ length: 501 }, () => ({ steps: [{ tool: 'a' }] }));
    await expect(buildPlan({ scenario: writeScenario({ workload: { flows } }) })).rejects.toThrow(
      '501 steps are over the limit of 500',
    );
  });

  test('limits the calls to a remote server, and not its flows', async () => {
    const plan = await buildPlan({
      scenario: writeFlow(LIFECYCLE),
      url: 'http://127.0.0.1:1/mcp',
      remote: true,
    });
    expect(plan.targets[0].remoteRateLimit).toBe(2.5);
  });
});
