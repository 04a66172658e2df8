// HPACK decoding (RFC 7541), with the tables of hpack.js. Its decoder would load a stream library at every start.
import { createRequire } from 'node:module';
import type { RequestHeaders } from './pipe-profile.ts';

type Entry = { name: string; value: string };

const require = createRequire(import.meta.url);
const staticEntries: Entry[] = require('hpack.js/lib/hpack/static-table.js').table;
const MAX_TABLE_BYTES = 4096;
const MAX_CACHED_BLOCKS = 256;
/** By code, prefixed with a 1 bit that marks its length. Built for the first client that uses Huffman coding. */
let symbols: Map<number, number> | undefined;

function expandHuffman(text: string): string {
  symbols ??= new Map(
    require('hpack.js/lib/hpack/huffman.js').encode.map(
      ([length, code]: [number, number], symbol: number) => [2 ** length + code, symbol],
    ),
  );
  let expanded = '';
  for (let bit = 0, code = 1; bit < 8 * text.length; bit++) {
    code = 2 * code + ((text.charCodeAt(bit >> 3) >> (7 - (bit & 7))) & 1);
    const symbol = symbols.get(code);
    if (symbol === undefined) continue;
    expanded += String.fromCharCode(symbol);
    code = 1;
  }
  return expanded;
}

/** The returned function takes each header block of one connection, as Latin-1 text. It throws on an invalid one. */
export function createBlockDecoder(): (block: string) => RequestHeaders {
  const dynamicEntries: Entry[] = [];
  let capacityBytes = MAX_TABLE_BYTES;
  // A client repeats a few blocks, which mean the same until the table changes.
  const cache = new Map<string, RequestHeaders>();
  let rest = '';

  const takeText = (length: number) => {
    if (length > rest.length) throw new Error('Truncated header block');
    const text = rest.slice(0, length);
    rest = rest.slice(length);
    return text;
  };
  const takeInteger = (prefixBits: number) => {
    let value = takeText(1).charCodeAt(0) % 2 ** prefixBits;
    for (let scale = 1, hasMore = value === 2 ** prefixBits - 1; hasMore; scale *= 128) {
      const byte = takeText(1).charCodeAt(0);
      value += (byte % 128) * scale;
      hasMore = byte >= 128;
    }
    return value;
  };
  const takeString = () =>
    rest.charCodeAt(0) >= 128 ? expandHuffman(takeText(takeInteger(7))) : takeText(takeInteger(7));
  const getEntry = (index: number) => {
    const entry = staticEntries[index - 1] ?? dynamicEntries[index - 1 - staticEntries.length];
    if (!entry) throw new Error(`No header at index ${index}`);
    return entry;
  };
  const updateTable = (...entries: Entry[]) => {
    dynamicEntries.unshift(...entries);
    let bytes = 0;
    dynamicEntries.length = dynamicEntries.filter(({ name, value }) => {
      bytes += name.length + value.length + 32;
      return bytes <= capacityBytes;
    }).length;
    cache.clear();
  };
  const takeLiteral = (prefixBits: number) => {
    const index = takeInteger(prefixBits);
    return { name: index ? getEntry(index).name : takeString(), value: takeString() };
  };

  return (block) => {
    const cached = cache.get(block);
    if (cached) return cached;
    const headers: RequestHeaders = {};
    if (cache.size === MAX_CACHED_BLOCKS) cache.clear();
    cache.set(block, headers);
    for (rest = block; rest !== '';) {
      const type = rest.charCodeAt(0);
      if (type >> 5 === 1) {
        capacityBytes = Math.min(takeInteger(5), MAX_TABLE_BYTES);
        updateTable();
        continue;
      }
      const entry = type >= 128 ? getEntry(takeInteger(7)) : takeLiteral(type >= 64 ? 6 : 4);
      if (type >> 6 === 1) updateTable(entry);
      headers[entry.name] = entry.value;
    }
    return headers;
  };
}
