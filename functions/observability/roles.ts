import { accountBinding, ClusterRole, ClusterRoleBinding, Role, RoleBinding, type Context } from "watchbill";

export const READ = ["get", "list", "watch"];
export const READ_WRITE = [...READ, "create", "update", "patch", "delete"];

export type Rule = Record<"apiGroups" | "resources" | "verbs", string[]>;

/** What an account may do in its own namespace, and everywhere. */
export interface Rights {
  local?: Rule[];
  cluster?: Rule[];
}

/** Gives a ServiceAccount its rights, through roles and bindings that all have one name. */
export async function applyRoles(
  ctx: Context,
  { name, labels }: { name: string; labels?: Record<string, string> },
  account: { name: string; namespace: string },
  { local, cluster }: Rights,
): Promise<void> {
  if (local) {
    const metadata = { name, namespace: account.namespace, labels };
    await ctx.apply(Role, { metadata, rules: local });
    await ctx.apply(RoleBinding, accountBinding(metadata, { kind: "Role", name }, account));
  }
  if (cluster) {
    await ctx.apply(ClusterRole, { metadata: { name, labels }, rules: cluster });
    await ctx.apply(ClusterRoleBinding, accountBinding({ name, labels }, { kind: "ClusterRole", name }, account));
  }
}
