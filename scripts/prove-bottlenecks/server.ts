// A server on the TypeScript SDK with one planted cause. server.py is its counterpart.
// Usage: node server.js stdio|PORT CAUSE TIME_MS COUNT
import { execFile } from 'node:child_process';
import { createServer as createHttpServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';

const [address, cause = '', ...numbers] = process.argv.slice(2);
const [timeMs = 0, count = 1] = numbers.map(Number);
const pool = Array.from({ length: count }, () => Promise.resolve());
let callCount = 0;

function blockThread(durationMs: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, durationMs);
}

function burnCpu(durationMs: number): void {
  const startUs = process.threadCpuUsage();
  for (let used = process.threadCpuUsage(startUs); used.user + used.system < 1000 * durationMs;)
    used = process.threadCpuUsage(startUs);
}

const HANDLERS: Record<string, () => unknown> = {
  healthy: () => sleep(timeMs),
  'cpu-bound': () => burnCpu(timeMs),
  'blocked-event-loop': () => blockThread(timeMs),
  'concurrency-limit': () => {
    const index = callCount % count;
    pool[index] = Promise.resolve(pool[index]).then(() => sleep(timeMs));
    return pool[index];
  },
  'periodic-stall': () => sleep(20),
  'process-per-call': () => promisify(execFile)('sleep', [String(timeMs / 1000)]),
  'latency-growth': () => sleep(timeMs + (callCount * count) / 100),
};

function createServer(): McpServer {
  const server = new McpServer({ name: 'planted', version: '1' });
  server.registerTool('work', {}, async () => {
    callCount++;
    await HANDLERS[cause]?.();
    return { content: [{ type: 'text', text: 'done' }] };
  });
  return server;
}

if (cause === 'periodic-stall') setInterval(() => blockThread(timeMs), 1000 * count).unref();
if (address === 'stdio') serveStdio(createServer);
else createHttpServer(toNodeHandler(createMcpHandler(createServer))).listen(Number(address), '127.0.0.1');
