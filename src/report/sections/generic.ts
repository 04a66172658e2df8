import { groupBy } from '../../common/lists.ts';
import { getMetricDefinition } from '../../measures/definitions.ts';
import { formatLabel } from '../../results/identity.ts';
import type { Metric, Result } from '../../results/schema.ts';
import { buildSeriesChart } from '../charts/lines.ts';
import type { Block } from '../document/model.ts';
import { describeParams, formatHeading, toSlug } from '../format.ts';
import { describeComparison } from '../ranking.ts';
import { selectResultMetrics, selectSharedStep } from '../select.ts';
import { buildTablesByParams } from '../tables.ts';

export interface SectionContent {
  /** The first is the headline. Empty when nothing was measured. */
  sentences: string[];
  blocks: Block[];
}

/** The first gated metric, or else the first recorded one. */
export function findMainMetric(metrics: Metric[]): Metric | undefined {
  return metrics.find((metric) => getMetricDefinition(metric)?.isGated) ?? metrics[0];
}

/** For a measure with no section of its own: a comparison on its main metric, every series, and every metric. */
export function buildGenericContent(result: Result, measure: string): SectionContent {
  const allSeries = result.series.filter((series) => series.measure === measure);
  const charts = groupBy(allSeries, ({ name }) => name).flatMap(([{ name, x, y }], index) =>
    buildSeriesChart(result, `${measure}.${name}`, {
      id: `${toSlug(measure)}-${index + 1}`,
      title: formatHeading(name),
      x: { title: formatHeading(x.name) },
      y: { title: formatHeading(y.name) },
    }),
  );
  const metrics = result.metrics.filter((metric) => metric.measure === measure);
  const name = findMainMetric(metrics)?.name ?? '';
  const step = selectSharedStep(selectResultMetrics(result, measure, name));
  const params = step[0]?.params ?? {};
  const heading = getMetricDefinition({ measure, name })?.label;
  const paramsText = describeParams(params);
  const label = heading
    ? `"${heading}"${paramsText && ` (${paramsText})`}`
    : formatLabel(`${measure}.${name}`, params);
  return {
    sentences: describeComparison(result, step, `value of ${label}`),
    blocks: [...charts, ...buildTablesByParams(result, metrics)],
  };
}
