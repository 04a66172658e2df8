import type { TopLevelSpec } from 'vega-lite';
import { formatQuantity } from '../../common/units.ts';
import { buildFrameKey, type Frame, GC_PACKAGE, type Profile } from '../../results/profile-schema.ts';

export interface FlameBox extends Frame {
  /** Identifies the stack across builds. */
  path: string;
  depth: number;
  /** On an axis from 0 to 1. */
  start: number;
  end: number;
  timeUs: number;
}

export interface FlameStyle {
  /** The legend: a colour for each group. Text on them is black. */
  colours: Record<string, string>;
  getGroup(box: FlameBox): string;
  describeTime(box: FlameBox): string;
}

const ROW_HEIGHT_PX = 17;
/** A narrower box has no room for a label. */
const MIN_LABELLED_RATIO = 0.04;

export const formatFrame = ({ name, package: packageName, file }: Frame): string =>
  packageName === GC_PACKAGE ? name : `${name}, in ${[packageName, file].filter(Boolean).join(' ')}`;

export const formatCallTime = (timeUs: number): string => formatQuantity(timeUs, 'us', 2);

/** Puts each node under its parent, beside its earlier siblings. */
export function layOutFlame({ flame, timeUs }: Profile): FlameBox[] {
  const boxes: FlameBox[] = [];
  const nextStarts = new Map<number, number>();
  for (const { parent, ...node } of flame) {
    const { depth = -1, start: parentStart = 0, path = '' } = boxes[parent] ?? {};
    const start = nextStarts.get(parent) ?? parentStart;
    const end = start + node.timeUs / timeUs;
    nextStarts.set(parent, end);
    boxes.push({ ...node, path: path + buildFrameKey(node), depth: depth + 1, start, end });
  }
  return boxes;
}

/** Callers are above the functions that they call. */
export function buildFlameSpec(
  profile: Profile,
  { colours, getGroup, describeTime }: FlameStyle,
): TopLevelSpec {
  const values = layOutFlame(profile).map((box) => {
    const { name, depth, start, end } = box;
    return {
      name,
      depth,
      start,
      end,
      group: getGroup(box),
      hover: `${formatFrame(box)}: ${describeTime(box)}`,
    };
  });
  const groups = Object.keys(colours).filter((group) => values.some((value) => value.group === group));
  return {
    data: { values },
    height: ROW_HEIGHT_PX * (1 + Math.max(0, ...values.map(({ depth }) => depth))),
    encoding: {
      x: { field: 'start', type: 'quantitative', axis: null, scale: { domain: [0, 1] } },
      y: { field: 'depth', type: 'ordinal', axis: null, scale: { paddingInner: 0.06, paddingOuter: 0 } },
    },
    layer: [
      {
        mark: { type: 'bar', stroke: '#fff', strokeWidth: 0.5 },
        encoding: {
          x2: { field: 'end' },
          description: { field: 'hover' },
          color: {
            field: 'group',
            type: 'nominal',
            title: null,
            scale: { domain: groups, range: groups.map((group) => String(colours[group])) },
          },
        },
      },
      {
        transform: [{ filter: `datum.end - datum.start >= ${MIN_LABELLED_RATIO}` }],
        mark: {
          type: 'text',
          align: 'left',
          dx: 3,
          color: '#000',
          fontSize: 10,
          aria: false,
          // Otherwise the labels of a wider layout would count as overflow, and shrink the plot.
          clip: true,
          limit: { expr: 'width * (datum.end - datum.start) - 4' },
        },
        encoding: { text: { field: 'name' } },
      },
    ],
  };
}
