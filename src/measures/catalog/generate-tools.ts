// Synthetic tools in the shape of a wrapper around a REST API: one for each action on each resource of each service.
import type { JsonObject } from '../../common/json.ts';

// biome-ignore format: a list of short strings
const RESOURCES = [
  'issue', 'project', 'comment', 'document', 'customer', 'invoice', 'order', 'ticket', 'deployment', 'incident',
  'dashboard', 'alert', 'report', 'contact', 'task', 'channel', 'event', 'dataset', 'workflow', 'release',
];
const SERVICES = ['tracker', 'billing', 'support', 'docs', 'sales', 'monitoring', 'storage', 'chat'];
const STATES = ['draft', 'open', 'in_review', 'closed', 'archived'];

const defineString = (description: string, values?: string[]) => ({
  type: 'string',
  description,
  ...(values && { enum: values }),
});
const defineInteger = (description: string, minimum: number, maximum: number) => ({
  type: 'integer',
  description,
  minimum,
  maximum,
});

/** The first two parameters of each are required. */
function listActions(service: string, resource: string) {
  const workspace = defineString(`The slug of the ${service} workspace, as shown in its URL.`);
  const id = defineString(`The unique identifier of the ${resource}, as returned by a search.`);
  const title = defineString(`A short title for the ${resource}, of at most 255 characters.`);
  const body = defineString(`The full text of the ${resource}, in Markdown.`);
  const state = defineString(`The lifecycle state of the ${resource}.`, STATES);
  const owner = defineString(`The login or email address of the user who owns the ${resource}.`);
  const labels = defineString(`A comma-separated list of labels, such as "urgent,${resource}-review".`);
  return [
    {
      verb: 'search',
      description: `Searches the ${resource}s of a ${service} workspace by text, state, owner and labels. Returns one page of summaries and a cursor for the next. Use this first when you do not know the identifier of a ${resource}.`,
      properties: {
        workspace,
        query: defineString(`Words to match in the title and text of each ${resource}.`),
        state,
        owner,
        labels,
        sort: defineString('The order of the results.', ['relevance', 'created', 'updated']),
        limit: defineInteger('The maximum number of results on a page. The default is 25.', 1, 100),
        cursor: defineString('The cursor from the previous page. Omit it for the first page.'),
      },
    },
    {
      verb: 'get',
      description: `Returns one ${resource} from ${service}, with all of its fields and its recent activity.`,
      properties: { workspace, id },
    },
    {
      verb: 'create',
      description: `Creates a ${resource} in ${service} and returns its identifier and URL. Search first, so that you do not create a duplicate.`,
      properties: { workspace, title, body, state, owner, labels },
    },
    {
      verb: 'update',
      description: `Changes the given fields of an existing ${resource} in ${service}. Fields that are omitted keep their values.`,
      properties: {
        workspace,
        id,
        title,
        body,
        state,
        revision: defineInteger(`Fails unless the ${resource} is still at this revision.`, 1, 1_000_000),
      },
    },
    {
      verb: 'archive',
      description: `Archives a ${resource} in ${service}, which hides it from searches. An administrator can restore it for 30 days.`,
      properties: { workspace, id, reason: defineString('Why it is archived, for the audit log.') },
    },
  ];
}

/** The same `count` tools on every call, each with a distinct name and description. */
export function generateTools(count: number): JsonObject[] {
  const tools: JsonObject[] = [];
  for (let index = 0; tools.length < count; index++) {
    const serviceIndex = Math.floor(index / RESOURCES.length);
    const version = 1 + Math.floor(serviceIndex / SERVICES.length);
    const service = `${SERVICES[serviceIndex % SERVICES.length]}${version > 1 ? `_v${version}` : ''}`;
    const resource = String(RESOURCES[index % RESOURCES.length]);
    for (const { verb, description, properties } of listActions(service, resource)) {
      const inputSchema = { type: 'object', properties, required: Object.keys(properties).slice(0, 2) };
      tools.push({ name: `${service}_${verb}_${resource}`, description, inputSchema });
    }
  }
  return tools.slice(0, count);
}
