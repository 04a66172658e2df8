import { ENTRY_POINTS } from '../../common/entry-points.ts';
import { resolvePackagePath } from '../../common/package.ts';
import type { Plan } from '../../harness/plan.ts';
import { NotInstalledError, omitIfNotInstalled, requirePackages } from '../../targets/package-cache.ts';
import { requirePython } from '../../targets/python.ts';
import { DRIVER_CLIENT, SDK_CLIENT_PACKAGES, SDK_CLIENTS } from './definition.ts';

export interface InstalledClient {
  /** The value of the param `client`. */
  name: string;
  command: string;
  args: string[];
  /** Such as `mcp 1.28.1`. Absent for the benchmark's own client. */
  version?: string;
  packageDirectory?: string;
  isLegacyOnly?: boolean;
  /** It has no compiler to warm up. */
  isInterpreted?: boolean;
}

const NODE_COMMAND = { command: process.execPath, args: [ENTRY_POINTS.sdkClient] };
/** The first release with `streamable_http_client`. */
const MIN_PYTHON_SDK = '1.24';

function resolveTypescriptSdk(): Omit<InstalledClient, 'name'> {
  const { directory, versions } = requirePackages(SDK_CLIENT_PACKAGES);
  const version = `@modelcontextprotocol/client ${versions['@modelcontextprotocol/client']}`;
  return { ...NODE_COMMAND, packageDirectory: directory, version };
}

function resolvePythonSdk(python?: string): Omit<InstalledClient, 'name'> {
  const { executable, versions } = requirePython(python, ['mcp']);
  const { mcp = '' } = versions;
  if (mcp.localeCompare(MIN_PYTHON_SDK, 'en', { numeric: true }) < 0)
    throw new NotInstalledError(`${executable} has mcp ${mcp}. Upgrade it to ${MIN_PYTHON_SDK} or later.`);
  return {
    command: executable,
    args: [resolvePackagePath('src/measures/sdk-clients/clients/python_sdk.py')],
    version: `mcp ${mcp} on Python ${versions.python}`,
    isLegacyOnly: mcp.startsWith('1.'),
    isInterpreted: true,
  };
}

/**
 * The benchmark's own client, then the SDKs' clients. Throws a `NotInstalledError` if one that the plan names is
 * missing, or with `requiresAny` if all are. For any other that is missing, it adds a message to `notInstalled`.
 */
export function resolveClients(
  { sdkClients, python }: Plan,
  notInstalled: string[] = [],
  requiresAny = false,
): InstalledClient[] {
  const messages: string[] = [];
  const clients = (sdkClients.clients ?? SDK_CLIENTS).flatMap((name) => {
    const resolveClient = () => ({
      name,
      ...(name === 'python-sdk' ? resolvePythonSdk(python) : resolveTypescriptSdk()),
    });
    return sdkClients.clients
      ? resolveClient()
      : (omitIfNotInstalled(`the ${name} client`, messages, resolveClient) ?? []);
  });
  if (requiresAny && clients.length === 0) throw new NotInstalledError(messages.join('\n'));
  notInstalled.push(...messages);
  return [{ name: DRIVER_CLIENT, ...NODE_COMMAND }, ...clients];
}
