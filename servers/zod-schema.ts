import type * as Zod from 'zod';
import type { Tool, ToolParameter } from './tools.ts';

function toZod(z: typeof Zod.z, parameter: ToolParameter): Zod.ZodType {
  let schema: Zod.ZodType;
  if (parameter.type === 'integer') schema = z.int().min(parameter.minimum).max(parameter.maximum);
  else schema = parameter.enum ? z.enum(parameter.enum) : z.string();
  return parameter.description ? schema.describe(parameter.description) : schema;
}

/** `z` is passed in, since each implementation has its own copy of zod. */
export function buildZodSchema(z: typeof Zod.z, { inputSchema }: Tool): Zod.ZodObject {
  const fields = Object.entries(inputSchema.properties).map(([name, parameter]) => {
    const schema = toZod(z, parameter);
    return [name, inputSchema.required?.includes(name) ? schema : schema.optional()] as const;
  });
  return z.object(Object.fromEntries(fields));
}
