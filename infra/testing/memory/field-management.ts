import { isMapping, type KubeObject, type ManagedFieldsEntry } from "../../../shared/index.ts";
import { canonical } from "../../../shared/json.ts";
import type { JsonObject } from "../../host/json.ts";
import type { ServedKind } from "./kinds.ts";
import { BUILT_IN_LISTS, METADATA, schemaOfField, type Schema } from "./schema.ts";

/** The members of `fieldsV1` that lead to a value, each followed by a line break. So a prefix is an ancestor. */
type Path = string;
type Member = [name: string, value: unknown, schema: Schema | undefined];

/** What a map or list counts as, so that a change within it is not a change to it. */
const BRANCH = "branch";

export type Manager = Pick<ManagedFieldsEntry, "manager" | "operation" | "subresource">;

/** Server-side apply with force: merges `body` in, and removes what only its manager had set and no longer sends. */
export function applied(kind: ServedKind, current: KubeObject, body: KubeObject, by: Manager): KubeObject {
  const schema = schemaOf(kind);
  const entries = current.metadata.managedFields ?? [];
  const sent = fieldsOf(body, schema);
  const pathsOfEntries = (own: boolean): Set<Path> =>
    withAncestors(entries.filter((entry) => isEntryOf(entry, by) === own).flatMap(({ fieldsV1 }) => pathsOf(fieldsV1)));
  const [ours, theirs] = [pathsOfEntries(true), pathsOfEntries(false)];
  const isDropped = (path: Path): boolean => ours.has(path) && !sent.has(path) && !theirs.has(path);

  function merge(before: unknown, wanted: unknown, at: Schema | undefined, path: Path): unknown {
    const [old, added] = [membersOf(before, at), wanted === undefined ? [] : membersOf(wanted, at)];
    if (!old || !added) return wanted === undefined ? before : wanted;
    const identity = Array.isArray(before) ? (at?.["x-kubernetes-list-map-keys"] ?? []) : [];
    const wantedMembers = new Map(added.map(([name, value]) => [name, value]));
    const members = new Map<string, unknown>();
    for (const [name, value, within] of old) {
      const inner = `${path}${name}\n`;
      if (isDropped(inner)) continue;
      const kept = merge(value, wantedMembers.get(name), within, inner);
      // An item that stays for someone else's sake keeps what names it.
      for (const key of identity) if (isMapping(kept) && isMapping(value) && key in value) kept[key] = value[key];
      members.set(name, kept);
    }
    for (const [name, value] of added) if (!members.has(name)) members.set(name, value);
    if (!Array.isArray(before)) return Object.fromEntries([...members].map(([name, value]) => [name.slice(2), value]));
    // The items that were sent take the order that they were sent in.
    const order = [...wantedMembers.keys()];
    return [...members.keys()].map((name) => members.get(wantedMembers.has(name) ? (order.shift() ?? name) : name));
  }
  return merge(current, body, schema, "") as KubeObject;
}

/** Who manages what after a write. Whoever changes a field takes it; an apply manages just what it has `sent`. */
export function managersAfter(
  kind: ServedKind,
  { before, after, sent }: { before: KubeObject | undefined; after: KubeObject; sent?: KubeObject },
  by: Manager,
): ManagedFieldsEntry[] {
  const schema = schemaOf(kind);
  const [old, now] = [before ? fieldsOf(before, schema) : new Map<Path, string>(), fieldsOf(after, schema)];
  const isUntouched = (path: Path): boolean => now.has(path) && now.get(path) === old.get(path);
  const entries = [...(after.metadata.managedFields ?? [])];
  if (!entries.some((entry) => isEntryOf(entry, by)))
    entries.push({ ...by, apiVersion: kind.apiVersion, fieldsType: "FieldsV1" });
  return entries.flatMap((entry) => {
    let paths = pathsOf(entry.fieldsV1).filter(isUntouched);
    if (isEntryOf(entry, by)) {
      paths = sent ? [...fieldsOf(sent, schema).keys()] : [...paths, ...[...now.keys()].filter((p) => !isUntouched(p))];
    }
    paths = paths.filter((path) => path !== "f:metadata\n");
    return paths.length > 0 ? { ...entry, fieldsV1: treeOf(paths) } : [];
  });
}

function isEntryOf(entry: ManagedFieldsEntry, { manager, operation, subresource }: Manager): boolean {
  return entry.manager === manager && entry.operation === operation && entry.subresource === subresource;
}

function schemaOf({ builtIn, schema }: ServedKind): Schema {
  const root = builtIn ? BUILT_IN_LISTS : schema;
  return { ...root, properties: { ...root?.properties, metadata: METADATA } };
}

/** Undefined for a value that is managed whole. */
function membersOf(value: unknown, schema: Schema | undefined): Member[] | undefined {
  if (isMapping(value) && schema?.["x-kubernetes-map-type"] !== "atomic") {
    const present = Object.entries(value).filter(([, field]) => field !== undefined);
    return present.map(([name, field]) => [`f:${name}`, field, schemaOfField(schema, name)]);
  }
  if (!Array.isArray(value)) return undefined;
  if (schema?.["x-kubernetes-list-type"] === "set") return value.map((item) => [`v:${canonical(item)}`, item, {}]);
  const keys = schema?.["x-kubernetes-list-map-keys"];
  if (!keys || !value.every(isMapping)) return undefined;
  return value.map((item) => {
    const identity = keys.flatMap((key) => (item[key] === undefined ? [] : [[key, item[key]]]));
    return [`k:${canonical(Object.fromEntries(identity))}`, item, schema.items];
  });
}

/** Every value that can have a manager. */
function fieldsOf({ apiVersion, kind, metadata, ...content }: KubeObject, schema: Schema): Map<Path, string> {
  const { labels, annotations, finalizers, ownerReferences } = metadata;
  const fields = new Map<Path, string>();
  function walk(value: unknown, at: Schema | undefined, path: Path): void {
    const members = membersOf(value, at);
    if (path) fields.set(path, members ? BRANCH : canonical(value));
    for (const [name, member, within] of members ?? []) walk(member, within, `${path}${name}\n`);
  }
  walk({ ...content, metadata: { labels, annotations, finalizers, ownerReferences } }, schema, "");
  return fields;
}

function withAncestors(paths: Path[]): Set<Path> {
  const all = new Set<Path>();
  for (const path of paths)
    for (let end = path.indexOf("\n"); end >= 0; end = path.indexOf("\n", end + 1)) all.add(path.slice(0, end + 1));
  return all;
}

function pathsOf(tree: object = {}, path: Path = ""): Path[] {
  const members = Object.entries(tree as Record<string, object>);
  if (members.length === 0) return path ? [path] : [];
  return members.flatMap(([name, inner]) => (name === "." ? path : pathsOf(inner, `${path}${name}\n`)));
}

/** A value that is managed and also has managed members is marked with ".". */
function treeOf(paths: Path[]): object {
  const tree: JsonObject = {};
  const nodes = paths.map((path) =>
    path
      .split("\n")
      .slice(0, -1)
      .reduce((node, name) => (node[name] ??= {}) as JsonObject, tree),
  );
  for (const node of nodes) if (Object.keys(node).length > 0) node["."] = {};
  return tree;
}
