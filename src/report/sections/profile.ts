import { formatQuantity } from '../../common/units.ts';
import type { Profile } from '../../results/profile-schema.ts';
import type { Result } from '../../results/schema.ts';
import { buildFlameSpec, formatCallTime, formatFrame } from '../charts/flame.ts';
import { type Block, createCollapsedSection, createParagraph, type Table } from '../document/model.ts';
import { formatCount } from '../format.ts';
import { sortByTarget } from '../select.ts';
import type { SectionContent } from './generic.ts';

const PACKAGE_COLOURS = ['#8ec6ea', '#f5c66b', '#7fd3b8', '#e5b3cf', '#c3b1e1', '#d6d37e'];
const OTHER_PACKAGES = { label: 'other', colour: '#ccc' };
const MAX_ROW_COUNT = 8;

function buildTimeTable(profile: Profile, heading: string, rows: { name: string; timeUs: number }[]): Table {
  return {
    kind: 'table',
    columns: [heading, 'Time per call', 'Part'],
    rows: rows
      .slice(0, MAX_ROW_COUNT)
      .map(({ name, timeUs }) => [
        name,
        formatCallTime(timeUs / profile.callCount),
        formatQuantity(timeUs / profile.timeUs, 'ratio', 2),
      ]),
  };
}

function describeRecording({ target, timeUs, callCount, gc, maxEventLoopDelayUs, files }: Profile): string {
  return [
    `${target} was busy for ${formatCallTime(timeUs / callCount)} in each of ${formatCount(callCount, 'call')}, with the profiler running.`,
    gc?.pauseCount &&
      `Garbage collection paused it ${formatCount(gc.pauseCount, 'time')}, for up to ${formatCallTime(gc.maxPauseUs)}, and explains the slowest call in ${gc.explainedIntervalCount} of ${formatCount(gc.intervalCount, 'interval')}.`,
    maxEventLoopDelayUs && `Its event loop was delayed by up to ${formatCallTime(maxEventLoopDelayUs)}.`,
    `Recording: ${files.join(', ')}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

function buildProfileBlocks(profile: Profile, index: number): Block[] {
  const named = profile.packages.slice(0, PACKAGE_COLOURS.length);
  const colours = Object.fromEntries(named.map(({ name }, rank) => [name, String(PACKAGE_COLOURS[rank])]));
  const spec = buildFlameSpec(profile, {
    colours: { ...colours, [OTHER_PACKAGES.label]: OTHER_PACKAGES.colour },
    getGroup: (box) => (Object.hasOwn(colours, box.package) ? box.package : OTHER_PACKAGES.label),
    describeTime: ({ timeUs }) => `${formatCallTime(timeUs / profile.callCount)} a call`,
  });
  const functions = profile.functions.map((each) => ({ ...each, name: formatFrame(each) }));
  const caption = 'Width is time, and each function is below its caller.';
  return [
    createParagraph(describeRecording(profile)),
    { kind: 'chart', id: `profile-${index + 1}`, title: `Flame graph of ${profile.target}`, caption, spec },
    buildTimeTable(profile, 'Package', profile.packages),
    buildTimeTable(profile, 'Function', functions),
  ];
}

/** The first target is shown, and the others are collapsed. */
export function buildProfileContent(result: Result): SectionContent {
  const profiles = sortByTarget(result, result.profiles ?? []).filter(({ timeUs }) => timeUs > 0);
  return {
    sentences: profiles.flatMap(({ target, timeUs, packages: [largest] }) =>
      largest
        ? `${target} spends the most time in ${largest.name}: ${formatQuantity(largest.timeUs / timeUs, 'ratio', 2)}`
        : [],
    ),
    blocks: profiles.flatMap((profile, index) => {
      const blocks = buildProfileBlocks(profile, index);
      return index === 0
        ? blocks
        : createCollapsedSection(`profile-target-${index + 1}`, profile.target, blocks);
    }),
  };
}
