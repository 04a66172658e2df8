// The one runner. `run` and `ab` differ only in the schedule that they give it.
import { availableParallelism } from 'node:os';
import pMap from 'p-map';
import { shuffle, sum } from 'simple-statistics';
import { InputError } from '../common/errors.ts';
import type { DriverPool } from '../harness/drivers.ts';
import { Scheduler } from '../harness/scheduler.ts';
import type { LiveStats } from '../harness/timeline.ts';
import { writeFiles } from '../report/files.ts';
import type { Result } from '../results/schema.ts';
import { createRandom } from '../stats/random.ts';
import { RunClock, type ScheduledRound } from './clock.ts';
import { decideInterleaving, splitIntoGroups } from './groups.ts';
import { runPreflight } from './preflight.ts';
import { ResourceCache } from './resource-cache.ts';
import { type LoadedMeasure, openTargetRound } from './round.ts';
import type { Budget, RoundPlan, Schedule } from './schedule.ts';
import type { ActiveSubject, Subject } from './subject.ts';

export interface Progress {
  label: string;
  /** 0 until the preflight is over and a call has been timed, when `remainingMs` is only the budget. */
  doneShare: number;
  remainingMs: number;
  /** Of the step that is running, if any. */
  live?: LiveStats;
}

export interface RunnerOptions {
  /** Ends the run early, with the status `interrupted`. */
  signal?: AbortSignal;
  onProgress?(progress: Progress): void;
  /** Fresh local drivers by default. */
  pool?: DriverPool;
  /** Ends the run at the first failed preflight or measure. */
  stopsOnFailure?: boolean;
}

/** A subject gets no more rounds after this many consecutive failed ones, since each can cost several timeouts. */
const MAX_FAILED_ROUNDS = 2;
/** Each update interrupts the driver briefly. */
const PROGRESS_INTERVAL_MS = 1000;

/**
 * Runs the preflight of each subject, then the rounds of `schedule`. Throws an `InputError`, before any load and any
 * save, if a server rejects the workload.
 */
export async function executeSchedule(schedule: Schedule, options: RunnerOptions): Promise<Result['status']> {
  const { signal = new AbortController().signal } = options;
  await using resources = new ResourceCache();
  try {
    await new Runner(schedule, { ...options, signal }, resources).run();
  } catch (error) {
    if (!signal.aborted) throw error;
  }
  return signal.aborted ? 'interrupted' : 'complete';
}

class Runner {
  readonly #schedule: Schedule;
  readonly #options: RunnerOptions & { signal: AbortSignal };
  readonly #resources: ResourceCache;
  readonly #clock = new RunClock();
  readonly #random: () => number;
  readonly #active = new Map<string, ActiveSubject>();
  readonly #failedRoundCounts = new Map<ActiveSubject, number>();
  #singleRounds: Schedule['singleRounds'];
  #plan: RoundPlan = { roundCount: 0, openThresholds: [] };
  #startedRoundCount = 0;
  #current: { scheduled: ScheduledRound; doneMeasures: Set<LoadedMeasure> } | undefined;
  #label = '';
  #doneShare = 0;
  #lastUpdateMs = 0;
  #readLiveStats: (() => Promise<LiveStats | undefined>) | undefined;

  constructor(
    schedule: Schedule,
    options: RunnerOptions & { signal: AbortSignal },
    resources: ResourceCache,
  ) {
    this.#schedule = schedule;
    this.#options = options;
    this.#resources = resources;
    this.#random = createRandom(schedule.seed);
    this.#singleRounds = [...schedule.singleRounds];
  }

