import { runServer } from '../contract.ts';

await runServer({
  stdio: () => import('./stdio.ts'),
  'http-stream': () => import('./http.ts'),
  sse: () => import('./http.ts'),
});
