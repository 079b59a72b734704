import { nativeOwnership, type Context, type Desired, type Kind, type KubeObject } from "watchbill";

/**
 * Applies an object whose name is reserved for the pack, with a Tenant as its owner or with none. Users can edit it, and giving it another controller
 * must not stop its repair.
 */
export async function reclaim<T extends KubeObject>(
  ctx: Context,
  tenant: KubeObject | null,
  kind: Kind<T>,
  desired: NoInfer<Desired<T>>,
): Promise<T> {
  const existing = await ctx.get<KubeObject>(kind, desired.metadata);
  if (
    existing &&
    nativeOwnership.hasController(existing) &&
    !(tenant && nativeOwnership.isController(tenant, existing))
  ) {
    await ctx.patch<KubeObject>(kind, existing, { metadata: { ownerReferences: null } });
  }
  return ctx.apply(kind, desired, { owner: tenant, adopt: "unowned" });
}
