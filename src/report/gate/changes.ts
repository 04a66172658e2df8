import type { Change } from '../../analysis/change.ts';
import type { GatedMetric } from '../../analysis/compare.ts';
import { groupBy } from '../../common/lists.ts';
import { formatQuantity, type Unit } from '../../common/units.ts';
import { formatMetricLabel } from '../../results/identity.ts';
import type { Decision } from '../../stats/decision.ts';
import { buildQuantityAxis } from '../charts/encodings.ts';
import type { ChartText } from '../charts/lines.ts';
import type { Cell, Chart, Table, Tone } from '../document/model.ts';
import { createMetricCell, formatMetricValue, NEEDS_MORE_ROUNDS } from '../format.ts';
import { createFigureTable, TOO_FEW_CALLS } from '../marks.ts';
import { hasEnoughSamples, isPositiveMetric, isRatioIntervalTooWide } from '../precision.ts';

const DECISION_STYLES: Record<Decision, { tone?: Tone; colour: string; shape: string }> = {
  regressed: { tone: 'bad', colour: '#d55e00', shape: 'diamond' },
  inconclusive: { tone: 'warning', colour: '#e69f00', shape: 'square' },
  unchanged: { colour: '#888', shape: 'circle' },
  improved: { tone: 'good', colour: '#009e73', shape: 'triangle-up' },
};

/** Such as `+12.5%`. */
export function formatSignedPercent(ratio: number): string {
  return ratio.toLocaleString('en-US', {
    style: 'percent',
    signDisplay: 'exceptZero',
    minimumFractionDigits: 1,
  });
}

/** An absolute change. That of a percentage is in points, to distinguish it from a relative change. */
function formatSignedQuantity(value: number, unit: Unit): string {
  return (value > 0 ? '+' : '') + formatQuantity(value, unit).replace('%', ' points');
}

const isChangeSupported = ({ base, candidate }: Change) =>
  hasEnoughSamples(base) && hasEnoughSamples(candidate);

function isChangeIntervalTooWide({ change, relative, base }: Change): boolean {
  if (change?.low === undefined || change.high === undefined || !relative) return false;
  return isPositiveMetric(base) && isRatioIntervalTooWide({ low: 1 + change.low, high: 1 + change.high });
}

function createChangeCell(metric: Change): Cell {
  const { change, relative, base } = metric;
  if (!isChangeSupported(metric)) return { text: TOO_FEW_CALLS.mark };
  if (!change) return { text: 'no pairs', tone: 'muted' };
  const { value, low, high } = change;
  const formatValue = (number: number) =>
    relative ? formatSignedPercent(number) : formatSignedQuantity(number, base.unit);
  if (isChangeIntervalTooWide(metric)) return { text: formatValue(value), detail: NEEDS_MORE_ROUNDS };
  const hasInterval = low !== undefined && high !== undefined && low !== high;
  return {
    text: formatValue(value),
    detail: hasInterval ? `${formatValue(low)} to ${formatValue(high)}` : undefined,
  };
}

export function formatDecision({ decision, notJudged }: GatedMetric): string {
  return notJudged ? 'not judged' : decision;
}

function createDecisionCell(metric: GatedMetric): Cell {
  const tone = metric.notJudged ? 'muted' : DECISION_STYLES[metric.decision].tone;
  return { text: formatDecision(metric), tone };
}

export function formatChange(metric: Change): string {
  if (!isChangeSupported(metric)) return 'too few calls for this percentile';
  const { text, detail } = createChangeCell(metric);
  return `${formatMetricValue(metric.base)} to ${formatMetricValue(metric.candidate)}: ${text}${detail ? ` (${detail})` : ''}`;
}

export const hasMultipleTargets = (changes: Change[]): boolean =>
  new Set(changes.map(({ base }) => base.target)).size > 1;

export function buildChangeTable(changes: (Change | GatedMetric)[]): Table[] {
  const [first] = changes;
  if (!first) return [];
  const showsTargets = hasMultipleTargets(changes);
  const rows = changes.map((change) => [
    { text: formatMetricLabel(change.base), detail: showsTargets ? change.base.target : undefined },
    ...('decision' in change ? [createDecisionCell(change)] : []),
    createChangeCell(change),
    ...[change.base, change.candidate].map((metric) => ({ ...createMetricCell(metric), detail: undefined })),
  ]);
  const columns = ['Metric', ...('decision' in first ? ['Decision'] : []), 'Change', 'Base', 'Candidate'];
  return [createFigureTable(columns, rows)];
}

