import type { ClusterRoleBinding, Context, Desired, Kind, KubeObject, RoleBinding } from "watchbill";
import type { Subject } from "./kinds.ts";
import { RBAC } from "./permissions.ts";
import { reclaim } from "./reclaim.ts";

/** Starts the name of each binding that belongs in all of a tenant's namespaces. */
export const TENANT_WIDE = "edgenet:tenant-wide:";

type BindingKind = typeof RoleBinding | typeof ClusterRoleBinding;

/** Keeps a binding that gives a ClusterRole to these subjects, and to nobody else. */
export async function bind(
  ctx: Context,
  tenant: KubeObject | null,
  kind: BindingKind,
  { metadata, to, role }: { metadata: Desired<KubeObject>["metadata"]; to: Subject[]; role: string },
): Promise<void> {
  // A roleRef cannot be changed, so a binding that was made anew with another one has to go first.
  const existing = await ctx.get(kind, metadata);
  if (existing && (existing.roleRef.kind !== "ClusterRole" || existing.roleRef.name !== role)) {
    await revoke(ctx, kind, existing);
  }
  const roleRef = { apiGroup: RBAC, kind: "ClusterRole", name: role };
  const subjects = to.map((subject) => (subject.kind === "ServiceAccount" ? subject : { apiGroup: RBAC, ...subject }));
  await reclaim(ctx, tenant, kind, { metadata, roleRef, subjects });
}

/**
 * Deletes a binding or a role, which would go on granting while a finalizer held it back. RBAC checks every other edit
 * for escalation, so only this one works whatever the role allows.
 */
export async function revoke(ctx: Context, kind: Kind, object: KubeObject): Promise<void> {
  if (object.metadata.finalizers?.length) await ctx.patch(kind, object, { metadata: { finalizers: null } });
  await ctx.delete(kind, object);
}
