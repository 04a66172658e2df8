import { findSecretsInArguments, findSecretsInText } from './find-secrets.ts';
import { createRedactor } from './redact.ts';

/** Far longer than any quoted part, so that a secret that begins within that part is seen whole. */
const SCANNED_LENGTH = 8192;
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY-----.*/s;

/** Besides `secrets`, it redacts whatever looks like one, except the call's `unique` value. */
export function redactResultText(text: string, secrets: string[], unique?: string): string {
  const scanned = text.slice(0, SCANNED_LENGTH).replace(PRIVATE_KEY, '[redacted]');
  const words = scanned.split(/[\s"',;()[\]{}<>]+/).filter((word) => !unique || !word.includes(unique));
  return createRedactor([...secrets, ...findSecretsInText(scanned), ...findSecretsInArguments(words)])(
    scanned,
  );
}
