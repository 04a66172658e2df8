import { formatList } from '../../common/text.ts';
import type { Result } from '../../results/schema.ts';
import { buildBarChart, createBar } from '../charts/bars.ts';
import { buildSeriesChart } from '../charts/lines.ts';
import { describeComparison } from '../ranking.ts';
import { selectResultMetrics } from '../select.ts';
import { buildMetricTable } from '../tables.ts';
import type { SectionContent } from './generic.ts';

function listTargetsWithoutEvents(result: Result): string[] {
  return selectResultMetrics(result, 'streaming', 'droppedShare')
    .filter(({ value }) => value === 1)
    .map(({ target }) => target);
}

export function buildStreamingContent(result: Result): SectionContent {
  const delays = selectResultMetrics(result, 'streaming', 'eventDelayP50');
  const tableMetrics = selectResultMetrics(
    result,
    'streaming',
    'firstEvent',
    'eventDelayP50',
    'droppedShare',
  );
  // Only a reference server timestamps its events.
  const [ranked, label] =
    delays.length > 0
      ? [delays, 'median delay of a progress event']
      : [selectResultMetrics(result, 'streaming', 'firstEvent'), 'time to the first progress event'];
  const sentences = describeComparison(result, ranked, label);
  const blocks = [
    ...buildSeriesChart(result, 'streaming.arrival', {
      id: 'streaming',
      title: 'When each progress event arrived',
      caption:
        'Events that pass at once form a steady slope, and the lines of such targets coincide. Events that are held back form steps.',
      x: { title: 'Event number' },
      y: { title: 'Time since the call was sent' },
    }),
    ...buildBarChart(
      { id: 'streaming-delay', title: 'Delay of a progress event, from server to client' },
      'Median delay',
      delays.map((metric) => createBar(result, metric)),
    ),
    ...buildMetricTable(result, tableMetrics),
  ];
  const targets = listTargetsWithoutEvents(result);
  if (targets.length > 0) sentences.unshift(`No progress event arrived from ${formatList(targets)}`);
  return { sentences, blocks };
}
