import { readFile } from "node:fs/promises";
import { z } from "zod";
import { messageOf } from "../../shared/index.ts";
import type { Endpoints } from "./remotes.ts";

const schema = z.record(
  z.string(),
  z.strictObject({ url: z.url({ protocol: /^https?$/ }).optional(), keyFile: z.string().optional() }),
);

/** Reads the file of `--endpoints`. Names that the service does not have are left, since an upgrade changes both. */
export async function readEndpoints(file: string): Promise<Endpoints> {
  try {
    return schema.parse(JSON.parse(new TextDecoder().decode(await readFile(file))));
  } catch (cause) {
    const reason = cause instanceof z.ZodError ? z.prettifyError(cause) : messageOf(cause);
    throw new Error(`cannot read the endpoints in ${file}: ${reason}`, { cause });
  }
}
