import { MAX_MESSAGE_BYTES } from '../../common/limits.ts';
import { BYTES, type MeasureDefinition, RATE, TIME } from '../definition.ts';

export const payload = {
  title: 'Payload',
  summary: 'Latency and bandwidth by message size, and the largest size accepted.',
  // Does not share the server, since large messages would slow it for the next measure.
  runOrder: 60,
  section: 'payload',
  settings: {
    sizes: {
      planKey: 'sizesBytes',
      type: 'size',
      max: MAX_MESSAGE_BYTES,
      isList: true,
      default: [64, 2 ** 10, 2 ** 14, 2 ** 18, 2 ** 20, 2 ** 22],
      flag: {
        name: 'sizes',
        placeholder: 'list',
        description: 'the message sizes of payload, such as 1KiB,4MiB',
      },
    },
  },
  params: ['direction', 'bytes'],
  // The search for the size limit.
  provokesFailures: { withoutParam: 'bytes' },
  ignoresWorkload: true,
  metrics: {
    p50: {
      ...TIME,
      label: 'p50',
      isGated: true,
      description: 'The median time of a call. `direction` is `request` or `response`.',
    },
    bandwidth: { ...RATE, unit: 'bytes/s', label: 'Bandwidth', description: 'The size divided by `p50`.' },
    driverCpuPerCall: {
      ...TIME,
      label: 'Driver CPU per call',
      description: "The driver's CPU time for a call, including its JSON work.",
    },
    largestAccepted: {
      ...BYTES,
      better: 'higher',
      label: 'Largest accepted',
      isExact: true,
      isGated: true,
      description: 'The largest size that was accepted, within 1% of any limit.',
    },
    smallestRefused: {
      ...BYTES,
      better: 'higher',
      label: 'Smallest refused',
      isExact: true,
      isOptional: true,
      description: 'The smallest size that was refused.',
    },
  },
} as const satisfies MeasureDefinition;
