import { groupBy } from '../../common/lists.ts';
import { formatQuantity } from '../../common/units.ts';
import { SESSION_STEPS, STEP_PARTS } from '../../measures/session-cost/definition.ts';
import type { Metric } from '../../results/schema.ts';
import type { Chart } from '../document/model.ts';
import { buildQuantityAxis } from './encodings.ts';
import type { ChartText } from './lines.ts';

const PART_LABELS: Record<string, string | undefined> = { connect: 'TCP connect', tls: 'TLS handshake' };
/** Greys for connections, and from Okabe and Ito's palette for requests. */
const SEGMENT_COLOURS = {
  'TCP connect': '#b9c0c8',
  'TLS handshake': '#76808c',
  'endpoint event': '#cc79a7',
  initialize: '#1f83c4',
  initialized: '#56b4e9',
  'tools/list': '#e69f00',
  call: '#009e73',
};

const getOrder = ({ params }: Metric) =>
  (SESSION_STEPS as readonly unknown[]).indexOf(params.step) * STEP_PARTS.length +
  (STEP_PARTS as readonly unknown[]).indexOf(params.part);

/** One row for each target, on which its `stepTime` metrics follow each other. */
export function buildWaterfallChart(text: ChartText, stepTimes: Metric[]): Chart[] {
  const rows = groupBy(stepTimes, ({ target }) => target);
  const values = rows.flatMap((row) => {
    let to = 0;
    return row
      .toSorted((a, b) => getOrder(a) - getOrder(b))
      .map(({ target, params, value }) => {
        const segment = PART_LABELS[String(params.part)] ?? String(params.step);
        const from = to;
        to += value;
        return { target, segment, from, to, hover: `${target}, ${segment}: ${formatQuantity(value, 'us')}` };
      });
  });
  if (values.length === 0) return [];
  const colours = Object.entries(SEGMENT_COLOURS).filter(([name]) =>
    values.some(({ segment }) => segment === name),
  );
  const x = buildQuantityAxis(
    { title: 'Time since the first connection began', unit: 'us' },
    values.map(({ to }) => to),
  );
  const spec: Chart['spec'] = {
    height: 26 * rows.length,
    data: { values },
    mark: { type: 'bar', height: 16 },
    encoding: {
      x: { field: 'from', ...x },
      x2: { field: 'to' },
      y: {
        field: 'target',
        type: 'nominal',
        title: null,
        scale: { domain: rows.map(([{ target }]) => target) },
      },
      color: {
        field: 'segment',
        title: null,
        scale: { domain: colours.map(([name]) => name), range: colours.map(([, colour]) => colour) },
      },
      description: { field: 'hover' },
    },
  };
  return [{ kind: 'chart', ...text, spec }];
}
