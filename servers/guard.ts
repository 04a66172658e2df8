// What every HTTP server here checks before a request reaches the implementation.
const LOOPBACK = String.raw`(localhost|127\.0\.0\.1|\[::1\])(:\d+)?`;
const LOCAL_HOST = new RegExp(`^${LOOPBACK}$`, 'i');
const LOCAL_ORIGIN = new RegExp(`^https?://${LOOPBACK}$`, 'i');

/** Returns a message for a cross-origin request, and for one that DNS rebinding has directed here. */
export function getForbiddenReason(host: string, origin: string | undefined): string | undefined {
  if (!LOCAL_HOST.test(host)) return `Invalid Host: ${host}`;
  return origin === undefined || LOCAL_ORIGIN.test(origin) ? undefined : `Invalid Origin: ${origin}`;
}

export function formatError(message: string, code = -32000): string {
  return JSON.stringify({ jsonrpc: '2.0', id: null, error: { code, message } });
}
