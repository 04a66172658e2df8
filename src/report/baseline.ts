import { getBaselineName } from '../results/comparisons.ts';
import type { Metric, Result } from '../results/schema.ts';
import type { Cell, Table } from './document/model.ts';
import { createFigureTable } from './marks.ts';
import { selectHealthyRows } from './ranking.ts';
import { createComparisonCells } from './ratios.ts';
import { buildParamsKey, findByTarget, listTargetNames, selectSharedStep, sortByTarget } from './select.ts';
import { createTargetCell, createTargetMetricCell } from './tables.ts';

const NOT_COMPARED: Cell = { text: 'not compared', tone: 'muted' };
const FAILURE_NOTE = 'Not compared: the target or the baseline had an error, or failed over 1% of its calls.';

/** Of the baseline's steps, the one that the most targets share; among equals, the one with the most clients. */
export function selectBaselineStep(result: Result, metrics: Metric[]): Metric[] {
  const baselineName = getBaselineName(result);
  const steps = new Set(
    metrics.filter(({ target }) => target === baselineName).map(({ params }) => buildParamsKey(params)),
  );
  return selectSharedStep(
    metrics.filter(({ params }) => steps.has(buildParamsKey(params))),
    'clients',
  );
}

/**
 * A row for each target but the baseline, with a ratio and a difference for each entry of `steps`. An entry maps a
 * heading to the metrics of one step. No table when the baseline shares no step with another target.
 */
export function buildBaselineTable(result: Result, steps: Record<string, Metric[]>): Table[] {
  const baselineName = getBaselineName(result) ?? '';
  const columns = Object.entries(steps).flatMap(([heading, metrics]) => {
    const baseline = findByTarget(metrics, baselineName);
    return baseline && metrics.length > 1 ? { heading, metrics, baseline } : [];
  });
  const compared = sortByTarget(
    result,
    columns.flatMap(({ metrics }) => metrics),
  );
  const targets = listTargetNames(compared).filter((name) => name !== baselineName);
  if (targets.length === 0) return [];
  const healthyTargets = listTargetNames(selectHealthyRows(result, compared));
  const rows = targets.map((name) => [
    createTargetCell(result, name),
    ...columns.flatMap(({ metrics, baseline }) => {
      const metric = findByTarget(metrics, name);
      if (!metric) return Array<Cell>(2).fill(createTargetMetricCell(result, name, metric));
      const isHealthy = healthyTargets.includes(name) && healthyTargets.includes(baselineName);
      return isHealthy ? createComparisonCells(metric, baseline) : [NOT_COMPARED, NOT_COMPARED];
    }),
  ]);
  const notes = rows.flat().includes(NOT_COMPARED) ? [FAILURE_NOTE] : [];
  const headings = columns.flatMap(({ heading }) => [`${heading}: ratio`, 'Difference']);
  return [createFigureTable([`Against ${baselineName}`, ...headings], rows, notes)];
}
