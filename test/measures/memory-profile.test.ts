import { expect, test } from 'vitest';
import { growsSteadily, isLinear } from '../../src/measures/session-cost/memory-profile.ts';

/** Samples 60 sessions apart, with the given KiB per session between them. */
function createSamples(slopesKib) {
  let privateBytes = 2 ** 25;
  return [0, ...slopesKib].map((slopeKib, index) => {
    privateBytes += 60 * 1024 * slopeKib;
    return { sessions: 120 + 60 * index, privateBytes };
  });
}

test.each([
  ['even growth', [36, 39, 37], true, true],
  ['a megabyte returned to the system', [36, 19, 37], false, true],
  ['an allocator that grows in blocks', [13, 9, 24, 13, 23, 16, 9, 41], false, true],
  ['a heap that doubles once', [14, 21, 22, 537, 24, 22], false, false],
  ['no growth', [-8, 2, -5], false, false],
])('%s', (_, slopesKib, expectsLinear, expectsSteady) => {
  expect(isLinear(createSamples(slopesKib), 1)).toBe(expectsLinear);
  expect(growsSteadily(createSamples(slopesKib))).toBe(expectsSteady);
});
