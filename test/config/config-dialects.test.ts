// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the configs hold variables
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { splitCommand } from '../../src/config/command-line.ts';
import { getDefaultNames } from '../../src/config/target-names.ts';
import { CLI, runCli, SHORT_RUN_FLAGS } from '../support/cli.ts';
import { createTempDirectory } from '../support/temp-files.ts';

const url = 'http://127.0.0.1:7301/mcp';
let project;

beforeEach(() => {
  project = createTempDirectory();
  vi.stubEnv('SHOP', 'north side');
  vi.stubEnv('EMPTY', '');
});

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

function saveFile(path, content) {
  const file = join(project, path);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(
    file,
    typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content),
  );
  return file;
}

async function readEndpoint(path, content, name) {
  return (await buildPlan({ config: saveFile(path, content), name })).targets[0].endpoint;
}

function toToml(entry) {
  const toValue = (value) => JSON.stringify(value).replaceAll('":', '" = ');
  return `[mcp_servers.s]\n${Object.entries(entry)
    .map(([key, value]) => `${key} = ${toValue(value)}`)
    .join('\n')}`;
}

/** For each client, the path and content of a file with one server. */
const CLIENTS = {
  'Claude Code': (s) => ['.mcp.json', { mcpServers: { s } }],
  'Claude Code plugin': (s) => ['.mcp.json', { s }],
  'Claude Desktop': (s) => ['claude_desktop_config.json', { mcpServers: { s } }],
  Cursor: (s) => ['.cursor/mcp.json', { mcpServers: { s } }],
  'VS Code': (s) => ['.vscode/mcp.json', { servers: { s } }],
  Codex: (s) => ['.codex/config.toml', toToml(s)],
  'Gemini CLI': (s) => ['.gemini/settings.json', { mcpServers: { s } }],
  Windsurf: (s) => ['mcp_config.json', { mcpServers: { s } }],
  Cline: (s) => ['cline_mcp_settings.json', { mcpServers: { s } }],
  'Roo Code': (s) => ['.roo/mcp.json', { mcpServers: { s } }],
  Zed: (s) => ['.zed/settings.json', { context_servers: { s } }],
  opencode: (s) => ['opencode.json', { mcp: { s } }],
};

const readEntry = (client, entry) => readEndpoint(...CLIENTS[client](entry));
const readArgument = async (client, argument) =>
  (await readEntry(client, { command: 'x', args: [argument] })).args[0];

describe.each(Object.keys(CLIENTS))('variables in a file of %s', (client) => {
  const SYNTAXES = ['${#}', '${env:#}', '{env:#}', '$#', '$env:#', '%#%'];

  test('are resolved in every syntax', async () => {
    const args = SYNTAXES.map((syntax) => `--shop=${syntax.replace('#', 'SHOP')}/a`);
    expect((await readEntry(client, { command: 'x', args })).args).toEqual(
      args.map(() => '--shop=north side/a'),
    );
  });

  test('stop the run with their name when they cannot be resolved', async () => {
    const unsupported = [
      '${#',
      '${#:?required}',
      '${#-default}',
      '${{ secrets.# }}',
      '${command:#}',
      '${input:#}',
    ];
    for (const syntax of [
      ...SYNTAXES,
      ...unsupported,
      '${user_config.#}',
      '${file:#}',
      '${OTHER_UNSET:-${#}}',
    ]) {
      const value = syntax.replace('#', 'NOT_SET');
      for (const entry of [
        { command: 'x', args: [value] },
        { command: 'x', env: { A: value } },
        { url, headers: { A: `Bearer ${value}` } },
      ]) {
        await expect(readEntry(client, entry), value).rejects.toThrow(/NOT_SET/);
      }
    }
  });

  test("are found in the entry's own env, and redacted", async () => {
    const entry = {
      command: 'x',
      args: ['Authorization:${AUTH_HEADER}'],
      env: { AUTH_HEADER: 'Bearer plain-words' },
    };
    const plan = await buildPlan({ config: saveFile(...CLIENTS[client](entry)) });
    expect(plan.targets[0].endpoint.args).toEqual(['Authorization:Bearer plain-words']);
    expect(plan.secrets).toContain('plain-words');
  });

  test('are left to the interpreter of an inline script', async () => {
    for (const [command, ...args] of [
      ['sh', '-c', 'PORT_NO=1; exec x "$NOT_SET" $1 ${PORT_NO} ${0%/*} ${#x} $(date +%FOO%)'],
      ['docker', 'run', 'image', '/bin/bash', '-lc', '. ./.env && exec x ${FROM_FILE}'],
      ['node', '-e', 'spawn(`${a.b}`, {env:process.env})'],
      ['cmd.exe', '/C', 'x', '%NOT_SET%'],
      ['pwsh', '-Command', 'x', '$env:NOT_SET'],
    ]) {
      expect((await readEntry(client, { command, args })).args).toEqual(args);
    }
  });
});

