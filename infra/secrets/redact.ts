import { LRUCache } from "lru-cache";
import type { Kind, KubeObject } from "../../shared/index.ts";
import { DEEPEST_NESTING } from "../../shared/untrusted.ts";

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

/** Paths are few, and are walked for every version of every object of their kind. */
const stepsOf = new LRUCache<string, string[]>({ max: 1000, memoMethod: (path) => path.split(".") });

/** Whether a name fits a step such as `*_token`. A regular expression would take minutes over a long name. */
export function fitsStep(name: string, step: string): boolean {
  const [first = "", ...parts] = step.split("*");
  const last = parts.pop();
  if (last === undefined) return name === step;
  if (!name.startsWith(first)) return false;
  let from = first.length;
  for (const part of parts) {
    const at = name.indexOf(part, from);
    if (at < 0) return false;
    from = at + part.length;
  }
  return from + last.length <= name.length && name.endsWith(last);
}

/** Replaces each value that one of the dotted paths reaches. */
export function mapSecrets(
  root: object,
  paths: readonly string[],
  replace: (value: unknown, place: readonly string[]) => unknown,
): void {
  const place: string[] = [];
  const walk = (node: unknown, steps: string[], at: number): void => {
    if (typeof node !== "object" || node === null) return;
    const fields = node as Record<string, unknown>;
    const step = steps[at] ?? "";
    // Forgetting the `*` for a list must not leak its items.
    if (step === "*" || Array.isArray(node)) {
      for (const name of Object.keys(fields)) enter(fields, name, steps, step === "*" ? at + 1 : at);
      // Nor must naming one item by its position.
      if (/^\d+$/.test(step) && Object.hasOwn(fields, step)) enter(fields, step, steps, at + 1);
    } else if (step.includes("*")) {
      for (const name of Object.keys(fields)) if (fitsStep(name, step)) enter(fields, name, steps, at + 1);
    } else if (Object.hasOwn(fields, step)) enter(fields, step, steps, at + 1);
  };
  const enter = (fields: Record<string, unknown>, name: string, steps: string[], next: number): void => {
    place.push(name);
    // What lies too deep to search may hold a secret.
    if (next < steps.length && place.length <= DEEPEST_NESTING) walk(fields[name], steps, next);
    else fields[name] = replace(fields[name], place);
    place.pop();
  };
  for (const path of paths) walk(root, stepsOf.memo(path), 0);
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
