import type { RateRange } from '../load/schedule.ts';
import type { Workload } from '../load/workload/schema.ts';
import type { MeasureName, MeasureSettings } from '../measures/definitions.ts';
import type { Target } from '../targets/target.ts';

/** The resolved and validated settings of a run. It holds secrets, so only its description is ever stored. */
export interface Plan extends MeasureSettings {
  /** The built-in scenario's name, or the file's base name. */
  scenario: string;
  targets: Target[];
  measures: MeasureName[];
  /** Absent: `echo` on reference targets, and `tools/list` on a user's. */
  workload?: Workload;
  /** With `hasAutomaticRounds`, the maximum. A stored result has the number that ran. */
  rounds: number;
  hasAutomaticRounds: boolean;
  /** The budget for the evidence that thresholds and the gate need. */
  maxTimeMs: number;
  /** Whether the user set `maxTimeMs`, all of which may then be spent on narrower intervals. */
  hasRequestedMaxTime: boolean;
  /** The name of the target that the others are compared with. */
  baseline?: string;
  seed: number;
  workers: number;
  /** Absent: `defaultClients`, or else each transport's default sweep. */
  clients?: number[];
  /** The sweep of a built-in scenario. Unlike `clients`, it shrinks to the limits of a server. */
  defaultClients?: number[];
  /** Total calls per second, which makes `latency` open-loop. With `rates` or `ramp`, the lowest. */
  rate?: number;
  /** Ascending. `latency` runs a step at each. */
  rates?: number[];
  /** `latency` runs one step, whose rate rises linearly. */
  ramp?: RateRange & { durationMs: number };
  /** Ends `rates` or `ramp` where the objective first fails. */
  stopOnFailure?: boolean;
  callLogPath?: string;
  /** Per measured step. With `hasAutomaticDuration`, the minimum. */
  durationMs: number;
  hasAutomaticDuration: boolean;
  warmupMs: number | 'auto';
  /** The maximum duration of an automatic warm-up. */
  warmupCapMs: number;
  timeoutMs: number;
  startTimeoutMs: number;
  /** The source text, with validated syntax and metric names. */
  thresholds: string[];
  /** autocannon replays the throughput workload to cross-check the driver's rate. */
  witness: boolean;
  broker?: string;
  /** The value of `--python`, for `requirePython`. */
  python?: string;
  /** One message, with the command that installs it, for each component that `all` left out. */
  notInstalled?: string[];
  /** The command line that repeats this run, without secrets. */
  command: string;
  /** Values that must appear in no output. */
  secrets: string[];
}
