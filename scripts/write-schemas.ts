// Generates schemas/ from the program's zod schemas. With a directory as its argument, writes them there instead.
import { z } from 'zod';
import { resolvePackagePath } from '../src/common/package.ts';
import { scenarioSchema } from '../src/config/schema.ts';
import { createJsonFile, writeFiles } from '../src/report/files.ts';
import { resultSchema } from '../src/results/schema.ts';

const [outputDirectory] = process.argv.slice(2);
// As input, a result may have keys that this release does not know, so version 1 can gain keys.
await writeFiles(outputDirectory ?? resolvePackagePath('schemas'), [
  createJsonFile('result.schema.json', z.toJSONSchema(resultSchema, { io: 'input' })),
  createJsonFile('scenario.schema.json', z.toJSONSchema(scenarioSchema, { io: 'input' })),
]);
