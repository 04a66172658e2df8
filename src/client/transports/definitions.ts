export interface TransportDefinition {
  /** The file in this directory, without its extension, that exports `openTransport`. The first session loads it. */
  moduleName: string;
  /** For messages and reports. */
  label: string;
  /** What results and `--transport` call it: one name for each response format. */
  names: readonly string[];
  /** The subset of `names` whose responses arrive on an event stream. */
  eventStreamNames: readonly string[];
  /** `legacy` is every revision with a handshake, and `modern` is 2026-07-28. */
  eras: readonly ('legacy' | 'modern')[];
  /** Each session starts its own server process, so the endpoint has a command in place of a URL. */
  processPerSession: boolean;
  /** A TCP or HTTP proxy can sit between client and server. */
  supportsProxy: boolean;
  /** Each call is an HTTP request whose response carries the result. Notifications need a separate stream. */
  responsePerCall: boolean;
  /** One event stream carries every response, and the session ends with it. */
  streamIsSession: boolean;
  /** In the legacy era the response to `initialize` assigns a session id, and a DELETE ends the session. */
  endsWithDelete: boolean;
  isDeprecated: boolean;
  /** A proposal that no revision contains. Reports say so, and never recommend it. */
  isDraft?: boolean;
  /** Whether `--transport all` selects it. */
  isInAll: boolean;
}

/** By `transportType`. */
export const TRANSPORT_DEFINITIONS = {
  stdio: {
    moduleName: 'stdio',
    label: 'stdio',
    names: ['stdio'],
    eventStreamNames: [],
    eras: ['legacy', 'modern'],
    processPerSession: true,
    supportsProxy: false,
    responsePerCall: false,
    streamIsSession: false,
    endsWithDelete: false,
    isDeprecated: false,
    isInAll: true,
  },
  http: {
    moduleName: 'streamable',
    label: 'Streamable HTTP',
    names: ['http-json', 'http-stream'],
    eventStreamNames: ['http-stream'],
    eras: ['legacy', 'modern'],
    processPerSession: false,
    supportsProxy: true,
    responsePerCall: true,
    streamIsSession: false,
    endsWithDelete: true,
    isDeprecated: false,
    isInAll: true,
  },
  sse: {
    moduleName: 'sse',
    label: 'legacy SSE',
    names: ['sse'],
    eventStreamNames: ['sse'],
    eras: ['legacy'],
    processPerSession: false,
    supportsProxy: true,
    responsePerCall: false,
    streamIsSession: true,
    endsWithDelete: false,
    isDeprecated: true,
    isInAll: true,
  },
  'stdio-h2': {
    moduleName: 'stdio-h2',
    label: 'HTTP/2 over stdio (draft)',
    names: ['stdio-h2'],
    eventStreamNames: [],
    eras: ['modern'],
    processPerSession: true,
    supportsProxy: false,
    responsePerCall: true,
    streamIsSession: false,
    endsWithDelete: false,
    isDeprecated: false,
    isDraft: true,
    isInAll: false,
  },
} as const satisfies Record<string, TransportDefinition>;

type TransportTable = typeof TRANSPORT_DEFINITIONS;
export type TransportType = keyof TransportTable;
export type TransportName = TransportTable[TransportType]['names'][number];
/** The types whose endpoint has a command. */
export type CommandTransportType = {
  [Type in TransportType]: TransportTable[Type]['processPerSession'] extends true ? Type : never;
}[TransportType];
/** The types whose endpoint has a URL. */
export type UrlTransportType = Exclude<TransportType, CommandTransportType>;

export const TRANSPORT_TYPES = Object.keys(TRANSPORT_DEFINITIONS) as TransportType[];
export const TRANSPORT_NAMES = TRANSPORT_TYPES.flatMap((type) => TRANSPORT_DEFINITIONS[type].names);
export const isUrlTransport = (type: TransportType): type is UrlTransportType =>
  !TRANSPORT_DEFINITIONS[type].processPerSession;
export const URL_TRANSPORT_TYPES = TRANSPORT_TYPES.filter(isUrlTransport);

type Transport = TransportDefinition & { type: TransportType };
/** `auto` counts as Streamable HTTP, which detection tries first. */
type TransportKey = TransportType | TransportName | 'auto';

const transportsByKey = new Map<string | undefined, Transport>();
for (const type of TRANSPORT_TYPES) {
  const transport = { ...TRANSPORT_DEFINITIONS[type], type };
  for (const key of [type, ...transport.names]) transportsByKey.set(key, transport);
  if (type === 'http') transportsByKey.set('auto', transport);
}

/**
 * Takes a `transportType`, a reported name, or an object with a `transportType`, such as an endpoint. Returns
 * undefined for a name that this release does not know, which a stored result may contain.
 */
export function getTransport(key: TransportKey | { transportType: TransportKey }): Transport;
export function getTransport(key: string | undefined): Transport | undefined;
export function getTransport(key: string | undefined | { transportType: string }): Transport | undefined {
  return transportsByKey.get(typeof key === 'object' ? key.transportType : key);
}
