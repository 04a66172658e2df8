// Compares the profiles of two builds, which were recorded one after the other.
import { median } from 'simple-statistics';
import { buildFrameKey, type Frame, type Profile } from '../results/profile-schema.ts';

export interface FunctionChange extends Frame {
  /** For each call. The candidate's is corrected for the speed of the machine. */
  baseUs: number;
  candidateUs: number;
}

/**
 * Of the candidate's time. Between two processes of one build, inlining moves up to 2% between functions, and one
 * function or the garbage collector can take half as long again. So a function must double, unless its growth is large.
 */
const MIN_GROWTH_RATIO = { doubled: 0.03, any: 0.1 };
/** In standard errors of the sample counts, which over 200 functions leaves no growth to chance. */
const MIN_Z_SCORE = 4;
/** With fewer samples, a function says nothing about the speed of the machine. */
const MIN_SAMPLE_COUNT = 10;
const MIN_SHARED_FUNCTION_COUNT = 5;

function pairFunctions(base: Profile, candidate: Profile) {
  const baseTimesUs = new Map(base.functions.map((each) => [buildFrameKey(each), each.timeUs]));
  return candidate.functions.map(({ timeUs, ...frame }) => ({
    frame,
    candidateUs: timeUs,
    baseUs: baseTimesUs.get(buildFrameKey(frame)) ?? 0,
  }));
}

/**
 * Multiplies the candidate's sampled time into time per call on the machine as the base had it. A change touches few
 * functions, so the median ratio over the functions is that of the machine's speed.
 */
export function getCandidateScale(base: Profile, candidate: Profile): number {
  const minUs = MIN_SAMPLE_COUNT * base.sampleIntervalUs;
  const ratios = pairFunctions(base, candidate)
    .filter(
      ({ baseUs, candidateUs }) =>
        baseUs + candidateUs * (base.callCount / candidate.callCount) >= 2 * minUs && baseUs > 0,
    )
    .map(({ baseUs, candidateUs }) => baseUs / base.callCount / candidateUs);
  return ratios.length >= MIN_SHARED_FUNCTION_COUNT ? median(ratios) : 1 / candidate.callCount;
}

/** The functions whose time per call grew by more than sampling and compilation explain, the largest growth first. */
export function listGrownFunctions(base: Profile, candidate: Profile): FunctionChange[] {
  const scale = getCandidateScale(base, candidate);
  const totalUs = candidate.timeUs * scale;
  return pairFunctions(base, candidate)
    .flatMap(({ frame, baseUs, candidateUs }) => {
      const change = { ...frame, baseUs: baseUs / base.callCount, candidateUs: candidateUs * scale };
      const variance =
        (baseUs * base.sampleIntervalUs) / base.callCount ** 2 +
        candidateUs * candidate.sampleIntervalUs * scale ** 2;
      const minGrowthUs = Math.max(
        MIN_Z_SCORE * Math.sqrt(variance),
        MIN_GROWTH_RATIO.doubled * totalUs,
        Math.min(change.baseUs, MIN_GROWTH_RATIO.any * totalUs),
      );
      return change.candidateUs - change.baseUs > minGrowthUs ? change : [];
    })
    .sort((a, b) => b.candidateUs - b.baseUs - (a.candidateUs - a.baseUs));
}
