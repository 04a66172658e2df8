// Preloads a module into the Node processes of a server, and exchanges requests with it. The module connects to this
// process, so the server opens no port.
import { on, once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import type { Command } from '../process/group.ts';

export type NodeHook = Awaited<ReturnType<typeof installNodeHook>>;

/** Runs in the user's version of Node, and must neither keep its process alive nor throw. */
function buildHookSource(port: number, handlerSource: string): string {
  return `
    import { connect } from 'node:net';
    try {
      const { Session } = await import('node:inspector');
      const session = new Session();
      session.connect();
      const post = (method, params) => new Promise((resolve) => session.post(method, params, (_, result) => resolve(result)));
      ${handlerSource}
      const socket = connect(${port}, '127.0.0.1').unref().on('error', () => {});
      socket.on('data', async (request) => socket.write(JSON.stringify((await handleRequest(String(request))) ?? null) + '\\n'));
    } catch {}`;
}

/** `handlerSource` defines `handleRequest(name)`, and may call the inspector with `post(method, params)`. */
export async function installNodeHook(handlerSource: string) {
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket);
    socket.on('error', () => {}).on('close', () => sockets.delete(socket));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const source = buildHookSource((server.address() as AddressInfo).port, handlerSource);
  const option = `--import=data:text/javascript;base64,${Buffer.from(source).toString('base64')}`;
  return {
    /** Returns `subject` with the hook added to its NODE_OPTIONS, which other runtimes ignore. */
    addTo<T extends Partial<Pick<Command, 'env'>>>(subject: T): T {
      const userOptions = subject.env?.NODE_OPTIONS ?? process.env.NODE_OPTIONS ?? '';
      return { ...subject, env: { ...subject.env, NODE_OPTIONS: `${userOptions} ${option}`.trim() } };
    },
    /** The responses of the hooked processes, without those that exit or time out. */
    async sendRequest<T>(name: string, timeoutMs: number): Promise<T[]> {
      const signal = AbortSignal.timeout(timeoutMs);
      const requests = [...sockets].map(async (socket): Promise<T[]> => {
        using lines = createInterface(socket).on('error', () => {});
        socket.write(name);
        for await (const [line] of on(lines, 'line', { signal, close: ['close'] })) return [JSON.parse(line)];
        return [];
      });
      return (await Promise.allSettled(requests)).flatMap((each) =>
        each.status === 'fulfilled' ? each.value : [],
      );
    },
    [Symbol.dispose]() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
