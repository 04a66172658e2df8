import { InputError } from '../../common/errors.ts';
import { parseQuantity } from '../../common/units.ts';
import { DEFAULT_IMPLEMENTATION } from '../../targets/implementations/definitions.ts';
import { execServer } from '../../targets/reference-server.ts';

interface ServeFlags {
  transport: string;
  protocol: string;
  with?: string;
  implementation?: string;
  runtime?: string;
  python?: string;
  port: string;
  maxMessageBytes?: string;
}

export function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InputError(`--port takes a number up to 65535, or 0 for any free port, not "${text}".`);
}

function parseSize(text: string): number {
  const bytes = Math.floor(parseQuantity(text, 'bytes') ?? 0);
  if (bytes) return bytes;
  throw new InputError(`--max-message-bytes takes a size such as 32MiB, not "${text}".`);
}

/** Loads the configuration code only if a flag needs it, since a stdio client waits for this command to start. */
async function selectImplementation({ implementation, runtime, python, maxMessageBytes }: ServeFlags) {
  if (implementation === undefined && runtime === undefined) return undefined;
  const { readFlags } = await import('../../config/options.ts');
  const { selectImplementations } = await import('../../config/implementations.ts');
  const flags = readFlags({ implementation, runtime });
  const [selected, ...others] = selectImplementations(
    { implementations: flags.implementation, runtimes: flags.runtime },
    { python },
  );
  if (others.length > 0)
    throw new InputError('serve starts one server. Give one --implementation and one --runtime.');
  if (maxMessageBytes !== undefined && selected?.implementation.name !== DEFAULT_IMPLEMENTATION.name)
    throw new InputError(`--max-message-bytes applies only to ${DEFAULT_IMPLEMENTATION.name}.`);
  return selected?.implementation;
}

export async function startReferenceServer(flags: ServeFlags): Promise<void> {
  execServer({
    transport: flags.transport.toLowerCase(),
    protocol: flags.protocol,
    variant: flags.with?.toLowerCase(),
    implementation: await selectImplementation(flags),
    port: parsePort(flags.port),
    maxMessageBytes: flags.maxMessageBytes === undefined ? undefined : parseSize(flags.maxMessageBytes),
  });
}
