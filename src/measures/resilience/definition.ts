import { type MeasureDefinition, TIME_DIFFERENCE } from '../definition.ts';

export const resilience = {
  title: 'Resilience',
  summary: 'A verdict for each network, proxy or server fault.',
  runOrder: 90,
  runsOnce: true,
  isConcurrent: true,
  obeysRateLimit: true,
  section: 'resilience',
  settings: {
    faults: {
      planKey: 'faults',
      type: 'fault',
      isList: true,
      default: [],
      selectsMeasure: true,
      flag: {
        name: 'fault',
        placeholder: 'list',
        description: 'the faults that resilience applies; also all and presets',
      },
    },
    proxy: {
      planKey: 'proxy',
      type: 'choice',
      values: ['builtin', 'nginx', 'haproxy'],
      default: 'builtin',
      flag: {
        name: 'proxy',
        placeholder: 'program',
        description: 'what applies them: builtin (the default), nginx or haproxy',
      },
    },
    // Clients that reconnect simultaneously; 0 omits the reconnect storm.
    stormClients: { planKey: 'stormClients', type: 'integer', min: 0, default: 0, counts: 'clients' },
  },
  params: ['fault'],
  provokesFailures: true,
  ignoresWorkload: true,
  hasVerdicts: true,
  metrics: {
    proxyOverhead: {
      ...TIME_DIFFERENCE,
      label: 'Proxy overhead',
      description:
        'The time that the proxy adds to a small call with no fault, measured against a `+bare` server on one core.',
    },
  },
} as const satisfies MeasureDefinition;
