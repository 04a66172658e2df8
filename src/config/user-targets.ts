import { resolve } from 'node:path';
import { MODERN_REVISION, type Revision } from '../client/endpoint.ts';
import { getTransport, type TransportType } from '../client/transports/definitions.ts';
import { InputError } from '../common/errors.ts';
import { mapStrings } from '../common/json.ts';
import {
  findSecretsInArguments,
  findSecretsInText,
  findSecretsInValue,
} from '../common/secrets/find-secrets.ts';
import { createRedactor } from '../common/secrets/redact.ts';
import { sanitizeOutput } from '../common/text.ts';
import { isProcessRunning } from '../process/group.ts';
import { isLocalTarget } from '../targets/locality.ts';
import type { UserTarget } from '../targets/target.ts';
import { readServersFromConfig } from './client-config/read.ts';
import { buildCommand, buildHttpEndpoint, isUrlTransport, type ServerConfig } from './endpoint.ts';
import { withSourceLocation } from './fields.ts';
import { HTTP_FLAGS, toFlagName } from './flags.ts';
import { type Flags, toServerSpecs } from './options.ts';
import { expandRevisions } from './reference-targets.ts';
import { type LoadedScenario, mergeSettings } from './scenario-file.ts';
import type { ServerSpec } from './schema.ts';
import { getDefaultNames } from './target-names.ts';
import { type EnvironmentReader, expandScenarioTarget } from './variables.ts';

const URL_KEYS = ['start', 'pid', 'headers', 'bearerEnv', 'oauth', 'tls', 'http2', 'cookies', 'gzip'];

/** The servers that `flags` name, or else `serverOverride` or the scenario's targets, with `flags` applied to each. */
export async function collectUserServers(
  flags: Flags,
  scenario: LoadedScenario,
  variables: EnvironmentReader,
  serverOverride?: ServerConfig,
): Promise<ServerConfig[]> {
  if (flags.name && !flags.config)
    throw new InputError('--name selects a server from a file: add --config FILE.');
  const servers: ServerConfig[] = [
    ...toServerSpecs(flags).map((spec) => ({ ...spec, sourceLocation: spec.url ? '--url' : '--command' })),
    ...(flags.config ? await readServersFromConfig(flags.config, flags.name ?? [], variables) : []),
  ];
  if (servers.length === 0) {
    const scenarioServers = scenario.userSettings.targets?.map((spec, index) => ({
      ...spec,
      sourceLocation: `targets[${index}] of the scenario`,
    }));
    for (const { sourceLocation, ...spec } of serverOverride ? [serverOverride] : (scenarioServers ?? [])) {
      const resolveServer = () => resolveScenarioServer(spec, scenario.directory, variables);
      servers.push({ ...(await withSourceLocation(sourceLocation, resolveServer)), sourceLocation });
    }
  }
  validateFlagsApply(flags, servers);
  return servers.map((server, index) => ({
    ...mergeSettings<ServerSpec>(server, toServerOverrides(flags, index, Boolean(server.url))),
    sourceLocation: server.sourceLocation,
  }));
}

export async function buildUserTargets(
  servers: ServerConfig[],
  variables: EnvironmentReader,
): Promise<UserTarget[]> {
  const connections = [];
  for (const server of servers) {
    const connection = await withSourceLocation(server.sourceLocation, () =>
      buildConnection(server, variables),
    );
    connections.push({ server, ...connection });
  }

  const redact = createRedactor(variables.secrets);
  const names = connections.map(({ server: { label, name }, endpoint }) => {
    const explicitName = label ?? name;
    return explicitName ? { short: explicitName, long: explicitName } : getDefaultNames(endpoint);
  });
  const targets: UserTarget[] = [];
  for (const [index, { server, ...connection }] of connections.entries()) {
    const { short = '', long = '' } = names[index] ?? {};
    const isAmbiguous = names.filter((other) => other.short === short).length > 1;
    const baseName = sanitizeOutput(redact(isAmbiguous ? long : short))
      .replace(/\s+/g, ' ')
      .trim();
    const revisions = expandRevisions<Revision | 'auto'>(server.protocol ?? ['auto']);
    const isRemote = server.remote || !isLocalTarget(connection);
    for (const protocol of revisions) {
      const { eras, type } = getTransport(connection.endpoint);
      if (!eras.includes('legacy') && protocol !== 'auto' && protocol !== MODERN_REVISION)
        throw new InputError(
          `The ${type} transport carries only ${MODERN_REVISION}, not ${protocol}. Omit --protocol.`,
        );
      const preferredName = revisions.length > 1 ? `${baseName}@${protocol}` : baseName;
      const isDuplicate = targets.some(({ name }) => name === preferredName);
      if (isDuplicate && server.label)
        throw new InputError(`Two targets have the label "${baseName}". Change one.`);
      const name = isDuplicate ? `${preferredName}#${index + 1}` : preferredName;
      const endpoint = { ...connection.endpoint, protocol };
      targets.push({ kind: 'user', name, ...connection, endpoint, ...(isRemote && { isRemote }) });
    }
  }
  return targets;
}

