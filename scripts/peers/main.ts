// Benchmarks the driver itself, and prints the Markdown that docs/performance.md holds. Needs Linux and an idle machine.
import { Command } from 'commander';
import { CAN_PIN } from './harness.ts';
import { comparePaths } from './paths.ts';
import { comparePeers } from './peers.ts';
import { compareSizes, measureMemory, measureOpenLoop } from './scaling.ts';

const { parts, rounds, peer } = new Command('npm run bench:peers --')
  .option('--parts <names...>', 'what to measure', ['peers', 'paths', 'sizes', 'memory', 'lag'])
  .option('--rounds <count>', 'interleaved rounds of the comparison', Number, 3)
  .option('--peer <pattern>', 'only the peers whose names match', (text) => new RegExp(text), /./)
  .parse()
  .opts<{ parts: string[]; rounds: number; peer: RegExp }>();

const PARTS = {
  peers: () => comparePeers(rounds, peer),
  paths: () => comparePaths(rounds),
  sizes: compareSizes,
  memory: measureMemory,
  lag: measureOpenLoop,
};

if (!CAN_PIN) console.error('taskset or a second core is missing, so clients and server share cores.');
for (const [name, measure] of Object.entries(PARTS)) {
  if (parts.includes(name)) console.log(`${(await measure()).join('\n')}\n`);
}
