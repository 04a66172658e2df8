import { IS_NODE, runServer } from '../contract.ts';

const loadStreamable = () => (IS_NODE ? import('./streamable.ts') : import('./web-standard.ts'));
const loaders = {
  stdio: () => import('./stdio.ts'),
  'http-json': loadStreamable,
  'http-stream': loadStreamable,
  sse: () => import('./sse.ts'),
  'stdio-h2': () => import('./stdio-h2.ts'),
};
await runServer(loaders, ['sessionless', 'resumable', 'parsed-body', 'node-http2']);