async function resolveScenarioServer(spec: ServerSpec, directory: string, variables: EnvironmentReader) {
  if ([spec.command, spec.url, spec.config].filter(Boolean).length !== 1) {
    throw new InputError('set exactly one of command, url and config.');
  }
  if (spec.name && !spec.config) throw new InputError('name requires config. Did you mean label?');
  const urlOnlyKey = spec.command && URL_KEYS.find((key) => key in spec);
  if (urlOnlyKey) throw new InputError(`${urlOnlyKey} requires url, and this target has a command.`);

  const expanded = expandScenarioTarget(spec, { variables, nativeSyntax: 'braced' });
  const { config, name, cwd, tls, oauth } = expanded;
  const resolvePath = (path: string) => resolve(directory, path);
  const [base = { cwd: directory }] = config
    ? await readServersFromConfig(resolvePath(config), name ? [name] : [], variables)
    : [];
  const paths = mapStrings({ cwd, tls, oauth: { keyFile: oauth?.keyFile } }, resolvePath);
  return mergeSettings<ServerSpec>(base, mergeSettings(expanded, paths));
}

function validateFlagsApply(flags: Flags, servers: ServerConfig[]): void {
  const hasServer = servers.length > 0;
  const hasUrl = servers.some(({ url }) => url);
  const startsServer = servers.some(({ command, start }) => command || start);
  const hasLabelMismatch = flags.label?.length !== servers.length;
  const hasTransportMismatch = hasServer && !hasUrl && getTransportTypes(flags).some(isUrlTransport);
  const urlFlags = Object.keys(HTTP_FLAGS).filter((key) => hasServer || key !== 'http2');
  const rules: [isViolated: boolean, keys: string[], message: string][] = [
    [!hasUrl, urlFlags, 'applies to an HTTP server of your own: add --url'],
    [!startsServer, ['env', 'cwd'], 'applies to a server that this run starts: add --command or --start'],
    [!hasServer, ['remote'], 'applies to a server of your own: add --url or --command'],
    [
      hasServer,
      ['with', 'bridge', 'implementation', 'runtime'],
      'adds reference servers, which are not measured together with your own',
    ],
    [hasServer, ['tls'], 'applies to reference servers. For your own, give an https URL'],
    [hasLabelMismatch, ['label'], `is given once for each server; this run has ${servers.length}`],
    [
      hasTransportMismatch,
      ['transport'],
      'names HTTP, but a command is a stdio server. For HTTP, use --url with --start',
    ],
  ];
  for (const [isViolated, keys, message] of rules) {
    const key = isViolated && keys.find((candidate) => isSet(flags[candidate as keyof Flags]));
    if (key) throw new InputError(`${toFlagName(key)} ${message}.`);
  }
}

/** A library caller may pass `http2: false` or `header: []` for any server. */
function isSet(value: Flags[keyof Flags]): boolean {
  return typeof value === 'object' ? Object.keys(value).length > 0 : Boolean(value);
}

function getTransportTypes({ transport = [] }: Flags): TransportType[] {
  return [...new Set(transport.flatMap((name) => (name === 'all' ? [] : getTransport(name).type)))];
}

/** The values that `flags` set for the server at `index`. */
export function toServerOverrides(flags: Flags, index: number, isHttp: boolean): ServerSpec {
  const types = getTransportTypes(flags);
  const { label, remote, protocol, env, cwd } = flags;
  const transport = types.find((type) => !isUrlTransport(type));
  const common = { label: label?.[index], remote, protocol, env, cwd: cwd && resolve(cwd), transport };
  if (!isHttp) return common;
  const urlTypes = types.filter(isUrlTransport);
  if (urlTypes.length > 1) {
    throw new InputError(`--transport: a URL uses ${urlTypes.join(' or ')}. Name one, or omit the flag.`);
  }
  const { bearerEnv, ca, cert, key, http2, cookies, gzip } = flags;
  return {
    ...common,
    transport: urlTypes[0] ?? transport,
    headers: flags.header,
    oauth: {
      clientId: flags.oauthClientId,
      secretEnv: flags.oauthSecretEnv,
      keyFile: flags.oauthKey,
      tokenUrl: flags.oauthTokenUrl,
      scope: flags.oauthScope,
    },
    tls: { ca, cert, key },
    ...{ bearerEnv, http2, cookies, gzip },
  };
}

async function buildConnection(
  server: ServerConfig,
  variables: EnvironmentReader,
): Promise<Pick<UserTarget, 'endpoint' | 'start' | 'pid'>> {
  const { url, pid, transport = 'auto' } = server;
  const line = server.command ?? server.start;
  const command = line === undefined ? undefined : buildCommand(line, server);
  variables.secrets.push(
    ...findSecretsInText(`${url ?? ''} ${server.oauth?.tokenUrl ?? ''}`),
    ...findSecretsInArguments(command?.args ?? []),
    ...Object.entries({ ...command?.env, ...server.headers }).flatMap(([name, value]) =>
      findSecretsInValue(name, value.trim()),
    ),
  );
  if (command && !url) {
    const transportType = getTransport(transport === 'auto' ? 'stdio' : transport).type;
    if (!isUrlTransport(transportType)) return { endpoint: { transportType, protocol: 'auto', ...command } };
    throw new InputError(`a command is a stdio server. For ${transport}, set url and start.`);
  }
  if (pid && command) throw new InputError('set pid for a running server or start for a new one.');
  if (pid && !isProcessRunning(pid)) throw new InputError(`no process on this machine has the pid ${pid}.`);
  const endpoint = await buildHttpEndpoint(url ?? '', server, variables);
  return { endpoint, ...(command && { start: command }), ...(pid && { pid }) };
}
