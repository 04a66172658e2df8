import {
  defineMedian,
  definePercentile,
  FAILURE_RATE,
  type MeasureDefinition,
  RATE,
  TIME,
} from '../definition.ts';

export const throughput = {
  title: 'Throughput',
  summary: 'Calls per second in a closed loop, for each client count.',
  runOrder: 30,
  sharesServer: true,
  isConcurrent: true,
  params: ['clients', 'inFlight', 'tool', 'flow', 'worker'],
  userServerDefault: 'closed-loop',
  sweepsClients: true,
  hasMetricsForEveryStep: true,
  metrics: {
    rate: {
      ...RATE,
      label: 'Rate',
      isGated: true,
      precision: 0.06,
      description: 'Successful calls per second.',
    },
    p50: { ...defineMedian('p50'), description: 'The median time of a call under this load.' },
    p99: { ...definePercentile('p99', 99), description: 'The 99th percentile under this load.' },
    driverCpuPerCall: {
      ...TIME,
      label: 'Driver CPU per call',
      description: "The driver's user and system CPU time for a call.",
    },
    serverCpuPerCall: {
      ...TIME,
      label: 'Server CPU per call',
      isOptional: true,
      isGated: true,
      description: "The server's CPU time for a call, if its process is known.",
    },
    failureRate: FAILURE_RATE,
    witnessRate: {
      ...RATE,
      label: 'Rate by autocannon',
      isOptional: true,
      description: 'The rate that autocannon measured, with `--witness`.',
    },
  },
} as const satisfies MeasureDefinition;
