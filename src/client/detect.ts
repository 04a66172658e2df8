import { setTimeout as sleep } from 'node:timers/promises';
import { type JsonObject, toObject } from '../common/json.ts';
import {
  type Endpoint,
  hasCommand,
  LATEST_LEGACY_REVISION,
  MODERN_REVISION,
  type Revision,
} from './endpoint.ts';
import { CallFailure, nameFailedRequest, truncateText } from './failure.ts';
import { connectWithFallback } from './fallback.ts';
import { METHOD_NOT_FOUND, UNSUPPORTED_VERSION } from './message.ts';
import { createInitializeRequest, createRequest } from './request.ts';
import { Session, type SessionOptions } from './session.ts';
import { getTransport } from './transports/definitions.ts';

export interface Detection {
  /** With every `auto` resolved, and the URL that redirects led to. */
  endpoint: Endpoint & { protocol: Revision };
  /** Open; the caller closes it. */
  session: Session;
  server?: { name: string; version: string };
  capabilities: JsonObject;
  redirects: number;
}

const MAX_REDIRECTS = 5;
/** How long one connection method may get no response before the next starts beside it. */
const HEAD_START_MS = 1000;
/** For the `endpoint` event, where the response to the POST did not suggest legacy SSE. */
const UNLIKELY_SSE_TIMEOUT_MS = 2000;

/** Finds the era, revision and transport that a server supports. Rejects with a `CallFailure`. */
export async function detectServer(
  endpoint: Endpoint,
  options: SessionOptions,
  redirects = 0,
): Promise<Detection> {
  try {
    return { ...(await detectEra(endpoint, options)), redirects };
  } catch (failure) {
    const location = failure instanceof CallFailure && failure.detail.location;
    if (!location || hasCommand(endpoint)) throw failure;
    const url = URL.parse(location, endpoint.url);
    if (url?.origin !== new URL(endpoint.url).origin) {
      const remedy = 'Credentials never follow to another origin; give that URL directly if you trust it';
      const location = `${url?.origin}${url?.pathname}`;
      throw new CallFailure('redirected', `the server redirects to ${location}. ${remedy}`);
    }
    if (redirects === MAX_REDIRECTS) throw new CallFailure('redirected', 'the server redirects in a loop');
    return detectServer({ ...endpoint, url: url.href }, options, redirects + 1);
  }
}

type DetectedSession = Omit<Detection, 'redirects'>;

/** `description` defaults to the result of `initialize`. */
function buildDetection(endpoint: Endpoint, session: Session, description = session.initializeResult) {
  const { name, version } = toObject(description?.serverInfo);
  return {
    endpoint: { ...endpoint, protocol: session.protocol ?? LATEST_LEGACY_REVISION },
    session,
    server: typeof name === 'string' ? { name, version: String(version ?? '') } : undefined,
    capabilities: toObject(description?.capabilities),
  };
}

const isLegacyOnly = (endpoint: Endpoint) => !getTransport(endpoint).eras.includes('modern');

function detectEra(endpoint: Endpoint, options: SessionOptions): Promise<DetectedSession> {
  if (endpoint.protocol === MODERN_REVISION || !getTransport(endpoint).eras.includes('legacy'))
    return connectModern({ ...endpoint, protocol: MODERN_REVISION }, options);
  if (endpoint.protocol !== 'auto' || isLegacyOnly(endpoint)) return connectLegacy(endpoint, options);
  const { processPerSession } = getTransport(endpoint);
  // Most hosts never send server/discover, so no response to it, however broken, rules out the handshake.
  return connectWithFallback(options, {
    primary: (attemptOptions) => connectModern(endpoint, attemptOptions),
    fallback: (attemptOptions) => connectLegacy(endpoint, attemptOptions),
    // Two processes of one stdio server may contend for a lock.
    headStartMs: processPerSession ? Number.POSITIVE_INFINITY : HEAD_START_MS,
    getFallbackTimeoutMs({ kind, detail }) {
      // `detectServer` restarts at the new URL.
      if (detail.status === 307 || detail.status === 308) return 0;
      // The unknown method may have deadlocked the process, but more likely a second process times out too.
      const isUnresponsiveProcess = processPerSession && kind === 'timeout';
      return isUnresponsiveProcess
        ? (options.startTimeoutMs ?? options.timeoutMs) / 2
        : Number.POSITIVE_INFINITY;
    },
    selectFailure(modernFailure, legacyFailure) {
      if (!legacyFailure) return modernFailure;
      const { code, supportedRevisions } = legacyFailure.detail;
      const isModernOnly = code === METHOD_NOT_FOUND || supportedRevisions?.includes(MODERN_REVISION);
      const listsOnlyNewer = modernFailure.detail.supportedRevisions?.every(
        (revision) => revision > MODERN_REVISION,
      );
      return listsOnlyNewer || (isModernOnly && !isConformingRejection(modernFailure))
        ? modernFailure
        : legacyFailure;
    },
    onFallback(result, failure) {
      if (isLegacyOnly(result.endpoint) || (failure && isConformingRejection(failure))) return;
      options.onDeviation?.('discover-failure', `${failure?.message ?? 'no answer to server/discover'}.`);
    },
  });
}

/** How a server that follows the specification rejects a method or a revision that it does not have. */
function isConformingRejection({ kind, detail }: CallFailure): boolean {
  return kind === 'rpc-error' || (kind === 'http-error' && (detail.status ?? 0) < 500);
}

