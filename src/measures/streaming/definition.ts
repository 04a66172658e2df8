import { definePercentile, type MeasureDefinition, RATE, RATIO, TIME } from '../definition.ts';

export const streaming = {
  title: 'Streaming',
  summary: 'The delay, rate and loss of progress events.',
  runOrder: 40,
  sharesServer: true,
  section: 'streaming',
  settings: {
    events: { planKey: 'events', type: 'integer', min: 1, max: 100_000, default: 10 },
    interval: { planKey: 'intervalMs', type: 'duration', min: 0, default: 20 },
  },
  ignoresWorkload: true,
  metrics: {
    firstEvent: {
      ...TIME,
      label: 'First event',
      isGated: true,
      description: 'The median time from sending a call to its first progress event.',
    },
    eventDelayP50: {
      ...TIME,
      label: 'Event delay p50',
      description: 'The median time from when the server sent an event until it arrived.',
    },
    eventDelayP99: {
      ...definePercentile('Event delay p99', 99, 'eventDelay'),
      description: 'The 99th percentile of that time.',
    },
    eventRate: {
      ...RATE,
      unit: 'events/s',
      label: 'Event rate',
      description: 'Events per second on one stream. A reference server sends them without a pause.',
    },
    droppedShare: {
      ...RATIO,
      label: 'Events dropped',
      isProportion: true,
      isGated: true,
      isExact: true,
      description: 'The share of events that never arrived.',
    },
  },
} as const satisfies MeasureDefinition;
