import type { ClusterRoleBinding, Context, Desired, KubeObject, ObjectOf, RoleBinding } from "watchbill";
import { reclaim } from "./reclaim.ts";

const RBAC = "rbac.authorization.k8s.io";

type BindingKind = typeof RoleBinding | typeof ClusterRoleBinding;

/** Keeps a binding that gives a ClusterRole to one user, and to nobody else. */
export async function bindUser(
  ctx: Context,
  tenant: KubeObject,
  kind: BindingKind,
  { metadata, user, role }: { metadata: Desired<KubeObject>["metadata"]; user: string; role: string },
): Promise<void> {
  // A roleRef cannot be changed, so a binding that was made anew with another one has to go first.
  const existing = await ctx.get(kind, metadata);
  if (existing && (existing.roleRef.kind !== "ClusterRole" || existing.roleRef.name !== role)) {
    await unbind(ctx, kind, existing);
  }
  const roleRef = { apiGroup: RBAC, kind: "ClusterRole", name: role };
  const subjects = [{ apiGroup: RBAC, kind: "User", name: user }];
  await reclaim(ctx, tenant, kind, { metadata, roleRef, subjects });
}

/** Deletes a binding. One that a finalizer holds back would go on granting its role, so it loses its subjects. */
export async function unbind(ctx: Context, kind: BindingKind, binding: ObjectOf<BindingKind>): Promise<void> {
  if (binding.metadata.finalizers?.length) await ctx.patch(kind, binding, { subjects: null });
  await ctx.delete(kind, binding);
}
