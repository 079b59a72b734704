import {
  accountBinding,
  ClusterRole,
  ClusterRoleBinding,
  Role,
  RoleBinding,
  ServiceAccount,
  type Context,
  type Permission,
} from "watchbill";
import type { ComponentName } from "../node-labels.ts";

type Rule = Record<"apiGroups" | "resources" | "verbs", string[]>;

const READ = ["get", "list", "watch"];
const MANAGE = [...READ, "create", "update", "patch", "delete"];
const rule = (group: string, resources: string[], verbs: string[]): Rule => ({ apiGroups: [group], resources, verbs });
const [readNodes, patchNodes] = [rule("", ["nodes"], READ), rule("", ["nodes"], [...READ, "patch"])];
const [readPods, managePods] = [rule("", ["pods"], READ), rule("", ["pods"], MANAGE)];

const RIGHTS: Partial<Record<ComponentName, { cluster?: Rule[]; local?: Rule[] }>> = {
  driver: {
    cluster: [
      rule("", ["pods", "pods/eviction"], MANAGE),
      rule("apps", ["daemonsets", "deployments", "replicasets", "statefulsets"], MANAGE),
      patchNodes,
    ],
  },
  "mig-manager": { cluster: [patchNodes], local: [managePods] },
  "operator-validator": {
    cluster: [readNodes, rule("nvidia.opni.io", ["clusterpolicies/finalizers"], ["update"])],
    local: [managePods, rule("apps", ["deployments", "daemonsets"], MANAGE)],
  },
  "node-status-exporter": { cluster: [readNodes], local: [readPods] },
  "dcgm-exporter": { local: [readPods] },
};

/** The function holds the rights that it grants, and so needs neither `bind` nor `escalate`. */
export const GRANTING: Permission[] = [
  ...new Set(Object.values(RIGHTS).flatMap(({ cluster = [], local = [] }) => [...cluster, ...local])),
];

export function accountOf(component: ComponentName): string {
  return `nvidia-${component}`;
}

export async function applyRights(ctx: Context, namespace: string, component: ComponentName): Promise<void> {
  const name = accountOf(component);
  const account = { name, namespace };
  const { cluster, local } = RIGHTS[component] ?? {};
  await ctx.apply(ServiceAccount, { metadata: account });
  if (cluster) {
    await ctx.apply(ClusterRole, { metadata: { name }, rules: cluster });
    await ctx.apply(ClusterRoleBinding, accountBinding({ name }, { kind: "ClusterRole", name }, account));
  }
  if (local) {
    await ctx.apply(Role, { metadata: account, rules: local });
    await ctx.apply(RoleBinding, accountBinding(account, { kind: "Role", name }, account));
  }
}