test.each([
  ['Claude Code', 'x $SHOP north side'],
  ['Gemini CLI', 'x north side north side'],
  ['Claude Desktop', 'x $SHOP ${SHOP}'],
  ['Codex', 'x $SHOP ${SHOP}'],
])('%s substitutes only its own syntax in a shell script', async (client, expected) => {
  const { args } = await readEntry(client, { command: 'sh', args: ['-c', 'x $SHOP ${SHOP}'] });
  expect(args).toEqual(['-c', expected]);
});

test.each([
  ['sh', '-c', 'x ${NOT_SET}'],
  ['sh', '-c', 'x ${env:NOT_SET}'],
  ['cmd', '/c', 'x', '$NOT_SET'],
  ['python', 'server.py', '-c', '$NOT_SET'],
])('an unset variable that no interpreter defines stops %s %s %s', async (command, ...args) => {
  await expect(readEntry('Claude Code', { command, args })).rejects.toThrow(/NOT_SET, which is not set/);
});

test.each([
  'pa$WORD',
  '$2b$10$ABCDEF',
  '?$filter=a',
  '$.id',
  '^a$',
  'caf%C3%A9TE%C3%A9',
  '100%',
  '{"env":1}',
  '~/a',
])('%s is not a variable', async (text) => {
  expect(await readArgument('Claude Code', text)).toBe(text);
});

test.each(['$NOT_SET-x', 'Bearer_$NOT_SET', '$not_set', '$NS', '$unset', '%not_set%', '$(NOT_SET)'])(
  'the unset variable in %s stops the run',
  async (text) => {
    await expect(readArgument('Claude Code', text)).rejects.toThrow(/(not_set|NS|unset), which is not set/i);
  },
);

test('a substituted value is not scanned again', async () => {
  vi.stubEnv('TEMPLATE', '${SHOP} $& {env:SHOP}');
  expect(await readArgument('VS Code', '${input:template}')).toBe('${SHOP} $& {env:SHOP}');
});

test.each([
  ['Claude Code', ''],
  ['Gemini CLI', 'default'],
])('%s resolves an empty variable with a default to "%s"', async (client, expected) => {
  expect(await readArgument(client, '${EMPTY:-default}')).toBe(expected);
});

test('the keys of the other transport are not expanded', async () => {
  expect(await readEntry('Cursor', { url, env: { A: '${env:NOT_SET}' } })).toMatchObject({ url });
});

test.each([
  ['opencode', '{file:keys/{env:SHOP}.txt}'],
  ['Windsurf', '${file:keys/north side.txt}'],
])('%s reads a value from a file, and it is redacted', async (client, reference) => {
  saveFile('keys/north side.txt', 'k-81aa-stock\n');
  const plan = await buildPlan({ config: saveFile(...CLIENTS[client]({ command: 'x', args: [reference] })) });
  expect(plan.targets[0].endpoint.args).toEqual(['k-81aa-stock']);
  expect(plan.secrets).toContain('k-81aa-stock');
});

describe('command', () => {
  test.each([
    ['npx -y "a b" ${env:SHOP}', ['npx', '-y', 'a b', 'north side']],
    ['./server.js --stdio', ['./server.js', '--stdio']],
    ['"/opt/my app/server" --stdio', ['/opt/my app/server', '--stdio']],
    ["/opt/it's mine/server", ["/opt/it's mine/server"]],
    ['C:\\Program Files\\nodejs\\npx.cmd', ['C:\\Program Files\\nodejs\\npx.cmd']],
    ['${NOT_SET:-my server}', ['my server']],
    ['~/bin/server', [join(homedir(), 'bin/server')]],
  ])('%s', async (command, expected) => {
    saveFile('server.js', '');
    const endpoint = await readEntry('Cursor', { command, args: ['last'] });
    expect([endpoint.command, ...endpoint.args]).toEqual([...expected, 'last']);
  });

  test('backslashes in a command line are literal', () => {
    expect(splitCommand('node "C:\\my app\\" ~\\main.js')).toEqual([
      'node',
      'C:\\my app\\',
      `${homedir()}\\main.js`,
    ]);
  });

  test.each([
    ['cmd', '/c', 'npx', '-y', '@scope/notes@2'],
    ['C:\\Program Files\\nodejs\\NODE.EXE', 'D:\\notes\\dist\\index.js'],
    ['py', '-m', 'notes'],
  ])('the server behind %s names the target', (command, ...args) => {
    expect(getDefaultNames({ transportType: 'stdio', command, args }).short).toBe('notes');
  });
});

