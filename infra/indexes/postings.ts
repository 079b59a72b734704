import { formatKey, formatKind, type Index, type Key, type KubeObject } from "../../shared/index.ts";
import type { Stream } from "../nats/stream.ts";
import { digest, token } from "../nats/subjects.ts";

const LARGEST_LEAF = 128;
const BRANCHES = [..."0123456789abcdef"];

/**
 * The objects under one index value form a tree in KV: a node is a list of keys until it grows too long, and then
 * splits by the next digit of each key's hash. So a change costs the same however many objects share the value.
 */
type Node = Key[] | "split";

/** For each object, by `formatKey`: its key, and whether it now belongs under the value. */
export type Edits = Map<string, { key: Key; present: boolean }>;

export function indexesOfFunction(functionName: string): string {
  return `index.${functionName}.>`;
}

/** The KV key of a tree's root. `build` changes whenever the function's indexes are made anew. */
export function rootOf(functionName: string, build: string, { kind, name }: Index, value: string): string {
  return `index.${functionName}.${build}.${token(`${formatKind(kind)}/${name}`)}.${token(value)}.r`;
}

/** An object that the index function cannot read is filed under nothing. */
export function valuesOf(index: Index, object: KubeObject, onError?: (error: unknown) => void): readonly string[] {
  try {
    const values: unknown = index.values(object);
    if (Array.isArray(values) && values.every((value) => typeof value === "string")) return values;
    throw new TypeError(`the index "${index.name}" must give a list of strings`);
  } catch (error) {
    onError?.(error);
    return [];
  }
}

export async function readTree(records: Stream, root: string): Promise<Key[]> {
  const node = (await records.get<Node>(root))?.value ?? [];
  return node === "split" ? (await Promise.all(BRANCHES.map((digit) => readTree(records, root + digit)))).flat() : node;
}

export async function treeHas(records: Stream, root: string, key: Key, depth = 0): Promise<boolean> {
  const node = (await records.get<Node>(root))?.value ?? [];
  const name = formatKey(key);
  if (node === "split") return treeHas(records, root + digest(name).charAt(depth), key, depth + 1);
  return node.some((member) => formatKey(member) === name);
}

/** Only one edit of a tree may be under way. Readers are safe, since a node splits only once its branches exist. */
export async function editTree(
  records: Stream,
  root: string,
  edits: Edits,
  confirmLease: () => Promise<void>,
  depth = 0,
): Promise<void> {
  const stored = await records.get<Node>(root);
  const write = async (node: Node): Promise<void> => {
    await confirmLease();
    if (stored && node.length === 0) await records.remove(stored.sequence);
    else if (!(await records.swap(root, stored?.sequence ?? 0, node))) throw new Error("an index has another writer");
  };
  const passDown = async (all: Edits): Promise<void> => {
    const branches = new Map<string, Edits>();
    for (const [name, edit] of all) {
      const digit = digest(name).charAt(depth);
      branches.set(digit, (branches.get(digit) ?? (new Map() as Edits)).set(name, edit));
    }
    await Promise.all(
      [...branches].map(([digit, some]) => editTree(records, root + digit, some, confirmLease, depth + 1)),
    );
  };
  if (stored?.value === "split") return passDown(edits);

  const members: Edits = new Map(stored?.value.map((key) => [formatKey(key), { key, present: true }]));
  if ([...edits].every(([name, { present }]) => members.has(name) === present)) return;
  for (const [name, edit] of edits) {
    if (edit.present) members.set(name, edit);
    else members.delete(name);
  }
  if (members.size <= LARGEST_LEAF) return write([...members.values()].map(({ key }) => key));
  await passDown(members);
  await write("split");
}
