import { setTimeout as sleep } from 'node:timers/promises';
import { CallFailure } from '../../client/failure.ts';
import { compileCaptures, redactCaptures } from './capture.ts';
import { type CompiledCall, compileCall, type ResultCheck } from './compile-call.ts';
import type { GeneratedCall } from './request-generator.ts';
import type { Flow, WorkloadCall } from './schema.ts';
import type { TemplateContext, Variables } from './template.ts';

export interface CompiledStep extends CompiledCall {
  /** See `GeneratedCall`. */
  index: number;
  call: WorkloadCall;
  captureValues: ReturnType<typeof compileCaptures> | undefined;
}

interface CompiledStage {
  steps: CompiledStep[];
  thinkTimeMs: number;
}

export function compileStages(stages: Flow['stages'], firstIndex: number): CompiledStage[] {
  let index = firstIndex;
  return stages.map(({ steps, thinkTimeMs = 0 }) => ({
    thinkTimeMs,
    steps: steps.map((call) => ({
      ...compileCall(call),
      index: index++,
      call,
      captureValues: call.capture && compileCaptures(call.capture),
    })),
  }));
}

/** One execution of a flow. Its steps share `{{unique}}`, `{{seq}}` and the index of their row of arguments. */
export class GeneratedFlow {
  /** In `workload.calls`. */
  readonly index: number;
  readonly stages: CompiledStage[];
  readonly unique: string;
  readonly variables: Variables = new Map();
  readonly #rowIndex: number;
  readonly #context: TemplateContext;

  constructor(
    index: number,
    stages: CompiledStage[],
    rowIndex: number,
    { unique, sequence, random }: TemplateContext,
  ) {
    this.index = index;
    this.stages = stages;
    this.unique = unique;
    this.#rowIndex = rowIndex;
    this.#context = { unique, sequence, random, variables: this.variables, sessionVariables: undefined };
  }

  /** The `check` of the call also stores the step's captures. */
  generateCall(step: CompiledStep, sessionVariables: Variables | undefined): GeneratedCall {
    const context = this.#context;
    context.sessionVariables = sessionVariables;
    const { index, captureValues } = step;
    const check: ResultCheck = captureValues
      ? (result, unique) => step.check(result, unique) ?? captureValues(result, this.variables)
      : step.check;
    return { index, request: step.renderRequest(this.#rowIndex, context), unique: context.unique, check };
  }

  redactMessage(message: string): string {
    return redactCaptures(message, this.variables, this.#context.sessionVariables);
  }

  redactFailure({ kind, message, detail }: CallFailure): CallFailure {
    return new CallFailure(kind, this.redactMessage(message), detail);
  }

  /** An execution of `stages` with the same `{{unique}}`, `{{seq}}` and row of arguments. */
  continueWith(stages: CompiledStage[]): GeneratedFlow {
    return new GeneratedFlow(this.index, stages, this.#rowIndex, this.#context);
  }

  /**
   * For callers that time nothing. Rejects with the first error of a stage, once all its steps have ended. `isSerial`
   * sends parallel steps in turn, and `signal` ends only the think times.
   */
  async runStages(
    runStep: (step: CompiledStep) => Promise<unknown>,
    { isSerial, signal }: { isSerial?: boolean; signal?: AbortSignal } = {},
  ): Promise<void> {
    for (const { steps, thinkTimeMs } of this.stages) {
      for (const batch of isSerial ? steps.map((step) => [step]) : [steps]) {
        const outcomes = await Promise.allSettled(batch.map(runStep));
        for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
      }
      if (thinkTimeMs > 0) await sleep(thinkTimeMs, undefined, { signal }).catch(() => {});
    }
  }
}

export function nameFailedStep(label: string, { kind, message, detail }: CallFailure): CallFailure {
  return new CallFailure(kind, `${label}: ${message}`, detail);
}
