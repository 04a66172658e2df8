// Reduces a recording to what a result stores, at a bounded size.
import { max, sum } from 'simple-statistics';
import { MAX_PROFILE } from '../../common/limits.ts';
import { groupBy } from '../../common/lists.ts';
import type { StepTimeline } from '../../results/builder.ts';
import { buildFrameKey, type Frame, isRuntimeFrame, type Profile } from '../../results/profile-schema.ts';
import type { Recording } from './profiler.ts';

type Stacks = Recording['stacks'];

/** Of the flame graph. A frame with less than `minTimeRatio` of the time is part of its caller. */
const FLAME_LIMITS = { minTimeRatio: 0.005, maxDepth: 48 };
const MAX_NAME_LENGTH = 120;
/** A pause explains a slow call if it is at least this part of the call's time beyond the median. */
const MIN_EXPLAINED_RATIO = 0.5;

const sumTimeUs = (stacks: Stacks) => Math.round(sum(stacks.map(({ timeUs }) => timeUs)));
const truncateName = (frame: Frame) => ({ ...frame, name: frame.name.slice(0, MAX_NAME_LENGTH) });

/** Largest first. `selectFrame` picks the frame of a stack that its time is charged to. */
function sumByFrame(
  stacks: Stacks,
  selectFrame: (frames: Frame[]) => Frame | undefined,
  getKey = buildFrameKey,
) {
  const charged = stacks.flatMap((stack) => {
    const frame = selectFrame(stack.frames);
    return frame ? { ...stack, frame } : [];
  });
  return groupBy(charged, ({ frame }) => getKey(frame))
    .map((group) => ({ frame: truncateName(group[0].frame), timeUs: sumTimeUs(group), stacks: group }))
    .sort((a, b) => b.timeUs - a.timeUs);
}

/** Breadth first, so that the limit on nodes drops the deepest. */
function buildFlameNodes(stacks: Stacks): Profile['flame'] {
  const minTimeUs = FLAME_LIMITS.minTimeRatio * sumTimeUs(stacks);
  const nodes: Profile['flame'] = [];
  const queue = [{ parent: -1, depth: 0, stacks }];
  for (const { parent, depth, stacks: parentStacks } of queue) {
    for (const { frame, timeUs, stacks: childStacks } of sumByFrame(
      parentStacks,
      (frames) => frames[depth],
    )) {
      if (timeUs < minTimeUs || nodes.length === MAX_PROFILE.flameNodeCount) break;
      nodes.push({ ...frame, parent, timeUs });
      if (depth + 1 < FLAME_LIMITS.maxDepth)
        queue.push({ parent: nodes.length - 1, depth: depth + 1, stacks: childStacks });
    }
  }
  return nodes;
}

/** With one client the server is nearly always in a call, so a pause delays a call that ends in the same interval. */
function summarizeGc(
  pauses: NonNullable<Recording['gcPauses']>,
  { intervalUs, p50, max: slowestUs }: StepTimeline,
) {
  const intervals = slowestUs.flatMap((maxUs, index) => {
    const pausesUs = pauses
      .filter(({ endUs }) => Math.floor(endUs / intervalUs) === index)
      .map(({ durationUs }) => durationUs);
    return maxUs === null ? [] : { delayUs: maxUs - Number(p50[index]), pauseUs: max([0, ...pausesUs]) };
  });
  return {
    pauseCount: pauses.length,
    maxPauseUs: Math.round(max([0, ...pauses.map(({ durationUs }) => durationUs)])),
    intervalCount: intervals.length,
    explainedIntervalCount: intervals.filter(
      ({ delayUs, pauseUs }) => pauseUs > 0 && pauseUs >= MIN_EXPLAINED_RATIO * delayUs,
    ).length,
  };
}

export function summarizeRecording(
  recording: Recording,
  timeline: StepTimeline,
): Omit<Profile, 'target' | 'files' | 'callCount'> {
  const { runtime, sampleIntervalUs, stacks, gcPauses, maxEventLoopDelayUs } = recording;
  // The time in a built-in function says little until it is charged to the code that called it.
  const selectOwner = (frames: Frame[]) =>
    frames.findLast((frame) => !isRuntimeFrame(frame)) ?? frames.at(-1);
  return {
    runtime,
    sampleIntervalUs,
    timeUs: sumTimeUs(stacks),
    packages: sumByFrame(stacks, selectOwner, (frame) => frame.package).map(({ frame, timeUs }) => ({
      name: frame.package,
      timeUs,
    })),
    functions: sumByFrame(stacks, selectOwner)
      .slice(0, MAX_PROFILE.functionCount)
      .map(({ frame, timeUs }) => ({ ...frame, timeUs })),
    flame: buildFlameNodes(stacks),
    gc: gcPauses && summarizeGc(gcPauses, timeline),
    maxEventLoopDelayUs: maxEventLoopDelayUs && Math.round(maxEventLoopDelayUs),
  };
}
