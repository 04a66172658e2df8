import { BYTES, COUNT, type MeasureDefinition, TIME } from '../definition.ts';

/** The values of the param `step`, in the order in which a host takes them. */
export const SESSION_STEPS = ['endpoint event', 'initialize', 'initialized', 'tools/list', 'call'] as const;
/** The values of the param `part`, in their order within a step. */
export const STEP_PARTS = ['connect', 'tls', 'request'] as const;

const ROUND_TRIPS = { ...COUNT, isExact: true, isOptional: true } as const;
const TRACED_TIME = { ...TIME, isOptional: true } as const;

export const sessionCost = {
  title: 'Session cost',
  summary: 'The time to the first response, and the memory, processes and sockets of each session.',
  runOrder: 50,
  sharesServer: true,
  isConcurrent: true,
  section: 'sessionCost',
  settings: {
    rounds: { planKey: 'rounds', type: 'integer', min: 1, max: 1000 },
    sessions: {
      planKey: 'sessions',
      type: 'integer',
      min: 1,
      isList: true,
      singleValueError: 'a slope needs two or more counts, such as 1,2,4.',
      counts: 'sessions',
      flag: { name: 'sessions', placeholder: 'list', description: 'the session counts of session-cost' },
    },
  },
  params: ['step', 'part'],
  userServerDefault: 'local-closed-loop',
  metrics: {
    connect: {
      ...TIME,
      label: 'To first answer',
      isGated: true,
      description:
        'The time from no connection to the first result. On stdio, it includes starting the process.',
    },
    firstConnect: {
      ...TIME,
      label: 'First connect',
      description: 'The very first start of your stdio server, which may include a download by `npx`.',
    },
    roundTrips: {
      ...ROUND_TRIPS,
      label: 'Round trips to first result',
      description: 'With `--rtt`, the round trips for the handshake, `tools/list` and one call.',
    },
    firstResult: { ...TRACED_TIME, label: 'To first result', description: 'The time of that sequence.' },
    idleRoundTrips: {
      ...ROUND_TRIPS,
      label: 'Round trips after idle',
      description: 'With `--rtt`, the round trips of a call after the idle connections were closed.',
    },
    idleCall: { ...TRACED_TIME, label: 'Call after idle', description: 'The time of that call.' },
    recoveryRoundTrips: {
      ...ROUND_TRIPS,
      label: 'Round trips after a cut',
      description: 'With `--rtt`, the round trips of a call after every connection was reset.',
    },
    recovery: {
      ...TRACED_TIME,
      label: 'Call after a cut',
      description: 'The time of that call, including any new handshake.',
    },
    stepTime: {
      ...TRACED_TIME,
      label: 'Step time',
      isErratic: true,
      description: 'The time of one `step` of `firstResult`. `part` is `connect`, `tls` or `request`.',
    },
    memoryPerSession: {
      ...BYTES,
      label: 'Memory per session',
      isGated: true,
      description: 'The private memory that one more session adds.',
    },
    pssPerSession: {
      ...BYTES,
      label: 'PSS per session',
      isOptional: true,
      description: 'The same for PSS, which includes a share of the shared pages.',
    },
    heapPerSession: {
      ...BYTES,
      label: 'Heap per session',
      isOptional: true,
      description: "The same for a reference server's used heap.",
    },
    fixedMemory: {
      ...BYTES,
      label: 'Fixed memory',
      description: 'The memory of the server with no sessions, from the fitted line.',
    },
    processesPerSession: {
      ...COUNT,
      label: 'Processes per session',
      isGated: true,
      isExact: true,
      description: 'The processes that one more session adds.',
    },
    socketsPerSession: {
      ...COUNT,
      label: 'Sockets per session',
      isGated: true,
      isExact: true,
      isOptional: true,
      description: "The sockets that one more session adds, including a stdio server's three pipes.",
    },
    wrapperStartup: {
      ...TIME,
      label: 'Wrapper startup',
      isOptional: true,
      description: 'The start-up time that a wrapper such as `npx` adds.',
    },
    wrapperMemory: {
      ...BYTES,
      label: 'Wrapper memory',
      isOptional: true,
      description: 'The memory of that wrapper.',
    },
  },
} as const satisfies MeasureDefinition;
