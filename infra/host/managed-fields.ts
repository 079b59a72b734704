import { isMapping, type KubeObject, type ManagedFieldsEntry } from "../../shared/index.ts";
import { isSame, type JsonObject } from "./json.ts";

/** A `fieldsV1` tree: `f:name` for a field, `k:{keys}` or `v:value` for a list item, and no children for a leaf. */
export interface FieldSet {
  [member: string]: FieldSet | undefined;
}

/** The field sets at one place in an object. */
interface Managed {
  ours: FieldSet | undefined;
  theirs: (FieldSet | undefined)[];
}

const GRANULAR = new Set(["metadata", "labels", "annotations"]);

function ownEntries({ metadata }: KubeObject, manager: string): ManagedFieldsEntry[] {
  return metadata.managedFields?.filter((entry) => entry.manager === manager && !entry.subresource) ?? [];
}

/**
 * Whether an object still has what this manager last sent, which was `desired`.
 *
 * Comparing values would mistake defaults and normalised quantities for drift. Instead: whoever changes or removes a
 * field takes it from its manager, so a field that we still manage is untouched. Only the others are compared.
 */
export function isIntact(desired: JsonObject, current: KubeObject, manager: string): boolean {
  const [own] = ownEntries(current, manager);
  const others = current.metadata.managedFields?.filter((entry) => entry !== own) ?? [];
  const fieldsOf = (entry: ManagedFieldsEntry | undefined): FieldSet | undefined => entry?.fieldsV1 as FieldSet;
  return holds(desired, current, { ours: fieldsOf(own), theirs: others.map(fieldsOf) }, true);
}

/**
 * A create records its manager as an `Update`, whose fields apply would never remove. Gives the managed fields with
 * that entry as an `Apply`, or undefined if there is none to change.
 */
export function asApplied(current: KubeObject, manager: string): ManagedFieldsEntry[] | undefined {
  const [created, ...others] = ownEntries(current, manager);
  if (created?.operation !== "Update" || others.length > 0) return undefined;
  return current.metadata.managedFields?.map((entry) => (entry === created ? { ...entry, operation: "Apply" } : entry));
}

/** Whether a write is only the one that stores the result of `asApplied`. */
export function isHandOver({ verb, body }: { verb: string; body?: unknown }): boolean {
  return verb === "patch" && isMapping(body) && isMapping(body.metadata) && "managedFields" in body.metadata;
}

/** `granular`: the value is known to be managed field by field, so others' additions to it are no drift. */
function holds(desired: unknown, current: unknown, managed: Managed, granular = false): boolean {
  const { ours, theirs } = managed;
  // Built-in kinds do not store every zero value. One that someone has removed is no longer ours.
  if (current === undefined || current === null)
    return isEmpty(desired) && (!!ours || desired === null || Array.isArray(desired) || granular);
  const within = (member: string): Managed => ({ ours: ours?.[member], theirs: theirs.map((set) => set?.[member]) });
  // A leaf is a value that is managed whole, unless it is a map or list whose members we have all lost.
  const isLeaf = ours && isEmpty(ours) && theirs.every(isEmpty) && !hasLostMembers(desired, current);
  if (isLeaf && !granular) return true;
  if (isMapping(desired) && isMapping(current) && (ours || granular)) {
    return Object.entries(desired).every(([name, value]) =>
      holds(value, current[name], within(`f:${name}`), granular && GRANULAR.has(name)),
    );
  }
  if (!Array.isArray(desired) || !Array.isArray(current)) return isSame(desired, current);
  const members = [ours, ...theirs].flatMap((set) => Object.keys(set ?? {})).filter(namesItem);
  if (members.length === 0) return isSame(desired, current);
  const unmatched = new Map(members.map((member) => [member, itemOf(member)]));
  return desired.every((item) => {
    for (const [member, isItem] of unmatched) {
      if (!isItem(item)) continue;
      unmatched.delete(member);
      return holds(item, current.find(isItem), within(member));
    }
    return false;
  });
}

function hasLostMembers(desired: unknown, current: unknown): boolean {
  if (Array.isArray(desired) && Array.isArray(current)) return current.length < desired.length;
  if (!isMapping(desired) || !isMapping(current)) return false;
  return Object.keys(desired).some((name) => !(name in current) && !isEmpty(desired[name]));
}

export function namesItem(member: string): boolean {
  return member.startsWith("k:") || member.startsWith("v:");
}

/** A test for the list item that a member names. A key that the item leaves out, such as a protocol, was defaulted. */
export function itemOf(member: string): (item: unknown) => boolean {
  const identity: unknown = JSON.parse(member.slice(2));
  if (member.startsWith("v:")) return (item) => isSame(identity, item);
  const keys = Object.entries(identity as JsonObject);
  return (item) => isMapping(item) && keys.every(([name, value]) => (item[name] ?? value) === value);
}

function isEmpty(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.keys(value).length === 0 : !value;
}
