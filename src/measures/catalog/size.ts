import type { JsonObject } from '../../common/json.ts';
import { createRedactor } from '../../common/secrets/redact.ts';
import type { Params } from '../../results/schema.ts';
import type { MeasureContext } from '../measure.ts';
import { TOKENIZER } from './definition.ts';

const LARGEST_TOOL_COUNT = 5;
/** The limit that the specification recommends. */
const MAX_NAME_LENGTH = 128;
/** A special token such as `<|endoftext|>` in a description is ordinary text. */
const ENCODE_OPTIONS = { disallowedSpecial: new Set<string>() };

/** Of the tools as one compact JSON array, which no transport, revision or page size changes. */
async function computeSizes(tools: JsonObject[]) {
  // Loaded on demand, since its vocabulary takes hundreds of milliseconds to parse.
  const { countTokens }: typeof import('gpt-tokenizer') = await import(`gpt-tokenizer/encoding/${TOKENIZER}`);
  const computeSize = (value: unknown) => {
    const json = JSON.stringify(value);
    return { bytes: Buffer.byteLength(json), tokens: countTokens(json, ENCODE_OPTIONS) };
  };
  const toolSizes = tools.map((tool) => ({ name: String(tool.name), ...computeSize(tool) }));
  toolSizes.sort((a, b) => b.tokens - a.tokens);
  return { ...computeSize(tools), largestTools: toolSizes.slice(0, LARGEST_TOOL_COUNT) };
}

export async function recordCatalogSize(
  { plan, recorder, getSharedResource }: MeasureContext<'catalog'>,
  tools: JsonObject[],
  params: Params,
): Promise<void> {
  const { bytes, tokens, largestTools } = await getSharedResource(`catalog ${JSON.stringify(tools)}`, () =>
    computeSizes(tools),
  );
  recorder.recordMetric('toolCount', tools.length, { params });
  recorder.recordMetric('bytes', bytes, { params });
  recorder.recordMetric('tokens', tokens, { params });
  recorder.recordMetric('largestToolTokens', largestTools[0]?.tokens ?? 0, { params });
  // The names of generated tools say nothing about a server.
  if ('tools' in params) return;
  const redact = createRedactor(plan.secrets);
  // Smallest first, so that the larger of two tools with one name is kept.
  for (const tool of largestTools.toReversed()) {
    const details = { params: { name: redact(tool.name).slice(0, MAX_NAME_LENGTH) } };
    recorder.recordMetric('toolTokens', tool.tokens, details);
    recorder.recordMetric('toolBytes', tool.bytes, details);
  }
}