  async run(): Promise<void> {
    await this.#runPreflights();
    // The progress of a measure's start reports an error of the callback.
    using _timer = setInterval(() => void this.#updateProgress().catch(() => {}), PROGRESS_INTERVAL_MS);
    for (let round = 0; ; round++) {
      if (this.#selectActive(this.#schedule.subjects).length === 0) break;
      this.#plan = this.#schedule.planRounds(round, this.#getBudget());
      const scheduled = this.#scheduleRound(round);
      if (round >= this.#plan.roundCount || scheduled.measures.length === 0) break;
      this.#startedRoundCount++;
      await this.#runRound(scheduled, this.#schedule.formatRound(round, this.#plan.roundCount));
    }
    this.#plan = { roundCount: 0, openThresholds: [] };
    for (const scheduled of this.#scheduleSingleRounds()) {
      this.#singleRounds.shift();
      await this.#runRound(scheduled, 'once');
    }
    this.#current = undefined;
  }

  async #runPreflights(): Promise<void> {
    const { signal, onProgress, stopsOnFailure, pool } = this.#options;
    const { subjects: repeated, singleRounds, maxTimeMs } = this.#schedule;
    const subjects = [...new Set([...repeated, ...singleRounds.flatMap((single) => single.subjects)])];
    const runOne = async (subject: Subject) => {
      const { label, plan, target, builder } = subject;
      onProgress?.({ label: `checking ${label}`, doneShare: 0, remainingMs: maxTimeMs });
      const resolved = await runPreflight(plan, target, builder, signal).catch((error) => {
        throw error instanceof InputError ? new InputError(`${label}: ${error.message}`) : error;
      });
      if (resolved) this.#active.set(label, { ...subject, resolved, runsAlone: false });
    };
    // A user's servers may share a port or a file, and their first contact is timed.
    if (subjects.every(({ target }) => target.kind === 'reference'))
      await pMap(subjects, runOne, { concurrency: availableParallelism(), stopOnError: false }).catch(
        ({ errors }) => Promise.reject(errors[0]),
      );
    else for (const subject of subjects) await runOne(subject);
    if (stopsOnFailure && this.#active.size < subjects.length) this.#active.clear();
    for (const save of new Set(subjects.map(({ save }) => save))) await save();
    await decideInterleaving([...this.#active.values()], { signal, openDrivers: pool?.openDrivers });
  }

  #selectActive(subjects: Subject[]): ActiveSubject[] {
    return subjects.flatMap(({ label }) => this.#active.get(label) ?? []);
  }

  #scheduleRound(round: number): ScheduledRound {
    const schedule = this.#schedule;
    return {
      round,
      measures: schedule.selectMeasures(round, this.#plan.openThresholds),
      openThresholds: this.#plan.openThresholds,
      subjects: this.#selectActive(schedule.subjects),
      omitsCostlySteps: schedule.omitsCostlySteps?.(round, this.#plan.openThresholds),
    };
  }

  *#scheduleSingleRounds(): Generator<ScheduledRound> {
    for (const { measure, subjects } of [...this.#singleRounds])
      yield { round: 0, measures: [measure], openThresholds: [], subjects: this.#selectActive(subjects) };
  }

  /** For the rest of the current round and the single rounds, which every plan includes. */
  #estimateCommittedMs(): number {
    const clock = this.#clock;
    const currentMs = this.#current
      ? clock.estimateRemainingMs(this.#current.scheduled, this.#current.doneMeasures)
      : 0;
    return currentMs + sum([...this.#scheduleSingleRounds()].map((single) => clock.estimateRoundMs(single)));
  }

  #getBudget(): Budget {
    const { elapsedMs } = this.#clock;
    return {
      elapsedMs,
      countAffordableRounds: (budgetMs, maxCount) => {
        let endMs = elapsedMs + this.#estimateCommittedMs();
        let count = this.#startedRoundCount;
        for (; count < maxCount; count++) {
          endMs += this.#clock.estimateRoundMs(this.#scheduleRound(count));
          if (endMs > budgetMs) break;
        }
        return count;
      },
    };
  }

  #buildProgress(): Progress {
    const { roundCount } = this.#plan;
    const started = this.#startedRoundCount;
    const expectedCount =
      roundCount && (this.#schedule.estimateRoundCount?.(roundCount, this.#getBudget()) ?? roundCount);
    let remainingMs = this.#estimateCommittedMs();
    for (let round = started; round < expectedCount; round++)
      remainingMs += this.#clock.estimateRoundMs(this.#scheduleRound(round));
    return { label: this.#label, doneShare: this.#doneShare, remainingMs };
  }

  async #updateProgress(): Promise<void> {
    const { onProgress } = this.#options;
    if (!onProgress) return;
    const live = await this.#readLiveStats?.();
    if (!this.#current) return;
    const progress = this.#buildProgress();
    const { elapsedMs } = this.#clock;
    // The rest of the bar is spread over the time left, so it keeps moving when an estimate grows.
    const stepMs = elapsedMs - this.#lastUpdateMs;
    this.#lastUpdateMs = elapsedMs;
    this.#doneShare +=
      ((1 - this.#doneShare) * stepMs) / (stepMs + Math.max(PROGRESS_INTERVAL_MS, progress.remainingMs));
    onProgress({ ...progress, doneShare: this.#doneShare, live });
  }

  async #runRound(scheduled: ScheduledRound, roundLabel: string): Promise<void> {
    this.#current = { scheduled, doneMeasures: new Set() };
    const groups = splitIntoGroups(shuffle(scheduled.subjects, this.#random));
    for (const group of groups) {
      const active = group.filter(({ label }) => this.#active.has(label));
      if (active.length > 0) await this.#runGroup(scheduled, active, roundLabel, group === groups.at(-1));
      await this.#options.pool?.endRound?.();
    }
  }

  async #runGroup(scheduled: ScheduledRound, group: ActiveSubject[], roundLabel: string, isLast: boolean) {
    const { round, measures } = scheduled;
    const { signal, pool, onProgress, stopsOnFailure } = this.#options;
    const scheduler = new Scheduler(this.#random);
    const targetRounds = group.map((subject) =>
      openTargetRound(subject.resolved, {
        ...subject,
        round,
        signal,
        scheduler,
        openDrivers: pool?.openDrivers,
        openThresholds: this.#plan.openThresholds,
        availableMs: (this.#schedule.maxTimeMs - this.#clock.elapsedMs) / scheduled.subjects.length,
        omitsCostlySteps: scheduled.omitsCostlySteps ?? false,
        onLoadStart: (readLiveStats) => {
          this.#readLiveStats = readLiveStats;
        },
        writeFiles: async (files) => subject.directory && writeFiles(subject.directory, files),
        getSharedResource: (key, create) => this.#resources.getResource(key, create),
        getTargetState: (key, create) => this.#resources.getResource(`${subject.label}\n${key}`, create),
      }),
    );
    const closeServers = () => Promise.all(targetRounds.map((each) => each.closeSharedEnvironment()));
    await using _servers = { [Symbol.asyncDispose]: async () => void (await closeServers()) };

    for (const measure of measures) {
      const runOn = (indexes: number[]) => {
        const subjectLabel =
          indexes.length > 2
            ? `${indexes.length} targets`
            : indexes
                .map((index) => group[index]?.label)
                .sort()
                .join(' and ');
        this.#label = `${subjectLabel}: ${measure.name}, ${roundLabel}`;
        this.#readLiveStats = undefined;
        onProgress?.(this.#buildProgress());
        return scheduler.runTasks(
          indexes.map((index) => async () => targetRounds[index]?.runMeasure(measure)),
        );
      };
      await this.#clock.timeMeasure(measure, async () => {
        if (!measure.sharesServer) await closeServers();
        const indexes = [...group.keys()];
        for (const batch of measure.isConcurrent ? [indexes] : indexes.map((index) => [index]))
          await runOn(batch);
      });
      this.#readLiveStats = undefined;
      if (!isLast) continue;
      this.#clock.finishMeasure(scheduled, measure);
      this.#current?.doneMeasures.add(measure);
    }

    for (const [index, subject] of group.entries()) {
      const { failureCount = 0, isTargetLost } = targetRounds[index]?.outcome ?? {};
      const failedRoundCount =
        failureCount === measures.length ? (this.#failedRoundCounts.get(subject) ?? 0) + 1 : 0;
      this.#failedRoundCounts.set(subject, failedRoundCount);
      if (stopsOnFailure && failureCount > 0) this.#active.clear();
      if (isTargetLost || failedRoundCount === MAX_FAILED_ROUNDS) this.#active.delete(subject.label);
    }
  }
}
