// @module-tag slow
import { expect, test } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { executeRun } from '../support/execute.ts';
import { startHttpMock } from '../support/mock.ts';
import { findCalls, LEGACY, MODERN, startAgentServer } from './support.ts';

const OPTIONS = { measure: 'fan-out', warmup: '0', subscribe: 'bench://counter', tool: 'increment' };
const findMetric = (result, name) => result.metrics.findLast((metric) => metric.name === name);

test.each([
  ['http-json', LEGACY],
  ['sse', LEGACY],
  ['http-stream', MODERN],
])('every subscriber is notified of every update on %s at %s', async (transport, protocol) => {
  const { options, countExecutions } = await startAgentServer(transport, protocol);
  const { result, errors } = await executeRun({ ...options, ...OPTIONS, subscribers: 12, workers: 2 });
  expect(errors).toEqual([]);
  const { ok } = findCalls(result, { subscribers: 12 });
  // One update is the preflight's, and one shows that a notification arrives.
  expect(countExecutions('increment')).toBe(ok + 2);
  expect(findMetric(result, 'p50').samples).toBe(12 * ok);
  expect(findMetric(result, 'missedRatio').value).toBe(0);
});

test('late and missing notifications are measured', async () => {
  const streams = [];
  const notification = {
    jsonrpc: '2.0',
    method: 'notifications/resources/updated',
    params: { uri: OPTIONS.subscribe },
  };
  const { url } = await startHttpMock({
    protocol: MODERN,
    stream: true,
    onMessage({ method, params }, { answer, send }) {
      if (method === 'tools/call')
        setTimeout(() => streams.slice(0, 3).map((sendMessage) => sendMessage(notification)), 100);
      if (!params?.notifications?.resourceSubscriptions) return answer();
      streams.push(send);
      send({ jsonrpc: '2.0', method: 'notifications/subscriptions/acknowledged', params });
    },
  });
  const { result, getFindings } = await executeRun({
    ...OPTIONS,
    url,
    tool: 'echo',
    args: { text: 'hi' },
    subscribers: 4,
    timeout: '2s',
  });
  expect(findMetric(result, 'missedRatio').value).toBe(0.25);
  expect(findMetric(result, 'p50').value).toBeGreaterThan(98_000);
  expect(getFindings('missed-notifications')[0].message).toContain('1 of 4');
});

test('a resource that the tool does not update is an error', async () => {
  const { options } = await startAgentServer('http-json', LEGACY);
  const { errors } = await executeRun({ ...options, ...OPTIONS, subscribe: 'bench://other', timeout: '2s' });
  expect(errors[0].message).toContain('no notifications/resources/updated for bench://other');
  await expect(buildPlan({ ...options, measure: 'fan-out' })).rejects.toThrow('--subscribe URI and --tool');
});
