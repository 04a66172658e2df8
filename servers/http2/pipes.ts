import type { ServePipes } from './pipe-profile.ts';
import { serveHttp2 } from './requests.ts';

export const servePipes: ServePipes = (maxBodyBytes, onExchange) => {
  const receiveChunk = serveHttp2(process.stdout, maxBodyBytes, onExchange);
  process.stdin.on('data', (chunk: Buffer) => {
    try {
      receiveChunk(chunk);
    } catch (error) {
      console.error((error as Error).message);
      process.exit(1);
    }
  });
};
