import { NameTakenError } from "../errors.ts";
import type { Context } from "../functions/context.ts";
import type { Index } from "../functions/indexes.ts";
import { formatKey, type KubeObject } from "../kinds/object.ts";

/** Sorts the oldest first. Times have whole seconds, so ties go by namespace and name. */
export function byAge({ metadata: a }: KubeObject, { metadata: b }: KubeObject): number {
  const [first, second] = [`${a.creationTimestamp} ${formatKey(a)}`, `${b.creationTimestamp} ${formatKey(b)}`];
  return first < second ? -1 : first > second ? 1 : 0;
}

/**
 * For kinds whose children have fixed names: throws NameTakenError if the index files an older object with this one.
 * Objects of the same second pass, and the first child that they both apply decides between them.
 */
export async function requireOldest<T extends KubeObject>(ctx: Context, index: Index<T>, object: T): Promise<void> {
  const rivals = await Promise.all(index.values(object).map((value) => ctx.lookup(index, value)));
  const [oldest] = rivals.flat().sort(byAge);
  if (oldest && (oldest.metadata.creationTimestamp ?? "") < (object.metadata.creationTimestamp ?? "")) {
    throw new NameTakenError(`the older ${oldest.kind} ${formatKey(oldest.metadata)} has the same children`);
  }
}
