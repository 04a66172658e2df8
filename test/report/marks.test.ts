import { expect, test } from 'vitest';
import { createMetricCell, formatMetricValue } from '../../src/report/format.ts';
import { createFigureTable } from '../../src/report/marks.ts';

const createFigure = (...caveats) => ({ value: 7, unit: 'us', caveats });

/** Each row lists the caveats of its p50 and its p99. */
function buildTable(...caveatRows) {
  const input = caveatRows.map((row, index) => [
    `t${index}`,
    ...row.map((caveats) => createMetricCell(createFigure(...caveats))),
  ]);
  const { rows, notes } = createFigureTable(['Target', 'p50', 'p99'], input);
  return { marks: rows.map((row) => row.slice(1).map(({ text }) => text.replace('7 µs', ''))), notes };
}

test.each([
  [['core-contention', 'unsettled-warmup', 'outlier-round'], '7 µs°'],
  [['few-samples', 'driver-limited', 'failed-calls'], '7 µs!'],
  [['outlier-round'], '7 µs'],
  [['at-least', 'future-caveat'], '≥ 7 µs•'],
])('a figure with the caveats %j is %s', (caveats, expected) => {
  expect(formatMetricValue(createFigure(...caveats))).toBe(expected);
});

test('a caveat of a column is a note that names the exceptions, and a more serious mark stays', () => {
  const { marks, notes } = buildTable(
    [[], ['few-samples']],
    [[], ['few-samples', 'driver-limited']],
    [[], []],
  );
  expect(marks.flat()).toEqual(['', '', '', '†', '', '']);
  expect(notes).toEqual([
    expect.stringMatching(/^Too few .*: p99 \(except t2\)\.$/),
    expect.stringMatching(/^† /),
  ]);
});

test('a caveat of a row is a note, and that of a single figure is a mark', () => {
  const { marks, notes } = buildTable(
    [['core-contention'], ['core-contention']],
    [[], ['few-samples']],
    [[], []],
  );
  expect(marks.flat()).toEqual(['', '', '', '§', '', '']);
  expect(notes).toEqual([
    expect.stringMatching(/^Driver .*: p50 and p99 of t0\.$/),
    expect.stringMatching(/^§ /),
  ]);
});

test('failed calls stay marked on every figure', () => {
  expect(buildTable([['failed-calls'], ['failed-calls']]).marks).toEqual([['!', '!']]);
});
