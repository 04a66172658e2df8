import { expect, test } from 'vitest';
import { recordGrowth } from '../../../src/measures/soak/record.ts';
import { createReferenceTarget, NO_SETUP } from '../../../src/targets/target.ts';

const target = createReferenceTarget({ transport: 'http-json', protocol: '2025-11-25', setup: NO_SETUP });

test.each([
  ['closed', 60, ['at-most']],
  ['closed', 900, ['at-most']],
  ['abandoned', 60, ['at-most']],
  ['abandoned', 900, []],
])(
  'after forced collections, a small rise over %s sessions, %d of them, has the caveats %j',
  (churn, sessionCount, caveats) => {
    const metrics = new Map();
    const recorder = { recordMetric: (name, value, details) => metrics.set(name, { value, ...details }) };
    const samples = [0, 1, 2, 3].map((third) => {
      const count = (third * sessionCount) / 3;
      return { count, privateBytes: 2 ** 25 + 30_000 * count, processes: 1, descriptors: 20 };
    });
    recordGrowth({ recorder, resolved: { target } }, churn, samples);
    expect(metrics.get('memoryPerSession')).toMatchObject({ value: 30_000, caveats });
  },
);
