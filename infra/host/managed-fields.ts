import type { KubeObject, ManagedFieldsEntry } from "../../shared/index.ts";
import { canonical, isObject, type JsonObject } from "./json.ts";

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
  return verb === "patch" && isObject(body) && isObject(body.metadata) && "managedFields" in body.metadata;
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
  if (isObject(desired) && isObject(current) && (ours || granular)) {
    return Object.entries(desired).every(([name, value]) =>
      holds(value, current[name], within(`f:${name}`), granular && GRANULAR.has(name)),
    );
  }
  const members = [ours, ...theirs].flatMap((set) => Object.keys(set ?? {})).filter((member) => member !== ".");
  if (Array.isArray(desired) && Array.isArray(current) && members.length > 0) {
    const unmatched = new Set(members);
    return desired.every((item) => {
      const member = [...unmatched].find((candidate) => identifies(candidate, item));
      if (!member) return false;
      unmatched.delete(member);
      return holds(
        item,
        current.find((other) => identifies(member, other)),
        within(member),
      );
    });
  }
  return canonical(desired) === canonical(current);
}

function hasLostMembers(desired: unknown, current: unknown): boolean {
  if (Array.isArray(desired) && Array.isArray(current)) return current.length < desired.length;
  if (!isObject(desired) || !isObject(current)) return false;
  return Object.keys(desired).some((name) => !(name in current) && !isEmpty(desired[name]));
}

/** A key that the item leaves out, such as a port's protocol, was defaulted. */
export function identifies(member: string, item: unknown): boolean {
  const identity: unknown = JSON.parse(member.slice(2));
  if (member.startsWith("v:")) return canonical(identity) === canonical(item);
  return (
    isObject(item) && Object.entries(identity as JsonObject).every(([name, value]) => (item[name] ?? value) === value)
  );
}

function isEmpty(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.keys(value).length === 0 : !value;
}
