import { defineMedian, definePercentile, type MeasureDefinition, RATIO } from '../definition.ts';

export const fanOut = {
  title: 'Fan-out',
  summary: 'The time from an update of a resource to its notification, for each number of subscribers.',
  runOrder: 65,
  section: 'fanOut',
  settings: {
    resource: {
      planKey: 'uri',
      type: 'string',
      selectsMeasure: true,
      flag: {
        name: 'subscribe',
        placeholder: 'uri',
        description: 'the resource that `--tool` updates on your server',
      },
    },
    subscribers: {
      planKey: 'subscriberCounts',
      type: 'integer',
      min: 1,
      max: 10_000,
      isList: true,
      selectsMeasure: true,
      flag: {
        name: 'subscribers',
        placeholder: 'list',
        description: 'subscriber counts, such as `1,10,100`',
      },
    },
  },
  params: ['subscribers'],
  liftsRemoteLimit: true,
  ignoresWorkload: true,
  metrics: {
    p50: {
      ...defineMedian('Delivery p50', 'eventDelay'),
      isGated: true,
      description:
        "The median time from sending the call to a subscriber's notification. It includes the tool's own time.",
    },
    p99: {
      ...definePercentile('Delivery p99', 99, 'eventDelay'),
      description: 'The 99th percentile of that time.',
    },
    missedRatio: {
      ...RATIO,
      label: 'Missed',
      isProportion: true,
      isGated: true,
      description: 'The share of notifications that did not arrive within `--timeout`.',
    },
  },
} as const satisfies MeasureDefinition;
