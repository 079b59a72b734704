import { existsSync } from "node:fs";
import { join, relative, sep } from "node:path";
import type { Pack } from "./packs.ts";

/** What a project takes of a pack. */
export interface ChosenPack extends Pack {
  name: string;
  /** The folders of the parts that are on. */
  parts: string[];
  /** Without the switches. */
  settings: Record<string, unknown>;
}

/** A part is a folder of a pack that has functions and a `crds/` folder of its own. */
export function partsOf({ folder, functions }: Pack): string[] {
  const folders = new Set([...functions.values()].map(({ handler }) => topFolder(folder, handler)));
  return [...folders].filter((name) => existsSync(join(folder, name, "crds")));
}

/** Every part is on unless the setting of its name is false. */
export function choosePack(name: string, pack: Pack, written: Record<string, unknown>): ChosenPack {
  const parts = partsOf(pack);
  const isOn = (part: string): boolean => !parts.includes(part) || written[part] !== false;
  return {
    name,
    folder: pack.folder,
    functions: new Map([...pack.functions].filter(([, { handler }]) => isOn(topFolder(pack.folder, handler)))),
    parts: parts.filter(isOn).map((part) => join(pack.folder, part)),
    settings: Object.fromEntries(Object.entries(written).filter(([key]) => !parts.includes(key))),
  };
}

function topFolder(folder: string, handler = ""): string {
  return relative(folder, handler).split(sep)[0] ?? "";
}
