import {
  accountBinding,
  ClusterRole,
  ClusterRoleBinding,
  nativeOwnership,
  ServiceAccount,
  type Context,
  type Permission,
} from "watchbill";
import { namespaceOf } from "../../children.ts";
import type { DiscoverySettings } from "../settings.ts";
import { MASTER, NodeFeatureDiscovery } from "./kind.ts";

const SHARED = "opni.io/shared";
/** Opni adds pods, which the master never touches, and whose images anyone with its account could then replace. */
const rule = { apiGroups: [""], resources: ["nodes", "nodes/status"], verbs: ["get", "patch", "update"] };

/** The function holds the rights that it grants, and so needs neither `bind` nor `escalate`. */
export const GRANTING: Permission[] = [rule];

/** All masters share one role and one binding, which has a subject for each live resource and goes with the last. */
export async function shareRights(ctx: Context<DiscoverySettings>): Promise<void> {
  // Read before the list, so that the write fails if a run that saw a newer list came between.
  const binding = await ctx.get(ClusterRoleBinding, MASTER, { live: true });
  const namespaces = await entitledNamespaces(ctx);
  if (namespaces.length === 0) {
    const role = await ctx.get(ClusterRole, MASTER, { live: true });
    if (binding?.metadata.labels?.[SHARED]) await ctx.delete(ClusterRoleBinding, binding);
    if (role?.metadata.labels?.[SHARED]) await ctx.delete(ClusterRole, role);
    return;
  }
  const metadata = { name: MASTER, labels: { [SHARED]: "true" } };
  const accounts = namespaces.map((namespace) => ({ name: MASTER, namespace }));
  await ctx.apply(ClusterRole, { metadata, rules: [rule] });
  const desired = accountBinding(metadata, { kind: "ClusterRole", name: MASTER }, ...accounts);
  const applied = await ctx.apply(ClusterRoleBinding, desired, { over: binding ?? null });
  // A resource that went meanwhile found nothing of its own to remove.
  if (applied.metadata.resourceVersion !== binding?.metadata.resourceVersion) await shareRights(ctx);
}

/** The allowed namespaces in which the master's account belongs to a live resource, and so not to someone else. */
async function entitledNamespaces(ctx: Context<DiscoverySettings>): Promise<string[]> {
  const entitled: string[] = [];
  for (const resource of await ctx.list(NodeFeatureDiscovery, { live: true })) {
    const namespace = namespaceOf(resource);
    if (resource.metadata.deletionTimestamp || !ctx.settings.nfdNamespaces.includes(namespace)) continue;
    const account = await ctx.get(ServiceAccount, { namespace, name: MASTER }, { live: true });
    if (account && nativeOwnership.isController(resource, account)) entitled.push(namespace);
  }
  return entitled.sort();
}
