import { KeyObject } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createTempDirectory } from '../process/temp-directory.ts';

/** PEM text. */
interface Certificate {
  cert: string;
  key: string;
}

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
/** Tolerates a remote worker whose clock is behind. */
const CLOCK_SKEW_MS = 3_600_000;

let certificate: Promise<Certificate> | undefined;

async function generateCertificate(): Promise<Certificate> {
  // @peculiar/x509 requires this polyfill to be loaded first.
  await import('reflect-metadata');
  const x509 = await import('@peculiar/x509');
  const keys = await crypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const signed = await x509.X509CertificateGenerator.createSelfSigned({
    name: 'CN=mcp-transport-bench reference server',
    notBefore: new Date(Date.now() - CLOCK_SKEW_MS),
    signingAlgorithm: ALGORITHM,
    keys,
    extensions: [
      new x509.SubjectAlternativeNameExtension([
        { type: 'dns', value: 'localhost' },
        { type: 'ip', value: '127.0.0.1' },
      ]),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  return { cert: signed.toString('pem'), key };
}

/**
 * Writes a self-signed certificate for loopback and its key to one PEM file, which disposal removes. The certificate
 * is generated once per process, so clients that trust `cert` also trust replicas and restarted servers.
 */
export async function writeCertificateFile(): Promise<Disposable & { path: string; cert: string }> {
  certificate ??= generateCertificate();
  const { cert, key } = await certificate;
  const directory = createTempDirectory('tls');
  const path = join(directory.path, 'server.pem');
  writeFileSync(path, `${cert}\n${key}`, { mode: 0o600 });
  return { path, cert, [Symbol.dispose]: directory.remove };
}