describe('Claude Code', () => {
  const createServerConfig = (command) => ({ mcpServers: { s: { command } } });

  function enterDirectory(path) {
    mkdirSync(join(project, path), { recursive: true });
    vi.spyOn(process, 'cwd').mockReturnValue(join(project, path));
  }

  test('a project is found from a subdirectory, whatever the spelling of its path', async () => {
    enterDirectory('shop/src/api');
    const projects = {
      [project]: createServerConfig('outer'),
      [`${project}//shop/`]: createServerConfig('local'),
    };
    expect(
      await readEndpoint('home/.claude.json', { ...createServerConfig('user'), projects }),
    ).toMatchObject({
      command: 'local',
      cwd: join(project, 'shop'),
      env: { CLAUDE_PROJECT_DIR: join(project, 'shop') },
    });
  });

  test('a project outside the Git repository does not apply, and is named', async () => {
    enterDirectory('shop/src');
    mkdirSync(join(project, 'shop/.git'));
    await expect(
      readEndpoint('home/.claude.json', { projects: { [project]: createServerConfig('outer') } }),
    ).rejects.toThrow(`Run from a project that has some: ${project}`);
  });

  test("a project's disabledMcpServers applies", async () => {
    enterDirectory('shop');
    const projects = { [join(project, 'shop')]: { disabledMcpServers: ['s'] } };
    await expect(readEndpoint('.claude.json', { ...createServerConfig('x'), projects })).rejects.toThrow(
      /disabled/,
    );
  });

  test('a project in a hidden directory is its own workspace', async () => {
    expect((await readEndpoint('.dotfiles/.mcp.json', createServerConfig('x'))).cwd).toBe(
      join(project, '.dotfiles'),
    );
  });

  test('its credentials are withheld from a URL and given to a command', async () => {
    vi.stubEnv('ANTHROPIC_API_KEY', 'not-a-real-one');
    await expect(readEntry('Claude Code', { url, headers: { A: '${ANTHROPIC_API_KEY}' } })).rejects.toThrow(
      /ANTHROPIC_API_KEY in a URL or header/,
    );
    expect(await readArgument('Claude Code', '${ANTHROPIC_API_KEY}')).toBe('not-a-real-one');
  });

  const pluginServer = {
    command: '${CLAUDE_PLUGIN_ROOT}/server',
    args: ['${user_config.port}', '${user_config.pin}'],
  };

  test.each([
    ['inline', { s: pluginServer }, undefined, '.claude-plugin/plugin.json'],
    ['in a listed file', ['./config/servers.json'], 'config/servers.json', '.claude-plugin/plugin.json'],
    ['in .mcp.json, given the manifest', undefined, '.mcp.json', '.claude-plugin/plugin.json'],
    ['in .mcp.json', undefined, '.mcp.json', '.mcp.json'],
  ])('a plugin with its server %s', async (_, mcpServers, serversPath, configPath) => {
    vi.stubEnv('CLAUDE_PLUGIN_OPTION_PIN', 'plain');
    const userConfig = { port: { default: 7301 }, pin: { sensitive: true } };
    saveFile('.claude-plugin/plugin.json', { name: 'shop', author: { url }, userConfig, mcpServers });
    if (serversPath) saveFile(serversPath, { s: pluginServer });
    const { targets, secrets } = await buildPlan({ config: join(project, configPath) });
    expect(targets[0].endpoint).toMatchObject({
      command: `${project}/server`,
      args: ['7301', 'plain'],
      env: { CLAUDE_PLUGIN_ROOT: project },
    });
    expect(secrets).toContain('plain');
  });

  test('a URL at the top level of an unrelated file is not a server', async () => {
    await expect(readEndpoint('package.json', { name: 'shop', bugs: { url } })).rejects.toThrow(
      /lists no MCP servers/,
    );
  });
});

