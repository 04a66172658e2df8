// Redacting every `1` or `production` would make the output unreadable. So a value counts as a secret
// only if its name matches `SECRET_NAME`, or if it is too long or too random to be a word.

import { TOKEN_FORMAT } from './token-formats.ts';

const SECRET_NAME =
  /secret|token|passw|passphrase|credential|cookie|signature|bearer|auth(?!or(?!i[sz]))|key(?![a-z])|(?<![a-z])(?:pass|pat|sig|pw|jwt|dsn|sid|session)(?![a-z])/i;
const SETTING_NAME =
  /(?:mode|type|name|user|file|path|dir|url|uri|method|provider|(?:sort|primary|cache).?key)$/i;
const PLAIN_NAME = /^(?:accept|content-|user-agent$|host$|origin$|mcp-protocol-version$|node_options$)/i;
const ORDINARY_VALUE =
  /^(?:.{0,3}|\d{4,5}|true|false|none|null|auto|basic|bearer|oauth2?|default|enabled|disabled|required|optional|local(?:host)?|prod(?:uction)?|development|staging|test(?:ing)?)$/i;
const PATH_OR_URL = /^(?:[a-z][\w+.-]*:\/\/|~?\/[\w .@-]+\/|\.{1,2}[/\\]|[a-z]:\\)/i;
const TOKEN_PREFIX = /^(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z])[-_]/;
const URL_IN_TEXT = /\b[a-z][\w+.-]{0,20}:\/\/(?:([^\s/?#]*)@)?([^\s?#"']*)(?:[?#]([^\s"']*))?/gi;
const NAME_IN_TEXT = /(?<![\w.-])([\w.-]+)["']?\s*[=:]\s*/g;
const VALUE_AFTER_NAME = /^["']?(?:(?:bearer|basic|token) )?((?<=")[^"]*|(?<=')[^']*|[^\s"',;&{}]+)/i;
/** These two match an argument's name in snake case. */
const ID_NAME = /(?:^|[_-])(?:ids?|cursor|hash|sha|etag|token|keys?)$/i;
const PUBLIC_VALUE_NAME =
  /(?:^|[_-])(?:(?:page|next|continuation|max)[_-]?tokens?|(?:issue|project|object|row|partition|idempotency)[_-]?keys?)$/i;
/** 32 or more characters of base64 in which letter case and digits alternate. A UUID or a hash has one case. */
const RANDOM_VALUE =
  /^(?=[\w+=-][\w+/=-]{31,511}$)(?=.*[a-z][A-Z])(?=.*[A-Z][a-z])(?:.*?[a-zA-Z]\d+(?=[a-zA-Z])){2}/;
const PLACEHOLDER_SYNTAX = /\{\{\s*pick\s*:|\{\{[^}]*\}\}|(?<=\{\{[^}]*)(?:\||\}\})/;

/** For a header, a variable or a query parameter. */
export function findSecretsInValue(name: string, value: string): string[] {
  const isOpaque = value.length >= 12 || (value.length >= 6 && hasLettersAndDigits(value));
  const isSecret = isSecretName(name) || (isOpaque && !PLAIN_NAME.test(name) && !PATH_OR_URL.test(value));
  const afterScheme = /^[a-z-]+ (\S{8,})$/i.exec(value)?.slice(1) ?? [];
  const cookies = /cookie/i.test(name) && value.includes('=') ? findSecretsInPairs(value.split(/;\s*/)) : [];
  return omitOrdinaryValues([
    ...(isSecret ? [value, ...afterScheme] : []),
    ...cookies,
    ...findSecretsInText(value),
  ]);
}

/** Searches URLs, `name=value` or `"name": "value"` pairs with a secret name, and known token formats. */
export function findSecretsInText(text: string): string[] {
  const inUrls = [...text.matchAll(URL_IN_TEXT)].flatMap(([, userinfo = '', hostAndPath = '', query]) => [
    ...findSecretsInUserinfo(userinfo),
    ...hostAndPath.split('/').slice(1).filter(isTokenLike),
    ...findSecretsInPairs(query?.split(/[&#]/) ?? []),
  ]);
  return omitOrdinaryValues([...inUrls, ...findNamedValues(text), ...(text.match(TOKEN_FORMAT) ?? [])]);
}

/**
 * Searches every value of `workload`. Arguments contain many ids, which messages and response samples
 * need, so a value with a neutral name must be more random here than in a header or a command.
 */
export function findWorkloadSecrets(workload: object | undefined): string[] {
  const secrets = new Set<string>();
  function visitValue(name: string, value: unknown): void {
    if (Array.isArray(value)) for (const item of value) visitValue(name, item);
    else if (typeof value === 'object') for (const entry of Object.entries(value ?? {})) visitValue(...entry);
    else for (const secret of findArgumentSecrets(name, String(value ?? ''))) secrets.add(secret);
  }
  visitValue('', workload);
  return omitOrdinaryValues([...secrets]);
}

/** Keeps the case of each letter. */
export function toSnakeCase(name: string): string {
  return name.replace(/(?<=[a-z])(?=[A-Z])/g, '_');
}

function findArgumentSecrets(name: string, value: string): string[] {
  const snakeCaseName = toSnakeCase(name);
  const isSecret = isSecretName(name)
    ? !PUBLIC_VALUE_NAME.test(snakeCaseName)
    : RANDOM_VALUE.test(value) && !ID_NAME.test(snakeCaseName);
  // The server receives a placeholder's expansion, so it can return only the surrounding text and the choices.
  const literals = isSecret ? value.split(PLACEHOLDER_SYNTAX) : [];
  const inUrls = value.includes('://')
    ? [...value.matchAll(URL_IN_TEXT)].flatMap(([, userinfo = '', hostAndPath = '', query = '']) => [
        ...findSecretsInUserinfo(userinfo),
        ...[...hostAndPath.split('/').slice(1), ...query.split(/[&#=]/)].filter(isRandomUrlPart),
      ])
    : [];
  return [
    ...(isSecret ? [value, ...literals] : []),
    ...inUrls,
    ...(/[=:]/.test(value) ? findNamedValues(value) : []),
    ...(value.match(TOKEN_FORMAT) ?? []),
  ];
}

/** Such as the key in a webhook's path. A UUID, a commit hash, a slug and a file name are ids. */
function isRandomUrlPart(part: string): boolean {
  if (/^[\da-f]{40}$/.test(part) || !isTokenLike(part)) return false;
  return part.split(/[-_.%+]/).some((run) => run.length > 12 && hasLettersAndDigits(run));
}

function findNamedValues(text: string): string[] {
  return [...text.matchAll(NAME_IN_TEXT)]
    .filter(([, name = '']) => isSecretName(name))
    .flatMap((name) => VALUE_AFTER_NAME.exec(text.slice(name.index + name[0].length))?.[1] ?? []);
}

export function findSecretsInArguments(words: readonly string[]): string[] {
  return words.flatMap((word, index) => {
    if (followsSecretFlag(words, index)) return findSecretsInValue('secret', word);
    // The script of `sh -c` has arguments of its own.
    const inner = /\s/.test(word) ? findSecretsInArguments(word.split(/[\s"']+/)) : [];
    const value = word.replace(/^[\w-]+=(?=[^=])/, '');
    return [...findSecretsInText(word), ...inner, ...(isTokenLike(value) ? [value] : [])];
  });
}

/** A server inherits this process's environment, and may print any of it. */
export function findSecretsInEnvironment(env: NodeJS.ProcessEnv): string[] {
  return Object.entries(env)
    .flatMap(([name, value = '']) =>
      isSecretName(name) && !PATH_OR_URL.test(value)
        ? findSecretsInValue(name, value)
        : findSecretsInText(value),
    )
    .filter((secret) => secret.length >= 6);
}

export function followsSecretFlag(words: readonly string[], index: number): boolean {
  const flag = words[index - 1] ?? '';
  return /^-(?!-no-)[^=]+$/.test(flag) && isSecretName(flag) && !words[index]?.startsWith('-');
}

export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name) && !SETTING_NAME.test(name);
}

function findSecretsInUserinfo(userinfo: string): string[] {
  const [user = '', password] = userinfo.split(/:(.*)/s);
  // With no password, the user name is the token.
  return password ? [userinfo, password, ...findSecretsInValue('', user)] : [user];
}

function findSecretsInPairs(pairs: string[]): string[] {
  return pairs.flatMap((pair) => {
    const [name = '', value = name] = pair.split(/=(.*)/s);
    return findSecretsInValue(name, value);
  });
}

/** For a value without a name. Files, packages and `kebab-case-v2` are not tokens. */
function isTokenLike(word: string): boolean {
  if (!/^[\w+=][\w+=.%-]{11,}$/.test(word) || /\.[a-z]{1,5}$/.test(word)) return false;
  const isRandom = (run: string) =>
    /[a-z]\d+[a-z]|\d[a-z]+\d|\d{4}/i.test(run) || (run.length >= 8 && /\d/.test(run));
  return TOKEN_PREFIX.test(word) || (hasLettersAndDigits(word) && word.split(/[-_.]/).some(isRandom));
}

function hasLettersAndDigits(text: string): boolean {
  return /\d/.test(text) && /[a-z]/i.test(text);
}

function omitOrdinaryValues(values: string[]): string[] {
  return values.filter((value) => !ORDINARY_VALUE.test(value));
}
