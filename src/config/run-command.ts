import { isObject } from '../common/json.ts';
import { manifest } from '../common/package.ts';
import { followsSecretFlag, isSecretName } from '../common/secrets/find-secrets.ts';
import { createRedactor, REDACTED } from '../common/secrets/redact.ts';
import { joinCommand } from '../common/shell.ts';
import { splitCommand } from './command-line.ts';
import { type FlagTable, RUN_FLAGS, toFlagName } from './flags.ts';
import { type RunOptions, readFlags, toServerSpecs } from './options.ts';

/** The command line that repeats a run. Values in credential positions are redacted even if not in `secrets`. */
export function formatRunCommand(options: RunOptions, secrets: string[]): string {
  const redact = createRedactor(secrets);
  const redactUrl = (url: string) =>
    url.replace(/(?<=:\/\/)[^/?#]*(?=@)|(?<=:\/\/.*[?&][^=&]*=)[^&#]+/g, REDACTED);
  const redactArgument = (word: string, index: number, words: string[]) => {
    const name = /^([\w-]+)=/.exec(word)?.[1];
    if (name && isSecretName(name)) return `${name}=${REDACTED}`;
    return followsSecretFlag(words, index) ? REDACTED : redact(/\s/.test(word) ? word : redactUrl(word));
  };
  const formatValue = (key: string, value: unknown): string => {
    const text = isObject(value) ? JSON.stringify(value) : `${value}`;
    if (key === 'header') return text.replace(/:.*/s, `: ${REDACTED}`);
    if (key === 'env') return text.replace(/=.*/s, `=${REDACTED}`);
    if (key === 'command' || key === 'start') return joinCommand(splitCommand(text).map(redactArgument));
    return redact(key === 'args' ? text : redactUrl(text));
  };
  const formatFlag = (key: string, value: unknown): string[] => {
    if (typeof value !== 'boolean') return [toFlagName(key), formatValue(key, value)];
    if (value) return [toFlagName(key)];
    return (RUN_FLAGS as FlagTable)[key]?.isNegatable ? [toFlagName(`no-${key}`)] : [];
  };

  const servers = toServerSpecs(readFlags(options)).flatMap(({ url, command }) =>
    url ? formatFlag('url', url) : formatFlag('command', command),
  );
  const otherFlags = Object.entries(options)
    .filter(([key]) => !['url', 'command', 'serverOrder', 'out'].includes(key))
    .flatMap(([key, value]) => [value ?? []].flat().flatMap((item) => formatFlag(key, item)));
  return joinCommand([manifest.name, 'run', ...servers, ...otherFlags]);
}
