// @module-tag slow
import { expect, test } from 'vitest';
import { readStoredResult, runCli, SHORT_RUN_FLAGS } from '../support/cli.ts';
import { createTempDirectory } from '../support/temp-files.ts';
import { CLIENT, protectedMock } from './oauth-mock.ts';

test("a driver's opaque token is redacted where the server repeats it", async () => {
  const { url, issuer } = await protectedMock({
    onMessage({ method }, { answer, fail, request }) {
      const token = request.headers.authorization.slice('Bearer '.length);
      // The first token is that of preflight, which must pass.
      const isRejected = method === 'tools/call' && token !== issuer.tokens[0];
      return isRejected ? fail(-32000, `no quota for ${token}`) : answer();
    },
  });
  const out = createTempDirectory();
  const oauth = ['--oauth-client-id', CLIENT.clientId, '--oauth-secret-env', 'SHOP_SECRET'];
  const load = ['--tool', 'echo', '--measure', 'latency', '--rate', '50', ...SHORT_RUN_FLAGS];
  const { all } = await runCli(['--url', url, ...oauth, ...load, '--out', out], {
    env: { SHOP_SECRET: CLIENT.clientSecret },
    all: true,
  });
  const output = all + JSON.stringify(readStoredResult(out));
  expect(output).toContain('no quota for [redacted]');
  expect(issuer.tokens.filter((token) => output.includes(token))).toEqual([]);
});
