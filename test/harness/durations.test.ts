import { expect, test } from 'vitest';
import { getObservationMs, RECURRING_STALL_SCORE } from '../../src/harness/durations.ts';

const plan = { hasAutomaticDuration: true, maxTimeMs: 300_000, rounds: 8, targets: [{}] };
const listObservationsMs = (stallScore) =>
  [0, 1, 2].map((round) => getObservationMs(plan, { target: { kind: 'user' }, stallScore }, round));

test('after a long stall, the second round spans three periods of 5 s', () => {
  expect(listObservationsMs(0)).toEqual([7500, 7500, 0]);
  expect(listObservationsMs(RECURRING_STALL_SCORE)).toEqual([7500, 15_000, 7500]);
});
