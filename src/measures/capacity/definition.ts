import { type MeasureDefinition, RATE } from '../definition.ts';

export const capacity = {
  title: 'Capacity',
  summary: 'The highest rate and session count that meet a latency objective.',
  // After session-cost: thousands of sessions degrade the server and use up ports, which would slow connects.
  runOrder: 70,
  sharesServer: true,
  section: 'capacity',
  settings: {
    rounds: { planKey: 'rounds', type: 'integer', min: 1, max: 1000, cappedBy: 'rounds' },
    thinkTime: { planKey: 'thinkTimeMs', type: 'duration', min: 1, default: 1000 },
  },
  liftsRemoteLimit: true,
  provokesFailures: true,
  objectiveMeasure: 'latency',
  metrics: {
    rate: {
      ...RATE,
      label: 'Rate',
      isGated: true,
      description: 'The highest rate of calls that meets the objective.',
    },
    sessions: {
      ...RATE,
      unit: 'count',
      label: 'Sessions',
      dependsOnMachine: true,
      description: 'The most open sessions that meet it, each making one call per `capacity.thinkTime`.',
    },
  },
} as const satisfies MeasureDefinition;
