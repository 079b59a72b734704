import type { Kind, KubeObject } from "../../shared/index.ts";

/** Stands where something was left out. A write that contains it is refused, however it got there. */
export const REDACTED = "<redacted by watchbill>";

/** Annotations in which tools keep a copy of the manifest, or of a token. */
const COPYING_ANNOTATIONS = [
  "kubectl.kubernetes.io/last-applied-configuration",
  "kapp.k14s.io/original",
  "kapp.k14s.io/original-diff",
  "objectset.rio.cattle.io/applied",
  "banzaicloud.com/last-applied",
  "openshift.io/token-secret.value",
];

/** Replaces each value that one of the dotted paths reaches. */
export function mapSecrets(
  root: object,
  paths: readonly string[],
  replace: (value: unknown, place: string[]) => unknown,
): void {
  const walk = (node: unknown, steps: string[], place: string[]): void => {
    if (typeof node !== "object" || node === null) return;
    // Forgetting the `*` for a list must not leak its items.
    const [step = "", ...rest] = Array.isArray(node) && steps[0] !== "*" ? ["*", ...steps] : steps;
    const fields = node as Record<string, unknown>;
    for (const name of step === "*" ? Object.keys(fields) : Object.hasOwn(fields, step) ? [step] : []) {
      if (rest.length > 0) walk(fields[name], rest, [...place, name]);
      else fields[name] = replace(fields[name], [...place, name]);
    }
  };
  for (const path of paths) walk(root, path.split("."), []);
}

export function secretValues(object: object, paths: readonly string[]): unknown[] {
  const values: unknown[] = [];
  mapSecrets(object, paths, (value) => (values.push(value), value));
  return values;
}

/** Cuts an object down, in place, to what may be stored of its kind. */
export function redact(object: KubeObject, { projection, secret }: Kind): KubeObject {
  const { apiVersion, kind, metadata } = object;
  const stored = projection === "metadata" ? { apiVersion, kind, metadata } : object;
  if (secret.length === 0) return stored;
  mapSecrets(stored, secret, () => REDACTED);
  for (const name of COPYING_ANNOTATIONS) delete metadata.annotations?.[name];
  // Field sets spell out the keys and values of list items.
  for (const entry of metadata.managedFields ?? []) delete entry.fieldsV1;
  if (projection === "metadata") metadata.annotations = { ...metadata.annotations, "watchbill.dev/data": REDACTED };
  return stored;
}
