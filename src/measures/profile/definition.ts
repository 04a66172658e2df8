import type { MeasureDefinition } from '../definition.ts';

export const profile = {
  title: 'Profile',
  summary: "Where the server's time goes, by package and by function.",
  runOrder: 85,
  runsOnce: true,
  obeysRateLimit: true,
  // Any timing of its step would include the profiler.
  metrics: {},
} as const satisfies MeasureDefinition;
