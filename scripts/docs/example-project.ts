// The project directory and the environment that the documented examples assume.
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { resolvePackagePath } from '../../src/common/package.ts';
import { getServerUrl } from '../../src/proxy/replicas.ts';
import { writeFiles } from '../../src/report/files.ts';
import { startServer } from '../../src/targets/launcher.ts';

const SERVER_MODULE_URL = new URL('./example-server.js', import.meta.url);
export const EXAMPLE_ENVIRONMENT = {
  MCP_TOKEN: 'example-token',
  MCP_CLIENT_SECRET: 'example-secret',
  STAGING_URL: 'https://mcp.example.com/mcp',
  STAGING_CLIENT_SECRET: 'example-secret',
};

const SERVER_FILES = ['server.js', 'base/server.js', 'gateway.js'];
const RESULT_NAMES = ['before', 'after', 'reference', 'laptop', 'server'];

export async function writeExampleProject(directory: string): Promise<void> {
  const storedResult = readFileSync(resolvePackagePath('test/fixtures/result-v1.json'), 'utf8');
  const clientConfig = { mcpServers: { notes: { command: 'node', args: ['server.js'] } } };
  await writeFiles(directory, [
    { name: 'package.json', content: '{ "type": "module" }' },
    { name: '.mcp.json', content: JSON.stringify(clientConfig) },
    { name: 'orders.jsonl', content: '{"id": "A-1"}\n{"id": "A-2"}\n' },
    ...SERVER_FILES.map((name) => ({ name, content: `import '${SERVER_MODULE_URL}';` })),
    ...RESULT_NAMES.map((name) => ({ name: `results/${name}/result.json`, content: storedResult })),
  ]);
  symlinkSync(resolvePackagePath('scenarios'), join(directory, 'scenarios'));
}

/** Starts the project's `server.js` on HTTP, from the current directory. */
export async function startExampleServer(): Promise<AsyncDisposable & { url: string }> {
  const url = 'http://127.0.0.1:{port}/mcp';
  const endpoint = { transportType: 'auto', protocol: 'auto', url, headers: {} } as const;
  const start = { command: process.execPath, args: ['server.js', '--port', '{port}'], env: {} };
  const server = await startServer(
    { kind: 'user', name: 'example', endpoint, start },
    { startTimeoutMs: 60_000 },
  );
  return { url: getServerUrl(server), [Symbol.asyncDispose]: server.kill };
}