describe('VS Code', () => {
  test('expands ~, appends PATH, and removes a variable that is null', async () => {
    saveFile('.env', Buffer.from('\ufeffA=é\rB=file\r\nSHOP=file\r\n', 'utf16le'));
    const entry = {
      command: '~/server',
      args: ['~', '~/a', 'a~/'],
      cwd: '~',
      envFile: '.env',
      env: { PATH: '/opt/bin', B: 'entry', SHOP: null },
    };
    const endpoint = await readEntry('VS Code', entry);
    expect(endpoint).toMatchObject({
      command: `${homedir()}/server`,
      args: [homedir(), `${homedir()}/a`, 'a~/'],
      cwd: homedir(),
    });
    expect(endpoint.env).toEqual({ A: 'é', B: 'entry', PATH: `${process.env.PATH}${delimiter}/opt/bin` });
    expect(endpoint.unsetEnv).toContain('SHOP');
  });

  test('PATH is replaced in the files of other clients', async () => {
    expect((await readEntry('Cursor', { command: 'x', env: { PATH: '/opt/bin' } })).env).toEqual({
      PATH: '/opt/bin',
    });
  });

  test('a sandboxed server is not started unconfined', async () => {
    await expect(readEntry('VS Code', { command: 'x', sandboxEnabled: true })).rejects.toThrow(
      /sandboxEnabled/,
    );
  });

  const mcp = {
    inputs: [{ id: 'data-dir', default: '${workspaceFolder}/data' }],
    servers: { s: { command: 'x', args: ['${input:data-dir}'] } },
  };

  test.each([
    ['.vscode/settings.json', { mcp }],
    ['shop.code-workspace', { settings: { mcp } }],
    ['.devcontainer/devcontainer.json', { customizations: { vscode: { mcp } } }],
    ['.vscode/mcp.json', Buffer.from(`\ufeff${JSON.stringify(mcp)}`, 'utf16le')],
  ])('%s has servers and inputs', async (path, content) => {
    expect((await readEndpoint(path, content)).args).toEqual([`${project}/data`]);
  });
});

describe('Gemini CLI', () => {
  test('variables come from the environment, then from the nearest .env', async () => {
    saveFile('.env', 'SHOP=file\nREGION=eu');
    expect(await readArgument('Gemini CLI', '$SHOP/$REGION')).toBe('north side/eu');
  });

  test('an extension knows its directory', async () => {
    const extension = { mcpServers: { s: { command: '${extensionPath}${/}server' } } };
    expect((await readEndpoint('gemini-extension.json', extension)).command).toBe(join(project, 'server'));
  });

  test.each([{ excluded: ['s'] }, { allowed: ['other'] }])('%j disables a server', async (mcp) => {
    await expect(readEndpoint('.gemini/settings.json', { mcp, mcpServers: { s: { url } } })).rejects.toThrow(
      /disabled/,
    );
  });
});

test.each([
  ['Cline', { url }, 'sse'],
  ['Cline', { url, type: 'streamableHttp' }, 'http'],
  ['Cline', { url, command: 'x' }, 'stdio'],
  ['Gemini CLI', { url, command: 'x' }, 'auto'],
  ['Gemini CLI', { httpUrl: url, type: 'sse' }, 'http'],
  ['VS Code', { url, command: 'x', type: 'stdio' }, 'stdio'],
])('%s reads %j as %s', async (client, entry, expected) => {
  expect((await readEntry(client, entry)).transportType).toBe(expected);
});

test('a literal bearer_token is rejected, as Codex rejects it', async () => {
  await expect(readEntry('Codex', { url, bearer_token: 'hunter2' })).rejects.toThrow(
    /Use bearer_token_env_var/,
  );
});

test.each([
  ['VS Code', { env: { OWN: 'entry', SHOP: null } }, 'entry,,inherited,inherited'],
  ['Codex', { env: { OWN: 'entry' }, env_vars: ['SHOP_TOKEN'] }, 'entry,,,inherited'],
  ['Gemini CLI', { env: { OWN: 'entry' } }, 'entry,north side,inherited,'],
])(
  'a server from %s runs with the environment that its client gives it',
  { tags: 'slow' },
  async (client, keys, expected) => {
    saveFile('start.sh', 'printf %s "$OWN,$SHOP,$REGION,$SHOP_TOKEN" > seen.txt; exec "$@"');
    const args = ['start.sh', process.execPath, CLI, 'serve', '--transport', 'stdio'];
    const config = saveFile(...CLIENTS[client]({ command: 'sh', args, ...keys }));
    const flags = [
      '--config',
      config,
      '--measure',
      'latency',
      '--out',
      join(project, 'out'),
      ...SHORT_RUN_FLAGS,
    ];
    const { exitCode, stderr } = await runCli(flags, {
      env: { REGION: 'inherited', SHOP_TOKEN: 'inherited' },
    });
    expect(exitCode, stderr).toBe(0);
    expect(readFileSync(join(project, 'seen.txt'), 'utf8')).toBe(expected);
  },
);
