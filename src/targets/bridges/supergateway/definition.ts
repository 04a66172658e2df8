import { joinCommand } from '../../../common/shell.ts';
import type { Bridge, BridgeRoute } from '../definitions.ts';

function buildArgs({ httpTransport }: BridgeRoute, upstream: string[]): string[] {
  // It runs the command in a shell, and cmd.exe has no single quotes.
  const commandLine = process.platform === 'win32' ? `"${upstream.join('" "')}"` : joinCommand(upstream);
  return [
    ...['--host', '127.0.0.1', '--port', '{port}'],
    // By default it logs every message.
    ...['--logLevel', 'none'],
    ...['--outputTransport', httpTransport === 'sse' ? 'sse' : 'streamableHttp'],
    ...['--stdio', commandLine],
  ];
}

export const supergateway: Bridge = {
  name: 'supergateway',
  packageName: 'supergateway',
  version: '4.5.0',
  serves: 'http',
  httpTransports: ['http-stream', 'sse'],
  revisions: ['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25'],
  processPer: 'session',
  envPrefix: 'SUPERGATEWAY_',
  buildArgs: (route, upstream) =>
    buildArgs(route, upstream).concat(route.httpTransport === 'sse' ? [] : '--stateful'),
};

/** Its default mode on Streamable HTTP, and its only one at 2026-07-28. */
export const supergatewayStateless: Bridge = {
  ...supergateway,
  name: 'supergateway-stateless',
  httpTransports: ['http-stream'],
  revisions: [...supergateway.revisions, '2026-07-28'],
  processPer: 'request',
  buildArgs,
};
