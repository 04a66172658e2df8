import { BYTES, COUNT, FAILURE_RATE, type MeasureDefinition, RATIO } from '../definition.ts';

export const soak = {
  title: 'Soak',
  summary: 'Drift under sustained load, and the resources that ended sessions leak.',
  runOrder: 80,
  runsOnce: true,
  section: 'soak',
  settings: {
    duration: {
      planKey: 'durationMs',
      type: 'duration',
      min: 1,
      default: 30_000,
      defaultFrom: 'duration',
      flag: {
        name: 'soakDuration',
        placeholder: 'time',
        description: 'how long soak holds its load (default: --duration if given, or 30s)',
      },
    },
    cooldown: { planKey: 'cooldownMs', type: 'duration', min: 0, default: 3000 },
  },
  params: ['sessions'],
  obeysRateLimit: true,
  metrics: {
    latencyDrift: {
      ...RATIO,
      label: 'Latency drift',
      dependsOnMachine: true,
      description: 'The change in median latency from the first third of the soak to the last.',
    },
    failureDrift: {
      ...RATIO,
      label: 'Failure drift',
      description: 'The change in the failure rate over the same period.',
    },
    failureRate: FAILURE_RATE,
    memoryPerSession: {
      ...BYTES,
      label: 'Memory per session',
      description: 'The private memory that remains for each ended session.',
    },
    descriptorsPerSession: {
      ...COUNT,
      label: 'Descriptors per session',
      isOptional: true,
      description: 'The file descriptors that remain for each ended session.',
    },
    processesPerSession: {
      ...COUNT,
      label: 'Processes per session',
      isExact: true,
      description: 'The child processes that remain for each ended session.',
    },
  },
} as const satisfies MeasureDefinition;
