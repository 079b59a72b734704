import { dirname, join, relative, resolve, sep } from "node:path";
import { readConfigFile } from "./config-file.ts";
import { projectError } from "./mistakes.ts";
import type { FunctionEntry } from "./schema.ts";

export interface Pack {
  folder: string;
  /** By name, with absolute handler paths. */
  functions: Map<string, FunctionEntry>;
}

/** Reads the package's own serverless.yml. A pack is those of its functions that lie under `functions/<pack>/`. */
export async function readPacks(cataloguePath: string): Promise<Map<string, Pack>> {
  const { config, mistakes } = await readConfigFile(cataloguePath);
  if (!config || mistakes.length > 0) throw projectError(mistakes);

  const root = dirname(cataloguePath);
  const packs = new Map<string, Pack>();
  for (const [name, entry] of Object.entries(config.functions ?? {})) {
    if (entry.handler === undefined) continue;
    const handler = resolve(root, entry.handler);
    const [top, packName] = relative(root, dirname(handler)).split(sep);
    if (top !== "functions" || packName === undefined) continue;
    const pack: Pack = packs.get(packName) ?? { folder: join(root, top, packName), functions: new Map() };
    pack.functions.set(name, { ...entry, handler });
    packs.set(packName, pack);
  }
  return packs;
}
