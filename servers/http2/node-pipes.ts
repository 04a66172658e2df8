// The same service as pipes.ts, on node:http2. That takes one duplex stream, so the two pipes are joined in JavaScript.
import { performServerHandshake, type ServerHttp2Stream } from 'node:http2';
import { Duplex } from 'node:stream';
import {
  MAX_CONCURRENT_STREAMS,
  type PipeExchange,
  RECEIVE_WINDOW_BYTES,
  type RequestHeaders,
  type ServePipes,
} from './pipe-profile.ts';

/** In megabytes. Node's default of 10 would reset streams while a large message is buffered. */
const MAX_SESSION_MEMORY = 1024;

function joinPipes(): Duplex {
  const pipes = new Duplex({
    read() {},
    writev(chunks, callback) {
      process.stdout.write(Buffer.concat(chunks.map(({ chunk }) => chunk)), callback);
    },
  });
  process.stdin.on('data', (chunk) => pipes.push(chunk));
  return pipes;
}

function createExchange(stream: ServerHttp2Stream, headers: RequestHeaders, body?: string): PipeExchange {
  const exchange: PipeExchange = {
    headers,
    body,
    hasHead: false,
    sendBody(status, contentType, text, isLast) {
      if (stream.closed) return;
      if (!exchange.hasHead) stream.respond({ ':status': status, 'content-type': contentType });
      exchange.hasHead = true;
      if (!isLast) return void stream.write(text);
      exchange.onCancel = undefined;
      stream.end(text);
    },
  };
  stream.on('close', () => exchange.onCancel?.());
  return exchange;
}

export const servePipes: ServePipes = (maxBodyBytes, onExchange) => {
  const settings = { maxConcurrentStreams: MAX_CONCURRENT_STREAMS, initialWindowSize: RECEIVE_WINDOW_BYTES };
  const session = performServerHandshake(joinPipes(), { settings, maxSessionMemory: MAX_SESSION_MEMORY });
  session.setLocalWindowSize(RECEIVE_WINDOW_BYTES);
  session.on('stream', (stream, headers) => {
    const chunks: Buffer[] = [];
    let bodyBytes = 0;
    stream.on('error', () => {});
    stream.on('data', (chunk: Buffer) => {
      bodyBytes += chunk.length;
      if (bodyBytes <= maxBodyBytes) chunks.push(chunk);
    });
    stream.on('end', () => {
      const body = bodyBytes <= maxBodyBytes ? Buffer.concat(chunks.splice(0)).toString() : undefined;
      if (!stream.closed) onExchange(createExchange(stream, headers, body));
    });
  });
  session.on('error', (error) => {
    console.error(error.message);
    process.exit(1);
  });
};
