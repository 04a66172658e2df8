// Header compression, RFC 7541. The tables are those of hpack.js, whose own codec allocates a stream chunk for each field.
import { createRequire } from 'node:module';

type Field = { name: string; value: string };
export type HeaderMap = Record<string, string | string[] | undefined>;

const require = createRequire(import.meta.url);
const STATIC_TABLE: Field[] = require('hpack.js/lib/hpack/static-table.js').table;
const HUFFMAN_CODES: [bitCount: number, code: number][] = require('hpack.js/lib/hpack/huffman.js').encode;

const DEFAULT_TABLE_BYTES = 4096;
const END_OF_STRING = 256;
const MAX_INTEGER_SHIFT = 21;
/** More fields than one request has. */
const MAX_EXPECTED_FIELDS = 32;

const getFieldBytes = (name: string, value: string) => name.length + value.length + 32;

/** The children of node `n` are at `2n` and `2n + 1`. A negative child is the complement of a symbol. */
const huffmanTree = new Int16Array(2 * HUFFMAN_CODES.length);
let lastNode = 0;
for (const [symbol, [bitCount, code]] of HUFFMAN_CODES.entries()) {
  let node = 0;
  for (let shift = bitCount - 1; shift > 0; shift--) {
    const index = 2 * node + ((code >> shift) & 1);
    node = huffmanTree[index] ||= ++lastNode;
  }
  huffmanTree[2 * node + (code & 1)] = ~symbol;
}

function decodeHuffman(block: Buffer, start: number, end: number): string {
  // The shortest code has 5 bits.
  const text = Buffer.allocUnsafe(2 * (end - start));
  let length = 0;
  for (let offset = start, node = 0; offset < end; offset++) {
    const byte = block[offset] as number;
    for (let shift = 7; shift >= 0; shift--) {
      node = huffmanTree[2 * node + ((byte >> shift) & 1)] as number;
      if (node >= 0) continue;
      if (~node === END_OF_STRING) throw new Error('a header contains the Huffman end-of-string symbol');
      text[length++] = ~node;
      node = 0;
    }
  }
  return text.toString('latin1', 0, length);
}

/** Decodes the header blocks of one connection, in their order. Throws on an invalid block. */
export class HpackDecoder {
  /** Oldest first. */
  readonly #table: Field[] = [];
  #tableBytes = 0;
  #maxTableBytes = DEFAULT_TABLE_BYTES;
  #offset = 0;
  #end = 0;

  decodeBlock(block: Buffer, start: number, end: number): HeaderMap {
    const headers: HeaderMap = {};
    this.#offset = start;
    this.#end = end;
    while (this.#offset < end) {
      const field = this.#readField(block);
      if (!field) continue;
      const { name, value } = field;
      headers[name] = Object.hasOwn(headers, name) ? [headers[name] ?? [], value].flat() : value;
    }
    return headers;
  }

  /** Undefined for an update of the table's size. */
  #readField(block: Buffer): Field | undefined {
    const type = block[this.#offset] as number;
    if (type & 0x80) return this.#getField(this.#readInteger(block, 0x7f));
    if ((type & 0xe0) === 0x20) {
      this.#maxTableBytes = this.#readInteger(block, 0x1f);
      if (this.#maxTableBytes > DEFAULT_TABLE_BYTES) throw new Error('the header table exceeds its limit');
      return void this.#evictFields();
    }
    const isIndexed = (type & 0x40) !== 0;
    const index = this.#readInteger(block, isIndexed ? 0x3f : 0x0f);
    const name = index === 0 ? this.#readString(block) : this.#getField(index).name;
    const field = { name, value: this.#readString(block) };
    if (isIndexed) {
      this.#table.push(field);
      this.#tableBytes += getFieldBytes(name, field.value);
      this.#evictFields();
    }
    return field;
  }

  #getField(index: number): Field {
    const field =
      index <= STATIC_TABLE.length
        ? STATIC_TABLE[index - 1]
        : this.#table[this.#table.length + STATIC_TABLE.length - index];
    if (!field) throw new Error(`the header table has no index ${index}`);
    return field;
  }

  #evictFields(): void {
    while (this.#tableBytes > this.#maxTableBytes) {
      const { name, value } = this.#table.shift() as Field;
      this.#tableBytes -= getFieldBytes(name, value);
    }
  }

