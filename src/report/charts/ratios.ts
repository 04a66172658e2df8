import type { Chart } from '../document/model.ts';
import { listCaveatNotes } from '../marks.ts';
import type { MetricValue } from '../precision.ts';
import { buildQuantityAxis } from './encodings.ts';
import type { ChartText } from './lines.ts';

export interface RatioGroup {
  heading: string;
  bars: { target: string; colour: string; ratio: MetricValue; text: string; hover: string }[];
}

const ROW_HEIGHT_PX = 18;

/** Bars that start at 1 on a log scale, under a heading for each group. Supports up to 10 groups. */
export function buildRatioChart(text: ChartText, axisTitle: string, groups: RatioGroup[]): Chart[] {
  // The first character of a row's key tells the groups apart, and is not shown.
  const keys = groups.flatMap(({ heading, bars }, index) => [
    `#${heading}`,
    ...bars.map(({ target }) => `${index}${target}`),
  ]);
  const values = groups.flatMap(({ bars }, index) =>
    bars.map(({ ratio: { value, low, high }, ...bar }) => ({
      ...bar,
      key: `${index}${bar.target}`,
      origin: 1,
      ratio: value,
      low,
      high,
    })),
  );
  if (values.length === 0) return [];
  const ends = values.flatMap(({ ratio, low = ratio, high = ratio }) => [1, low, high]);
  const quantityAxis = buildQuantityAxis({ title: axisTitle, unit: 'count', log: true }, ends);
  const axis = { values: quantityAxis.axis.values, labelExpr: "format(datum.value, ',~r') + '×'" };
  const x = { ...quantityAxis, axis };
  const y = {
    field: 'key',
    type: 'nominal' as const,
    title: null,
    scale: { domain: keys },
    axis: {
      labelExpr: "truncate(slice(datum.value, 1), labelLength, 'center')",
      labelFontWeight: { expr: "slice(datum.value, 0, 1) === '#' ? 'bold' : 'normal'" },
    },
  };
  const spec: Chart['spec'] = {
    height: ROW_HEIGHT_PX * keys.length,
    data: { values },
    layer: [
      {
        mark: { type: 'bar', height: 12 },
        encoding: {
          x: { field: 'origin', ...x },
          x2: { field: 'ratio' },
          y,
          color: { field: 'colour', scale: null },
          description: { field: 'hover' },
        },
      },
      {
        data: { values: [{ origin: 1 }] },
        mark: { type: 'rule', opacity: 0.6, aria: false },
        encoding: { x: { field: 'origin', ...x } },
      },
      {
        transform: [{ filter: 'isValid(datum.low)' }],
        mark: { type: 'rule', strokeWidth: 2, aria: false },
        encoding: { x: { field: 'low', ...x }, x2: { field: 'high' }, y },
      },
      {
        mark: { type: 'text', align: 'left', x: 'width', dx: 8, aria: false },
        encoding: { y, text: { field: 'text' } },
      },
    ],
  };
  const caption = [text.caption, ...listCaveatNotes(values.map((value) => value.text))].join(' ');
  return [{ kind: 'chart', ...text, caption, spec }];
}
