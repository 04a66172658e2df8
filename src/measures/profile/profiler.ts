import type { Frame } from '../../results/profile-schema.ts';

/** Sampled call stacks of all processes of a server, without idle time. */
export interface Recording {
  runtime: 'node' | 'python';
  sampleIntervalUs: number;
  /** Each from the outermost frame to the innermost. */
  stacks: { frames: Frame[]; timeUs: number }[];
  /** In a standard format, one for each process on Node. */
  files: { suffix: string; content: string }[];
  /** Node only. `endUs` counts from the start of the recording. */
  gcPauses?: { endUs: number; durationUs: number }[];
  maxEventLoopDelayUs?: number;
}

/** Ends a recording. */
export type StopProfiler = () => Promise<Recording>;
