import type { Metric, Result } from '../../results/schema.ts';
import { buildLineChart, createLinePoints } from '../charts/lines.ts';
import { describeParams, getMetricHeading } from '../format.ts';
import { describeComparison } from '../ranking.ts';
import { selectResultMetrics, selectSharedStep } from '../select.ts';
import { buildTargetTable } from '../tables.ts';
import type { SectionContent } from './generic.ts';

export function buildPayloadContent(result: Result): SectionContent {
  const directions = ['response', 'request'].map((direction) => {
    const filterDirection = (metrics: Metric[]) =>
      metrics.filter(({ params }) => params.direction === direction);
    const largest = selectSharedStep(
      filterDirection(selectResultMetrics(result, 'payload', 'bandwidth')),
      'bytes',
    );
    const size = describeParams({ bytes: largest[0]?.params.bytes ?? 0 });
    const points = createLinePoints(filterDirection(selectResultMetrics(result, 'payload', 'p50')), 'bytes');
    const sizes = [...new Set(points.map(({ x }) => x))].sort((a, b) => a - b);
    const ticks = sizes.map((bytes): [number, string] => [bytes, describeParams({ bytes })]);
    const chart = buildLineChart(result, {
      id: `payload-${direction}`,
      title: `Latency against the size of the ${direction}`,
      x: { title: `Size of the ${direction}`, unit: 'bytes', log: true, ticks },
      y: { title: 'Median latency', unit: 'us', log: true },
      points,
    });
    const label = `bandwidth for ${direction}s of ${size}`;
    return { largest, sentences: describeComparison(result, largest, label), blocks: chart };
  });
  const tableMetrics = [
    ...directions.flatMap(({ largest }) => largest),
    ...selectResultMetrics(result, 'payload', 'largestAccepted'),
  ];
  const getColumn = (metric: Metric) => `${getMetricHeading(metric)}: ${describeParams(metric.params)}`;
  const table = buildTargetTable(result, tableMetrics, getColumn);
  return {
    sentences: directions.flatMap(({ sentences }) => sentences.slice(0, 1)),
    blocks: [...directions.flatMap(({ blocks }) => blocks), ...table],
  };
}
