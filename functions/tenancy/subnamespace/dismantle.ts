import { Namespace, Pod, ResourceQuota, type Context } from "watchbill";
import { CORE_QUOTA, SUB_QUOTA, termsOn } from "../budget/ledger.ts";
import { deleteSubtree } from "../cleanup.ts";
import { Tenant, TenantResourceQuota, type SubNamespace } from "../kinds.ts";
import { LABELS } from "../labels.ts";
import { fromAmounts, toAmounts, zeroed } from "../resources.ts";
import { isChildOf } from "./child.ts";

/**
 * Deletes a SubNamespace's child. True once nothing in its subtree has limits or pods, so that its share can go back.
 * Every read is live, since nothing will wake a SubNamespace that is gone.
 */
export async function dismantle(ctx: Context, sub: SubNamespace, name: string): Promise<boolean> {
  if (sub.spec.subtenant) {
    const tenant = await ctx.get(Tenant, name, { live: true });
    if (tenant && !isChildOf(sub, tenant)) return true;
    if (tenant && !(await ctx.delete(Tenant, tenant))) return false;
    // While it lasts, its key could raise the limits again.
    const budget = await ctx.get(TenantResourceQuota, name, { live: true });
    const isOurs = budget && termsOn(budget).serial !== undefined;
    if (isOurs && !(await ctx.delete(TenantResourceQuota, budget))) return false;
  }
  const namespace = await ctx.get(Namespace, name, { live: true });
  const labels = namespace?.metadata.labels;
  const wasSubtenant = labels?.[LABELS.kind] === "core" && labels[LABELS.parent] === sub.metadata.namespace;
  if (!namespace || !(sub.spec.subtenant ? wasSubtenant : isChildOf(sub, namespace))) return true;

  // The namespace goes first, so that nothing new can appear in it.
  await ctx.delete(Namespace, namespace);
  const key = { namespace: name, name: sub.spec.subtenant ? CORE_QUOTA : SUB_QUOTA };
  const quota = await ctx.get(ResourceQuota, key, { live: true });
  if (quota)
    await ctx.patch(ResourceQuota, quota, { spec: { hard: toAmounts(zeroed(fromAmounts(quota.spec?.hard))) } });
  return (await deleteSubtree(ctx, name)) && (await ctx.list(Pod, { namespace: name })).length === 0;
}
