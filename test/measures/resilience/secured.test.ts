// @module-tag slow
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, expect, test, vi } from 'vitest';
import { startBuiltinProxy } from '../../../src/proxy/builtin.ts';
import { CONTROL_SPEC } from '../../../src/proxy/fault-spec.ts';
import { CLIENT, protectedMock } from '../../config/oauth-mock.ts';
import { sendRequest } from '../../proxy/support.ts';
import { registerCleanup } from '../../support/cleanup.ts';
import { startHttpMock } from '../../support/mock.ts';
import { describeWith } from '../../support/programs.ts';
import { createTempDirectory } from '../../support/temp-files.ts';
import { runResilience } from './support.ts';

const echo = { tool: 'echo', args: { text: 'hi' }, protocol: '2025-11-25', label: 'mine' };

afterAll(vi.unstubAllEnvs);

test.concurrent('a token that expires during a trial is not attributed to its fault', async ({ expect }) => {
  vi.stubEnv('SHOP_SECRET', CLIENT.clientSecret);
  const { url } = await protectedMock({ lifeSeconds: 3 });
  const oauth = { oauthClientId: CLIENT.clientId, oauthSecretEnv: 'SHOP_SECRET' };
  const run = await runResilience({ ...echo, url, ...oauth, fault: 'idle-timeout:after=2s' });
  expect(run.getVerdicts('mine')).toEqual({ none: 'ok', 'idle-timeout:after=2s': 'ok' });
});

describeWith('openssl', 'a server on HTTP/2 that asks for a client certificate', (openssl) => {
  test.concurrent('is judged, except under the fault that HTTP/2 would change', async ({ expect }) => {
    const directory = createTempDirectory();
    const [cert, key] = ['cert.pem', 'key.pem'].map((name) => join(directory, name));
    const newKey = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', key];
    const subject = ['-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1'];
    await execa(openssl, ['req', '-x509', ...newKey, ...subject, '-out', cert]);
    const mock = await startHttpMock();
    const pem = { cert: readFileSync(cert), key: readFileSync(key), ca: readFileSync(cert) };
    const server = createSecureServer({ ...pem, requestCert: true }, (request, response) =>
      mock.server.emit('request', request, response),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    registerCleanup(() => server.close());
    const url = `https://127.0.0.1:${server.address().port}/mcp`;

    const run = await runResilience({
      ...echo,
      url,
      ca: cert,
      cert,
      key,
      http2: true,
      fault: 'cut,per-connection',
    });
    expect(run.getVerdicts('mine')).toEqual({
      none: 'ok',
      cut: 'degraded',
      'per-connection': 'not-applicable',
    });
    expect(run.getRow('mine', 'per-connection').reason).toContain('--http2');
  });
});

test('the proxy adds its token only for clients with the password, and replaces one that is rejected', async () => {
  const { tokenUrl, issuer } = await protectedMock();
  const observed = [];
  const { url } = await startHttpMock({
    onRequest: ({ headers }, response) =>
      response
        .writeHead(!headers.authorization || observed.push(headers.authorization) === 1 ? 401 : 200)
        .end(),
  });
  const credentials = { oauth: { ...CLIENT, tokenUrl }, headers: {} };
  const proxy = await startBuiltinProxy(CONTROL_SPEC, {
    upstreams: [url],
    seed: 1,
    credentials,
    password: 'correct',
  });
  registerCleanup(proxy.close);

  const statuses = [];
  for (const password of ['incorrect', 'correct', 'correct', 'correct']) {
    statuses.push(
      (await sendRequest(proxy.url, { headers: { 'proxy-authorization': password } })).statusCode,
    );
  }
  expect(statuses).toEqual([407, 401, 200, 200]);
  const [rejected, next] = issuer.tokens.map((token) => `Bearer ${token}`);
  expect(observed).toEqual([rejected, next, next]);
});
