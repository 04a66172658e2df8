/** Whether a sample lies beyond a tail percentile, which takes 100 samples for p99. Always true of the maximum. */
export function supportsPercentile(sampleCount: number, percent = 100): boolean {
  return percent === 100 || sampleCount >= Math.round(100 / (100 - percent));
}
