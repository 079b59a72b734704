import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { CustomResourceDefinition } from "../../shared/index.ts";
import { CRDS } from "../crds/resource.ts";
import { findManifestFiles, manifestsIn } from "../project/manifest-files.ts";
import { readCandidates } from "../project/manifests.ts";
import { throwIfAny } from "../project/mistakes.ts";
import { readTextFile, readTextStream } from "../project/text-file.ts";
import { parseYamlDocuments, type YamlDocument } from "../project/yaml-documents.ts";
import type { Found } from "./crds.ts";

const MAX_MIB = 16;
const STANDARD_INPUT = "standard input";

/** The CRDs in files, in folders and, for `-`, on standard input. Other objects are passed over. */
export async function findInFiles(paths: readonly string[], recursive = false): Promise<Found[]> {
  const found: Found[][] = [];
  for (const path of new Set(paths)) {
    const documents = await readDocuments(path, recursive);
    const crds = crdsAmong(documents);
    if (crds.length === 0) {
      const hint = !recursive && (await stat(path).catch(() => undefined))?.isDirectory() ? "; -R reads deeper" : "";
      throw new Error(`no CustomResourceDefinition in ${path === "-" ? STANDARD_INPUT : path}${hint}`);
    }
    found.push(crds);
  }
  return found.flat();
}

export async function findInProject(config: string): Promise<Found[]> {
  const { readProject } = await import("../project/project.ts");
  const files = await findManifestFiles(await readProject(config));
  const found = crdsAmong((await Promise.all(files.map(readCandidates))).flat());
  if (found.length > 0) return found;
  throw new Error('the project has no CRD files; put them in a "crds" folder, give -f, or name CRDs of the cluster');
}

export async function findInCluster(kubeconfig: string | undefined): Promise<Found[]> {
  const [{ openApi }, { listPages }] = await Promise.all([import("../kube/open.ts"), import("../kube/resources.ts")]);
  const api = await openApi(kubeconfig);
  try {
    const found: Found[] = [];
    for await (const { items } of listPages(api, CRDS, {})) {
      for (const value of items) {
        found.push({ value, mistakeAt: (path, message) => ({ file: value.metadata.name, path, message }) });
      }
    }
    return found;
  } finally {
    await api.close();
  }
}

async function readDocuments(path: string, recursive: boolean): Promise<YamlDocument[]> {
  if (path === "-") {
    return parseYamlDocuments(STANDARD_INPUT, await readTextStream(STANDARD_INPUT, process.stdin, MAX_MIB));
  }
  const stats = await stat(path).catch(() => undefined);
  // Such as the shell's <(command).
  if (stats?.isFIFO()) return parseYamlDocuments(path, await readTextStream(path, createReadStream(path), MAX_MIB));
  if (!stats?.isDirectory()) return parseYamlDocuments(path, await readTextFile(path, MAX_MIB));

  const documents: YamlDocument[][] = [];
  for (const file of await manifestsIn(path)) {
    const text = await readTextFile(file, MAX_MIB);
    // A chart's other templates need not be YAML at all.
    if (text.includes(CustomResourceDefinition.kind)) documents.push(parseYamlDocuments(file, text));
  }
  for (const entry of recursive ? await readdir(path, { withFileTypes: true }) : []) {
    if (!entry.isDirectory() || /^\.|^node_modules$/.test(entry.name)) continue;
    documents.push(await readDocuments(join(path, entry.name), true));
  }
  return documents.flat();
}

/** `kubectl get` wraps several objects in a List, and the API server's own list leaves out its items' type. */
function crdsAmong(documents: YamlDocument[]): Found[] {
  throwIfAny(documents.flatMap(({ mistakes }) => mistakes));
  const { kind: crdKind } = CustomResourceDefinition;
  return documents.flatMap((document): Found[] => {
    if (document.kind === crdKind) return [document];
    const { apiVersion, items } = document.value as { apiVersion?: unknown; items?: unknown };
    if (!Array.isArray(items)) return [];
    const type = document.kind === `${crdKind}List` ? { apiVersion, kind: crdKind } : {};
    return items.flatMap((item: object, position): Found[] => {
      const value = { ...type, ...item };
      if (value.kind !== crdKind) return [];
      return [{ value, mistakeAt: (path, message) => document.mistakeAt(["items", position, ...path], message) }];
    });
  });
}
