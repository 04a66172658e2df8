// The receiving half of an HTTP/2 server connection (RFC 9113). It is not built on node:http2, whose streams cost
// several times what the protocol does. It trusts its client to keep to the stream limit and to the windows.
import type { Writable } from 'node:stream';
import { createBlockDecoder } from './header-blocks.ts';
import { MAX_CONCURRENT_STREAMS, type PipeExchange, RECEIVE_WINDOW_BYTES } from './pipe-profile.ts';
import {
  END_HEADERS,
  END_STREAM,
  FRAME_TYPE,
  INITIAL_WINDOW_BYTES,
  MAX_PAYLOAD_BYTES,
  type ResponseStream,
  ResponseWriter,
} from './responses.ts';

const PREFACE = 'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n';
const [ACK, PADDED, PRIORITY] = [0x1, 0x8, 0x20];
const [MAX_STREAMS_SETTING, WINDOW_SETTING] = [3, 4];

interface Http2Exchange extends PipeExchange, ResponseStream {
  chunks: Buffer[];
  bodyBytes: number;
  /** The part of the body that no WINDOW_UPDATE has acknowledged. */
  consumedBytes: number;
}

/** Returns the function that takes the client's bytes. It throws if they are not HTTP/2. */
export function serveHttp2(
  output: Writable,
  maxBodyBytes: number,
  onRequest: (exchange: PipeExchange) => void,
): (chunk: Buffer) => void {
  const writer = new ResponseWriter(output);
  const streams = writer.streams as Map<number, Http2Exchange>;
  const decodeBlock = createBlockDecoder();
  const connection = { id: 0, consumedBytes: 0 };
  let streamWindowBytes = INITIAL_WINDOW_BYTES;
  let headerBlock = '';
  let isBodyless = false;
  let unparsed: Buffer | undefined;
  let hasPreface = false;

  function grantWindow(streamId: number, bytes: number): void {
    const payload = Buffer.alloc(4);
    payload.writeUInt32BE(bytes);
    writer.appendFrame(FRAME_TYPE.windowUpdate, 0, streamId, payload);
  }

  function consumeWindow(window: typeof connection, bytes: number): void {
    window.consumedBytes += bytes;
    if (window.consumedBytes < RECEIVE_WINDOW_BYTES / 2) return;
    grantWindow(window.id, window.consumedBytes);
    window.consumedBytes = 0;
  }

  function acceptPreface(text: string): void {
    if (!PREFACE.startsWith(text)) throw new Error('The input does not start with the HTTP/2 preface');
    hasPreface = text === PREFACE;
    if (!hasPreface) return;
    const settings = Buffer.from([0, MAX_STREAMS_SETTING, 0, 0, 0, 0, 0, WINDOW_SETTING, 0, 0, 0, 0]);
    settings.writeUInt32BE(MAX_CONCURRENT_STREAMS, 2);
    settings.writeUInt32BE(RECEIVE_WINDOW_BYTES, 8);
    writer.appendFrame(FRAME_TYPE.settings, 0, 0, settings);
    grantWindow(0, RECEIVE_WINDOW_BYTES - INITIAL_WINDOW_BYTES);
  }

  function finishRequest(exchange: Http2Exchange): void {
    const { chunks, bodyBytes } = exchange;
    if (bodyBytes <= maxBodyBytes)
      exchange.body = (chunks.length === 1 ? chunks[0] : Buffer.concat(chunks))?.toString();
    exchange.chunks = [];
    onRequest(exchange);
  }

  function openStream(id: number): void {
    const headers = decodeBlock(headerBlock);
    // A second block on a stream holds trailers.
    const exchange: Http2Exchange = streams.get(id) ?? {
      id,
      windowBytes: streamWindowBytes,
      backlog: [],
      hasHead: false,
      isEnded: false,
      headers,
      body: undefined,
      chunks: [],
      bodyBytes: 0,
      consumedBytes: 0,
      sendBody: (status, contentType, text, isLast) =>
        writer.sendBody(exchange, status, contentType, text, isLast),
      onCancel: undefined,
    };
    streams.set(id, exchange);
    if (isBodyless) finishRequest(exchange);
  }

  function applySettings(payload: Buffer): void {
    for (let offset = 0; offset < payload.length; offset += 6) {
      if (payload.readUInt16BE(offset) !== WINDOW_SETTING) continue;
      const changeBytes = payload.readUInt32BE(offset + 2) - streamWindowBytes;
      streamWindowBytes += changeBytes;
      for (const stream of streams.values()) stream.windowBytes += changeBytes;
    }
    writer.appendFrame(FRAME_TYPE.settings, ACK, 0, '');
  }

  function handleFrame(type: number, flags: number, id: number, payload: Buffer): void {
    const exchange = streams.get(id);
    const content = flags & PADDED ? payload.subarray(1, payload.length - payload.readUInt8()) : payload;
    if (type === FRAME_TYPE.headers) {
      headerBlock = content.toString('latin1', flags & PRIORITY ? 5 : 0);
      isBodyless = (flags & END_STREAM) !== 0;
      if (flags & END_HEADERS) openStream(id);
    } else if (type === FRAME_TYPE.data) {
      consumeWindow(connection, payload.length);
      if (!exchange) return;
      exchange.bodyBytes += content.length;
      if (exchange.bodyBytes <= maxBodyBytes) exchange.chunks.push(content);
      if (flags & END_STREAM) finishRequest(exchange);
      else consumeWindow(exchange, payload.length);
    } else if (type === FRAME_TYPE.continuation) {
      headerBlock += payload.toString('latin1');
      if (flags & END_HEADERS) openStream(id);
    } else if (type === FRAME_TYPE.windowUpdate) {
      const window = id === 0 ? writer : exchange;
      if (window) window.windowBytes += payload.readUInt32BE();
    } else if (type === FRAME_TYPE.reset && exchange) {
      writer.removeStream(exchange);
      if (!exchange.isEnded) exchange.onCancel?.();
    } else if (type === FRAME_TYPE.settings && !(flags & ACK)) applySettings(payload);
    else if (type === FRAME_TYPE.ping && !(flags & ACK)) writer.appendFrame(type, ACK, 0, payload);
  }

  return (chunk) => {
    const input = unparsed ? Buffer.concat([unparsed, chunk]) : chunk;
    let position = 0;
    if (!hasPreface) {
      acceptPreface(input.toString('latin1', 0, PREFACE.length));
      if (hasPreface) position = PREFACE.length;
    }
    // Requests that came in one read are answered in one write.
    writer.isCorked = true;
    while (hasPreface && position + 9 <= input.length) {
      const length = input.readUIntBE(position, 3);
      if (length > MAX_PAYLOAD_BYTES) throw new Error(`A frame of ${length} bytes exceeds the maximum size`);
      const end = position + 9 + length;
      if (end > input.length) break;
      const id = input.readUInt32BE(position + 5);
      handleFrame(
        input.readUInt8(position + 3),
        input.readUInt8(position + 4),
        id,
        input.subarray(end - length, end),
      );
      position = end;
    }
    unparsed = position < input.length ? input.subarray(position) : undefined;
    writer.isCorked = false;
    writer.flush();
  };
}
