import { nativeOwnership, type Context, type Key, type Kind, type KubeObject } from "watchbill";
import { forAll } from "./batches.ts";
import { SliceClaim, SubNamespace } from "./kinds.ts";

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

/** Whether its deletion has begun and the pack has done its part. Only others' finalizers can still hold it. */
export function isCleanedUp({ metadata }: KubeObject): boolean {
  return !!metadata.deletionTimestamp && !metadata.finalizers?.includes(FINALIZER);
}

/** Protection guards against slips. It must not let a tenant outlast its expiry, its parent or its being disabled. */
export async function deleteSubNamespace(ctx: Context, sub: SubNamespace): Promise<void> {
  if (sub.spec.preventdeletion) await ctx.patch(SubNamespace, sub, { spec: { preventdeletion: false } });
  await ctx.delete(SubNamespace, sub);
}

/** Deletes the SubNamespaces and SliceClaims in a namespace. True if none of the former has clean-up left to do. */
export async function deleteSubtree(ctx: Context, namespace: string): Promise<boolean> {
  const subs = (await ctx.list(SubNamespace, { namespace, live: true })).filter((sub) => !isCleanedUp(sub));
  await forAll(subs, (sub) => deleteSubNamespace(ctx, sub));
  await forAll(await ctx.list(SliceClaim, { namespace, live: true }), (claim) => ctx.delete(SliceClaim, claim));
  return subs.length === 0;
}
