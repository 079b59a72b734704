import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { CrdSource } from "../../shared/index.ts";
import { declaredCrds } from "../crds/declared.ts";
import { manifestOf } from "../crds/manifest.ts";
import { findManifestFiles, type ManifestFile } from "./manifest-files.ts";
import { formatPlace, throwIfAny, type Mistake } from "./mistakes.ts";
import type { Project } from "./project.ts";
import type { Service } from "./service.ts";
import { readTextFile } from "./text-file.ts";
import { parseYamlDocuments, type YamlDocument } from "./yaml-documents.ts";

export interface Manifest {
  /** For a kind from `defineCrd`, the handler of a function that declares it. */
  file: string;
  /** The whole document. */
  object: { apiVersion: string; kind: string; metadata: { name: string } };
}

const KIND = "CustomResourceDefinition";
const API_VERSION = "apiextensions.k8s.io/v1";
const MAX_MIB = 16;

/** Enough to apply it by name, and to derive rights. The API server judges the rest. */
const crdSchema = z.looseObject({
  apiVersion: z.literal(API_VERSION, `expected ${API_VERSION}`),
  kind: z.literal(KIND),
  metadata: z.looseObject({ name: z.string("expected a name").min(1) }, "expected a mapping with a name"),
  spec: z.looseObject({ scope: z.enum(["Namespaced", "Cluster"], "expected Namespaced or Cluster") }).optional(),
});

/**
 * The CustomResourceDefinitions of a project and its packs, each once and in a stable order: those in files, and with
 * the loaded service also those that its code defines.
 */
export async function readManifests(project: Project, service?: Service): Promise<Manifest[]> {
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
  if (service) addDeclared(project, service, byName, mistakes);
  throwIfAny(mistakes);
  return [...byName.values()];
}

function addDeclared(project: Project, service: Service, byName: Map<string, Manifest>, mistakes: Mistake[]): void {
  const behaviours = new Map<string, string>();
  const reported = new Set<string>();
  for (const { source, fn } of declaredCrds(service)) {
    const file = project.functions.find(({ name }) => name === fn.entry)?.handler ?? project.configPath;
    const { object, problems } = manifestOf(source, service.name);
    const { name } = object.metadata;
    const [first, behaviour] = [byName.get(name), behaviourOf(source)];
    const isSame = isDeepStrictEqual(first?.object, object) && (behaviours.get(name) ?? behaviour) === behaviour;
    if (!first) byName.set(name, { file, object });
    else if (!isSame) problems.push(`${name} is defined differently in ${formatPlace(first)}; expected it once`);
    if (!behaviours.has(name)) behaviours.set(name, behaviour);
    for (const message of problems) if (!reported.has(message)) mistakes.push({ file, message });
    for (const message of problems) reported.add(message);
  }
}

/** What a definition says beyond its CRD. A bundler numbers the names that clash, differently in each bundle. */
function behaviourOf({ versions }: CrdSource): string {
  const codeOf = (converter: unknown): string =>
    String(converter)
      .replace(/(?<=[A-Za-z_$])\d+\b/g, "")
      .replace(/\b(\w+): \1\b/g, "$1")
      .replace(/\s+/g, "");
  return JSON.stringify(
    versions.map(({ secret, converters }) => [secret, codeOf(converters?.toStored), codeOf(converters?.fromStored)]),
  );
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
