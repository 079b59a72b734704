import { dirname, join, relative, resolve, sep } from "node:path";
import { readConfigFile } from "./config-file.ts";
import { projectError } from "./mistakes.ts";
import type { Config, FunctionEntry } from "./schema.ts";

export interface Pack {
  folder: string;
  /** By name, with absolute handler paths. */
  functions: Map<string, FunctionEntry>;
}

export async function readCatalogue(cataloguePath: string): Promise<Config> {
  const { config, mistakes } = await readConfigFile(cataloguePath);
  if (!config || mistakes.length > 0) throw projectError(mistakes);
  return config;
}

/** A handler belongs to the pack under whose `functions/<pack>/` it lies. */
export function packOf(root: string, handler: string): string | undefined {
  const [top, name] = relative(root, dirname(handler)).split(sep);
  return top === "functions" ? name : undefined;
}

/** Sorts the functions of the package's own serverless.yml into packs. */
export async function readPacks(cataloguePath: string): Promise<Map<string, Pack>> {
  const config = await readCatalogue(cataloguePath);
  const root = dirname(cataloguePath);
  const packs = new Map<string, Pack>();
  for (const [name, entry] of Object.entries(config.functions ?? {})) {
    if (entry.handler === undefined) continue;
    const handler = resolve(root, entry.handler);
    const packName = packOf(root, handler);
    if (packName === undefined) continue;
    const pack: Pack = packs.get(packName) ?? { folder: join(root, "functions", packName), functions: new Map() };
    pack.functions.set(name, { ...entry, handler });
    packs.set(packName, pack);
  }
  return packs;
}
