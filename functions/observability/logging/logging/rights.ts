import {
  accountBinding,
  ClusterRole,
  ClusterRoleBinding,
  Role,
  RoleBinding,
  ServiceAccount,
  type Context,
} from "watchbill";
import type { Deployed } from "./agent.ts";

interface Rule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
}

const READ = ["get", "list", "watch"];

export const RIGHTS = {
  fluentd: [
    { apiGroups: [""], resources: ["configmaps", "secrets"], verbs: [...READ, "create", "update", "patch", "delete"] },
  ],
  enhanceK8s: [
    { apiGroups: [""], resources: ["configmaps", "events", "nodes", "endpoints", "services", "pods"], verbs: READ },
    { apiGroups: ["apps"], resources: ["daemonsets", "deployments", "replicasets", "statefulsets"], verbs: READ },
  ],
  fluentbit: [{ apiGroups: [""], resources: ["pods", "namespaces"], verbs: READ }],
} satisfies Record<string, Rule[]>;

export function accountOf({ spec, metadata }: Deployed): string {
  return spec.security?.serviceAccount || metadata.name;
}

export async function applyRights(
  ctx: Context,
  agent: Deployed,
  rules: { local?: Rule[]; cluster?: Rule[] },
): Promise<void> {
  const { metadata, spec } = agent;
  const { name, namespace, labels } = metadata;
  if (!spec.security?.serviceAccount) await ctx.apply(ServiceAccount, { metadata });
  if (spec.security?.roleBasedAccessControlCreate === false) return;
  const account = { name: accountOf(agent), namespace };
  if (rules.local) {
    await ctx.apply(Role, { metadata, rules: rules.local });
    await ctx.apply(RoleBinding, accountBinding(metadata, { kind: "Role", name }, account));
  }
  if (rules.cluster) {
    await ctx.apply(ClusterRole, { metadata: { name, labels }, rules: rules.cluster });
    await ctx.apply(ClusterRoleBinding, accountBinding({ name, labels }, { kind: "ClusterRole", name }, account));
  }
}
