import { formatQuantity } from '../../common/units.ts';
import type { Metric, Resilience, Result } from '../../results/schema.ts';
import type { Chart } from '../document/model.ts';
import { formatMetricValue, formatWithInterval } from '../format.ts';
import { listCaveatNotes } from '../marks.ts';
import { hasEnoughSamples, selectSupportedInterval } from '../precision.ts';
import { getTarget } from '../select.ts';
import { buildQuantityAxis, getTargetColour } from './encodings.ts';
import type { ChartText } from './lines.ts';

export interface Bar {
  label: string;
  colour: string;
  metric: Metric;
  /** A part of the bar, drawn solid. The remainder is then translucent. */
  part?: { name: string; metric: Metric };
}

export function createBar(result: Result, metric: Metric): Bar {
  return { label: metric.target, colour: getTargetColour(getTarget(result, metric.target)), metric };
}

/** Bars start at zero on a linear axis, each with its interval and its value. */
export function buildBarChart(text: ChartText, axisTitle: string, allBars: Bar[]): Chart[] {
  const bars = allBars.filter(({ metric }) => hasEnoughSamples(metric));
  const unit = bars[0]?.metric.unit;
  if (!unit) return [];
  const axisValues = bars.flatMap(({ metric, part }) => [
    Math.min(selectSupportedInterval(metric).high ?? metric.value, Math.abs(metric.value) * 2),
    metric.value,
    part?.metric.value ?? 0,
  ]);
  const x = buildQuantityAxis({ title: axisTitle, unit }, axisValues);
  const values = bars.map(({ label, colour, metric, part }) => ({
    label,
    colour,
    value: metric.value,
    ...selectSupportedInterval(metric),
    solid: (part?.metric ?? metric).value,
    text: formatMetricValue(metric),
    hover: `${label}: ${formatWithInterval(metric)}${part ? `; ${part.name} ${formatWithInterval(part.metric)}` : ''}`,
  }));
  const createLayer = (field: string, opacity: number) => ({
    mark: { type: 'bar' as const, opacity, height: 15 },
    encoding: {
      x: { field, ...x, stack: null },
      color: { field: 'colour', scale: null },
      description: { field: 'hover' },
    },
  });
  const spec: Chart['spec'] = {
    height: 24 * bars.length,
    data: { values },
    encoding: {
      y: { field: 'label', type: 'nominal', title: null, scale: { domain: bars.map(({ label }) => label) } },
    },
    layer: [
      createLayer('value', 0.35),
      createLayer('solid', 1),
      {
        transform: [{ filter: 'isValid(datum.low)' }],
        mark: { type: 'rule', strokeWidth: 1.5, aria: false },
        encoding: { x: { field: 'low', ...x }, x2: { field: 'high' } },
      },
      {
        mark: { type: 'text', align: 'left', x: 'width', dx: 8, aria: false },
        encoding: { text: { field: 'text' } },
      },
    ],
  };
  const caption = [text.caption, ...listCaveatNotes(values.map((value) => value.text))].join(' ');
  return [{ kind: 'chart', ...text, caption, spec }];
}

// Neutral, or a hue that no transport has.
const STATE_COLOURS = { ok: '#9aa5b1', mixed: '#f0a48c', failed: '#c22f1c' };

/** Merges adjacent buckets of the same state, which keeps a page of 200 timelines small. */
function listSpans({ target, timeline }: Resilience) {
  const spans: { target: string; state: string; from: number; to: number; ok: number; failed: number }[] = [];
  if (!timeline) return spans;
  const { bucketUs } = timeline;
  for (let index = 0; index < Math.max(timeline.ok.length, timeline.failed.length); index++) {
    const [ok, failed] = [timeline.ok[index] ?? 0, timeline.failed[index] ?? 0];
    if (ok + failed === 0) continue;
    const state = failed === 0 ? 'ok' : ok === 0 ? 'failed' : 'mixed';
    const [from, to] = [index * bucketUs, (index + 1) * bucketUs];
    const last = spans.at(-1);
    if (last?.state === state && last.to === from) {
      Object.assign(last, { to, ok: last.ok + ok, failed: last.failed + failed });
    } else spans.push({ target, state, from, to, ok, failed });
  }
  return spans;
}

export function buildTimelineChart(text: ChartText, rows: Resilience[]): Chart[] {
  const spans = rows.flatMap(listSpans).map((span) => ({
    ...span,
    fromSeconds: span.from / 1e6,
    toSeconds: span.to / 1e6,
    hover: `${span.target}, ${formatQuantity(span.from, 'us')} to ${formatQuantity(span.to, 'us')}: ${span.ok} succeeded, ${span.failed} failed`,
  }));
  if (spans.length === 0) return [];
  const faults = rows.flatMap(({ target, timeline }) =>
    timeline?.faultAtUs === undefined ? [] : { target, fromSeconds: timeline.faultAtUs / 1e6 },
  );
  const targets = rows.filter(({ timeline }) => timeline).map(({ target }) => target);
  // The axis follows the data, so that the timelines of all faults share one spec. Flush labels keep its size.
  const axis = { tickCount: 5, labelFlush: true, format: '~f', labelExpr: "datum.label + ' s'" };
  const spec: Chart['spec'] = {
    height: 22 * targets.length,
    datasets: { spans, faults },
    encoding: {
      x: { field: 'fromSeconds', type: 'quantitative', title: 'Time', axis, scale: { zero: true } },
      y: { field: 'target', type: 'nominal', title: null, scale: { domain: targets } },
    },
    layer: [
      {
        data: { name: 'spans' },
        mark: { type: 'bar', height: 12 },
        encoding: {
          x2: { field: 'toSeconds' },
          color: {
            field: 'state',
            title: null,
            scale: { domain: Object.keys(STATE_COLOURS), range: Object.values(STATE_COLOURS) },
          },
          description: { field: 'hover' },
        },
      },
      { data: { name: 'faults' }, mark: { type: 'tick', thickness: 2, size: 20, opacity: 1, aria: false } },
    ],
  };
  const caption = `Calls by the time step in which they ended; in a gap, none did.${faults.length > 0 ? ' The upright stroke marks the fault.' : ''}`;
  return [{ kind: 'chart', ...text, caption, spec }];
}
