import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { executePlan } from '../../src/runner/execute.ts';
import { registerCleanup } from '../support/cleanup.ts';
import { startHttpMock } from '../support/mock.ts';
import { describeWith } from '../support/programs.ts';
import { createTempDirectory } from '../support/temp-files.ts';
import { CLIENT, protectedMock } from './oauth-mock.ts';

afterAll(vi.unstubAllEnvs);

/** A low rate keeps these runs cheap: they test connectivity, not speed. */
async function runLatency(options) {
  const shortRunOptions = {
    measure: 'latency',
    clients: 1,
    rate: 100,
    rounds: 1,
    warmup: '50ms',
    duration: '200ms',
  };
  return executePlan(await buildPlan({ ...shortRunOptions, ...options }));
}

function expectAllOk({ calls, findings }) {
  expect(findings.filter(({ severity }) => severity === 'error')).toEqual([]);
  expect(calls[0].ok).toBeGreaterThan(0);
  expect(calls[0].failed).toEqual({});
}

const findError = ({ findings }) => findings.find(({ severity }) => severity === 'error');

describeWith('openssl', 'HTTPS with a private authority', (openssl) => {
  const directory = createTempDirectory();
  const [cert, key] = ['cert.pem', 'key.pem'].map((name) => join(directory, name));
  const versions = new Set();
  let url;

  beforeAll(async () => {
    const newKey = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', key];
    const subject = ['-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1'];
    await execa(openssl, ['req', '-x509', ...newKey, ...subject, '-out', cert]);
    const mock = await startHttpMock();
    const pem = { cert: readFileSync(cert), key: readFileSync(key), ca: readFileSync(cert) };
    const server = createSecureServer(
      { ...pem, requestCert: true, allowHTTP1: true },
      (request, response) => {
        versions.add(request.httpVersion);
        mock.server.emit('request', request, response);
      },
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    registerCleanup(() => server.close());
    url = `https://127.0.0.1:${server.address().port}/mcp`;
  });

  test.each([
    ['1.1', false],
    ['2.0', true],
  ])('a client certificate authenticates on HTTP/%s', async (version, http2) => {
    versions.clear();
    expectAllOk(await runLatency({ url, ca: cert, cert, key, http2 }));
    expect([...versions]).toEqual([version]);
  });

  test('an unknown authority is not trusted', async () => {
    expect(findError(await runLatency({ url, cert, key })).message).toMatch(/self.signed certificate/);
  });
});

test('headers and a bearer token are sent with every request, and a redirect is followed once', async () => {
  vi.stubEnv('SHOP', 'opensesame');
  const requests = [];
  const { url } = await startHttpMock({
    onRequest({ url: path, headers }, response, handleByDefault) {
      requests.push([path, `${headers.authorization}, ${headers['x-tenant']}`]);
      return path === '/mcp' ? response.writeHead(307, { location: '/mcp/' }).end() : handleByDefault();
    },
  });
  const result = await runLatency({ url, bearerEnv: 'SHOP', header: 'X-Tenant: north' });
  expectAllOk(result);
  expect(new Set(requests.map(([, headers]) => headers))).toEqual(new Set(['Bearer opensesame, north']));
  expect(requests.filter(([path]) => path === '/mcp')).toHaveLength(1);
  expect(result.findings.map(({ kind }) => kind)).toContain('redirect');
});

test('credentials do not follow a redirect to another origin', async () => {
  const onOtherRequest = vi.fn((_, __, handleByDefault) => handleByDefault());
  const other = await startHttpMock({ onRequest: onOtherRequest });
  const { url } = await startHttpMock({
    onRequest: (_, response) => response.writeHead(307, { location: other.url }).end(),
  });
  expect(findError(await runLatency({ url, header: 'X-Key: opensesame' })).message).toContain(other.url);
  expect(onOtherRequest).not.toHaveBeenCalled();
});

test('a run renews its OAuth tokens without a failed call', { tags: 'slow' }, async () => {
  vi.stubEnv('SHOP_SECRET', CLIENT.clientSecret);
  const { url } = await protectedMock({ lifeSeconds: 3 });
  const oauth = { oauthClientId: CLIENT.clientId, oauthSecretEnv: 'SHOP_SECRET' };
  expectAllOk(await runLatency({ url, ...oauth, rate: 20, duration: '3.5s' }));
});
