import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { readCrds, type Found } from "../types/crds.ts";
import { generateKinds, HEADER } from "../types/generate.ts";
import { findInCluster, findInFiles, findInProject } from "../types/sources.ts";
import { endWithOutput, print } from "./terminal.ts";

export interface TypesFlags {
  config: string;
  filename?: string[];
  recursive?: boolean;
  all?: boolean;
  kubeconfig?: string;
  out?: string;
}

export async function types(names: string[], flags: TypesFlags): Promise<void> {
  endWithOutput();
  const code = generateKinds(readCrds(await find(names, flags), names));
  await (flags.out === undefined ? print(code) : save(flags.out, code));
}

function find(names: string[], { config, filename, recursive, all, kubeconfig }: TypesFlags): Promise<Found[]> {
  const path = names.find((name) => /[/\\]|\.(ya?ml|json)$|^[-.]+$/i.test(name));
  if (path) throw new Error(`"${path}" is no CRD's name, kind or group; to read a file or folder, put -f before it`);
  if (all && names.length > 0) throw new Error("give either names or --all");
  if (filename) return findInFiles(filename, recursive);
  if (recursive) throw new Error("--recursive needs -f with a folder");
  if (all || names.length > 0) return findInCluster(kubeconfig ?? process.env.KUBECONFIG);
  if (kubeconfig) throw new Error("name the CRDs to take from the cluster, or give --all");
  return findInProject(config);
}

async function save(file: string, code: string): Promise<void> {
  const before = await readFile(file, "utf8").catch((error: NodeJS.ErrnoException) => {
    if (error.code === "ENOENT") return "";
    throw error.code === "EISDIR" ? new Error(`${file} is a folder; --out takes a file, such as kinds.ts`) : error;
  });
  if (before.trim() && !before.includes(HEADER)) {
    throw new Error(`${file} was not written by "watchbill types"; delete it, or choose another --out`);
  }
  // An untouched file reloads nothing under `dev`.
  if (before === code) return console.error(`${file} unchanged`);
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, code);
  console.error(`${file} written`);
}
