import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

/** Uniform in [0, 1). The same seed gives the same sequence. */
export function createRandom(seed: number): () => number {
  const generator = xoroshiro128plus(seed);
  // Neighbouring seeds would otherwise begin with nearly the same numbers.
  generator.jump();
  return () => uniformFloat64(generator);
}
