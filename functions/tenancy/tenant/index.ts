import {
  changed,
  ClusterRole,
  ClusterRoleBinding,
  keyOf,
  Namespace,
  NetworkPolicy,
  reconciler,
  ResourceQuota,
  RoleBinding,
  watch,
  type Change,
  type Context,
  type Key,
  type KubeObject,
} from "watchbill";
import { CORE_QUOTA } from "../budget/ledger.ts";
import { deleteDependent, FINALIZER, isOrphaning } from "../cleanup.ts";
import { SliceClaim, SubNamespace, Tenant, TenantResourceQuota } from "../kinds.ts";
import { LABELS } from "../labels.ts";
import { ClusterNetworkPolicy } from "../optional-kinds.ts";
import { RBAC, toBeOwner } from "../permissions.ts";
import { settings, type Settings } from "../settings.ts";
import { applySharedRoles, SHARED_ROLES } from "../shared-roles.ts";
import { reportOn, type Outcome } from "../status.ts";
import { awaitsQuota, grantAccess, OWN_TENANT, ownRoleName, revokeAccess } from "./access.ts";
import { applyCoreNamespace, hasOrphaned, tenantLabels } from "./core-namespace.ts";
import { applyBaseline, deleteClusterPolicy, keepClusterPolicy } from "./network.ts";
import { checkTenant } from "./spec.ts";

const itsNamespace = ({ metadata: { namespace } }: KubeObject): Key[] => (namespace ? [{ name: namespace }] : []);
const whileDisabled = (tenant: Tenant): Key[] => (tenant.spec.enabled ? [] : [keyOf(tenant)]);
const isNew = ({ type }: Change): boolean => type === "created";

/** Gives a Tenant its core namespace, its owners' rights and its network isolation. */
export default reconciler({
  for: Tenant,
  when: changed(({ metadata }) => [metadata.generation, metadata.labels, metadata.annotations, metadata.finalizers]),
  settings,
  owns: [Namespace, ClusterRoleBinding, RoleBinding, NetworkPolicy, { kind: ClusterNetworkPolicy, optional: true }],
  // ClusterRoles are not under `owns`, since the shared ones must get no owner.
  writes: [ClusterRole, TenantResourceQuota, SubNamespace, SliceClaim],
  watches: [
    // By name as well as by owner, to notice when a name that was taken comes free.
    watch(Namespace, { when: ({ type }) => type === "deleted", map: (namespace) => [keyOf(namespace)] }),
    watch(ClusterNetworkPolicy, { map: (policy) => [keyOf(policy)], optional: true }),
    watch(ClusterRole, {
      references: (tenant: Tenant) => [ownRoleName(tenant), ...Object.keys(SHARED_ROLES)].map((name) => ({ name })),
    }),
    // Either of these ends the wait for a quota.
    watch(ResourceQuota, {
      when: (change) => isNew(change) && change.object.metadata.name === CORE_QUOTA,
      map: itsNamespace,
    }),
    watch(TenantResourceQuota, { when: ({ type }) => type === "deleted", map: (quota) => [keyOf(quota)] }),
    // A disabled tenant's namespace may hold none of these, whoever made them. Copies lie in workspaces.
    watch(RoleBinding, { when: ({ object }) => !object.metadata.labels?.[LABELS.inheritedFrom], map: itsNamespace }),
    watch(SubNamespace, { when: isNew, references: whileDisabled, by: "namespace" }),
    watch(SliceClaim, { when: isNew, references: whileDisabled, by: "namespace" }),
  ],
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
    const quota = await ctx.get(TenantResourceQuota, name, { live: true });
    if (quota) await ctx.delete(TenantResourceQuota, quota);
  },
});

async function establish(ctx: Context<Settings>, tenant: Tenant): Promise<Outcome | undefined> {
  const { name } = tenant.metadata;
  checkTenant(tenant, ctx.settings);

  // The namespace comes first: until it is ours, nobody may be given rights in it.
  const labels = await tenantLabels(ctx, tenant);
  const namespace = await applyCoreNamespace(ctx, tenant, labels);
  if (namespace.metadata.deletionTimestamp) {
    const message = `Namespace ${name} is being deleted, and will be made again once it is gone`;
    return { state: "Reconciliation", ready: false, reason: "NamespaceTerminating", message };
  }
  await applyBaseline(ctx, tenant, labels);
  await applySharedRoles(ctx);
  if (await awaitsQuota(ctx, tenant)) {
    const message = `Its owners get their rights once TenantResourceQuota ${name} is applied`;
    return { state: "Created", ready: false, reason: "AwaitingQuota", message };
  }
  await grantAccess(ctx, tenant);
  const conditions = [await keepClusterPolicy(ctx, tenant, labels)];
  return { state: "Established", ready: true, message: "Tenant established successfully", conditions };
}

async function disable(ctx: Context, tenant: Tenant): Promise<Outcome | undefined> {
  // This destroys the workspaces, so a cached Tenant is not enough. If it is stale, the newer one will wake the key.
  const current = await ctx.get(Tenant, tenant.metadata.name, { live: true });
  if (current?.metadata.uid !== tenant.metadata.uid || current.spec.enabled) return undefined;
  await revokeAccess(ctx, tenant);
  return { state: "Disabled", ready: false, message: "Tenant disabled; its namespace and workloads are kept" };
}
