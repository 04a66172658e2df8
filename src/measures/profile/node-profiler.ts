import type { Profiler } from 'node:inspector';
import { basename } from 'node:path';
import { sum } from 'simple-statistics';
import { MeasureError } from '../../common/errors.ts';
import {
  APPLICATION_PACKAGE,
  type Frame,
  GC_PACKAGE,
  RUNTIME_PACKAGES,
} from '../../results/profile-schema.ts';
import { installNodeHook, type NodeHook } from '../../targets/node-hook.ts';
import type { Recording, StopProfiler } from './profiler.ts';

interface ProcessProfile extends Required<Pick<Recording, 'gcPauses' | 'maxEventLoopDelayUs'>> {
  profile: Profiler.Profile;
}

const SAMPLE_INTERVAL_US = 500;
const DELAY_RESOLUTION_MS = 10;
/** A launcher such as `npx` is hooked too, and has less than this part of the time. */
const MIN_PROCESS_TIME_RATIO = 0.02;

const HANDLER_SOURCE = `
  if (process.versions.bun || process.versions.deno) throw new Error('Not Node');
  const { PerformanceObserver, monitorEventLoopDelay, performance } = await import('node:perf_hooks');
  const pauses = [];
  const observer = new PerformanceObserver((list) => pauses.push(...list.getEntries()));
  const delay = monitorEventLoopDelay({ resolution: ${DELAY_RESOLUTION_MS} });
  let startMs;
  async function handleRequest(name) {
    if (name === 'start') {
      await post('Profiler.enable');
      await post('Profiler.setSamplingInterval', { interval: ${SAMPLE_INTERVAL_US} });
      await post('Profiler.start');
      observer.observe({ entryTypes: ['gc'] });
      delay.enable();
      startMs = performance.now();
      return true;
    }
    if (startMs === undefined) return;
    const maxEventLoopDelayUs = Math.max(0, delay.max / 1000 - ${1000 * DELAY_RESOLUTION_MS});
    const gcPauses = [...pauses, ...observer.takeRecords()].map(({ startTime, duration }) => ({
      endUs: 1000 * (startTime + duration - startMs),
      durationUs: 1000 * duration,
    }));
    return { ...(await post('Profiler.stop')), gcPauses, maxEventLoopDelayUs };
  }`;

export const installProfilerHook = (): Promise<NodeHook> => installNodeHook(HANDLER_SOURCE);

/** Undefined if no process of the server runs on Node. */
export async function startNodeProfiler(
  hook: NodeHook,
  timeoutMs: number,
): Promise<StopProfiler | undefined> {
  if ((await hook.sendRequest('start', timeoutMs)).length === 0) return undefined;
  return async () => {
    const responses = await hook.sendRequest<ProcessProfile | null>('stop', timeoutMs);
    const processes = responses
      .filter((response) => response !== null)
      .map((response) => ({ ...response, stacks: listStacks(response.profile) }))
      .map((each) => ({ ...each, timeUs: sum(each.stacks.map(({ timeUs }) => timeUs)) }))
      .sort((a, b) => b.timeUs - a.timeUs);
    const [busiest] = processes;
    if (!busiest) throw new MeasureError('The server returned no profile within --timeout.');
    const kept = processes.filter(({ timeUs }) => timeUs >= MIN_PROCESS_TIME_RATIO * busiest.timeUs);
    return {
      runtime: 'node',
      sampleIntervalUs: SAMPLE_INTERVAL_US,
      stacks: kept.flatMap(({ stacks }) => stacks),
      files: kept.map(({ profile }, index) => ({
        suffix: `${index > 0 ? `.${index + 1}` : ''}.cpuprofile`,
        content: JSON.stringify(profile),
      })),
      gcPauses: kept.flatMap(({ gcPauses }) => gcPauses),
      maxEventLoopDelayUs: Math.max(...kept.map((each) => each.maxEventLoopDelayUs)),
    };
  };
}

function toFrame({ functionName, url }: Profiler.ProfileNode['callFrame']): Frame {
  const name = functionName || '(anonymous)';
  if (name === '(garbage collector)') return { name, package: GC_PACKAGE, file: '' };
  if (!url || url.startsWith('node:')) return { name, package: RUNTIME_PACKAGES.node, file: url };
  const dependency = /.*[/\\]node_modules[/\\]((?:@[^/\\]+[/\\])?[^/\\]+)/.exec(url)?.[1];
  return { name, package: dependency ?? APPLICATION_PACKAGE, file: basename(url) };
}

/** One stack for each node that was sampled. The hook's own work, which starts and ends a recording, is left out. */
export function listStacks({ nodes, samples = [], timeDeltas = [] }: Profiler.Profile): Recording['stacks'] {
  const parents = new Map(nodes.flatMap((node) => (node.children ?? []).map((id) => [id, node] as const)));
  const timesUs = new Map<number, number>();
  // A delta is the time since the sample before.
  for (const [index, id] of samples.entries())
    timesUs.set(id, (timesUs.get(id) ?? 0) + Math.max(0, timeDeltas[index + 1] ?? 0));
  return nodes.flatMap((node) => {
    const timeUs = timesUs.get(node.id);
    const callFrames = [];
    for (let current = node, parent = parents.get(node.id); parent; parent = parents.get(current.id)) {
      callFrames.unshift(current.callFrame);
      current = parent;
    }
    const isOmitted = callFrames.some(
      ({ functionName, url }) => functionName === '(idle)' || url.startsWith('data:'),
    );
    return timeUs && !isOmitted && callFrames.length > 0 ? { frames: callFrames.map(toFrame), timeUs } : [];
  });
}
