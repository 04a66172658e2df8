import { isObject, type JsonObject, toObject } from '../common/json.ts';
import { manifest } from '../common/package.ts';
import { MODERN_REVISION, type Revision } from './endpoint.ts';

/** A request with serialized params, so that the hot path serializes nothing. */
export interface Request {
  method: string;
  /** The members of `params`, without the braces and without `_meta`. */
  members: string;
  /** Alternating names and values of the headers that revision 2026-07-28 requires on HTTP. */
  mirrorHeaders: string[];
  progress: boolean;
  /** How many requests the server is expected to send for this call. See `AnswerDelays`. */
  answerCount?: number;
  /** Runs the call as a task. By default it is polled as often as the server suggests. */
  task?: { pollIntervalMs?: number };
  /** Creates or follows a task. */
  isPartOfTask?: boolean;
}

interface HeaderParameter {
  header: string;
  path: string[];
}

export function createRequest(
  method: string,
  params: JsonObject = {},
  {
    inputSchema,
    progress = false,
    answerCount,
    task,
  }: { inputSchema?: JsonObject } & Partial<Pick<Request, 'progress' | 'answerCount' | 'task'>> = {},
): Request {
  const mirrorHeaders = ['mcp-method', method];
  const name = method === 'resources/read' ? params.uri : (params.name ?? params.taskId);
  if (typeof name === 'string') mirrorHeaders.push('mcp-name', encodeHeaderValue(name));
  for (const { header, path } of findHeaderParameters(inputSchema) ?? []) {
    const value = path.reduce((parent, key) => toObject(parent)[key], params.arguments);
    if (value !== undefined && value !== null)
      mirrorHeaders.push(`mcp-param-${header}`, encodeHeaderValue(String(value)));
  }
  return { method, members: JSON.stringify(params).slice(1, -1), mirrorHeaders, progress, answerCount, task };
}

/** Adds the defined properties of `params` to the `members` of a request. */
export function appendMembers(members: string, params: JsonObject): string {
  const added = JSON.stringify(params).slice(1, -1);
  return members && added ? `${members},${added}` : members || added;
}

const CLIENT_INFO = { name: manifest.name, version: manifest.version };

/** The members of `_meta` in every request of revision 2026-07-28. */
export function encodeModernMeta(capabilities: JsonObject): string {
  return JSON.stringify({
    'io.modelcontextprotocol/protocolVersion': MODERN_REVISION,
    'io.modelcontextprotocol/clientCapabilities': capabilities,
    'io.modelcontextprotocol/clientInfo': CLIENT_INFO,
  }).slice(1, -1);
}

const MODERN_META = encodeModernMeta({});

export function createInitializeRequest(protocolVersion: Revision, capabilities: JsonObject = {}): Request {
  return createRequest('initialize', { protocolVersion, capabilities, clientInfo: CLIENT_INFO });
}

/** Serializes the JSON-RPC request. `id` is also the progress token. */
export function encodeCall(
  id: number,
  { method, progress }: Request,
  members: string,
  protocol: Revision | undefined,
  modernMeta = MODERN_META,
): string {
  let meta = protocol === MODERN_REVISION && method !== 'initialize' ? modernMeta : '';
  if (progress) meta += `${meta && ','}"progressToken":${id}`;
  const params = meta ? `${members}${members && ','}"_meta":{${meta}}` : members;
  return `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":{${params}}}`;
}

function encodeHeaderValue(text: string): string {
  const isPlain = /^[!-~]([ -~]*[!-~])?$/.test(text) && !/^=\?base64\?.*\?=$/.test(text);
  return isPlain ? text : `=?base64?${Buffer.from(text).toString('base64')}?=`;
}

const HTTP_TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const MIRRORED_TYPES: unknown[] = ['string', 'boolean', 'integer'];
const DATA_KEYWORDS = ['const', 'default', 'enum', 'examples'];

/** The arguments that `inputSchema` mirrors into headers. Undefined if an `x-mcp-header` annotation is invalid. */
export function findHeaderParameters(inputSchema: unknown): HeaderParameter[] | undefined {
  const parameters: HeaderParameter[] = [];
  // `path` is undefined below any keyword but `properties`, where no annotation is allowed.
  const visitSchema = (schema: unknown, path?: string[]): boolean => {
    if (Array.isArray(schema)) return schema.every((item) => visitSchema(item));
    if (!isObject(schema)) return true;
    const { 'x-mcp-header': header, properties, ...others } = schema;
    if (header !== undefined) {
      if (!path?.length || typeof header !== 'string' || !HTTP_TOKEN.test(header)) return false;
      if (!MIRRORED_TYPES.includes(schema.type)) return false;
      if (parameters.some((other) => other.header.toLowerCase() === header.toLowerCase())) return false;
      parameters.push({ header, path });
    }
    for (const [key, child] of Object.entries(toObject(properties)))
      if (!visitSchema(child, path && [...path, key])) return false;
    return Object.entries(others).every(([key, child]) => DATA_KEYWORDS.includes(key) || visitSchema(child));
  };
  return visitSchema(inputSchema, []) ? parameters : undefined;
}
