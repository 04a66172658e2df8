// @module-tag slow
import { beforeAll, expect, test } from 'vitest';
import { describeWith } from '../../support/programs.ts';
import { createReferenceTarget } from '../../support/servers.ts';
import { runResilience } from './support.ts';

const targets = [
  createReferenceTarget('http-stream', '2025-11-25', 'resumable'),
  createReferenceTarget('http-stream', '2026-07-28'),
  createReferenceTarget('sse'),
];
const [SESSIONS, MODERN, SSE] = targets.map(({ name }) => name);
const STDIO = createReferenceTarget('stdio');

// What the protocol predicts, for the three targets in that order. A size of 1B is nginx speaking HTTP/1.1.
const THROUGH_NGINX = {
  buffer: ['ok', 'ok', 'broken'],
  'buffer-always': ['degraded', 'degraded', 'broken'],
  'buffer:size=1b': ['ok', 'ok', 'ok'],
  'buffer-always:size=1b': ['ok', 'ok', 'ok'],
  gzip: ['degraded', 'degraded', 'broken'],
  'round-robin': ['broken', 'ok', 'broken'],
  'nginx-1.28': ['ok', 'ok', 'broken'],
  'nginx-1.30': ['ok', 'ok', 'broken'],
};
const THROUGH_HAPROXY = {
  'round-robin': ['broken', 'ok', 'broken'],
  'per-connection': ['broken', 'ok', 'broken'],
  sticky: ['ok', 'ok', 'ok'],
  'sticky-cookie': ['ok', 'ok', 'ok'],
  'sticky-cookie (cookie not returned)': ['broken', 'ok', 'broken'],
  'idle-timeout': ['ok', 'ok', 'broken'],
};
const EXPECTED = {
  ...THROUGH_NGINX,
  ...THROUGH_HAPROXY,
  cut: ['ok', 'degraded', 'degraded'],
  'max-duration': ['ok', 'broken', 'broken'],
  'post-unreachable': ['ok', 'ok', 'broken'],
};

const listFaults = (table) => Object.keys(table).filter((name) => !name.includes('('));
const buildVerdictMatrix = (run, table) =>
  Object.fromEntries(
    Object.keys(table).map((fault) => [fault, targets.map(({ name }) => run.getRow(name, fault)?.verdict)]),
  );

let run;
beforeAll(async () => {
  run = await runResilience({ targets: [...targets, STDIO], fault: listFaults(EXPECTED), stormClients: 20 });
});

test('the built-in proxy gives the verdicts that the protocol predicts', () => {
  expect(run.errors).toEqual([]);
  expect(buildVerdictMatrix(run, EXPECTED)).toEqual(EXPECTED);
  for (const { verdict, remedy } of run.resilience)
    expect(Boolean(remedy)).toBe(['degraded', 'broken'].includes(verdict));
});

test('stdio has a row for every fault, which says why it does not apply', () => {
  for (const fault of Object.keys(EXPECTED)) {
    expect(run.getRow(STDIO.name, fault)).toMatchObject({
      verdict: 'not-applicable',
      reason: expect.stringContaining('pipes'),
    });
  }
});

test('buffering shows in the events, though every call succeeds', () => {
  const { evidence } = run.getRow(MODERN, 'buffer-always');
  expect(evidence).toMatchObject({ firstAttemptsFailed: 0, eventsLost: 0, streamsNeverOpened: 5 });
  expect(evidence.eventsLate).toBeGreaterThan(20);
  expect(evidence.firstEventUs).toBeGreaterThan(290_000);
  expect(run.getRow(MODERN, 'gzip').evidence.gzipReceived).toBe(1);
  expect(run.getRow(MODERN, 'none').evidence).not.toHaveProperty('gzipReceived');
});

test('a notification stream whose head is buffered delays no call', () => {
  const { evidence } = run.getRow(SESSIONS, 'buffer-always:size=1b');
  expect(evidence.callsLost).toBe(0);
  expect(evidence.streamsNeverOpened > 0 || evidence.streamHeadersUs > 250_000).toBe(true);
});

