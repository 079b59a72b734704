import {
  ResourceQuota,
  ClusterRole,
  ClusterRoleBinding,
  Namespace,
  nativeOwnership,
  RoleBinding,
  type Context,
} from "watchbill";
import { forAll } from "../batches.ts";
import { bind, TENANT_WIDE, revoke } from "../bindings.ts";
import { CORE_QUOTA } from "../budget/ledger.ts";
import { deleteDependent, deleteSubtree } from "../cleanup.ts";
import { GROUP, TenantResourceQuota, type Subject, type Tenant } from "../kinds.ts";
import { GENERATED, LABELS } from "../labels.ts";
import { OWNER_ROLE, READ, SHARED_ROLES } from "../shared-roles.ts";

/** What an owner may do to its Tenant. The function holds these rights itself, so it may pass them on. */
export const OWN_TENANT = [
  { apiGroups: [GROUP], resources: ["tenants"], verbs: ["get", "update", "patch", "delete"] },
  { apiGroups: [GROUP], resources: ["tenants/status"], verbs: READ },
];

/** The name of the ClusterRole, and of its binding, that lets the owners manage the Tenant object. */
export function ownRoleName({ metadata }: Tenant): string {
  return `edgenet:tenants:${metadata.name}-owner`;
}

/** Gives the owners the Tenant object and its core namespace, and keeps the tenant-wide bindings. */
export async function grantAccess(ctx: Context, tenant: Tenant): Promise<void> {
  const { name } = tenant.metadata;
  const { contact, owners = [], rolebindings = [] } = tenant.spec;
  const to: Subject[] = [{ kind: "User", name: contact.email }, ...owners];
  const role = ownRoleName(tenant);
  const rules = OWN_TENANT.map((rule) => ({ ...rule, resourceNames: [name] }));
  await ctx.apply(ClusterRole, { metadata: { name: role }, rules }, { owner: tenant, adopt: "unowned" });
  await bind(ctx, tenant, ClusterRoleBinding, { metadata: { name: role, labels: GENERATED }, to, role });

  const labels = { ...GENERATED, [LABELS.notification]: "true" };
  const metadata = { namespace: name, name: OWNER_ROLE, labels };
  await bind(ctx, tenant, RoleBinding, { metadata, to, role: OWNER_ROLE });

  for (const role of Object.keys(SHARED_ROLES)) {
    const metadata = { namespace: name, name: TENANT_WIDE + role.replace("edgenet:", ""), labels: GENERATED };
    const to = rolebindings.flatMap(({ clusterrole, subjects }) => (clusterrole === role ? subjects : []));
    const unwanted = to.length === 0 && (await ctx.get(RoleBinding, metadata));
    if (unwanted) await revoke(ctx, RoleBinding, unwanted);
    if (to.length > 0) await bind(ctx, tenant, RoleBinding, { metadata, to, role });
  }
}

/** Whether letting the owners in now would let them start pods that the tenant's budget does not limit. */
export async function awaitsQuota(ctx: Context, { metadata: { name } }: Tenant): Promise<boolean> {
  if (await ctx.get(RoleBinding, { namespace: name, name: OWNER_ROLE })) return false;
  if (await ctx.get(ResourceQuota, { namespace: name, name: CORE_QUOTA })) return false;
  return !!((await ctx.get(TenantResourceQuota, name)) ?? (await ctx.get(TenantResourceQuota, name, { live: true })));
}

/** Takes away the owners' right to the Tenant object, everyone's rights in its core namespace, and all below that. */
export async function revokeAccess(ctx: Context, tenant: Tenant): Promise<void> {
  const { name } = tenant.metadata;
  await deleteDependent(ctx, tenant, ClusterRoleBinding, ownRoleName(tenant));
  await deleteDependent(ctx, tenant, ClusterRole, ownRoleName(tenant));

  // What follows is not ours, so only the namespace says that we may delete it: too much to trust a cache with.
  const namespace = await ctx.get(Namespace, name, { live: true });
  if (!namespace || !nativeOwnership.isController(tenant, namespace)) return;
  const bindings = await ctx.list(RoleBinding, { namespace: name, live: true });
  await forAll(bindings, (binding) => revoke(ctx, RoleBinding, binding));
  await deleteSubtree(ctx, name);
}
