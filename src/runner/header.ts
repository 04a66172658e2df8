import { availableParallelism, cpus, platform, release, totalmem } from 'node:os';
import { execa } from 'execa';
import { manifest, readDependencyVersions } from '../common/package.ts';
import { createRedactor } from '../common/secrets/redact.ts';
import { describePlan } from '../config/describe.ts';
import type { Plan } from '../harness/plan.ts';
import { createResultBuilder, type ResultBuilder, type ResultHeader } from '../results/builder.ts';
import { FORMAT_VERSION } from '../results/schema.ts';
import { DEFAULT_IMPLEMENTATION } from '../targets/implementations/definitions.ts';

const TIMED_PACKAGES = ['undici', 'eventsource-parser', ...(DEFAULT_IMPLEMENTATION.dependencies ?? [])];

/** An empty result with the plan, the machine and the versions. */
export async function startResultBuilder(plan: Plan): Promise<ResultBuilder> {
  const header: ResultHeader = {
    formatVersion: FORMAT_VERSION,
    startedAt: new Date().toISOString(),
    command: plan.command,
    git: await readGitCommit(),
    machine: {
      os: `${platform()} ${release().split('-')[0]}`,
      arch: process.arch,
      cpuModel: cpus()[0]?.model.trim() ?? 'unknown',
      cores: availableParallelism(),
      memoryBytes: totalmem(),
    },
    versions: {
      node: process.versions.node,
      [manifest.name]: manifest.version,
      ...readDependencyVersions(TIMED_PACKAGES),
    },
    plan: describePlan(plan),
  };
  const builder = createResultBuilder(header, createRedactor(plan.secrets));
  for (const message of plan.notInstalled ?? [])
    builder.recordFinding({ kind: 'not-installed', severity: 'warning', message });
  return builder;
}

/** Of the working directory, which is the user's project. */
async function readGitCommit(): Promise<ResultHeader['git']> {
  const git = execa({ reject: false, timeout: 5000 });
  const [head, changes] = await Promise.all([
    git`git rev-parse HEAD`,
    git`git --no-optional-locks status --porcelain --untracked-files=no`,
  ]);
  return head.failed ? undefined : { commit: head.stdout, dirty: changes.stdout !== '' };
}