test('a cut makes every call in flight run twice, unless its stream resumes', () => {
  const resent = { callsLost: 0, callsResent: 5, executedTwice: 5, resumptions: 0 };
  expect(run.getRow(MODERN, 'cut').evidence).toMatchObject({ ...resent, handshakes: 0 });
  expect(run.getRow(SSE, 'cut').evidence).toMatchObject({ ...resent, handshakes: 5 });
  expect(run.getRow(SSE, 'cut').evidence.eventsRepeated).toBeGreaterThanOrEqual(5);
  expect(run.getRow(SESSIONS, 'cut').evidence).toMatchObject({
    resumptions: 5,
    executedTwice: 0,
    eventsLost: 0,
    eventsRepeated: 0,
  });
});

test('the timeline, the counts of calls and the times agree about a cut', () => {
  const { timeline, evidence } = run.getRow(MODERN, 'cut');
  const calls = run.calls.find(({ target, params }) => target === MODERN && params.fault === 'cut');
  const sumCounts = (counts) => counts.reduce((sum, count) => sum + count);
  expect(calls).toMatchObject({
    sent: evidence.calls + 5,
    ok: sumCounts(timeline.ok),
    failed: { connection: 5 },
  });
  expect(sumCounts(timeline.failed.slice(Math.floor(timeline.faultAtUs / timeline.bucketUs)))).toBe(5);
  // The call that is sent again takes 300 ms.
  expect(evidence.timeToRecoverUs).toBeGreaterThan(evidence.timeToNoticeUs + 290_000);
});

test('in a storm, only legacy SSE has to reinitialize', () => {
  expect(run.getRow(SSE, 'cut').evidence).toMatchObject({
    stormClients: 20,
    stormRecovered: 20,
    stormHandshakes: 20,
  });
  expect(run.getRow(SESSIONS, 'cut').evidence).toMatchObject({ stormRecovered: 20, stormHandshakes: 0 });
});

test('an idle limit is distinguished from a duration limit, and only the causal fault gives its remedy', () => {
  const idle = run.getRow(SSE, 'nginx-1.30');
  expect(idle.reason).toContain('only those that exceeded');
  expect(idle.evidence.silenceBeforeCutUs).toBe(idle.evidence.cutAfterUs);
  expect(idle.remedy).toContain('proxy_read_timeout');
  expect(idle.remedy).not.toContain('proxy_buffering');
  const { evidence } = run.getRow(MODERN, 'max-duration');
  expect(evidence.silenceBeforeCutUs).toBeLessThan(evidence.cutAfterUs);
  expect(evidence.eventsLost).toBeGreaterThan(0);
});

test('lost sessions are counted by status, and the cookie that was offered is noted', () => {
  expect(run.getRow(SESSIONS, 'round-robin').evidence.http404).toBeGreaterThan(0);
  expect(run.getRow(SESSIONS, 'sticky-cookie').evidence).toMatchObject({
    cookieOffered: 1,
    sessionsFailed: 0,
  });
});

for (const [proxy, table] of Object.entries({ nginx: THROUGH_NGINX, haproxy: THROUGH_HAPROXY })) {
  describeWith(proxy, 'an external proxy', () => {
    test('gives the same verdicts as the built-in one', async () => {
      const external = await runResilience({ targets, proxy, fault: listFaults(table) });
      expect(external.errors).toEqual([]);
      expect(buildVerdictMatrix(external, table)).toEqual(buildVerdictMatrix(run, table));
      for (const row of external.resilience) expect(row.proxy).toMatch(new RegExp(`^${proxy} \\d`));
    });
  });
}

describeWith('nginx', 'HTTP/1.0 to the server', () => {
  test('reuses no connection, so that a handshake passes', async () => {
    const target = createReferenceTarget('http-stream');
    const external = await runResilience({ targets: [target], proxy: 'nginx', fault: 'buffer' });
    expect(external.getRow(target.name, 'buffer').verdict).toBe('ok');
  });
});
