import { COUNT, defineMedian, FAILURE_RATE, type MeasureDefinition, TIME } from '../definition.ts';

export const SDK_CLIENTS = ['typescript-sdk', 'python-sdk'] as const;
/** The value of the param `client` for the benchmark's own client. */
export const DRIVER_CLIENT = 'driver';

/** For the package cache. */
export const SDK_CLIENT_PACKAGES = {
  name: 'sdk-clients',
  packages: { '@modelcontextprotocol/client': '2.6.0' },
};

export const sdkClients = {
  title: 'Official clients',
  summary:
    "Latency, time to first result and connections per call of the SDKs' clients, beside the driver's.",
  runOrder: 45,
  sharesServer: true,
  isConcurrent: true,
  section: 'sdkClients',
  settings: {
    clients: {
      planKey: 'clients',
      type: 'choice',
      values: SDK_CLIENTS,
      isList: true,
      flag: {
        name: 'sdkClient',
        placeholder: 'list',
        description: '`typescript-sdk`, `python-sdk` (default: those that are installed)',
      },
    },
    rtt: { planKey: 'rttsMs', type: 'duration', min: 0, isList: true },
    calls: { planKey: 'minCallCount', type: 'integer', min: 1, max: 10_000, default: 20 },
  },
  params: ['client'],
  userServerDefault: 'local-closed-loop',
  metrics: {
    p50: {
      ...defineMedian('p50'),
      isGated: true,
      description: 'The median time of a call in a closed loop.',
    },
    connect: {
      ...TIME,
      label: 'To first result',
      description: 'The time from no connection to the first result, including `tools/list`.',
    },
    connectionsPerCall: {
      ...COUNT,
      label: 'Connections per call',
      isOptional: true,
      description: 'The TCP connections opened for each call.',
    },
    failureRate: FAILURE_RATE,
  },
} as const satisfies MeasureDefinition;
