import { on } from 'node:events';
import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { MeasureError } from '../../common/errors.ts';
import { appendStderr, startProcess } from '../../process/group.ts';
import { APPLICATION_PACKAGE, type Frame, RUNTIME_PACKAGES } from '../../results/profile-schema.ts';
import type { StopProfiler } from './profiler.ts';

/** The part of speedscope's format that py-spy writes. */
interface SpeedscopeFile {
  shared: { frames: { name: string; file?: string | null }[] };
  profiles: { samples: number[][] }[];
}

const SAMPLES_PER_SECOND = 250;

/** Attaches py-spy to `pid`. `cleanup` ends it if the recording is never stopped. */
export async function startPythonProfiler(
  pid: number,
  directory: string,
  { cleanup, signal }: { cleanup: AsyncDisposableStack; signal: AbortSignal },
): Promise<StopProfiler> {
  const path = join(directory, 'profile.json');
  const flags = ['--subprocesses', '--function', '--full-filenames', '--format', 'speedscope'];
  const args = [
    'record',
    ...flags,
    '--pid',
    String(pid),
    '--rate',
    String(SAMPLES_PER_SECOND),
    '--output',
    path,
  ];
  const child = cleanup.adopt(startProcess({ command: 'py-spy', args, env: {} }), ({ kill }) => kill());
  if (child.pid === undefined)
    throw new MeasureError(
      'Profiling a Python server needs py-spy on the PATH. Install it with: pip install py-spy',
    );
  const createError = (summary: string) => new MeasureError(appendStderr(summary, child.getStderrTail()));
  let output = '';
  for await (const [chunk] of on(child.stdout, 'data', { signal, close: ['close'] })) {
    output += chunk;
    if (output.includes('Sampling process')) break;
  }
  if (!output.includes('Sampling process')) {
    await child.exited;
    throw createError('py-spy could not attach to the server. It needs permission to trace processes.');
  }
  return async () => {
    process.kill(Number(child.pid), 'SIGINT');
    const status = await child.exited;
    const content = await readFile(path, 'utf8').catch(() => {
      throw createError(`py-spy ${status} without writing a profile.`);
    });
    const { shared, profiles }: SpeedscopeFile = JSON.parse(content);
    const frames = shared.frames.map(({ name, file }) => (file ? [toFrame(name, file)] : []));
    const sampleIntervalUs = 1e6 / SAMPLES_PER_SECOND;
    const stacks = profiles
      .flatMap(({ samples }) => samples)
      .map((indexes) => ({
        frames: indexes.flatMap((index) => frames[index] ?? []),
        timeUs: sampleIntervalUs,
      }))
      .filter((stack) => stack.frames.length > 0);
    return { runtime: 'python', sampleIntervalUs, stacks, files: [{ suffix: '.speedscope.json', content }] };
  };
}

function toFrame(name: string, path: string): Frame {
  const dependency = /.*[/\\](?:site|dist)-packages[/\\]([^/\\.]+)/.exec(path)?.[1];
  const isStandard = /^<|[/\\]lib[/\\]python[\d.]+t?[/\\]/.test(path);
  return {
    name,
    package: dependency ?? (isStandard ? RUNTIME_PACKAGES.python : APPLICATION_PACKAGE),
    file: basename(path),
  };
}