/** Positive is worse. A rate is inverted to a time per call, which is what its tolerance applies to. */
function toRegressionRatio({ base }: Change, change: number): number {
  if (base.better === 'lower') return change;
  return base.unit.endsWith('/s') ? 1 / (1 + change) - 1 : -change;
}

const ROW_HEIGHT_PX = 34;

/** Moves a label's params to a second line, so that it fits a phone without truncation. */
const TWO_LINE_AXIS = {
  labelExpr: "split(replace(datum.label, '{', '\\n{'), '\\n')",
  labelOffset: { expr: "indexof(datum.value, '{') < 0 ? 0 : -7" },
};

/** One for each target. */
export function buildChangeCharts(gated: GatedMetric[]): Chart[] {
  const byTarget = groupBy(gated, ({ base }) => base.target);
  return byTarget.flatMap((metrics, index) => {
    const title = `Change in each gated metric${byTarget.length > 1 ? ` of ${metrics[0].base.target}` : ''}`;
    return buildChangeChart({ id: `changes-${index + 1}`, title }, metrics);
  });
}

function buildChangeChart(text: ChartText, gated: GatedMetric[]): Chart[] {
  const values = gated.flatMap((metric) => {
    if (!metric.change || !metric.relative || !isChangeSupported(metric)) return [];
    const { value } = metric.change;
    const { low = value, high = value } = isChangeIntervalTooWide(metric) ? {} : metric.change;
    const [worse = 0, from = 0, to = 0] = [value, low, high].map((change) =>
      toRegressionRatio(metric, change),
    );
    const { decision, tolerance } = metric;
    const label = formatMetricLabel(metric.base);
    return { label, decision, tolerance, worse, from, to, hover: `${label}: ${formatChange(metric)}` };
  });
  if (values.length === 0) return [];
  // With few rounds an interval can be far wider than any change, so it is clipped at the axis.
  const axisValues = values.flatMap(({ worse, from, to, tolerance }) => [
    tolerance,
    -tolerance / 2,
    ...[from, to].map((end) => Math.min(Math.max(end, worse - 3 * tolerance), worse + 3 * tolerance)),
  ]);
  const x = buildQuantityAxis({ title: 'Worse than the base by', unit: 'ratio' }, axisValues);
  const y = {
    field: 'label',
    type: 'nominal' as const,
    title: null,
    scale: { domain: values.map(({ label }) => label) },
    axis: TWO_LINE_AXIS,
  };
  const createStyleChannel = (style: 'colour' | 'shape') => ({
    field: 'decision',
    type: 'nominal' as const,
    title: null,
    scale: {
      domain: Object.keys(DECISION_STYLES),
      range: Object.values(DECISION_STYLES).map((each) => each[style]),
    },
  });
  const spec: Chart['spec'] = {
    height: ROW_HEIGHT_PX * values.length,
    data: { values },
    config: { legend: { columns: 2 } },
    layer: [
      {
        mark: { type: 'rule', opacity: 0.5, aria: false },
        data: { values: [{ zero: 0 }] },
        encoding: { x: { field: 'zero', ...x } },
      },
      {
        mark: { type: 'tick', color: '#d55e00', size: ROW_HEIGHT_PX, thickness: 1.5, aria: false },
        encoding: { x: { field: 'tolerance', ...x }, y },
      },
      {
        mark: { type: 'rule', strokeWidth: 2.5, clip: true, aria: false },
        encoding: { x: { field: 'from', ...x }, x2: { field: 'to' }, y, color: createStyleChannel('colour') },
      },
      {
        mark: { type: 'point', filled: true, size: 90, opacity: 1 },
        encoding: {
          x: { field: 'worse', ...x },
          y,
          color: createStyleChannel('colour'),
          shape: createStyleChannel('shape'),
          description: { field: 'hover' },
        },
      },
    ],
  };
  const caption =
    'Lines are 95% intervals, and the upright stroke in each row is its tolerance. A point without a line needs more rounds, or was the same in all. A rate is drawn as the time that each call takes.';
  return [{ kind: 'chart', ...text, caption, spec }];
}
