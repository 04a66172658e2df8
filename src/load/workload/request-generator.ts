import type { Request } from '../../client/request.ts';
import { MeasureError } from '../../common/errors.ts';
import { createRandom } from '../../stats/random.ts';
import { compileCall, type ResultCheck } from './compile-call.ts';
import { isFlow, listSteps } from './entries.ts';
import { compileStages, GeneratedFlow } from './flow.ts';
import type { Workload } from './schema.ts';
import { generateUniqueValue, listVariableNames, type TemplateContext } from './template.ts';

/** One call of a workload, with its placeholders filled. */
export interface GeneratedCall {
  /** Its row in `listRowParams`, which for a plain call is its index in `workload.calls`. */
  index: number;
  request: Request;
  unique: string;
  check: ResultCheck;
}

/** Samples calls and flows from a workload by weight. The same seed gives the same calls, apart from `{{unique}}`. */
export class RequestGenerator {
  readonly #entries;
  readonly #totalWeight: number;
  readonly #context: TemplateContext;
  #stride: number;

  /** Driver `index` of `count` takes every `count`th sequence number and argument set. */
  constructor({ calls }: Workload, seed: number, { index, count } = { index: 0, count: 1 }) {
    let stepRowIndex = calls.length;
    this.#entries = calls.map((entry, entryIndex) => {
      const common = {
        index: entryIndex,
        weight: entry.weight,
        rowIndex: index,
        call: undefined,
        stages: undefined,
      };
      if (isFlow(entry)) {
        const stages = compileStages(entry.stages, stepRowIndex);
        stepRowIndex += listSteps(entry).length;
        return { ...common, stages };
      }
      // A call that reads variables can be rendered only once its session is known, as the step of a flow is.
      return listVariableNames(entry.params).length > 0
        ? { ...common, stages: compileStages([{ steps: [entry] }], entryIndex) }
        : { ...common, call: compileCall(entry) };
    });
    this.#totalWeight = calls.reduce((sum, call) => sum + call.weight, 0);
    this.#context = { unique: '', sequence: index + 1 - count, random: createRandom(seed + index) };
    this.#stride = count;
  }

  /** Continues after `callOffsets[i]` calls of `workload.calls[i]`, as driver `index` of `count`. */
  seek(callOffsets: number[], { index, count } = { index: 0, count: 1 }): void {
    for (const entry of this.#entries) entry.rowIndex = (callOffsets[entry.index] ?? 0) + index;
    this.#context.sequence = callOffsets.reduce((total, offset) => total + offset, index + 1 - count);
    this.#stride = count;
  }

  nextEntry(): GeneratedCall | GeneratedFlow {
    const context = this.#context;
    let remaining = this.#entries.length > 1 ? context.random() * this.#totalWeight : 0;
    for (const entry of this.#entries) {
      remaining -= entry.weight;
      if (remaining >= 0) continue;
      const { index, rowIndex, call, stages } = entry;
      entry.rowIndex += this.#stride;
      context.sequence += this.#stride;
      context.unique = generateUniqueValue();
      if (!call) return new GeneratedFlow(index, stages, rowIndex, context);
      return {
        index,
        request: call.renderRequest(rowIndex, context),
        unique: context.unique,
        check: call.check,
      };
    }
    // Floating-point rounding can leave a remainder after the last weight.
    return this.nextEntry();
  }

  /** For a workload of which `isReplayable` is true. */
  next(): GeneratedCall {
    const entry = this.nextEntry();
    if (entry instanceof GeneratedFlow)
      throw new MeasureError('This check sends single requests, so it cannot run a flow or fill {{var:…}}.');
    return entry;
  }
}
