import { getCandidateScale, listGrownFunctions } from '../../analysis/profile-change.ts';
import type { Profile } from '../../results/profile-schema.ts';
import type { Result } from '../../results/schema.ts';
import { buildFlameSpec, type FlameBox, formatCallTime, formatFrame, layOutFlame } from '../charts/flame.ts';
import { type Block, type Chart, createParagraph, createSection, type Section } from '../document/model.ts';

const MAX_ROW_COUNT = 8;
/** A stack is marked if its time changed by this part of the candidate's total, and by this factor. */
const MIN_CHANGE = { ratio: 0.02, factor: 1.25 };
const COLOURS = { 'more time': '#f4a582', 'about the same': '#ddd', 'less time': '#92c5de' };
const METHOD_NOTE =
  "From one profiled step of each build, which the gate does not use. The candidate's times are scaled so that the typical function is unchanged, which removes the drift of the machine.";

function buildDifferenceChart(base: Profile, candidate: Profile, id: string): Chart {
  const scale = getCandidateScale(base, candidate);
  const baseTimesUs = new Map(layOutFlame(base).map(({ path, timeUs }) => [path, timeUs / base.callCount]));
  const readTimesUs = ({ path, timeUs }: FlameBox) => [baseTimesUs.get(path) ?? 0, timeUs * scale] as const;
  const spec = buildFlameSpec(candidate, {
    colours: COLOURS,
    getGroup(box) {
      const [baseUs, candidateUs] = readTimesUs(box);
      const [lowerUs, higherUs] = [Math.min(baseUs, candidateUs), Math.max(baseUs, candidateUs)];
      const isChanged =
        higherUs >= MIN_CHANGE.factor * lowerUs &&
        higherUs - lowerUs >= MIN_CHANGE.ratio * candidate.timeUs * scale;
      if (!isChanged) return 'about the same';
      return candidateUs > baseUs ? 'more time' : 'less time';
    },
    describeTime: (box) => `${readTimesUs(box).map(formatCallTime).join(' to ')} a call`,
  });
  const caption = 'Width is time in the candidate, and colour is the change from the base.';
  return { kind: 'chart', id, title: 'Differential flame graph', caption, spec };
}

/** One section for each target that both results have profiled on the same runtime. */
export function buildProfileChangeSections(baseResult: Result, candidateResult: Result): Section[] {
  const candidates = candidateResult.profiles ?? [];
  return candidates.flatMap((candidate, index) => {
    const base = baseResult.profiles?.find(
      ({ target, runtime }) => target === candidate.target && runtime === candidate.runtime,
    );
    if (!base?.timeUs || !candidate.timeUs) return [];
    const changes = listGrownFunctions(base, candidate);
    const rows = changes
      .slice(0, MAX_ROW_COUNT)
      .map((change) => [formatFrame(change), ...[change.baseUs, change.candidateUs].map(formatCallTime)]);
    const table: Block = { kind: 'table', columns: ['Function', 'Base, per call', 'Candidate'], rows };
    const [largest] = changes;
    const headline = largest
      ? `${largest.name} grew the most, by ${formatCallTime(largest.candidateUs - largest.baseUs)} a call`
      : "No function's time per call grew by more than its noise";
    const id = `profile-change-${index + 1}`;
    return createSection(id, candidates.length > 1 ? `Profile of ${candidate.target}` : 'Profile', headline, [
      ...(largest ? [table] : []),
      createParagraph(METHOD_NOTE),
      buildDifferenceChart(base, candidate, `${id}-flame`),
    ]);
  });
}
