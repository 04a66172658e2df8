import { type MeasureDefinition, TIME, TIME_DIFFERENCE } from '../definition.ts';

export const overhead = {
  title: 'Overhead',
  summary: "A round trip split into the transport's part and the SDK's.",
  // Before concurrent clients or other tools reach the server, since the servers it is compared with get neither.
  runOrder: 20,
  sharesServer: true,
  metrics: {
    roundTrip: {
      ...TIME,
      label: 'Round trip',
      isGated: true,
      description: "The target's median call, which is the sum of `transport` and `sdk`.",
    },
    transport: {
      ...TIME,
      label: 'Transport',
      description:
        'The median call without an SDK. It covers the kernel, Node, JSON, the driver and the tool.',
    },
    sdk: { ...TIME_DIFFERENCE, label: 'SDK', description: 'The time that the SDK adds.' },
    serverPerRequest: {
      ...TIME_DIFFERENCE,
      label: 'Server per request',
      description:
        'The CPU time that `+sessionless` spends building a server for each request. It is not part of `roundTrip`.',
    },
    inMemory: {
      ...TIME,
      label: 'In memory',
      description: 'The time of the SDK and the tool over `InMemoryTransport`.',
    },
    framing: {
      ...TIME,
      label: 'Framing',
      description: 'The time to serialise, frame and parse a request and its response, without I/O.',
    },
  },
} as const satisfies MeasureDefinition;
