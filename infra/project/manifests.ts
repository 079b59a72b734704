import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { findManifestFiles, type ManifestFile } from "./manifest-files.ts";
import { formatPlace, throwIfAny, type Mistake } from "./mistakes.ts";
import type { Project } from "./project.ts";
import { readTextFile } from "./text-file.ts";
import { parseYamlDocuments, type YamlDocument } from "./yaml-documents.ts";

export interface Manifest {
  file: string;
  /** The whole document. */
  object: { apiVersion: string; kind: string; metadata: { name: string } };
}

const KIND = "CustomResourceDefinition";
const API_VERSION = "apiextensions.k8s.io/v1";
const MAX_MIB = 16;

/** Enough to apply it by name. The API server judges the rest. */
const crdSchema = z.looseObject({
  apiVersion: z.literal(API_VERSION, `expected ${API_VERSION}`),
  kind: z.literal(KIND),
  metadata: z.looseObject({ name: z.string("expected a name").min(1) }, "expected a mapping with a name"),
});

/** The CustomResourceDefinitions of a project and its packs, each once and in a stable order. */
export async function readManifests(project: Project): Promise<Manifest[]> {
  const byName = new Map<string, Manifest>();
  const mistakes: Mistake[] = [];
  for (const source of await findManifestFiles(project)) {
    for (const document of await readCandidates(source)) {
      const flaws = document.mistakes.length > 0 ? document.mistakes : checkCrd(document);
      for (const flaw of flaws) mistakes.push(flaw);
      if (flaws.length > 0) continue;

      const object = document.value as Manifest["object"];
      const first = byName.get(object.metadata.name);
      if (!first) byName.set(object.metadata.name, { file: source.file, object });
      else if (!isDeepStrictEqual(first.object, object)) {
        const message = `${object.metadata.name} is defined differently in ${formatPlace(first)}; expected it once`;
        mistakes.push(document.mistakeAt(["metadata", "name"], message));
      }
    }
  }
  throwIfAny(mistakes);
  return [...byName.values()];
}

/** The documents of a file that ought to be CRDs. A neighbour's document counts only if it says that it is one. */
export async function readCandidates({ file, onlyCrds }: ManifestFile): Promise<YamlDocument[]> {
  if (onlyCrds) return parseYamlDocuments(file, await readTextFile(file, MAX_MIB));
  const text = await readTextFile(file, MAX_MIB).catch(() => "");
  // The search spares parsing a large lock file.
  return text.includes(KIND) ? parseYamlDocuments(file, text).filter(({ kind }) => kind === KIND) : [];
}

function checkCrd(document: YamlDocument): Mistake[] {
  if (document.kind !== KIND) {
    const found = typeof document.kind === "string" ? document.kind : "no kind";
    return [document.mistakeAt(["kind"], `expected ${KIND}, found ${found}`)];
  }
  const issues = crdSchema.safeParse(document.value).error?.issues ?? [];
  return issues.map(({ path, message }) => document.mistakeAt(path, message));
}
