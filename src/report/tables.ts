import { groupBy } from '../common/lists.ts';
import type { Metric, Result } from '../results/schema.ts';
import { getTargetColour } from './charts/encodings.ts';
import type { Cell, Table } from './document/model.ts';
import { createMetricCell, describeParams, getMetricHeading } from './format.ts';
import { createFigureTable } from './marks.ts';
import { buildParamsKey, getTarget, sortByTarget } from './select.ts';

export function createTargetCell(result: Result, name: string, detail?: string): Cell {
  return { text: name, detail, swatch: getTargetColour(getTarget(result, name)) };
}

/** For a user's target, a figure that was not measured is left blank. */
export function createTargetMetricCell(result: Result, name: string, metric: Metric | undefined): Cell {
  return metric || getTarget(result, name).reference ? createMetricCell(metric) : { text: '' };
}

/** One row for each target and step label, and one column for each heading. */
function buildPivotTable(
  result: Result,
  metrics: Metric[],
  getStepLabel: (metric: Metric) => string,
  getColumn: (metric: Metric) => string,
): Table[] {
  if (metrics.length === 0) return [];
  const columns = [...new Set(metrics.map(getColumn))];
  const rows = groupBy(sortByTarget(result, metrics), (metric) => [metric.target, getStepLabel(metric)]).map(
    (row) => [
      createTargetCell(result, row[0].target, getStepLabel(row[0])),
      ...columns.map((column) =>
        createTargetMetricCell(
          result,
          row[0].target,
          row.find((metric) => getColumn(metric) === column),
        ),
      ),
    ],
  );
  return [createFigureTable(['Target', ...columns], rows)];
}

/** A row for each target. */
export function buildTargetTable(
  result: Result,
  metrics: Metric[],
  getColumn: (metric: Metric) => string = getMetricHeading,
): Table[] {
  return buildPivotTable(result, metrics, () => '', getColumn);
}

/** A row for each step of each target, and a column for each name. */
export function buildStepTable(result: Result, metrics: Metric[]): Table[] {
  return buildPivotTable(result, metrics, ({ params }) => describeParams(params), getMetricHeading);
}

/** One table for each set of param keys. */
export function buildTablesByParams(result: Result, metrics: Metric[]): Table[] {
  const groups = groupBy(metrics, ({ params }) => Object.keys(params).sort());
  return groups.flatMap((group) => buildStepTable(result, group));
}

/** Names the step in each row only where the steps differ. */
export function buildMetricTable(result: Result, metrics: Metric[]): Table[] {
  const steps = new Set(metrics.map(({ params }) => buildParamsKey(params)));
  return steps.size > 1 ? buildStepTable(result, metrics) : buildTargetTable(result, metrics);
}
