import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import type { HttpEndpoint } from '../client/endpoint.ts';
import { EnvHttpProxyAgent, Pool } from '../client/http/undici.ts';
import { createRandom } from '../stats/random.ts';
import { ProxyExchange } from './exchange.ts';
import { type FaultSpec, findFault } from './fault-spec.ts';
import { forwardRequest, type Upstream, type UpstreamDispatcher } from './forward.ts';
import { createProxyServer } from './http1/server.ts';
import { UpstreamPool } from './http1/upstream-pool.ts';
import { createResultBarrier, type ResultBarrier } from './result-barrier.ts';
import { createTokenInjector } from './token-injector.ts';

/** `tls`, `http2` and `proxiedOrigin` apply to the upstreams. Clients always use plain HTTP/1.1. */
export interface ProxyOptions extends Pick<HttpEndpoint, 'tls' | 'http2' | 'proxiedOrigin'> {
  /** One URL for each replica. Requests go to these origins and no other. */
  upstreams: string[];
  seed: number;
  /** Sent as Host in place of the upstream's host. */
  hostHeader?: string;
  /** The proxy adds each upstream's OAuth token. `headers` are sent during issuer discovery. */
  credentials?: Pick<HttpEndpoint, 'oauth' | 'headers'>;
  /** What clients must send as Proxy-Authorization. */
  password?: string;
  host?: string;
  port?: number;
  /** Called with the cause of each 502 that no fault caused. */
  onUpstreamError?(origin: string, error: Error): void;
}

export interface RunningProxy {
  /** The first upstream's URL, as reached through the proxy. */
  url: string;
  /** For a result: `builtin`, or a program and its version. */
  program: string;
  /** Absent when it runs in this process. */
  pid?: number;
  close(): Promise<void>;
}

export interface BuiltinProxy extends RunningProxy, ResultBarrier {
  injectFault(): Promise<void>;
  /** Routes new requests for `replicaIndex` to `url`. Requests in flight finish on the old upstream. */
  reroute(replicaIndex: number, url: string): Promise<void>;
}

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[?::1\]?)(:\d+)?$/i;
/** Sized for a reconnect storm; the kernel may cap it. */
const BACKLOG = 4096;

export function toProxiedUrl(upstreamUrl: string, host: string, port: number): string {
  const { pathname, search } = new URL(upstreamUrl);
  return `http://${host.includes(':') ? `[${host}]` : host}:${port}${pathname}${search}`;
}

function createUpstream(url: string, options: ProxyOptions): Upstream {
  const { tls, http2 = false, proxiedOrigin, hostHeader, credentials, onUpstreamError } = options;
  const { origin, protocol } = new URL(url);
  const connect = { ...tls, allowH2: http2, preferH2: http2, useH2c: http2 && protocol === 'http:' };
  const poolOptions = { bodyTimeout: 0, headersTimeout: 0, connect };
  const factory = (to: string | URL, overrides?: object) => new Pool(to, { ...poolOptions, ...overrides });
  const connectDirectly = () => (http2 ? factory(origin) : new UpstreamPool(origin, connect));
  const dispatcher =
    origin === proxiedOrigin ? new EnvHttpProxyAgent({ ...poolOptions, factory }) : connectDirectly();
  const tokenInjector =
    credentials &&
    createTokenInjector({ ...credentials, transportType: 'auto', protocol: 'auto', url, tls, proxiedOrigin });
  const onError = (error: Error) => onUpstreamError?.(origin, error);
  return { origin, hostHeader, dispatcher, tokenInjector, onError };
}

export async function startBuiltinProxy(spec: FaultSpec, options: ProxyOptions): Promise<BuiltinProxy> {
  const { host = '127.0.0.1', port = 0, password } = options;
  const [firstUrl = ''] = options.upstreams;
  const upstreams = options.upstreams.map((url) => createUpstream(url, options));
  const drainingDispatchers = new Set<UpstreamDispatcher>();
  await Promise.all(upstreams.map(({ tokenInjector }) => tokenInjector?.getTokenSource()));

  const { pathname: path } = new URL(firstUrl);
  const replicaCount = upstreams.length;
  let assignedCount = 0;
  const getNextReplica = () => assignedCount++ % replicaCount;
  const context = { random: createRandom(options.seed), replicaCount, getNextReplica, path };
  const barrier = createResultBarrier();
  const hasTransientFault = Boolean(findFault(spec, 'inject'));
  const middleware = spec.faults.map((fault) => fault.createMiddleware(fault.values, context));
  if (hasTransientFault) middleware.unshift(barrier);
  const responseMiddleware = middleware.filter(({ onResponse }) => onResponse);
  const openExchanges = new Set<ProxyExchange>();
  const isLocal = LOOPBACK.test(host);

  async function handleExchange(exchange: ProxyExchange): Promise<void> {
    const { request, response } = exchange;
    if (!request.url.startsWith('/')) return exchange.fail(400);
    // The proxy rewrites Host, so it must do the server's check against DNS rebinding.
    if (isLocal && !LOOPBACK.test(request.headers.host ?? '')) return exchange.fail(403);
    if (password && request.headers['proxy-authorization'] !== password) return exchange.fail(407);
    if (hasTransientFault) {
      openExchanges.add(exchange);
      response.on('close', () => openExchanges.delete(exchange));
    }
    for (const { onRequest } of middleware) {
      const delay = onRequest?.(exchange);
      if (delay) await delay;
      if (exchange.isFinished) return;
    }
    const upstream = upstreams[exchange.replicaIndex];
    if (!upstream) return exchange.fail(502);
    if (upstream.tokenInjector)
      await upstream.tokenInjector.authorize(exchange).catch(() => exchange.fail(502));
    if (!exchange.isFinished) forwardRequest(exchange, upstream, responseMiddleware);
  }

  const { server, close: closeServer } = createProxyServer(
    (request, response) => void handleExchange(new ProxyExchange(request, response)),
  );
  await once(server.listen({ host, port, backlog: BACKLOG }), 'listening');

  return {
    url: toProxiedUrl(firstUrl, host, (server.address() as AddressInfo).port),
    program: 'builtin',
    holdResults: barrier.holdResults,
    waitForHeldResults: barrier.waitForHeldResults,
    async injectFault() {
      for (const { onInject } of middleware) onInject?.(openExchanges);
    },
    async reroute(replicaIndex, url) {
      const replaced = upstreams.splice(replicaIndex, 1, createUpstream(url, options));
      for (const { dispatcher, tokenInjector } of replaced) {
        tokenInjector?.stopRenewal();
        drainingDispatchers.add(dispatcher);
        dispatcher.close(() => drainingDispatchers.delete(dispatcher));
      }
    },
    async close() {
      closeServer();
      for (const { tokenInjector } of upstreams) tokenInjector?.stopRenewal();
      const dispatchers = [...drainingDispatchers, ...upstreams.map(({ dispatcher }) => dispatcher)];
      await Promise.all(dispatchers.map((dispatcher) => dispatcher.destroy()));
    },
  };
}
