import { execaSync } from 'execa';
import { marked } from 'marked';
import { parse } from 'yaml';

export type Example = { text: string } & (
  | { kind: 'command'; args: string[] }
  /** `fileName` comes from a comment on the first line. Later commands on the page can use that file. */
  | { kind: 'scenario'; fileName?: string; namesServers: boolean }
  | { kind: 'npm-script'; name: string }
  | { kind: 'workflow'; inputNames: string[] }
  | { kind: 'library' }
);

interface Workflow {
  jobs: Record<string, { steps: { uses?: string; with?: object }[] }>;
}

const COMMAND_PREFIX = /^(?:mcp-transport-bench|npm run (?:--silent )?bench --) /;
const NPM_SCRIPT = /^npm (?:run )?((?<=run )\S+|test\b)/;

/** Uses a real shell, so that a quoting mistake in the docs has the effect that it would have for a reader. */
function splitWords(line: string): string[] {
  return execaSync('bash', ['-c', `printf '%s\\0' ${line}`])
    .stdout.split('\0')
    .slice(0, -1);
}

function extractShellExamples(script: string): Example[] {
  return script
    .replace(/\\\n\s*/g, '')
    .split('\n')
    .flatMap((text): Example[] => {
      if (COMMAND_PREFIX.test(text))
        return [{ kind: 'command', text, args: splitWords(text.replace(COMMAND_PREFIX, '')) }];
      const name = NPM_SCRIPT.exec(text)?.[1];
      return name ? [{ kind: 'npm-script', text, name }] : [];
    });
}

function toYamlExample(text: string): Example {
  const content = parse(text);
  if (!content.jobs) {
    const fileName = /^# (\S+\.yaml)\n/.exec(text)?.[1];
    return { kind: 'scenario', text, fileName, namesServers: Boolean(content.targets ?? content.reference) };
  }
  const inputNames = Object.values((content as Workflow).jobs)
    .flatMap(({ steps }) => steps)
    .filter(({ uses }) => uses?.includes('mcp-transport-bench'))
    .flatMap((step) => Object.keys(step.with ?? {}));
  return { kind: 'workflow', text, inputNames };
}

/** The examples in the `sh`, `yaml` and `js` blocks of a Markdown page, in order. */
export function extractExamples(page: string): Example[] {
  const examples: Example[] = [];
  marked.walkTokens(marked.lexer(page), (token) => {
    if (token.type !== 'code') return;
    if (token.lang === 'sh') examples.push(...extractShellExamples(token.text));
    if (token.lang === 'yaml') examples.push(toYamlExample(token.text));
    if (token.lang === 'js') examples.push({ kind: 'library', text: token.text });
  });
  return examples;
}
