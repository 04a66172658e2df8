import { type JsonObject, parseJson, toObject } from '../common/json.ts';
import type { WorkloadCall } from './workload/schema.ts';

/** Above this, building the expected text costs as much as parsing the real one. */
const MAX_LENGTH = 64 * 1024;

/**
 * A response that passed every check. One that differs only in its id and unique value passes them too, and a
 * string comparison costs a fraction of parsing. Any other response is parsed and checked.
 */
export interface ResponseTemplate {
  result: JsonObject;
  renderText(id: number, unique: string): string;
}

export function createResponseTemplate(
  { expect, echoes, capture }: WorkloadCall,
  { text, id, unique, result }: { text: string; id: number; unique: string; result: JsonObject },
): ResponseTemplate | undefined {
  // An expectation might hold for one unique value and not the next; and a value written in escapes cannot be replaced.
  if (text.length > MAX_LENGTH || expect || capture || (echoes && !text.includes(unique))) return undefined;
  const [before = '', after, ...others] = text.split(new RegExp(`(?<="id": ?)${id}(?!\\d)`));
  if (after === undefined || others.length > 0) return undefined;
  const [head, tail] = [before.split(unique), after.split(unique)];
  const renderText = (otherId: number, otherUnique: string) =>
    joinPieces(head, otherUnique) + otherId + joinPieces(tail, otherUnique);
  // The number that was found might have been some other field named id.
  return toObject(parseJson(renderText(id + 1, unique))).id === id + 1 ? { result, renderText } : undefined;
}

/** Unlike `Array.prototype.join`, it copies nothing, which leaves one copy for the comparison to make. */
function joinPieces(pieces: string[], separator: string): string {
  let text = pieces[0] ?? '';
  for (let i = 1; i < pieces.length; i++) text += separator + pieces[i];
  return text;
}
