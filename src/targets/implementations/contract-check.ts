// Verifies a server against docs/server-contract.md with the official client, which shares no code with ours.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Client } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { getTransport } from '../../client/transports/definitions.ts';
import { ContractError, getErrorMessage } from '../../common/errors.ts';
import { appendStderr } from '../../process/group.ts';
import { createTempDirectory } from '../../process/temp-directory.ts';
import { getTargetProperties, type ReferenceTarget } from '../target.ts';
import { connectOfficialClient, type OfficialSession } from './official-session.ts';

interface CheckContext extends OfficialSession {
  target: ReferenceTarget;
  executionLogPath: string;
  requestOptions: { timeout: number; signal: AbortSignal };
}

const TOOL_PARAMETERS = {
  echo: ['text'],
  bytes: ['padding', 'size'],
  wait: ['ms', 'text'],
  cpu: ['iterations'],
  progress: ['intervalMs', 'steps', 'text'],
  fail: [],
};
const ESCAPED_TEXT = 'é\n"😀"\\\u2028';
const WAIT_MS = 40;
/** A timer may fire early by the resolution of its clock. */
const TIMER_TOLERANCE_MS = 5;
const PROGRESS = { steps: 3, intervalMs: 20 };
const MAX_QUOTED_LENGTH = 200;

function assertEqual(subject: string, actual: unknown, expected: unknown): void {
  if (isDeepStrictEqual(actual, expected)) return;
  const quote = (value: unknown) => JSON.stringify(value ?? null).slice(0, MAX_QUOTED_LENGTH);
  throw new Error(`${subject} was ${quote(actual)}, not ${quote(expected)}`);
}

async function assertResult(
  { client, requestOptions }: CheckContext,
  name: string,
  args: Record<string, unknown>,
  expectedText: string,
  options?: Parameters<Client['callTool']>[1],
): Promise<void> {
  const result = await client.callTool({ name, arguments: args }, { ...requestOptions, ...options });
  const subject = `for ${JSON.stringify(args)},`;
  const content = result.content.map((item) => (item.type === 'text' ? item.text : item));
  assertEqual(`${subject} the content`, content, [expectedText]);
  assertEqual(`${subject} isError`, result.isError ?? false, false);
  // It would double the bytes of every response.
  assertEqual(`${subject} structuredContent`, result.structuredContent, undefined);
}

/** Each throws an error that describes the deviation. They run in this order, in one session. */
const CHECKS: Record<string, (context: CheckContext) => Promise<void>> = {
  async 'the revision'({ client, target }) {
    assertEqual('the negotiated revision', client.getNegotiatedProtocolVersion(), target.protocol);
  },

  async 'tools/list'({ client, requestOptions }) {
    const { tools } = await client.listTools(undefined, requestOptions);
    for (const [name, expected] of Object.entries(TOOL_PARAMETERS)) {
      const tool = tools.find((listed) => listed.name === name);
      if (!tool) throw new Error(`the tool ${name} is missing`);
      assertEqual(
        `the list of parameters of ${name}`,
        Object.keys(tool.inputSchema.properties ?? {}).sort(),
        expected,
      );
    }
  },

  async echo(context) {
    await assertResult(context, 'echo', { text: ESCAPED_TEXT }, ESCAPED_TEXT);
    if (context.target.transport === 'http-json')
      assertEqual('the content type', context.getCallContentType(), 'application/json');
  },

  bytes: (context) => assertResult(context, 'bytes', { size: 5, padding: 'ignored' }, 'xxxxx'),

  // The third state is the first that is negative as a signed integer.
  cpu: (context) => assertResult(context, 'cpu', { iterations: 3 }, '-2129264258'),

  async wait(context) {
    await assertResult(context, 'wait', { ms: 0 }, 'done');
    const startMs = performance.now();
    await assertResult(context, 'wait', { ms: WAIT_MS, text: 'waited' }, 'waited');
    const elapsedMs = performance.now() - startMs;
    if (elapsedMs < WAIT_MS - TIMER_TOLERANCE_MS)
      throw new Error(`for an ms of ${WAIT_MS}, the result came after ${elapsedMs.toFixed(1)} ms`);
  },

  async fail({ client, requestOptions }) {
    const { isError } = await client.callTool({ name: 'fail', arguments: {} }, requestOptions);
    assertEqual('isError', isError, true);
  },

  async progress(context) {
    const { target, progressEvents } = context;
    const startNs = process.hrtime.bigint();
    await assertResult(context, 'progress', { ...PROGRESS, text: 'reported' }, 'reported', {
      onprogress() {},
    });
    // A JSON response has no room for events.
    if (target.transport === 'http-json') return;
    if (getTransport(target.transport).responsePerCall)
      assertEqual('the content type', context.getCallContentType(), 'text/event-stream');
    // Events on the notification stream can arrive after the result, and a sessionless server may have no such stream.
    if (target.variant === 'sessionless') return;
    await context.waitForProgressEvents(PROGRESS.steps);
    const counts = progressEvents.map(({ progress, total }) => `${progress}/${total}`);
    assertEqual('the sequence of events', counts, ['1/3', '2/3', '3/3']);
    const message = progressEvents[0]?.message;
    const isWithinCall = Number(message) > startNs && Number(message) < process.hrtime.bigint();
    if (getTargetProperties(target).monotonicClock && !isWithinCall)
      throw new Error(
        `monotonicClock is declared, but the message ${JSON.stringify(message)} is no reading of that clock in nanoseconds`,
      );
  },

  async forcedGc({ client, target, requestOptions }) {
    if (!getTargetProperties(target).forcedGc) return;
    const schema = z.object({ heapUsedBytes: z.number().positive() });
    await client.request({ method: 'bench/collect-garbage' }, schema, requestOptions);
  },

  async executionLog({ target, executionLogPath }) {
    if (!getTargetProperties(target).executionLog) return;
    const expected = ['waited', 'reported'];
    const lines = readFileSync(executionLogPath, 'utf8').split('\n');
    assertEqual(
      'the list of texts logged for wait and progress',
      lines.filter((line) => expected.includes(line)),
      expected,
    );
  },

  async 'the end of input'({ endInput }) {
    if ((await endInput?.()) === false)
      throw new Error('the process kept running after its stdin was closed');
  },
};

/** Starts a server of its own for `target`. Throws a `ContractError` for the first deviation. */
export async function checkContract(
  target: ReferenceTarget,
  { timeoutMs, startTimeoutMs, signal }: { timeoutMs: number; startTimeoutMs: number; signal: AbortSignal },
): Promise<void> {
  using directory = createTempDirectory('contract');
  const executionLogPath = join(directory.path, 'executions.log');
  await using session = await connectOfficialClient(target, { startTimeoutMs, signal, executionLogPath });
  // A short --timeout is meant for the measured calls, and these include waits and the first use of each tool.
  const requestOptions = { timeout: Math.max(timeoutMs, startTimeoutMs), signal };
  const context = { ...session, target, executionLogPath, requestOptions };
  for (const [name, check] of Object.entries(CHECKS)) {
    await check(context).catch((error) => {
      signal.throwIfAborted();
      const message = `The server does not follow the contract, in ${name}: ${getErrorMessage(error)}`;
      throw new ContractError(appendStderr(message, session.getStderrTail()));
    });
  }
}
