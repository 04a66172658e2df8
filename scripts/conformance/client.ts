// The host that the suite starts: it uses all that the suite's mock server offers, through the benchmark's own client.
import { z } from 'zod';
import { detectServer } from '../../src/client/detect.ts';
import { type OAuthCredentials, REVISIONS } from '../../src/client/endpoint.ts';
import { CallFailure } from '../../src/client/failure.ts';
import { listAllItems, listTools } from '../../src/client/list.ts';
import { createRequest } from '../../src/client/request.ts';
import { type JsonObject, toObject } from '../../src/common/json.ts';

const contextSchema = z.object({
  toolCalls: z.array(z.looseObject({ name: z.string() })).optional(),
  client_id: z.string().optional(),
  client_secret: z.string().default(''),
  private_key_pem: z.string().optional(),
});
const context = contextSchema.parse(JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}'));
const url = z.url().parse(process.argv.at(-1));

/** The suite's issuer is on another origin than its server, so the host names it, as a user would with --oauth-token-url. */
async function getOAuthCredentials(clientId: string): Promise<OAuthCredentials> {
  const fetchJson = async (documentUrl: URL) => (await fetch(documentUrl)).json();
  const resource = await fetchJson(
    new URL(`/.well-known/oauth-protected-resource${new URL(url).pathname}`, url),
  );
  const [issuer] = z
    .object({ authorization_servers: z.tuple([z.url()]) })
    .parse(resource).authorization_servers;
  const metadata = await fetchJson(new URL('/.well-known/oauth-authorization-server', issuer));
  const tokenUrl = z.object({ token_endpoint: z.url() }).parse(metadata).token_endpoint;
  const { private_key_pem: privateKey, client_secret: clientSecret } = context;
  return { clientId, tokenUrl, ...(privateKey ? { privateKey } : { clientSecret }) };
}

const { session, capabilities } = await detectServer(
  {
    transportType: 'http',
    protocol: z.enum(REVISIONS).parse(process.env.MCP_CONFORMANCE_PROTOCOL_VERSION),
    url,
    headers: {},
    oauth: context.client_id ? await getOAuthCredentials(context.client_id) : undefined,
  },
  { timeoutMs: 10_000 },
);

/** The client fails a call that needs input for which it has no answer. Here the host declines instead. */
async function callTool(params: JsonObject, inputSchema: JsonObject): Promise<void> {
  const sendCall = (extraParams?: JsonObject) =>
    session.request(createRequest('tools/call', { ...params, ...extraParams }, { inputSchema }));
  await sendCall().catch((failure) => {
    if (!(failure instanceof CallFailure) || failure.kind !== 'input-required') throw failure;
    const { inputRequests, requestState } = toObject(failure.detail.data);
    const declined = Object.keys(toObject(inputRequests)).map((key) => [key, { action: 'decline' }]);
    return sendCall({ inputResponses: Object.fromEntries(declined), requestState });
  });
}

const { tools } = await listTools(session);
const defaultCalls = tools.map(({ name }) => ({
  name,
  arguments: name === 'add_numbers' ? { a: 2, b: 3 } : {},
}));
// This scenario's server lists a tool that it cannot call.
const listsOnly = process.env.MCP_CONFORMANCE_SCENARIO === 'json-schema-ref-no-deref';
for (const call of listsOnly ? [] : (context.toolCalls ?? defaultCalls)) {
  await callTool(call, toObject(tools.find(({ name }) => name === call.name)?.inputSchema));
}
for (const { uri } of capabilities.resources ? await listAllItems(session, 'resources/list') : []) {
  await session.request(createRequest('resources/read', { uri }));
}
for (const { name } of capabilities.prompts ? await listAllItems(session, 'prompts/list') : []) {
  await session.request(createRequest('prompts/get', { name }));
}
await session.close();
