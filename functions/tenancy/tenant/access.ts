import {
  byNamespace,
  ClusterRole,
  ClusterRoleBinding,
  Namespace,
  nativeOwnership,
  RoleBinding,
  type Context,
} from "watchbill";
import { bindUser, unbind } from "../bindings.ts";
import { deleteDependent } from "../cleanup.ts";
import { GROUP, type Tenant } from "../kinds.ts";
import { GENERATED, LABELS } from "../labels.ts";
import { OWNER_ROLE, READ } from "../shared-roles.ts";

/** What an owner may do to its Tenant. The function holds these rights itself, so it may pass them on. */
export const OWN_TENANT = [
  { apiGroups: [GROUP], resources: ["tenants"], verbs: ["get", "update", "patch", "delete"] },
  { apiGroups: [GROUP], resources: ["tenants/status"], verbs: READ },
];

export const roleBindingsByNamespace = byNamespace(RoleBinding);

/** The name of the ClusterRole, and of its binding, that lets the contact manage the Tenant object. */
export function ownRoleName({ metadata }: Tenant): string {
  return `edgenet:tenants:${metadata.name}-owner`;
}

/** Gives the contact the Tenant object and its core namespace. */
export async function grantAccess(ctx: Context, tenant: Tenant): Promise<void> {
  const { name } = tenant.metadata;
  const [user, role] = [tenant.spec.contact.email, ownRoleName(tenant)];
  const rules = OWN_TENANT.map((rule) => ({ ...rule, resourceNames: [name] }));
  await ctx.apply(ClusterRole, { metadata: { name: role }, rules }, { owner: tenant, adopt: "unowned" });
  await bindUser(ctx, tenant, ClusterRoleBinding, { metadata: { name: role, labels: GENERATED }, user, role });

  const labels = { ...GENERATED, [LABELS.notification]: "true" };
  await bindUser(ctx, tenant, RoleBinding, {
    metadata: { namespace: name, name: OWNER_ROLE, labels },
    user,
    role: OWNER_ROLE,
  });
}

/** Takes away the contact's right to the Tenant object, and everyone's rights in its core namespace. */
export async function revokeAccess(ctx: Context, tenant: Tenant): Promise<void> {
  await deleteDependent(ctx, tenant, ClusterRoleBinding, ownRoleName(tenant));
  await deleteDependent(ctx, tenant, ClusterRole, ownRoleName(tenant));

  const bindings = await ctx.lookup(roleBindingsByNamespace, tenant.metadata.name);
  if (bindings.length === 0) return;
  // These bindings are not ours, so only the namespace says that we may delete them: too much to trust a cache with.
  const namespace = await ctx.get(Namespace, tenant.metadata.name, { live: true });
  if (!namespace || !nativeOwnership.isController(tenant, namespace)) return;
  for (const binding of bindings) await unbind(ctx, RoleBinding, binding);
}