async function connectModern(requested: Endpoint, options: SessionOptions): Promise<DetectedSession> {
  const isForced = requested.protocol === MODERN_REVISION;
  const endpoint: Endpoint = { ...requested, protocol: MODERN_REVISION };
  if (endpoint.transportType === 'auto') endpoint.transportType = 'http';
  // A process that rejects the probe can still be initialized, so that detection costs one process start.
  const canInitialize = hasCommand(endpoint) && !isForced;

  const session = await Session.open(endpoint, options);
  try {
    const { result, hasSentInitialize } = await discoverServer(session, canInitialize);
    const { supportedVersions, capabilities, _meta } = result;
    if (!Array.isArray(supportedVersions)) {
      const text = truncateText(JSON.stringify(result));
      throw new CallFailure('malformed', `the result has no supportedVersions: ${text}`);
    }
    if (!supportedVersions.includes(MODERN_REVISION)) {
      const supportedRevisions = supportedVersions.map(String);
      const message = `the server lists only the revisions ${truncateText(supportedRevisions.join(', '))}`;
      throw new CallFailure('rpc-error', message, { supportedRevisions });
    }
    const description = { capabilities, serverInfo: toObject(_meta)['io.modelcontextprotocol/serverInfo'] };
    if (!hasSentInitialize) return buildDetection(endpoint, session, description);
    // The handshake may have locked this process into the legacy era.
    await session.close();
    return buildDetection(endpoint, await Session.open(endpoint, options), description);
  } catch (error) {
    if (canInitialize && error instanceof CallFailure && error.detail.code !== undefined) {
      const [{ status }] = await Promise.allSettled([session.initializeSession(LATEST_LEGACY_REVISION)]);
      if (status === 'fulfilled') return buildDetection(endpoint, session);
    }
    await session.close();
    if (!(error instanceof CallFailure)) throw error;
    const failure = nameFailedRequest('server/discover', error);
    if (!isForced || !isConformingRejection(failure)) throw failure;
    const message = `the server does not support ${MODERN_REVISION}: ${failure.message}`;
    throw new CallFailure(failure.kind, message, failure.detail);
  }
}

async function discoverServer(session: Session, canInitialize: boolean) {
  const timeoutMs = session.startTimeoutMs;
  const sendDiscover = () => session.request(createRequest('server/discover'), { timeoutMs });
  const discovery = sendDiscover().catch((failure: CallFailure) => {
    const { code, status = 0, supportedRevisions } = failure.detail;
    const supportsModern = code === UNSUPPORTED_VERSION && supportedRevisions?.includes(MODERN_REVISION);
    // One transient failure must not classify a server of both eras as legacy.
    if (supportsModern || status >= 500 || status === 429 || failure.kind === 'connection')
      return sendDiscover();
    throw failure;
  });
  const earlyResult = await (canInitialize
    ? Promise.race([discovery, sleep(HEAD_START_MS, undefined, { ref: false })])
    : discovery);
  if (earlyResult) return { result: earlyResult, hasSentInitialize: false };

  // No response means a slow start or a legacy server. The request that is answered first distinguishes them.
  const handshake = session.request(createInitializeRequest(LATEST_LEGACY_REVISION), { timeoutMs });
  const legacyOutcome = handshake.then(
    async (): Promise<JsonObject> => {
      await sleep(HEAD_START_MS / 10);
      throw new CallFailure('unanswered', 'no answer to server/discover');
    },
    // A bridge can lose the first of two requests that arrive while it connects, and reject the second.
    async (failure: CallFailure): Promise<JsonObject> => {
      await sleep(HEAD_START_MS, undefined, { ref: false });
      throw new CallFailure(failure.kind, `initialize: ${failure.message}`);
    },
  );
  return { result: await Promise.race([discovery, legacyOutcome]), hasSentInitialize: true };
}

function connectLegacy(requested: Endpoint, options: SessionOptions): Promise<DetectedSession> {
  const openSession = async (endpoint: Endpoint, attemptOptions: SessionOptions) =>
    buildDetection(endpoint, await Session.open(endpoint, attemptOptions));
  if (requested.transportType !== 'auto') return openSession(requested, options);
  const suggestsSse = ({ detail }: CallFailure) =>
    detail.method === 'initialize' && [400, 404, 405].includes(detail.status ?? 0);
  // Hosts that are configured for legacy SSE never POST to its URL, so any response to that is possible.
  return connectWithFallback(options, {
    primary: (attemptOptions) => openSession({ ...requested, transportType: 'http' }, attemptOptions),
    fallback: (attemptOptions) => openSession({ ...requested, transportType: 'sse' }, attemptOptions),
    headStartMs: HEAD_START_MS,
    getFallbackTimeoutMs(failure) {
      const { method, supportedRevisions } = failure.detail;
      if (failure.kind === 'timeout' || method !== 'initialize' || supportedRevisions) return 0;
      return suggestsSse(failure) ? Number.POSITIVE_INFINITY : UNLIKELY_SSE_TIMEOUT_MS;
    },
    selectFailure(httpFailure, sseFailure) {
      if (!sseFailure || !(suggestsSse(httpFailure) || sseFailure.detail.step === 'post')) return httpFailure;
      if (sseFailure.detail.location) return sseFailure;
      // A JSON-RPC error shows an MCP server, whose own reason matters more than the failed GET.
      if (httpFailure.detail.code !== undefined && !sseFailure.detail.step) return httpFailure;
      const message = `no MCP server answers at this URL: as Streamable HTTP, ${httpFailure.message}; as legacy SSE, ${sseFailure.message}`;
      return new CallFailure(sseFailure.kind, message, sseFailure.detail);
    },
  });
}
