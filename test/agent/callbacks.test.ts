// @module-tag slow
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { InputError } from '../../src/common/errors.ts';
import { executeRun } from '../support/execute.ts';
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

const ANSWERS = { elicit: { confirmed: true }, sample: 'brief', roots: ['file:///data'] };
const ASKING_STEPS = [
  { tool: 'confirm', expect: { structured: { answer: { action: 'accept', content: { confirmed: true } } } } },
  { tool: 'summarize', expect: { structured: { answer: { content: { text: 'brief' } } } } },
  { tool: 'list_roots', expect: { contains: 'file:///data' } },
];

test.each(SERVERS)('each callback is answered on %s at %s', async (transport, protocol) => {
  const { options, countExecutions } = await startAgentServer(transport, protocol);
  const scenario = writeScenario({ workload: { ...ANSWERS, flows: [{ steps: ASKING_STEPS }] } });
  const { result, errors } = await executeRun({ ...options, ...EXACT_OPTIONS, scenario });
  expect(errors).toEqual([]);
  const { sent, ok } = findCalls(result);
  expect(ok).toBe(sent);
  for (const { tool } of ASKING_STEPS) expect(countExecutions(tool)).toBe(sent + UNMEASURED_COUNT);
});

test.each([
  ['stdio', LEGACY],
  ['http-stream', MODERN],
])(
  'the delay of an answer is in no latency or timeout of overlapping calls, on %s at %s',
  async (transport, protocol) => {
    const { options } = await startAgentServer(transport, protocol);
    const calls = [{ tool: 'confirm' }, { tool: 'wait', args: { ms: 1200 } }];
    const scenario = writeScenario({ workload: { calls, elicit: {}, answerDelay: '1s' } });
    const { result } = await executeRun({
      ...options,
      ...EXACT_OPTIONS,
      scenario,
      rate: 40,
      duration: '400ms',
    });
    expect(findCalls(result)).toMatchObject({ sent: 16, ok: 16 });
    expect(findValue(result, 'max', { tool: 'confirm' })).toBeLessThan(1_000_000);
    // A call that asks nothing keeps its whole time, although delays fall within it.
    expect(findValue(result, 'p50', { tool: 'wait' })).toBeGreaterThan(1_190_000);
  },
);

test.each([
  ['confirm', LEGACY, '--elicit'],
  ['summarize', MODERN, '--sample'],
  ['list_roots', MODERN, '--roots'],
])('%s at %s with no answer is an input error that names %s', async (tool, protocol, flag) => {
  const error = await executeRun({ transport: 'stdio', protocol, tool }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(flag);
});

test('an elicitation survives round-robin routing only without sessions', async () => {
  const options = {
    transport: 'http-stream',
    tool: 'confirm',
    elicit: '{}',
    measure: 'resilience',
    fault: 'round-robin',
  };
  const { result } = await executeRun({ ...options, scenario: 'quick' });
  const getVerdict = (protocol) =>
    result.resilience.find(
      ({ target, fault }) => target === `http-stream@${protocol}` && fault === 'round-robin',
    ).verdict;
  expect([LEGACY, MODERN].map(getVerdict)).toEqual(['broken', 'ok']);
});

describeWithPython('the Python SDK', (python) => {
  const { path, countExecutions } = createExecutionLog();
  const command = formatCommandLine(python, join(import.meta.dirname, 'notes_server.py'), path, 'stdio');

  test('gets every answer', async () => {
    const options = {
      ...ANSWERS,
      ...EXACT_OPTIONS,
      command,
      tool: 'confirm',
      expect: 'True brief file:///data',
    };
    const { sent, ok } = findCalls((await executeRun(options)).result);
    expect([ok, countExecutions('confirm')]).toEqual([sent, sent + UNMEASURED_COUNT]);
  });

  test('asks although no capability is declared, which names the flag', () =>
    expect(executeRun({ command, tool: 'confirm', elicit: ANSWERS.elicit })).rejects.toThrow('--sample'));
});
