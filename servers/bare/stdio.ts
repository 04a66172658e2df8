import { exitAtEndOfInput, type ServerOptions } from '../contract.ts';
import { handleRequest, isRequest, parseMessage } from './protocol.ts';

const SDK_LINE_LIMIT_BYTES = 10 * 2 ** 20;

export async function start(options: ServerOptions): Promise<undefined> {
  const { protocol, maxMessageBytes = SDK_LINE_LIMIT_BYTES } = options;
  const { stdin, stdout } = process;
  const writeLine = (json: string) => void stdout.write(`${json}\n`);
  const channel = { notify: writeLine, respond: writeLine };
  let partialLine = '';
  stdin.setEncoding('utf8').on('data', (chunk: string) => {
    const lines = chunk.split('\n');
    lines[0] = partialLine + lines[0];
    if (lines[0].length > maxMessageBytes) {
      console.error(`A line was longer than ${maxMessageBytes} bytes`);
      process.exit(1);
    }
    partialLine = lines.pop() ?? '';
    // Requests that came in one read are answered in one write.
    stdout.cork();
    for (const line of lines) {
      const message = parseMessage(line);
      if (message && isRequest(message)) handleRequest(protocol, message, channel);
    }
    stdout.uncork();
  });
  exitAtEndOfInput();
}
