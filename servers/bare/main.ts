import { runServer } from '../contract.ts';

await runServer({
  stdio: () => import('./stdio.ts'),
  'http-json': () => import('./streamable.ts'),
  'http-stream': () => import('./streamable.ts'),
  sse: () => import('./sse.ts'),
  'stdio-h2': () => import('./stdio-h2.ts'),
});
