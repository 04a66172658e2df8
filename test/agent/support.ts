import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { resolvePackagePath } from '../../src/common/package.ts';
import { formatCommandLine, startTarget } from '../support/servers.ts';
import { createTempDirectory } from '../support/temp-files.ts';

export const [LEGACY, MODERN] = ['2025-11-25', '2026-07-28'];
export const SERVERS = [
  ...['stdio', 'http-json', 'http-stream', 'sse'].map((transport) => [transport, LEGACY]),
  ...['stdio', 'http-json', 'http-stream'].map((transport) => [transport, MODERN]),
];

/** Starts `argv`, which listen on `{port}`, and returns the options that name the server. */
export async function startHttpServer([command, ...args], path = '/mcp') {
  const endpoint = {
    transportType: 'auto',
    protocol: 'auto',
    url: `http://127.0.0.1:{port}${path}`,
    headers: {},
  };
  const { url } = await startTarget({
    kind: 'user',
    name: path,
    endpoint,
    start: { command, args, env: {} },
  });
  return { url };
}

/** A file to which a server appends the name of each tool that it runs, and a function that counts them. */
export function createExecutionLog() {
  const path = join(createTempDirectory(), 'executions');
  const countExecutions = (name) =>
    existsSync(path)
      ? readFileSync(path, 'utf8')
          .split('\n')
          .filter((line) => line === name).length
      : 0;
  return { path, countExecutions };
}

/** The official TypeScript SDK with the agent tools, as a user's server. */
export async function startAgentServer(transport, protocol) {
  const { path, countExecutions } = createExecutionLog();
  const main = resolvePackagePath('dist/servers/sdk/main.js');
  const flags = ['--transport', transport, '--protocol', protocol, '--execution-log', path];
  const argv = ['env', 'MCP_BENCH_AGENT_TOOLS=1', process.execPath, main, ...flags];
  const options =
    transport === 'stdio'
      ? { command: formatCommandLine(...argv) }
      : await startHttpServer([...argv, '--port', '{port}'], transport === 'sse' ? '/sse' : '/mcp');
  return { options, countExecutions };
}

/** JSON is YAML too. */
export function writeScenario(scenario) {
  const path = join(createTempDirectory(), 'scenario.yaml');
  writeFileSync(path, JSON.stringify(scenario));
  return path;
}

/** With these, the only calls outside the result are one in the preflight and the first of the round. */
export const EXACT_OPTIONS = { measure: 'latency', warmup: '0' };
export const UNMEASURED_COUNT = 2;

function hasParams(row, params) {
  return ['flow', 'tool', 'worker', 'segment', ...Object.keys(params)].every(
    (key) => row.params[key] === params[key],
  );
}

export const findCalls = (result, params = {}) => result.calls.find((row) => hasParams(row, params));
export const findValue = (result, name, params = {}) =>
  result.metrics.find((row) => row.name === name && hasParams(row, params))?.value;

export const readCallLog = (path) =>
  readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
