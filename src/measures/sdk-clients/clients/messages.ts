// What the coordinator and a client process exchange, one JSON text to a line. The first line is a `ClientConfig`.
import type { Endpoint } from '../../../client/endpoint.ts';
import type { JsonObject } from '../../../common/json.ts';

export interface ClientConfig {
  /** On stdio, `env` is the server's whole environment. */
  endpoint: Endpoint;
  /** Whether a session lists the tools before its first call. */
  listsTools: boolean;
  timeoutMs: number;
  startTimeoutMs: number;
  /** For the TypeScript SDK: the package cache's directory. Absent: the benchmark's own client. */
  packageDirectory?: string;
}

export interface ClientRequest {
  method: string;
  params: JsonObject;
  /** For the benchmark's own client. The SDKs derive them from the tool list. */
  mirrorHeaders: string[];
}

/**
 * Sends `requests` one after the other, until `durationMs` has passed. If no session is open, it opens one first, and
 * the time of the first request includes that. With no requests, it closes the session.
 */
export interface Batch {
  requests: ClientRequest[];
  durationMs: number;
}

export interface BatchReply {
  /** One for each request that was sent. */
  outcomes: { elapsedMs: number; result?: JsonObject; error?: string }[];
  /** TCP connections opened during the batch. */
  connectionCount: number;
  /** The session's revision. */
  protocol?: string;
}

/** One session of a client that runs on Node. */
export interface ClientSession {
  protocol?: string;
  send(request: ClientRequest): Promise<JsonObject>;
  close(): Promise<void>;
}
