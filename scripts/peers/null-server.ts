// An MCP server that does as little as a checked echo allows, so that what is measured is the client.
// It is no general HTTP server: it reads only the requests that the peers send.
// Arguments: `stdio`, or else any of `http2` and the path of a PEM file for TLS.
import { readFileSync } from 'node:fs';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { createServer as createTlsServer } from 'node:tls';
import { serveHttp2 } from '../../servers/http2/requests.ts';

const echo = {
  name: 'echo',
  description: 'Returns its text.',
  inputSchema: { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] },
};
const otherTools = Array.from({ length: Number(process.env.OTHER_TOOLS ?? 0) }, (_, i) => ({
  ...echo,
  name: `tool${i}`,
}));
let callCount = 0;

/** Empty for a notification. */
function handleMessage(json: string): string {
  const { id, method, params } = JSON.parse(json);
  if (id === undefined) return '';
  const prefix = `{"jsonrpc":"2.0","id":${JSON.stringify(id)},`;
  if (method === 'tools/call') {
    callCount++;
    return `${prefix}"result":{"content":[{"type":"text","text":${JSON.stringify(params.arguments.text)}}]}}`;
  }
  const serverInfo = { name: 'null', version: '1' };
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo },
    'tools/list': { tools: [...otherTools, echo] },
  }[method as string];
  return (
    prefix +
    (result ? `"result":${JSON.stringify(result)}}` : '"error":{"code":-32601,"message":"No such method"}}')
  );
}

function buildHttpResponse(head: string, body: string): string {
  if (!head.startsWith('POST')) return 'HTTP/1.1 405 Method Not Allowed\r\ncontent-length: 0\r\n\r\n';
  const json = handleMessage(body);
  const status = json ? '200 OK\r\ncontent-type: application/json' : '202 Accepted';
  return `HTTP/1.1 ${status}\r\ncontent-length: ${json.length}\r\n\r\n${json}`;
}

function serveHttp1Socket(socket: Socket): void {
  let text = '';
  socket.on('error', () => {});
  socket.on('data', (chunk) => {
    text += chunk.toString('latin1');
    const bodyStart = text.indexOf('\r\n\r\n') + 4;
    const end = bodyStart + Number(/content-length: *(\d+)/i.exec(text)?.[1] ?? 0);
    if (bodyStart < 4 || text.length < end) return;
    socket.write(buildHttpResponse(text, text.slice(bodyStart, end)), 'latin1');
    text = text.slice(end);
  });
}

function serveHttp2Socket(socket: Socket): void {
  const receiveChunk = serveHttp2(socket, Number.POSITIVE_INFINITY, (exchange) => {
    const json = exchange.body && handleMessage(exchange.body);
    const emptyStatus = exchange.body ? 202 : 405;
    exchange.sendBody(json ? 200 : emptyStatus, 'application/json', json ?? '', true);
  });
  socket.on('error', () => {}).on('data', receiveChunk);
}

const modes = process.argv.slice(2);
if (modes.includes('stdio')) {
  // One write for each read. A write for each reply would make this the slower side, and a client that
  // wakes for every reply would then show this server's speed as its own cost.
  let partialLine = '';
  process.stdin.setEncoding('latin1').on('data', (chunk) => {
    const lines = (partialLine + chunk).split('\n');
    partialLine = lines.pop() ?? '';
    const replies = lines.map(handleMessage).filter(Boolean);
    if (replies.length > 0) process.stdout.write(`${replies.join('\n')}\n`);
  });
} else {
  const isHttp2 = modes.includes('http2');
  const pemPath = modes.find((mode) => mode.endsWith('.pem'));
  const pem = pemPath && readFileSync(pemPath);
  const serveSocket = isHttp2 ? serveHttp2Socket : serveHttp1Socket;
  const server = pem
    ? createTlsServer(
        { noDelay: true, cert: pem, key: pem, ALPNProtocols: [isHttp2 ? 'h2' : 'http/1.1'] },
        serveSocket,
      )
    : createServer({ noDelay: true }, serveSocket);
  server.listen(0, '127.0.0.1', () =>
    console.log(`${pem ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`),
  );
  // Each line of input prints `callCount`.
  createInterface(process.stdin)
    .on('line', () => console.log(callCount))
    .on('close', () => process.exit());
}
