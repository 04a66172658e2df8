import { COUNT, type MeasureDefinition, RATIO } from '../definition.ts';

const OUTCOME = { ...RATIO, better: 'higher', isProportion: true, isExact: true, isOptional: true } as const;

export const forwarding = {
  title: 'Forwarding',
  summary: 'Whether progress events reach the client, and a cancellation the server.',
  runOrder: 57,
  isConcurrent: true,
  runsOnce: true,
  userServerDefault: 'always',
  obeysRateLimit: true,
  ignoresWorkload: true,
  metrics: {
    progressEvents: {
      ...COUNT,
      better: 'higher',
      label: 'Progress events',
      isExact: true,
      description: 'The progress events of the first call that reached the client.',
    },
    abortedRatio: {
      ...OUTCOME,
      label: 'Aborted by the server',
      isGated: true,
      description: '1 if the cancellation stopped the tool, and 0 if the tool ran to its end.',
    },
    unansweredRatio: {
      ...OUTCOME,
      label: 'Unanswered once cancelled',
      isGated: true,
      description: '1 if no result followed the cancellation. It is absent on HTTP at 2026-07-28.',
    },
  },
} as const satisfies MeasureDefinition;
