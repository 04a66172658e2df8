// The frame layer of RFC 9113.
import { truncateText } from '../../failure.ts';

export const FRAME = {
  data: 0,
  headers: 1,
  rstStream: 3,
  settings: 4,
  pushPromise: 5,
  ping: 6,
  goaway: 7,
  windowUpdate: 8,
  continuation: 9,
} as const;
export const FLAG = { endStream: 0x1, ack: 0x1, endHeaders: 0x4, padded: 0x8, priority: 0x20 } as const;
export const SETTING = { headerTableSize: 1, enablePush: 2, maxStreams: 3, initialWindowSize: 4 } as const;
export const ERROR_CODE = { none: 0, protocol: 1, refusedStream: 7, cancel: 8 } as const;
const ERROR_NAMES =
  'NO_ERROR PROTOCOL_ERROR INTERNAL_ERROR FLOW_CONTROL_ERROR SETTINGS_TIMEOUT STREAM_CLOSED FRAME_SIZE_ERROR REFUSED_STREAM CANCEL COMPRESSION_ERROR CONNECT_ERROR ENHANCE_YOUR_CALM INADEQUATE_SECURITY HTTP_1_1_REQUIRED'.split(
    ' ',
  );

export const FRAME_HEADER_BYTES = 9;
/** The default of SETTINGS_MAX_FRAME_SIZE, which every peer accepts. */
export const MAX_FRAME_BYTES = 16_384;
export const DEFAULT_WINDOW_BYTES = 65_535;
export const MAX_UINT31 = 2 ** 31 - 1;

export const formatErrorCode = (code: number) => ERROR_NAMES[code] ?? `error code ${code}`;

/** Returns the offset of the payload. */
export function writeFrameHeader(
  target: Buffer,
  offset: number,
  length: number,
  type: number,
  flags: number,
  streamId: number,
): number {
  target.writeUInt32BE(length * 256 + type, offset);
  target[offset + 4] = flags;
  return target.writeUInt32BE(streamId, offset + 5);
}

export function encodeFrame(type: number, flags: number, streamId: number, payload?: Uint8Array): Buffer {
  const length = payload?.length ?? 0;
  const frame = Buffer.allocUnsafe(FRAME_HEADER_BYTES + length);
  const payloadOffset = writeFrameHeader(frame, 0, length, type, flags, streamId);
  if (payload) frame.set(payload, payloadOffset);
  return frame;
}

/** For RST_STREAM and WINDOW_UPDATE. */
export function encodeIntegerFrame(type: number, streamId: number, value: number): Buffer {
  const payload = Buffer.allocUnsafe(4);
  payload.writeUInt32BE(value);
  return encodeFrame(type, 0, streamId, payload);
}

/** Everything that a client sends first. It disables server push, and sets the receive windows. */
export function encodePreface(streamWindowBytes: number, connectionWindowBytes: number): Buffer {
  const settings = Buffer.alloc(12);
  settings.writeUInt16BE(SETTING.enablePush, 0);
  settings.writeUInt32BE(streamWindowBytes, settings.writeUInt16BE(SETTING.initialWindowSize, 6));
  return Buffer.concat([
    Buffer.from('PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n'),
    encodeFrame(FRAME.settings, 0, 0, settings),
    encodeIntegerFrame(FRAME.windowUpdate, 0, connectionWindowBytes - DEFAULT_WINDOW_BYTES),
  ]);
}

/** The payload is `bytes` from `start` to `end`. */
type FrameHandler = (
  type: number,
  flags: number,
  streamId: number,
  bytes: Buffer,
  start: number,
  end: number,
) => void;

/** Returns a function that splits a server's bytes into frames, and throws if they are not HTTP/2. */
export function createFrameReader(onFrame: FrameHandler): (chunk: Buffer) => void {
  let partialFrame: Buffer | undefined;
  let isFirstFrame = true;
  const readFrames = (bytes: Buffer, startOffset: number) => {
    let offset = startOffset;
    while (bytes.length - offset >= FRAME_HEADER_BYTES) {
      const length = bytes.readUIntBE(offset, 3);
      const type = bytes[offset + 3] as number;
      if (length > MAX_FRAME_BYTES || (isFirstFrame && type !== FRAME.settings)) {
        const text = truncateText(bytes.toString('latin1', offset).split(/[^ -~]/, 1)[0] ?? '');
        const expected = isFirstFrame ? 'a SETTINGS frame' : `a frame of at most ${MAX_FRAME_BYTES} bytes`;
        throw new Error(`expected ${expected}, but received ${text ? `"${text}"` : 'other bytes'}`);
      }
      const start = offset + FRAME_HEADER_BYTES;
      if (start + length > bytes.length) break;
      isFirstFrame = false;
      const streamId = bytes.readUInt32BE(offset + 5) & MAX_UINT31;
      onFrame(type, bytes[offset + 4] as number, streamId, bytes, start, start + length);
      offset = start + length;
    }
    partialFrame = offset < bytes.length ? bytes.subarray(offset) : undefined;
  };
  return (chunk) => {
    let offset = 0;
    // Copies only the bytes that complete the partial frame, not the whole chunk.
    while (partialFrame && offset < chunk.length) {
      const hasHeader = partialFrame.length >= FRAME_HEADER_BYTES;
      const frameBytes = FRAME_HEADER_BYTES + (hasHeader ? partialFrame.readUIntBE(0, 3) : 0);
      const rest = chunk.subarray(offset, offset + frameBytes - partialFrame.length);
      offset += rest.length;
      readFrames(Buffer.concat([partialFrame, rest]), 0);
    }
    if (!partialFrame) readFrames(chunk, offset);
  };
}
