import {
  ClusterRole,
  ClusterRoleBinding,
  keyOf,
  Namespace,
  NetworkPolicy,
  reconciler,
  RoleBinding,
  watch,
  type Context,
} from "watchbill";
import { deleteDependent, FINALIZER, isOrphaning } from "../cleanup.ts";
import { ClusterNetworkPolicy, Tenant, TenantResourceQuota } from "../kinds.ts";
import { RBAC, toBeOwner } from "../permissions.ts";
import { settings, type Settings } from "../settings.ts";
import { applySharedRoles, SHARED_ROLES } from "../shared-roles.ts";
import { Refusal, reportOn, type Outcome } from "../status.ts";
import { grantAccess, OWN_TENANT, ownRoleName, revokeAccess, roleBindingsByNamespace } from "./access.ts";
import { applyCoreNamespace, checkName, hasOrphaned, tenantLabels } from "./core-namespace.ts";
import { applyBaseline, deleteClusterPolicy, keepClusterPolicy } from "./network.ts";

/** Gives a Tenant its core namespace, its owner's rights and its network isolation. */
export default reconciler({
  for: Tenant,
  settings,
  owns: [Namespace, ClusterRoleBinding, RoleBinding, NetworkPolicy, { kind: ClusterNetworkPolicy, optional: true }],
  // ClusterRoles are not under `owns`, since the shared ones must get no owner.
  writes: [ClusterRole, { kind: TenantResourceQuota, live: true }],
  watches: [
    // By name as well as by owner, to notice when a name that was taken comes free.
    watch(Namespace, { references: (tenant) => [keyOf(tenant)] }),
    watch(ClusterNetworkPolicy, { references: (tenant) => [keyOf(tenant)], optional: true }),
    watch(ClusterRole, {
      references: (tenant: Tenant) => [ownRoleName(tenant), ...Object.keys(SHARED_ROLES)].map((name) => ({ name })),
    }),
    // A disabled tenant's namespace may hold no binding, whoever made it.
    watch(RoleBinding, { map: ({ metadata: { namespace } }) => (namespace ? [{ name: namespace }] : []) }),
  ],
  indexes: [roleBindingsByNamespace],
  permissions: [
    ...OWN_TENANT,
    toBeOwner("tenants"),
    {
      apiGroups: [RBAC],
      resources: ["clusterroles"],
      resourceNames: Object.keys(SHARED_ROLES),
      verbs: ["bind", "escalate"],
    },
  ],
  finalizer: FINALIZER,

  reconcile: (tenant, ctx) => reportOn(tenant, ctx, () => (tenant.spec.enabled ? establish : disable)(ctx, tenant)),

  async finalize(tenant, ctx) {
    if (isOrphaning(tenant) || (await hasOrphaned(ctx, tenant))) return;
    const { name } = tenant.metadata;
    await revokeAccess(ctx, tenant);
    // The namespace goes before its limits do, so that no pod starts without them.
    await deleteDependent(ctx, tenant, Namespace, name);
    await deleteClusterPolicy(ctx, tenant);
    const quota = await ctx.get(TenantResourceQuota, name);
    if (quota) await ctx.delete(TenantResourceQuota, quota);
  },
});

async function establish(ctx: Context<Settings>, tenant: Tenant): Promise<Outcome> {
  const { name } = tenant.metadata;
  checkName(name, ctx.settings);
  if (!tenant.spec.contact.email) throw new Refusal("InvalidSpec", "spec.contact.email: expected a user name");

  // The namespace comes first: until it is ours, nobody may be given rights in it.
  const labels = await tenantLabels(ctx, tenant);
  const namespace = await applyCoreNamespace(ctx, tenant, labels);
  if (namespace.metadata.deletionTimestamp) {
    const message = `Namespace ${name} is being deleted, and will be made again once it is gone`;
    return { state: "Reconciliation", ready: false, reason: "NamespaceTerminating", message };
  }
  await applyBaseline(ctx, tenant, labels);
  await applySharedRoles(ctx);
  await grantAccess(ctx, tenant);
  const conditions = [await keepClusterPolicy(ctx, tenant, labels)];
  return { state: "Established", ready: true, message: "Tenant established successfully", conditions };
}

async function disable(ctx: Context, tenant: Tenant): Promise<Outcome> {
  await revokeAccess(ctx, tenant);
  return { state: "Disabled", ready: false, message: "Tenant disabled; its namespace and workloads are kept" };
}
