import { median } from 'simple-statistics';

export interface Growth {
  /** The medians of the first and the last quarter. */
  first: number;
  last: number;
}

const MIN_VALUE_COUNT = 12;
/** A single shift in the machine's speed raises at most three quarters of the pairs. */
const MIN_RISING_PAIR_RATIO = 0.9;

export const canShowGrowth = (values: (number | null)[]): boolean =>
  values.filter((value) => value !== null).length >= MIN_VALUE_COUNT;

/** Undefined unless a series rises throughout, and by `minFactor`. */
export function findGrowth(series: (number | null)[], minFactor: number): Growth | undefined {
  if (!canShowGrowth(series)) return undefined;
  const values = series.filter((value) => value !== null);
  const rises = values.flatMap((earlier, index) => values.slice(index + 1).map((later) => later > earlier));
  const quarter = Math.floor(values.length / 4);
  const [first, last] = [median(values.slice(0, quarter)), median(values.slice(-quarter))];
  const isRising = rises.filter(Boolean).length >= MIN_RISING_PAIR_RATIO * rises.length;
  return isRising && last >= minFactor * first ? { first, last } : undefined;
}
