// A server on the official SDK that follows docs/server-contract.md, except for the deviation in DEVIATION.
import { runServer } from '../../dist/servers/contract.js';
import { TOOLS } from '../../dist/servers/tools.js';

const getTool = (name) => TOOLS.find((tool) => tool.name === name);
const toResult = (text) => ({ content: [{ type: 'text', text }] });
const removeFlag = (name) => process.argv.splice(process.argv.indexOf(name), 2);
const { run: reportProgress } = getTool('progress');

const DEVIATIONS = {
  none() {},
  'missing-tool': () => TOOLS.splice(TOOLS.indexOf(getTool('cpu')), 1),
  'wrong-text': () => Object.assign(getTool('bytes'), { run: () => toResult('x') }),
  'structured-content': () =>
    Object.assign(getTool('echo'), {
      run: ({ text }) => ({ ...toResult(text), structuredContent: { text } }),
    }),
  'no-error': () => Object.assign(getTool('fail'), { run: () => toResult('fine') }),
  'crashing-tool': () => Object.assign(getTool('echo'), { run: () => process.exit(7) }),
  'lost-event': () =>
    Object.assign(getTool('progress'), {
      run: (args, context) => reportProgress({ ...args, steps: 2 }, context),
    }),
  'wall-clock': () => Object.assign(process.hrtime, { bigint: () => BigInt(Date.now()) * 1_000_000n }),
  'no-execution-log': () => removeFlag('--execution-log'),
  'always-streams': () => process.argv.splice(process.argv.indexOf('http-json'), 1, 'http-stream'),
  'always-json': () => process.argv.splice(process.argv.indexOf('http-stream'), 1, 'http-json'),
  'earlier-revision': () => process.argv.splice(process.argv.indexOf('2025-11-25'), 1, '2025-06-18'),
  banner: () => console.log('Starting up'),
  'exit-at-start'() {
    console.error('Unknown flag --transport');
    process.exit(2);
  },
};
DEVIATIONS[process.env.DEVIATION ?? 'none']();

const loadStreamable = () => import('../../dist/servers/sdk/streamable.js');
await runServer({
  stdio: () => import('../../dist/servers/sdk/stdio.js'),
  'http-json': loadStreamable,
  'http-stream': loadStreamable,
});
