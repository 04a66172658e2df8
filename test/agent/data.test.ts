import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { resolveToolCall } from '../../src/load/workload/match-tools.ts';
import { executeRun } from '../support/execute.ts';
import { createTempDirectory } from '../support/temp-files.ts';
import { findCalls, findValue, readCallLog, writeScenario } from './support.ts';

function writeFile(name, content) {
  const path = join(createTempDirectory(), name);
  writeFileSync(path, content);
  return path;
}

describe('a CSV file', () => {
  const inputSchema = {
    properties: {
      zip: { type: 'string' },
      count: { anyOf: [{ $ref: '#/$defs/Count' }, { type: 'null' }] },
      price: { type: 'number' },
      isOpen: { type: 'boolean' },
      tags: { type: 'array' },
    },
    required: ['zip'],
    $defs: { Count: { type: 'integer' } },
  };
  async function readRows(content) {
    const { workload } = await buildPlan({
      tool: 'find',
      args: { count: 9 },
      argsFile: writeFile('rows.csv', content),
    });
    return resolveToolCall(workload.calls[0], [{ name: 'find', inputSchema }], []).params.map(
      (params) => params.arguments,
    );
  }
  const CLEAN = 'zip,count,price,isOpen,tags\n"007 ""é"",\nb",3,1.5,TRUE,[1]\n,,2,false,\n';

  test.each([
    ['commas', CLEAN],
    [
      'tabs and an empty first column',
      '\tzip\tcount\tprice\tisOpen\ttags\n\t"007 ""é"",\nb"\t3\t1,5\ttrue\t[1]\n\t\t\t2\tfalse',
    ],
    ['a byte order mark, CRLF and empty rows', `\uFEFF${CLEAN},,,,\n\n`.replaceAll('\n', '\r\n')],
    [
      'semicolons and decimal commas',
      'zip;count;price;isOpen;tags;;\n"007 ""é"",\nb";3;1,5;TRUE;[1];;\n;;2;FALSE;;;',
    ],
    [
      'a line that names the delimiter',
      'sep=|\nzip | count|price|isOpen|tags\n"007 ""é"",\nb"| 3 |1.5|1|[1]\n||2|0',
    ],
    [
      'tabs in UTF-16',
      Buffer.from(
        '\uFEFFzip\tcount\tprice\tisOpen\ttags\n"007 ""é"",\nb"\t3\t1.5\ttrue\t[1]\n\t\t2\tfalse\t\n',
        'utf16le',
      ),
    ],
  ])('with %s is typed by the schema', async (_, content) => {
    expect(await readRows(content)).toEqual([
      { zip: '007 "é",\nb', count: 3, price: 1.5, isOpen: true, tags: [1] },
      { zip: '', count: 9, price: 2, isOpen: false },
    ]);
  });

  test.each([
    ['zip,count\na,1\nb,"1,000"', 'needs the type integer or null, which its cell in data row 2'],
    ['zip,count\na,1.23457E+15', 'needs the type integer'],
    ['zip;price\na;1.000', 'needs the type number'],
    ['zip\tprice\na\t1,5\nb\t1.000', 'its cell in data row 2'],
    ['zip,tags\na,[12345678901234567890]', 'needs the type array'],
    ['Zip,count\na,1', 'Did you mean "zip"?'],
    ['zip,zip\na,b', 'two columns named "zip"'],
    ['zip,count\na,b,1', 'column 3 has no name'],
    ['Orders of May,\nzip,count\na,1', 'delete any title above the header'],
    ['zip,count\n"a,1', 'not valid CSV'],
    ['zip,count\n', 'no rows of arguments'],
    ['zip,count\na,1\nb,2\nTotal,3\n,\n', "data row 3: the last row looks like a spreadsheet's total"],
    ['tags;zip;price\n[];a;1,5\n;Grand total:;1,5', 'data row 2: the last row looks like'],
  ])('rejects %j', (content, message) => expect(readRows(content)).rejects.toThrow(message));

  test.each(['zip,count\ntotal,1\nb,2', 'zip\na\ntotal', 'zip,isOpen\na,true\ntotal,false'])(
    'keeps the value "total" in %j',
    async (content) => expect((await readRows(content)).map(({ zip }) => zip)).toContain('total'),
  );

  test('over the limit on rows or columns is rejected', async () => {
    // The unclosed quote shows that parsing stops at the limit.
    await expect(readRows(`zip\n${'a\n'.repeat(200_001)}"`)).rejects.toThrow('has over 200,000 rows');
    const header = Array.from({ length: 201 }, (_, index) => `c${index}`).join();
    await expect(readRows(`${header}\na`)).rejects.toThrow('201 columns, over the limit of 200');
  });
});

test('the call log has one line for each measured call and step, and no arguments', async () => {
  const callLog = join(createTempDirectory(), 'calls.jsonl');
  const argsFile = writeFile('rows.csv', 'ms,text\n1,confidential\n2,confidential\n');
  const workload = {
    calls: [{ tool: 'echo', args: { text: 'x' }, weight: 2 }],
    flows: [
      {
        label: 'pair',
        steps: [
          { tool: 'wait', argsFile },
          { tool: 'bytes', args: { size: 1 } },
        ],
      },
    ],
  };
  const startMs = Date.now();
  const options = {
    transport: 'stdio',
    protocol: '2025-11-25',
    with: 'bare',
    measure: 'latency',
    duration: '1200ms',
  };
  const { result } = await executeRun({ ...options, scenario: writeScenario({ workload }), callLog });
  const allLines = readCallLog(callLog);
  const lines = allLines.filter(({ target }) => target === result.calls[0].target);
  const countLines = (label) => lines.filter((line) => line.label === label).length;
  expect(['echo', 'pair', 'wait'].map(countLines)).toEqual(
    [{ tool: 'echo' }, { flow: 'pair' }, { flow: 'pair', tool: 'wait' }].map(
      (params) => findCalls(result, params).sent,
    ),
  );
  const step = lines.find(({ label }) => label === 'wait');
  expect(step).toMatchObject({
    measure: 'latency',
    round: 0,
    params: { clients: 1 },
    stepOf: 'pair',
    outcome: 'ok',
  });
  expect(Date.parse(step.time)).toBeGreaterThan(startMs);
  const maxUs = allLines.reduce((max, { latencyUs }) => Math.max(max, latencyUs), 0);
  expect(maxUs).toBeGreaterThan(0.99 * findValue(result, 'max'));
  expect(readFileSync(callLog, 'utf8')).not.toContain('confidential');
  expect((await buildPlan({ callLog })).callLogPath).toBe(callLog);
  await expect(buildPlan({ callLog: argsFile })).rejects.toThrow('is no call log');
});
