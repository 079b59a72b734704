import { existsSync } from "node:fs";
import { join, sep } from "node:path";
import { bundleHandlers } from "./bundle.ts";
import { findManifestFiles } from "./manifest-files.ts";
import { readCandidates } from "./manifests.ts";
import type { Project } from "./project.ts";

/** The files whose change calls for a reload. Throws a ProjectError if the code does not compile, and runs none of it. */
export async function sourceFiles(project: Project): Promise<string[]> {
  const code = (await bundleHandlers(project)).flatMap(({ files }) => files);
  const manifests: string[] = [];
  for (const source of await findManifestFiles(project)) {
    if (source.onlyCrds || (await readCandidates(source)).length > 0) manifests.push(source.file);
  }
  const tsconfig = [join(project.directory, "tsconfig.json")].filter((file) => existsSync(file));
  const editable = [...code, ...manifests, ...tsconfig].filter((file) => !file.split(sep).includes("node_modules"));
  return [...new Set([project.configPath, ...editable])].sort();
}
