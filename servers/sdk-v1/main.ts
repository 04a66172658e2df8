import { runServer } from '../contract.ts';

const loaders = {
  stdio: () => import('./stdio.ts'),
  'http-json': () => import('./streamable.ts'),
  'http-stream': () => import('./streamable.ts'),
  sse: () => import('./sse.ts'),
};
await runServer(loaders, ['sessionless']);
