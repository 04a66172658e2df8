import { MAX_MESSAGE_BYTES } from '../../common/limits.ts';
import { type MeasureDefinition, TIME } from '../definition.ts';

export const headOfLine = {
  title: 'Head-of-line blocking',
  summary: 'The latency of a small call that is sent right behind a call with a large response.',
  // Does not share the server, since large messages would slow it for the next measure.
  runOrder: 62,
  section: 'headOfLine',
  settings: {
    sizes: {
      planKey: 'sizesBytes',
      type: 'size',
      // Leaves room for the envelope.
      max: MAX_MESSAGE_BYTES / 2,
      isList: true,
      default: [2 ** 18, 2 ** 22],
    },
  },
  params: ['bytes'],
  ignoresWorkload: true,
  metrics: {
    p50: {
      ...TIME,
      label: 'Small call p50',
      isGated: true,
      description: 'The median time of the small call behind a response of `bytes`.',
    },
    aloneP50: {
      ...TIME,
      label: 'Small call alone p50',
      description: 'The median time of the small call with nothing else in flight.',
    },
    largeP50: { ...TIME, label: 'Large call p50', description: 'The median time of the large call.' },
  },
} as const satisfies MeasureDefinition;
