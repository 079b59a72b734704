import { nativeOwnership, type Context, type Desired, type Kind, type KubeObject } from "watchbill";

/**
 * Applies an object whose name is reserved for the tenant. Its users can edit it, and giving it another controller
 * must not stop its repair.
 */
export async function reclaim<T extends KubeObject>(
  ctx: Context,
  tenant: KubeObject,
  kind: Kind<T>,
  desired: NoInfer<Desired<T>>,
): Promise<void> {
  const existing = await ctx.get<KubeObject>(kind, desired.metadata);
  if (existing && nativeOwnership.hasController(existing) && !nativeOwnership.isController(tenant, existing)) {
    await ctx.patch<KubeObject>(kind, existing, { metadata: { ownerReferences: null } });
  }
  await ctx.apply(kind, desired, { adopt: "unowned" });
}
