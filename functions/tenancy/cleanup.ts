import { nativeOwnership, type Context, type Key, type Kind, type KubeObject } from "watchbill";

export const FINALIZER = "edge-net.io/cleanup";

/** Whether the object was deleted with `--cascade=orphan`, which asks for its dependents to stay. */
export function isOrphaning({ metadata }: KubeObject): boolean {
  return metadata.finalizers?.includes("orphan") ?? false;
}

/** Deletes an object only if this very owner controls it, so that a namesake is never touched. */
export async function deleteDependent(ctx: Context, owner: KubeObject, kind: Kind, key: Key | string): Promise<void> {
  // What the cache has yet to show will wake a living owner later. One that is being deleted has no later.
  const dependent = await ctx.get(kind, key, { live: !!owner.metadata.deletionTimestamp });
  if (dependent && nativeOwnership.isController(owner, dependent)) await ctx.delete(kind, dependent);
}
