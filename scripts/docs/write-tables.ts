// Regenerates the tables of the docs from the definitions in src/.
import { readFileSync, writeFileSync } from 'node:fs';
import { listPages } from './pages.ts';
import { replaceGeneratedTables } from './tables.ts';

for (const path of listPages()) writeFileSync(path, replaceGeneratedTables(readFileSync(path, 'utf8')));
