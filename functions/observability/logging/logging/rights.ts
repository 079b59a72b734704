import { ServiceAccount, type Context } from "watchbill";
import { applyRoles, READ, READ_WRITE, type Rights, type Rule } from "../../roles.ts";
import type { Deployed } from "./agent.ts";

export const RIGHTS = {
  fluentd: [{ apiGroups: [""], resources: ["configmaps", "secrets"], verbs: READ_WRITE }],
  enhanceK8s: [
    { apiGroups: [""], resources: ["configmaps", "events", "nodes", "endpoints", "services", "pods"], verbs: READ },
    { apiGroups: ["apps"], resources: ["daemonsets", "deployments", "replicasets", "statefulsets"], verbs: READ },
  ],
  fluentbit: [{ apiGroups: [""], resources: ["pods", "namespaces"], verbs: READ }],
} satisfies Record<string, Rule[]>;

export function accountOf({ spec, metadata }: Deployed): string {
  return spec.security?.serviceAccount || metadata.name;
}

export async function applyRights(ctx: Context, agent: Deployed, rights: Rights): Promise<void> {
  const { metadata, spec } = agent;
  if (!spec.security?.serviceAccount) await ctx.apply(ServiceAccount, { metadata });
  if (spec.security?.roleBasedAccessControlCreate === false) return;
  await applyRoles(ctx, metadata, { name: accountOf(agent), namespace: metadata.namespace }, rights);
}
