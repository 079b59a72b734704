import { parseApiVersion } from "../kinds/kind.ts";
import { IncompleteOwnerError } from "./errors.ts";
import type { Owner, OwnerEntry } from "./strategy.ts";

const KNOWN_FIELDS = new Set(["apiVersion", "kind", "name", "namespace", "uid", "controller", "blockOwnerDeletion"]);

/** Throws IncompleteOwnerError unless an entry can be made for the owner. */
export function checkOwner(owner: Owner): void {
  if (typeof owner?.apiVersion !== "string" || !parseApiVersion(owner.apiVersion)) {
    throw new IncompleteOwnerError("apiVersion");
  }
  if (!owner.kind) throw new IncompleteOwnerError("kind");
  if (!owner.metadata?.name) throw new IncompleteOwnerError("metadata.name");
  if (!owner.metadata.uid) throw new IncompleteOwnerError("metadata.uid");
}

/** Compares group and kind. An entry whose apiVersion cannot be read is of no kind. */
export function isOfKind(entry: OwnerEntry, { apiVersion, kind }: { apiVersion: string; kind: string }): boolean {
  if (entry.kind !== kind) return false;
  const group = parseApiVersion(entry.apiVersion)?.group;
  return group !== undefined && group === parseApiVersion(apiVersion)?.group;
}

/** The same group, kind, namespace and name: the same owner, or its predecessor. */
export function isNamesake(a: OwnerEntry, b: OwnerEntry): boolean {
  return a.name === b.name && (a.namespace ?? "") === (b.namespace ?? "") && isOfKind(a, b);
}

/** Puts an entry in the place of its namesakes, keeping fields that other tools added, or else last. */
export function withEntry(entries: readonly OwnerEntry[], entry: OwnerEntry): OwnerEntry[] {
  const replaced = entries.find((other) => isNamesake(other, entry));
  if (!replaced) return [...entries, entry];
  const foreignFields = Object.fromEntries(Object.entries(replaced).filter(([field]) => !KNOWN_FIELDS.has(field)));
  return entries
    .filter((other) => !isNamesake(other, entry))
    .toSpliced(entries.indexOf(replaced), 0, { ...entry, ...foreignFields });
}
