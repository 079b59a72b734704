import { formatKey, type Key, type KubeObject } from "watchbill";
import { familyOf, type KindName } from "../kinds.ts";
import { brief } from "../text.ts";
import type { Check, Entry } from "./check.ts";
import { select, valueAt, type Selected } from "./path.ts";
import type { Served } from "./survey.ts";

/** Stands for a value that is not text. No object can have this name. */
const NOT_TEXT = "<not text>/";

/** One object that an entry finds a referrer pointing at. */
export interface Reference {
  entry: Entry;
  /** Where the referrer first says so: `spec.volumes[2].secret`. */
  field: string;
  kind: KindName;
  /** Undefined if the referrer chose the kind freely, so that it has yet to be discovered. */
  served: Served | undefined;
  key: Key;
  /** The `targetId` of kind and key. */
  target: string;
  /** The referrer can do without it. */
  optional: boolean;
}

export function targetId(kind: KindName, key: Key): string {
  return `${familyOf(kind)} ${formatKey(key)}`;
}

/** What an object points at, other than itself: each target once for each entry. */
export function referencesOf(entries: readonly Entry[], object: KubeObject): Reference[] {
  const self = targetId(object, object.metadata);
  return entries.flatMap((entry) => {
    const found = new Map<string, Reference>();
    for (const node of select(object, entry.path)) {
      const reference = referenceAt(entry, node, object);
      if (!reference || reference.target === self) continue;
      const earlier = found.get(reference.target);
      if (!earlier || (earlier.optional && !reference.optional)) found.set(reference.target, reference);
    }
    return [...found.values()];
  });
}

/** Whether a rule leaves an object alone because a controller made it, from a template that was checked. */
export function isLeftToController({ skipControlled }: Check, { metadata }: KubeObject): boolean {
  return skipControlled && !!metadata.ownerReferences?.some(({ controller }) => controller);
}

export function isSelected({ objects }: Check, { metadata }: KubeObject): boolean {
  return objects?.matches(metadata.labels) ?? true;
}

/** The references of a stored object that still need their targets. */
export function standingReferences(check: Check, object: KubeObject): Reference[] {
  if (!isSelected(check, object) || isLeftToController(check, object)) return [];
  if (check.skipFinished && isFinished(object)) return [];
  const entries = check.entries.filter(
    ({ countTerminating }) => countTerminating || !object.metadata.deletionTimestamp,
  );
  return referencesOf(entries, object).filter(({ optional }) => !optional);
}

/** As Pods and Jobs say it. */
function isFinished(object: KubeObject): boolean {
  const phase = valueAt(object, ["status", "phase"]);
  if (phase === "Succeeded" || phase === "Failed") return true;
  return select(object, ["status", "conditions", "[]"]).some(({ value }) => {
    const type = valueAt(value, ["type"]);
    return (type === "Complete" || type === "Failed") && valueAt(value, ["status"]) === "True";
  });
}

function referenceAt(entry: Entry, { value, field }: Selected, referrer: KubeObject): Reference | undefined {
  const text = (path: Entry["kindField"]): string | undefined => {
    const found = valueAt(value, path);
    return found === undefined || typeof found === "string" ? found : NOT_TEXT;
  };
  const name = text(entry.nameField);
  if (!name) return undefined;
  const named = { apiVersion: text(entry.apiVersionField) ?? "", kind: text(entry.kindField) ?? "" };
  const served = entry.targets?.find(({ kind }) => !entry.kindField || isMeant(kind, named));
  if (entry.targets && !served) return undefined;

  const kind = served?.kind ?? named;
  const namespace = text(entry.namespaceField) || entry.namespace || referrer.metadata.namespace;
  const key = namespace && served?.namespaced !== false ? { namespace, name } : { name };
  const label = text(entry.labelField);
  return {
    entry,
    field: label ? `${field} (${brief(label)})` : field,
    kind,
    served,
    key,
    target: targetId(kind, key),
    optional: valueAt(value, entry.optionalField) === true || entry.ignoreNames.includes(name),
  };
}

function isMeant(kind: KindName, named: KindName): boolean {
  return named.apiVersion ? familyOf(named) === familyOf(kind) : named.kind === kind.kind;
}
