import { BYTES, COUNT, defineMedian, type MeasureDefinition, TIME } from '../definition.ts';

/** The encoding that token counts use: that of OpenAI's models since GPT-4o. */
export const TOKENIZER = 'o200k_base';

export const catalog = {
  title: 'Catalog',
  summary: 'The size of tools/list in tools, bytes and tokens, and what more tools cost a server.',
  runOrder: 55,
  isConcurrent: true,
  section: 'catalog',
  settings: {
    tools: {
      planKey: 'toolCounts',
      type: 'integer',
      min: 10,
      max: 5000,
      isList: true,
      default: [10, 100, 1000],
      flag: {
        name: 'catalogTools',
        placeholder: 'list',
        description: 'the tool counts of catalog on reference servers',
      },
    },
  },
  params: ['tools', 'name'],
  userServerDefault: 'always',
  obeysRateLimit: true,
  ignoresWorkload: true,
  metrics: {
    toolCount: {
      ...COUNT,
      label: 'Tools',
      isGated: true,
      isExact: true,
      description: 'The number of tools on all pages.',
    },
    bytes: {
      ...BYTES,
      label: 'Size',
      isGated: true,
      isExact: true,
      description: 'The size of all tools as one compact JSON array.',
    },
    tokens: {
      ...COUNT,
      label: 'Tokens',
      isGated: true,
      isExact: true,
      description:
        'The tokens in that text, in the `o200k_base` encoding. Other tokenizers and hosts give other counts.',
    },
    largestToolTokens: {
      ...COUNT,
      label: 'Tokens of the largest tool',
      isGated: true,
      isExact: true,
      description: 'The tokens of the largest tool.',
    },
    toolTokens: {
      ...COUNT,
      label: 'Tokens',
      isExact: true,
      isOptional: true,
      description: "The tokens of each of your server's five largest tools, by `name`.",
    },
    toolBytes: {
      ...BYTES,
      label: 'Size',
      isExact: true,
      isOptional: true,
      description: 'The size of each of those tools.',
    },
    listTime: {
      ...TIME,
      label: 'Time to list',
      description: 'The median time to request and parse all pages.',
    },
    p50: {
      ...defineMedian('Call'),
      description: 'On a reference server with that many `tools`, the median time of a call.',
    },
    connect: {
      ...TIME,
      label: 'To first answer',
      description: 'On that server, the time from no connection to the first result.',
    },
    memoryPerSession: {
      ...BYTES,
      label: 'Memory per session',
      isOptional: true,
      description: 'On that server, the memory that one more session adds.',
    },
  },
} as const satisfies MeasureDefinition;
