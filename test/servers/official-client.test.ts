// @module-tag slow
import { expect, test } from 'vitest';
import { z } from 'zod';
import { ANNOTATIONS, TOOLS } from '../../servers/tools.ts';
import { connectOfficialClient } from './support.ts';

const BASE_TARGETS = [
  ...['stdio', 'http-json', 'http-stream'].flatMap((name) => [`${name}@2025-11-25`, `${name}@2026-07-28`]),
  'sse@2025-11-25',
];
const TARGETS = [
  ...BASE_TARGETS,
  ...BASE_TARGETS.map((name) => `${name}+bare`),
  'http-json@2025-11-25+sessionless',
  'http-stream@2025-06-18+sessionless',
  'http-stream@2025-11-25+resumable',
  'http-stream@2025-03-26+bare',
  'sse@2024-11-05',
];
const LISTED_TOOLS = TOOLS.map(({ run, ...definition }) => ({ ...definition, annotations: ANNOTATIONS }));

test.each(TARGETS)('%s gives the official client the same tools and results', async (target) => {
  const { client } = await connectOfficialClient(target);
  const callTool = async (name, args, options) => {
    const { content, isError = false } = await client.callTool({ name, arguments: args }, options);
    return { text: content[0].text, isError };
  };
  const toResult = (text) => ({ text, isError: false });

  expect(client.getNegotiatedProtocolVersion()).toBe(target.split(/[@+]/)[1]);
  expect((await client.listTools()).tools).toEqual(LISTED_TOOLS);
  const escapedText = 'é\n"😀"\u2028'.repeat(20_000);
  expect(await callTool('echo', { text: escapedText })).toEqual(toResult(escapedText));
  expect(await callTool('bytes', { size: 5, padding: 'ignored' })).toEqual(toResult('xxxxx'));
  expect(await callTool('cpu', { iterations: 2 })).toEqual(toResult('1586005467'));
  expect(await callTool('fail', {})).toEqual({ text: 'This tool always fails.', isError: true });
  for (const args of [{}, { size: '5' }, { size: -1 }, { size: 1.5 }, { size: 2 ** 40 }]) {
    expect(await callTool('bytes', args)).toEqual({ text: expect.stringContaining('size'), isError: true });
  }
  await expect(callTool('missing', {})).rejects.toMatchObject({ code: -32602 });

  const beforeNs = process.hrtime.bigint();
  expect(await callTool('wait', { ms: 20, text: 'waited' })).toEqual(toResult('waited'));
  const events = [];
  const onprogress = (event) => events.push(event);
  // The official client drops an event that reaches it together with the result, so the last may be missing.
  expect(await callTool('progress', { steps: 3, intervalMs: 30 }, { onprogress })).toEqual(toResult('done'));
  if (target.startsWith('http-json')) {
    expect(events).toEqual([]);
  } else {
    expect(events[0]).toMatchObject({ progress: 1, total: 3 });
    expect(BigInt(events[0].message)).toBeGreaterThan(beforeNs + 18_000_000n);
    expect(BigInt(events[0].message)).toBeLessThan(process.hrtime.bigint());
  }

  if (target.includes('2026')) {
    const subscription = await client.listen({ toolsListChanged: true });
    expect(subscription.honoredFilter).toEqual({ toolsListChanged: true });
    await subscription.close();
  }
  const heap = await client.request(
    { method: 'bench/collect-garbage' },
    z.object({ heapUsedBytes: z.number() }),
  );
  expect(heap.heapUsedBytes).toBeGreaterThan(1e6);
});
