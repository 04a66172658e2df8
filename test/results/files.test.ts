import { readdirSync, readFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { execaNode } from 'execa';
import { expect, test } from 'vitest';
import { MAX_RESULT_BYTES } from '../../src/common/limits.ts';
import { resolvePackagePath } from '../../src/common/package.ts';
import { readResult } from '../../src/results/read.ts';
import { createTempDirectory, createTempFile } from '../support/temp-files.ts';

// Written by release 0.1.0. Every later release must open it, so it is never regenerated.
const VERSION_1 = resolvePackagePath('test/fixtures/result-v1.json');
const text = readFileSync(VERSION_1, 'utf8');
const stored = JSON.parse(text);

test('a version 1 result opens with nothing lost', async () => {
  expect(await readResult(VERSION_1)).toEqual(stored);
});

test('a byte-order mark, CRLF and keys of a later release make no difference', async () => {
  const resaved = `\uFEFF${JSON.stringify({ ...stored, later: true }, null, 2).replaceAll('\n', '\r\n')}`;
  expect(await readResult(createTempFile('result.json', resaved))).toEqual(stored);
});

test.each([
  ['a newer version', JSON.stringify({ formatVersion: 2 }), /format version 2.*Upgrade/],
  ['half a file', text.slice(0, 900), /is damaged/],
  ['other JSON', '[1]', /has no formatVersion/],
  [
    'a wrong field',
    JSON.stringify({ ...stored, metrics: [{ ...stored.metrics[0], value: '7' }] }),
    /metrics\.0\.value/,
  ],
])('%s is rejected with its cause', async (_, content, cause) => {
  await expect(readResult(createTempFile('result.json', content))).rejects.toThrow(cause);
});

test('a file over the limit, and a directory with no result, are rejected', async () => {
  const path = createTempFile('result.json', '');
  truncateSync(path, MAX_RESULT_BYTES + 1);
  await expect(readResult(path)).rejects.toThrow('over the limit of 256 MiB');
  await expect(readResult(createTempDirectory())).rejects.toThrow('no such file');
});

function buildTimelines(intervalCount) {
  const values = Array(intervalCount).fill(1);
  const step = { target: 'a', measure: 'latency', params: {}, round: 0, intervalUs: 1, elapsedUs: 1 };
  return { timelines: [{ ...step, ok: values, failed: values, p50: values, p99: values, max: values }] };
}

function buildProfiles(key, frameCount) {
  const frames = Array(frameCount).fill({ name: 'f', package: 'p', file: '', timeUs: 1, parent: -1 });
  const totals = { callCount: 1, sampleIntervalUs: 1, timeUs: 1 };
  const lists = { files: [], packages: [], functions: [], flame: [], [key]: frames };
  return { profiles: [{ target: 'a', runtime: 'node', ...totals, ...lists }] };
}

test.each([
  ['timelines.0.ok', 120, buildTimelines],
  ['profiles.0.functions', 200, (count) => buildProfiles('functions', count)],
  ['profiles.0.flame', 400, (count) => buildProfiles('flame', count)],
])('%s may have %i items and no more', async (path, limit, buildFields) => {
  const readWithCount = (count) =>
    readResult(createTempFile('result.json', JSON.stringify({ ...stored, ...buildFields(count) })));
  await readWithCount(limit);
  await expect(readWithCount(limit + 1)).rejects.toThrow(new RegExp(`${path}: .*${limit} items`));
});

test('the committed schemas are current (npm run schemas)', async () => {
  const readJsonFiles = (directory) =>
    readdirSync(directory).map((name) => [name, JSON.parse(readFileSync(join(directory, name), 'utf8'))]);
  const fresh = createTempDirectory();
  await execaNode(resolvePackagePath('dist/scripts/write-schemas.js'), [fresh]);
  expect(readJsonFiles(resolvePackagePath('schemas'))).toEqual(readJsonFiles(fresh));
});
