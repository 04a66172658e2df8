import { setTimeout as sleep } from 'node:timers/promises';
import { isObject, type JsonObject } from '../common/json.ts';
import { MODERN_REVISION } from './endpoint.ts';
import { CallFailure, isTransientFailure, nameFailedRequest, truncateText } from './failure.ts';
import { createRequest, findHeaderParameters } from './request.ts';
import { RESULT_LISTS } from './result.ts';
import type { Session } from './session.ts';
import { getTransport } from './transports/definitions.ts';

const MAX_PAGES = 2000;
const MAX_ITEMS = 100_000;
const MAX_ATTEMPTS = 3;
const RETRY_DELAY_MS = 100;
const MAX_RETRY_DELAY_MS = 2000;

/**
 * Yields the items of each page of a list such as `tools/list`. Its requests may take `session.startTimeoutMs` in
 * total, and `onResponse` receives the duration of each.
 */
export async function* listPages(
  session: Session,
  method: string,
  onResponse?: (durationMs: number) => void,
): AsyncGenerator<JsonObject[]> {
  let elapsedMs = 0;
  // By JSON text, since a server that ignores `cursor` repeats its items.
  const seenItems = new Set<string>();
  const isNew = (item: unknown): item is JsonObject =>
    isObject(item) && seenItems.size < seenItems.add(JSON.stringify(item)).size;
  const cursors = new Set<unknown>();
  let cursor: unknown;
  do {
    if (cursors.size >= MAX_PAGES || seenItems.size > MAX_ITEMS || elapsedMs > session.startTimeoutMs) {
      const message = `${method} pages without end: still a nextCursor after ${cursors.size} pages`;
      throw new CallFailure('malformed', message);
    }
    cursors.add(cursor);
    const startMs = performance.now();
    const page = await requestPage(session, method, cursor);
    const durationMs = performance.now() - startMs;
    elapsedMs += durationMs;
    onResponse?.(durationMs);
    const items = page[RESULT_LISTS[method] ?? ''];
    cursor = page.nextCursor;
    if (typeof cursor === 'string' && cursors.has(cursor)) {
      const message = `${method} returns the nextCursor ${truncateText(JSON.stringify(cursor))} a second time.`;
      session.onDeviation?.('repeated-cursor', message);
    }
    yield Array.isArray(items) ? items.filter(isNew) : [];
  } while (cursor !== null && !cursors.has(cursor));
}

function requestPage(session: Session, method: string, cursor: unknown): Promise<JsonObject> {
  // On stdio with no handshake, this may be the first request, which waits for the process to start.
  const options = { timeoutMs: session.startTimeoutMs };
  return session.request(createRequest(method, { cursor }), options).catch((failure: CallFailure) => {
    // An empty string is a valid cursor, but also the zero value that some serializers write for "none".
    if (cursor !== '' || failure.detail.code === undefined) throw nameFailedRequest(method, failure);
    const message = `${method} rejects its own empty nextCursor: ${failure.message}`;
    session.onDeviation?.('repeated-cursor', message);
    return {};
  });
}

export async function listAllItems(session: Session, method: string): Promise<JsonObject[]> {
  return (await Array.fromAsync(listPages(session, method))).flat();
}

interface ToolList {
  tools: JsonObject[];
  /** Tools that this session must not call, because of an invalid `x-mcp-header`. */
  invalidTools: JsonObject[];
}

function partitionTools({ protocol, diagnostics }: Session, tools: JsonObject[]): ToolList {
  const mirrorsHeaders = protocol === MODERN_REVISION && getTransport(diagnostics.transport)?.responsePerCall;
  const isInvalid = (tool: JsonObject) => mirrorsHeaders && !findHeaderParameters(tool.inputSchema);
  return { tools: tools.filter((tool) => !isInvalid(tool)), invalidTools: tools.filter(isInvalid) };
}

export async function listTools(session: Session): Promise<ToolList> {
  return partitionTools(session, await listAllItems(session, 'tools/list'));
}

/**
 * Like `listTools`, but a call needs no list, so a failure is returned with the pages read until then. Each of
 * `requiredNames` that those lack is added as a tool without annotations. Rejects only if the session has ended.
 */
export async function tryListTools(
  session: Session,
  requiredNames: string[],
): Promise<ToolList & { failure?: CallFailure }> {
  const toolsByName = new Map<unknown, JsonObject>();
  for (let attemptCount = 1; ; attemptCount++) {
    try {
      for await (const page of listPages(session, 'tools/list')) {
        for (const tool of page) toolsByName.getOrInsert(tool.name, tool);
      }
      return partitionTools(session, [...toolsByName.values()]);
    } catch (failure) {
      if (!(failure instanceof CallFailure) || session.ended) throw failure;
      // The annotations guard against destructive calls, so a transient failure must not hide them.
      if (isTransientFailure(failure) && attemptCount < MAX_ATTEMPTS) {
        await sleep(Math.min(failure.detail.retryAfterMs ?? RETRY_DELAY_MS, MAX_RETRY_DELAY_MS));
        continue;
      }
      for (const name of requiredNames) toolsByName.getOrInsert(name, { name });
      return { ...partitionTools(session, [...toolsByName.values()]), failure };
    }
  }
}
