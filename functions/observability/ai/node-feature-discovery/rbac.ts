import { accountBinding, ClusterRole, ClusterRoleBinding, type Context, type Permission } from "watchbill";
import { namespaceOf } from "../../children.ts";
import { MASTER, NodeFeatureDiscovery } from "./kind.ts";

const SHARED = "opni.io/shared";
const rule = { apiGroups: [""], resources: ["pods", "nodes", "nodes/status"], verbs: ["get", "patch", "update"] };

/** The function holds the rights that it grants, and so needs neither `bind` nor `escalate`. */
export const GRANTING: Permission[] = [rule];

/** All masters share one role and one binding, which has a subject for each live resource and goes with the last. */
export async function shareRights(ctx: Context): Promise<void> {
  // Read before the list, so that the write fails if a run that saw a newer list came between.
  const binding = await ctx.get(ClusterRoleBinding, MASTER, { live: true });
  const resources = await ctx.list(NodeFeatureDiscovery, { live: true });
  const namespaces = new Set(resources.filter(({ metadata }) => !metadata.deletionTimestamp).map(namespaceOf));
  if (namespaces.size === 0) {
    const role = await ctx.get(ClusterRole, MASTER, { live: true });
    if (binding?.metadata.labels?.[SHARED]) await ctx.delete(ClusterRoleBinding, binding);
    if (role?.metadata.labels?.[SHARED]) await ctx.delete(ClusterRole, role);
    return;
  }
  const metadata = { name: MASTER, labels: { [SHARED]: "true" } };
  const accounts = [...namespaces].sort().map((namespace) => ({ name: MASTER, namespace }));
  await ctx.apply(ClusterRole, { metadata, rules: [rule] });
  const desired = accountBinding(metadata, { kind: "ClusterRole", name: MASTER }, ...accounts);
  const applied = await ctx.apply(ClusterRoleBinding, desired, { over: binding ?? null });
  // A resource that went meanwhile found nothing of its own to remove.
  if (applied.metadata.resourceVersion !== binding?.metadata.resourceVersion) await shareRights(ctx);
}