  #readByte(block: Buffer): number {
    if (this.#offset >= this.#end) throw new Error('a header block is truncated');
    return block[this.#offset++] as number;
  }

  #readInteger(block: Buffer, prefixMask: number): number {
    let value = this.#readByte(block) & prefixMask;
    if (value < prefixMask) return value;
    for (let shift = 0; shift <= MAX_INTEGER_SHIFT; shift += 7) {
      const byte = this.#readByte(block);
      value += (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    throw new Error('an integer in a header block is too large');
  }

  #readString(block: Buffer): string {
    const isHuffman = (block[this.#offset] as number) >= 0x80;
    const length = this.#readInteger(block, 0x7f);
    const start = this.#offset;
    this.#offset += length;
    if (this.#offset > this.#end) throw new Error('a header block is truncated');
    return isHuffman
      ? decodeHuffman(block, start, this.#offset)
      : block.toString('latin1', start, this.#offset);
  }
}

function encodeInteger(type: number, prefixMask: number, value: number): string {
  if (value < prefixMask) return String.fromCharCode(type | value);
  const bytes = [type | prefixMask];
  let rest = value - prefixMask;
  for (; rest >= 0x80; rest >>= 7) bytes.push(0x80 | (rest & 0x7f));
  return String.fromCharCode(...bytes, rest);
}

const encodeString = (text: string) => encodeInteger(0, 0x7f, text.length) + text;

const CONTENT_LENGTH_INDEX = 1 + STATIC_TABLE.findIndex(({ name }) => name === 'content-length');
const CONTENT_LENGTH_NAME = encodeInteger(0, 0x0f, CONTENT_LENGTH_INDEX);

/** A Content-Length field that leaves the table unchanged, as Latin-1 text. */
export const encodeContentLength = (bytes: number) => CONTENT_LENGTH_NAME + encodeString(String(bytes));

/** Encodes the header blocks of one connection. A repeated field takes one byte, as with any common client. */
export class HpackEncoder {
  /** The number of fields that were inserted before each one, by name and value. */
  readonly #positions = new Map<string, Map<string, number>>();
  #fieldCount = 0;
  #tableBytes = 0;
  #maxTableBytes = DEFAULT_TABLE_BYTES;
  #needsReset = false;
  /** The previous block, if it changed no table, and so is valid again for the same `fields`. */
  #cached: { fields: string[]; block: string } | undefined;

  /** Applies the peer's SETTINGS_HEADER_TABLE_SIZE. */
  limitTable(maxBytes: number): void {
    if (maxBytes >= this.#maxTableBytes) return;
    this.#maxTableBytes = maxBytes;
    this.#needsReset = true;
    this.#cached = undefined;
  }

  /** `fields` are alternating names and values. Returns Latin-1 text. */
  encodeBlock(fields: string[]): string {
    if (this.#cached?.fields === fields) return this.#cached.block;
    const sizeUpdate = this.#needsReset ? this.#resetTable() : '';
    const previousCount = this.#fieldCount;
    let block = sizeUpdate;
    for (let index = 0; index < fields.length; index += 2)
      block += this.#encodeField(fields[index] as string, fields[index + 1] as string);
    const isRepeatable = !sizeUpdate && !this.#needsReset && this.#fieldCount === previousCount;
    this.#cached = isRepeatable ? { fields, block } : undefined;
    return block;
  }

  #encodeField(name: string, value: string): string {
    const position = this.#positions.get(name)?.get(value);
    if (position !== undefined)
      return encodeInteger(0x80, 0x7f, STATIC_TABLE.length + this.#fieldCount - position);
    const literal = encodeString(name) + encodeString(value);
    const bytes = getFieldBytes(name, value);
    if (this.#tableBytes + bytes > this.#maxTableBytes) {
      // Values that never repeat have filled the table, unless this block alone is too large for it.
      this.#needsReset ||= this.#fieldCount > MAX_EXPECTED_FIELDS;
      return `\x00${literal}`;
    }
    this.#tableBytes += bytes;
    this.#positions.getOrInsertComputed(name, () => new Map()).set(value, this.#fieldCount++);
    return `\x40${literal}`;
  }

  /** Emptying the table takes the place of evicting single fields. */
  #resetTable(): string {
    this.#positions.clear();
    this.#fieldCount = this.#tableBytes = 0;
    this.#needsReset = false;
    return encodeInteger(0x20, 0x1f, 0) + encodeInteger(0x20, 0x1f, this.#maxTableBytes);
  }
}
