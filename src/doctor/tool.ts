import type { CallFailure } from '../client/failure.ts';
import { listPages, tryListTools } from '../client/list.ts';
import { METHOD_NOT_FOUND, MISSING_CAPABILITY } from '../client/message.ts';
import type { Session } from '../client/session.ts';
import { listPlainCalls } from '../load/workload/entries.ts';
import { resolveToolCall } from '../load/workload/match-tools.ts';
import { RequestGenerator } from '../load/workload/request-generator.ts';
import type { Workload, WorkloadCall } from '../load/workload/schema.ts';
import { createFault, createOk, createSkip, type DiagnosticCheck, formatMs } from './check.ts';
import { probeSession, throwIfAborted, toCallFault, toFailure } from './session.ts';

/** A tool call may take this multiple of the timeout of a probe request. */
const TOOL_TIMEOUT_FACTOR = 2;
const MAX_PAGES_READ = 3;

export interface ToolCall {
  name: string;
  elapsedMs: number;
  /** The arrival time of each progress event, relative to the request. */
  arrivalsMs: number[];
  failure?: CallFailure;
}

/**
 * The first tool that the user named, if any, and a fault if the list cannot be read.
 * Throws an `InputError` for a tool that the server lacks, or that needs `--allow-destructive`.
 */
export async function findNamedTool(
  session: Session,
  workload?: Workload,
): Promise<{ tool?: WorkloadCall; checks: DiagnosticCheck[] }> {
  const call =
    workload &&
    !workload.session?.setup &&
    listPlainCalls(workload).find(({ method }) => method === 'tools/call');
  // This also opens the GET stream, if the server sends its responses there.
  await probeSession(session);
  if (!call) return { checks: checkToolList(await readFirstPages(session).catch(toFailure)) };
  const { tools, invalidTools, failure } = await tryListTools(session, [String(call.params[0]?.name)]);
  const tool = { ...resolveToolCall(call, tools, invalidTools), progress: true };
  return { tool, checks: checkToolList(failure) };
}

/** A faulty cursor is detectable only after the first page. */
async function readFirstPages(session: Session): Promise<undefined> {
  let pageCount = 0;
  for await (const _ of listPages(session, 'tools/list')) if (++pageCount === MAX_PAGES_READ) break;
}

function checkToolList(failure: CallFailure | undefined): DiagnosticCheck[] {
  throwIfAborted(failure);
  if (!failure || failure.detail.code === METHOD_NOT_FOUND) return [];
  return [toCallFault(failure, failure.message)];
}

export async function callTool(session: Session, tool: WorkloadCall, timeoutMs: number): Promise<ToolCall> {
  const { request, unique, check } = new RequestGenerator({ calls: [tool] }, 1).next();
  const startMs = performance.now();
  const arrivalsMs: number[] = [];
  const onProgress = () => arrivalsMs.push(performance.now() - startMs);
  const failure = await session
    .request(request, { timeoutMs: timeoutMs * TOOL_TIMEOUT_FACTOR, onProgress })
    .then((result) => check(result, unique), toFailure);
  throwIfAborted(failure);
  return { name: tool.label, elapsedMs: performance.now() - startMs, arrivalsMs, failure };
}

export function checkTool({ name, elapsedMs, failure }: ToolCall): DiagnosticCheck {
  if (!failure) return createOk('tool', `${name} answered in ${formatMs(elapsedMs)}.`);
  const { kind, message, detail } = failure;
  if (kind === 'timeout' || kind === 'unanswered') {
    return createSkip('tool', `${name} had not answered after ${formatMs(elapsedMs)}.`, 'Raise --timeout.');
  }
  if (detail.code === MISSING_CAPABILITY) {
    const remedy = 'Name a tool that needs no client capability.';
    return createSkip('tool', `${name} cannot be called: ${message}`, remedy);
  }
  return kind === 'error-text'
    ? createFault(kind, `The result of ${name} reads as an error, although isError is not set: ${message}`)
    : createFault(kind, `${name} failed: ${message}`, "Check --args, and the server's log.");
}
