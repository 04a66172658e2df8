import type { Socket } from 'node:net';
import { createParser } from 'eventsource-parser';
import { MAX_CLIENTS_PER_MACHINE } from '../../common/limits.ts';
import { isEventStream, type ResponseBody } from '../exchange.ts';
import { defineFault, REPLICAS_PARAMETER } from '../fault.ts';

export const AFFINITY_REMEDY =
  'Route by session id (HAProxy: a stick table on Mcp-Session-Id), keep sessions in a shared store, or serve 2026-07-28, which has none.';

export const roundRobin = defineFault({
  summary: 'sends each request to the next replica',
  remedy: AFFINITY_REMEDY,
  parameters: REPLICAS_PARAMETER,
  createMiddleware: (_, { getNextReplica }) => ({
    onRequest(exchange) {
      exchange.replicaIndex = getNextReplica();
    },
  }),
});

export const perConnection = defineFault({
  summary: 'sends each new connection to the next replica',
  remedy: `One session uses several connections. ${AFFINITY_REMEDY}`,
  parameters: REPLICAS_PARAMETER,
  createMiddleware(_, { getNextReplica }) {
    const replicasBySocket = new WeakMap<Socket, number>();
    return {
      onRequest(exchange) {
        exchange.replicaIndex = replicasBySocket.getOrInsertComputed(exchange.request.socket, getNextReplica);
      },
    };
  },
});

export const stickyCookie = defineFault({
  summary: 'pins a client to a replica with a cookie, and alternates when none is returned',
  remedy: `Cookie affinity works only for clients that keep a cookie jar, and MCP does not ask them to. ${AFFINITY_REMEDY}`,
  parameters: REPLICAS_PARAMETER,
  createMiddleware: (_, { replicaCount, getNextReplica }) => ({
    onRequest(exchange) {
      const { cookie = '' } = exchange.request.headers;
      const pinnedIndex = Number(/(?:^|;\s*)replica=(\d+)/.exec(cookie)?.[1]);
      exchange.replicaIndex = pinnedIndex < replicaCount ? pinnedIndex : getNextReplica();
    },
    onResponse({ replicaIndex }, { headers }, body) {
      headers['set-cookie'] = [headers['set-cookie'] ?? [], `replica=${replicaIndex}; Path=/`].flat();
      return body;
    },
  }),
});

/** The endpoint event is the first on its stream, so only this prefix is searched. */
const ENDPOINT_SEARCH_BYTES = 16_384;

export const sticky = defineFault({
  summary: 'keeps each session on the replica that opened it, by Mcp-Session-Id or legacy SSE endpoint',
  remedy:
    'Keep all state of a session on the replica that issued its id, or move that state to a shared store.',
  parameters: REPLICAS_PARAMETER,
  createMiddleware(_, { getNextReplica }) {
    const replicasBySession = new Map<string, number>();

    function pinSession(session: string, replicaIndex: number): void {
      replicasBySession.set(session, replicaIndex);
      if (replicasBySession.size > MAX_CLIENTS_PER_MACHINE)
        replicasBySession.delete(replicasBySession.keys().next().value ?? '');
    }

    async function* pinEndpoint(body: ResponseBody, streamUrl: string, replicaIndex: number): ResponseBody {
      const parser = createParser({
        onEvent({ event, data }) {
          const url = event === 'endpoint' && URL.parse(data, `http://proxy${streamUrl}`);
          if (url) pinSession(url.pathname + url.search, replicaIndex);
        },
      });
      let searchedBytes = 0;
      for await (const chunk of body) {
        if (searchedBytes < ENDPOINT_SEARCH_BYTES) parser.feed(chunk.toString());
        searchedBytes += chunk.length;
        yield chunk;
      }
    }

    return {
      onRequest(exchange) {
        const { headers, url } = exchange.request;
        exchange.replicaIndex =
          replicasBySession.get(String(headers['mcp-session-id'] ?? url)) ?? getNextReplica();
      },
      onResponse({ request, replicaIndex }, head, body) {
        const session = head.headers['mcp-session-id'];
        if (session) pinSession(String(session), replicaIndex);
        // Some legacy SSE servers send the header too, but their clients use only the endpoint.
        const mayBeLegacySse =
          request.method === 'GET' && !request.headers['mcp-session-id'] && isEventStream(head);
        return mayBeLegacySse ? pinEndpoint(body, request.url ?? '/', replicaIndex) : body;
      },
    };
  },
});
