export const UNITS = ['us', 'bytes', 'calls/s', 'events/s', 'bytes/s', 'ratio', 'count'] as const;
export type Unit = (typeof UNITS)[number];

type Scale = readonly (readonly [suffix: string, factor: number])[];

// biome-ignore format: one scale to a line
const DISPLAY_SCALES: Record<Unit, Scale> = {
  us: [['µs', 1], ['ms', 1e3], ['s', 1e6]],
  bytes: [['B', 1], ['KiB', 2 ** 10], ['MiB', 2 ** 20], ['GiB', 2 ** 30]],
  'bytes/s': [['B/s', 1], ['kB/s', 1e3], ['MB/s', 1e6], ['GB/s', 1e9]],
  'calls/s': [['calls/s', 1]],
  'events/s': [['events/s', 1]],
  ratio: [['%', 0.01]],
  count: [['', 1]],
};

// biome-ignore format: one scale to a line
const INPUT_ONLY_SCALES: Record<Unit, Scale> = {
  us: [['ns', 1e-3], ['us', 1], ['μs', 1], ['m', 6e7], ['min', 6e7], ['h', 3.6e9]],
  bytes: [['', 1], ['kB', 1e3], ['MB', 1e6], ['GB', 1e9]],
  'bytes/s': [['KiB/s', 2 ** 10], ['MiB/s', 2 ** 20], ['kbit/s', 125], ['Mbit/s', 125e3], ['Gbit/s', 125e6], ['kbps', 125], ['Mbps', 125e3], ['Gbps', 125e6]],
  'calls/s': [['', 1], ['/s', 1]],
  'events/s': [['', 1], ['/s', 1]],
  ratio: [['', 1]],
  count: [],
};

/** Reads `500ms`, `4 MiB` or `0.1%` as a number of `unit`. Undefined when the text is no such quantity. */
export function parseQuantity(text: string, unit: Unit): number | undefined {
  const [, digits, suffix = ''] =
    /^((?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)\s*(\S*)$/i.exec(text.trim()) ?? [];
  const scale = [...DISPLAY_SCALES[unit], ...INPUT_ONLY_SCALES[unit]];
  const factor = scale.find(([name]) => name.toLowerCase() === suffix.toLowerCase())?.[1];
  const value = Number(digits) * (factor ?? Number.NaN);
  return Number.isFinite(value) ? value : undefined;
}

/** The suffix and factor for displaying `value`, so that related numbers can share them. */
export function selectDisplayScale(value: number, unit: Unit): { suffix: string; factor: number } {
  // A stored result may have a unit that this release does not define.
  const scale = Object.hasOwn(DISPLAY_SCALES, unit) ? DISPLAY_SCALES[unit] : [[unit, 1] as const];
  const [suffix, factor] = scale.findLast(([, step]) => Math.abs(value) >= step) ?? scale[0] ?? ['', 1];
  return { suffix, factor };
}

export type Rounding = 'floor' | 'halfExpand' | 'ceil';

// Creating a format costs far more than using one, and a page can hold tens of thousands of numbers.
const numberFormats = new Map<string, Intl.NumberFormat>();

/** In at most `digits` significant digits, or, when `padded`, in exactly so many. */
export function formatNumber(
  value: number,
  digits = 3,
  { rounding = 'halfExpand', padded = false }: { rounding?: Rounding; padded?: boolean } = {},
): string {
  const key = `${digits} ${rounding} ${padded}`;
  const options = {
    minimumSignificantDigits: padded ? digits : 1,
    maximumSignificantDigits: digits,
    roundingMode: rounding,
  };
  return numberFormats.getOrInsertComputed(key, () => new Intl.NumberFormat('en-US', options)).format(value);
}

export function formatQuantity(value: number, unit: Unit, digits = 3): string {
  const { suffix, factor } = selectDisplayScale(value, unit);
  return `${formatNumber(value / factor, digits)}${suffix === '%' ? '' : ' '}${suffix}`.trimEnd();
}
