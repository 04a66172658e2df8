// @module-tag slow
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { createRequest } from '../../src/client/request.ts';
import { Session } from '../../src/client/session.ts';
import { executeRun } from '../support/execute.ts';
import { formatCommandLine } from '../support/servers.ts';
import {
  createExecutionLog,
  EXACT_OPTIONS,
  findCalls,
  findValue,
  LEGACY,
  MODERN,
  startAgentServer,
  UNMEASURED_COUNT,
} from './support.ts';

const TASK_SERVER = join(import.meta.dirname, 'task-server.ts');
const TASK_OPTIONS = { ...EXACT_OPTIONS, tool: 'run_task', args: { ms: 300, text: '{{unique}}' }, rate: 20 };

function expectTaskMetrics(result, executionCount) {
  expect(findCalls(result)).toMatchObject({ sent: 4, ok: 4 });
  expect(executionCount).toBe(4 + UNMEASURED_COUNT);
  expect(findValue(result, 'p50')).toBeGreaterThan(295_000);
  expect(findValue(result, 'acceptP50')).toBeLessThan(findValue(result, 'p50') - 200_000);
  expect(findValue(result, 'pollsPerTask')).toBeGreaterThanOrEqual(1);
}

test.each(['stdio', 'http-json'])('a task of the extension is timed on %s', async (transport) => {
  const { options, countExecutions } = await startAgentServer(transport, MODERN);
  const { result } = await executeRun({ ...options, ...TASK_OPTIONS, pollInterval: '150ms' });
  expectTaskMetrics(result, countExecutions('run_task'));
  expect(findValue(result, 'pollsPerTask')).toBeLessThanOrEqual(3);
});

test('a tool that needs the extension names the flag', () =>
  expect(executeRun({ ...TASK_OPTIONS, transport: 'stdio', protocol: MODERN })).rejects.toThrow(
    'Give --task',
  ));

test('a tool of 2025-11-25 that requires a task runs as one', async () => {
  const { path, countExecutions } = createExecutionLog();
  const { result } = await executeRun({
    ...TASK_OPTIONS,
    command: formatCommandLine(process.execPath, TASK_SERVER, path),
  });
  expectTaskMetrics(result, countExecutions('tasks/result'));
});

test("polls equal the server's count, a failed task fails its call, and one that times out is cancelled", async () => {
  const { path, countExecutions } = createExecutionLog();
  const endpoint = {
    transportType: 'stdio',
    protocol: LEGACY,
    command: process.execPath,
    args: [TASK_SERVER, path],
    env: {},
  };
  const session = await Session.open(endpoint, { timeoutMs: 30_000 });
  await using _session = { [Symbol.asyncDispose]: () => session.close() };
  const createTask = (args) =>
    createRequest('tools/call', { name: 'run_task', arguments: args }, { task: {} });
  const call = await new Promise((resolve, onFailure) =>
    session.send(createTask({ ms: 200 }), { onResult: (_, sent) => resolve(sent), onFailure }),
  );
  expect(call.taskStats.pollCount).toBe(countExecutions('tasks/get'));
  await expect(session.request(createTask({ ms: 0, text: 'fail' }))).rejects.toMatchObject({
    kind: 'tool-error',
  });
  await expect(session.request(createTask({ ms: 60_000 }), { timeoutMs: 1000 })).rejects.toMatchObject({
    kind: 'timeout',
  });
  await vi.waitUntil(() => countExecutions('tasks/cancel') === 1, { timeout: 10_000 });
});
