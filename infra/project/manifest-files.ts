import { readdir, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { messageOf } from "../../shared/index.ts";
import { projectError } from "./mistakes.ts";
import type { Project } from "./project.ts";

export interface ManifestFile {
  file: string;
  /** It was named under `crds` or lies in a `crds/` folder. Any other file is only a neighbour that may hold a CRD. */
  onlyCrds: boolean;
}

/** Where a project's CRDs may be, each file once and in a stable order. */
export async function findManifestFiles(project: Project): Promise<ManifestFile[]> {
  const homes = new Set([
    project.directory,
    ...project.packs.flatMap(({ folder, parts }) => [folder, ...parts]),
    ...project.functions.flatMap(({ handler }) => (handler ? dirname(handler) : [])),
  ]);
  const dedicated = await Promise.all([
    ...project.crds.map(manifestsAt),
    ...[...homes].map((home) => manifestsIn(join(home, "crds"))),
  ]);
  // JSON beside code is package.json and the like.
  const neighbours = (await Promise.all([...homes].map(manifestsIn))).flat().filter((file) => !/\.json$/i.test(file));
  const onlyCrds = new Set(dedicated.flat());
  return [...new Set([...onlyCrds, ...neighbours])].map((file) => ({ file, onlyCrds: onlyCrds.has(file) }));
}

/** The files that kubectl would read in a folder. */
export async function manifestsIn(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch((error: NodeJS.ErrnoException) => {
    if (error.code === "ENOENT" || error.code === "ENOTDIR") return [];
    throw projectError([{ file: folder, message: messageOf(error) }]);
  });
  // Hidden files are editors' locks and the like.
  return names
    .filter((name) => /^[^.].*\.(ya?ml|json)$/i.test(name))
    .sort()
    .map((name) => join(folder, name));
}

/** A file, or those of a folder. */
export async function manifestsAt(path: string): Promise<string[]> {
  return (await stat(path).catch(() => undefined))?.isFile() ? [path] : manifestsIn(path);
}
