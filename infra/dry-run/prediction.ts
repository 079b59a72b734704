import { isMapping, type KubeObject, type ManagedFieldsEntry } from "../../shared/index.ts";
import { asJson, isSame, type JsonObject } from "../host/json.ts";
import { itemOf, namesItem, type FieldSet } from "../host/managed-fields.ts";

/** Who manages one place in an object. */
interface Managed {
  ours: FieldSet | undefined;
  theirs: FieldSet[];
}

/** What a forced server-side apply would make of an object, but for defaults. Its managed fields stand in for the schema. */
export function applied(current: KubeObject, desired: JsonObject, manager: string): KubeObject {
  const entries = current.metadata.managedFields ?? [];
  const own = entries.find((entry) => entry.manager === manager && entry.operation === "Apply" && !entry.subresource);
  const fieldsOf = (entry: ManagedFieldsEntry): FieldSet => (entry.fieldsV1 ?? {}) as FieldSet;
  const managed = { ours: own && fieldsOf(own), theirs: entries.filter((entry) => entry !== own).map(fieldsOf) };
  return managedBy(manager, desired, applyAt(current, desired, managed, true) as KubeObject);
}

/** Records that the manager has applied `sent`, so that its next apply can drop fields. Lists are managed whole. */
export function managedBy(manager: string, sent: JsonObject, object: KubeObject): KubeObject {
  const fieldsIn = (value: unknown): FieldSet =>
    Object.fromEntries(
      Object.entries(isMapping(value) ? value : {}).map(([name, item]) => [`f:${name}`, fieldsIn(item)]),
    );
  const { labels, annotations, finalizers, ownerReferences } = (sent.metadata ?? {}) as JsonObject;
  const metadata = { labels, annotations, finalizers, ownerReferences };
  const fieldsV1 = fieldsIn(asJson({ ...sent, metadata }));
  const others = object.metadata.managedFields?.filter((entry) => entry.manager !== manager) ?? [];
  const managedFields = [...others, { manager, operation: "Apply", fieldsV1 }];
  return { ...object, metadata: { ...object.metadata, managedFields } };
}

/** `desired` is undefined where nothing was sent, and so is the result where nothing is left. */
function applyAt(current: unknown, desired: unknown, { ours, theirs }: Managed, isRoot = false): unknown {
  const sets = ours ? [ours, ...theirs] : theirs;
  if (desired === undefined && !ours) return current;
  if (desired === undefined && theirs.length === 0 && !isRoot && (!isMapping(current) || !hasMembers(ours)))
    return undefined;
  const within = (member: string): Managed => ({
    ours: ours?.[member],
    theirs: theirs.map((set) => set[member]).filter((set) => !!set),
  });
  const isWhole = !isRoot && sets.length > 0 && !sets.some(hasMembers);

  if (isMapping(current) && (desired === undefined || isMapping(desired)) && !isWhole) {
    const [stored, sent] = [new Map(Object.entries(current)), new Map(Object.entries(desired ?? {}))];
    const fields = [...new Set([...stored.keys(), ...sent.keys()])]
      .map((name) => [name, applyAt(stored.get(name), sent.get(name), within(`f:${name}`))] as const)
      .filter(([, value]) => value !== undefined && value !== null);
    return fields.length > 0 || desired ? Object.fromEntries(fields) : undefined;
  }
  if (Array.isArray(current) && (desired === undefined || Array.isArray(desired)) && sets.some(hasMembers)) {
    const members = sets
      .flatMap((set) => Object.keys(set))
      .filter(namesItem)
      .map((member) => ({ member, isItem: itemOf(member) }));
    const unmatched = [...((desired ?? []) as unknown[])];
    const items = current.flatMap((item: unknown) => {
      const found = members.find(({ isItem }) => isItem(item));
      if (!found) return [item];
      const at = unmatched.findIndex(found.isItem);
      const place = within(found.member);
      if (at >= 0) return [applyAt(item, unmatched.splice(at, 1)[0], place)];
      return place.ours && place.theirs.length === 0 ? [] : [item];
    });
    return [...items, ...unmatched];
  }
  return desired === undefined ? current : desired;
}

function hasMembers(set: FieldSet | undefined): boolean {
  return Object.keys(set ?? {}).length > 0;
}

/** The JSON merge patch (RFC 7386) that turns one object into the other. */
export function patchBetween(from: JsonObject, to: JsonObject): JsonObject {
  const before = new Map(Object.entries(from));
  const removed = [...before.keys()].filter((name) => !Object.hasOwn(to, name)).map((name) => [name, null]);
  const changed = Object.entries(to).flatMap(([name, value]) => {
    const old = before.get(name);
    if (isSame(old, value)) return [];
    return [[name, isMapping(old) && isMapping(value) ? patchBetween(old, value) : value]];
  });
  return Object.fromEntries([...removed, ...changed]) as JsonObject;
}
