import { DeclarationError } from "../errors.ts";
import { isMapping } from "../json.ts";
import { keyOf } from "../kinds/object.ts";
import { isQualifiedName } from "../selectors/names.ts";
import { DEEPEST_NESTING, isNestedTooDeep } from "../untrusted.ts";
import { createStrategy } from "./create-strategy.ts";
import { MalformedOwnersError } from "./errors.ts";
import type { Dependent, OwnerEntry, OwnershipStrategy } from "./strategy.ts";

/**
 * Ownership in an annotation, which works between any namespaces and scopes. Kubernetes ignores it, so it deletes
 * nothing when an owner goes. The default key and the format are package-operator's.
 *
 * @example
 * owns: [{ kind: ConfigMap, by: annotationOwnership() }]
 */
export function annotationOwnership({ key = "package-operator.run/owners" }: { key?: string } = {}): OwnershipStrategy {
  if (!isQualifiedName(key)) {
    throw new DeclarationError(`${JSON.stringify(key)} is not an annotation key such as "example.com/owners"`);
  }
  return createStrategy({
    annotationKey: key,

    read: (dependent) => parseOwners(dependent, key),

    write({ metadata }, entries) {
      const annotations = { ...metadata.annotations, [key]: JSON.stringify(entries) };
      if (entries.length === 0) delete annotations[key];
      if (Object.keys(annotations).length > 0) metadata.annotations = annotations;
      else delete metadata.annotations;
    },

    patch: (entries) => ({ annotations: { [key]: entries.length > 0 ? JSON.stringify(entries) : null } }),

    entryFor: ({ apiVersion, kind, metadata: { name, namespace, uid } }, controller) => ({
      apiVersion,
      kind,
      name,
      namespace: namespace ?? "",
      uid,
      ...(controller && { controller }),
    }),

    withoutControl(entry) {
      const plain = { ...entry };
      delete plain.controller;
      return plain;
    },

    locate: (entry) => keyOf({ metadata: entry }),
  });
}

function parseOwners(dependent: Dependent, key: string): OwnerEntry[] {
  const { annotations } = dependent.metadata;
  const text = annotations && Object.hasOwn(annotations, key) ? annotations[key] : undefined;
  if (!text) return [];

  let entries: unknown;
  try {
    entries = JSON.parse(text) ?? [];
  } catch {
    // No cause: the parser's message quotes the text.
    throw new MalformedOwnersError(dependent, key, "is not JSON");
  }
  if (!Array.isArray(entries)) throw new MalformedOwnersError(dependent, key, "is not a list");
  if (isNestedTooDeep(entries)) {
    throw new MalformedOwnersError(dependent, key, `is nested more than ${DEEPEST_NESTING} levels deep`);
  }
  if (!entries.every(isOwnerEntry)) {
    throw new MalformedOwnersError(
      dependent,
      key,
      "has an entry that is not { apiVersion, kind, name, namespace, uid, controller? }",
    );
  }
  return entries;
}

function isOwnerEntry(value: unknown): value is OwnerEntry {
  if (!isMapping(value)) return false;
  const { apiVersion, kind, name, namespace = "", uid, controller = false } = value;
  return (
    [apiVersion, kind, name, namespace, uid].every((field) => typeof field === "string") &&
    name !== "" &&
    typeof controller === "boolean"
  );
}
