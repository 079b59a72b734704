import { ServiceAccount, type Context, type Permission } from "watchbill";
import { applyRoles, READ, READ_WRITE, type Rights, type Rule } from "../../../roles.ts";
import type { ComponentName } from "../node-labels.ts";

const rule = (group: string, resources: string[], verbs: string[]): Rule => ({ apiGroups: [group], resources, verbs });
const [readNodes, patchNodes] = [rule("", ["nodes"], READ), rule("", ["nodes"], [...READ, "patch"])];
const [readPods, managePods] = [rule("", ["pods"], READ), rule("", ["pods"], READ_WRITE)];

const RIGHTS: Partial<Record<ComponentName, Rights>> = {
  driver: {
    cluster: [
      rule("", ["pods", "pods/eviction"], READ_WRITE),
      rule("apps", ["daemonsets", "deployments", "replicasets", "statefulsets"], READ_WRITE),
      patchNodes,
    ],
  },
  "mig-manager": { cluster: [patchNodes], local: [managePods] },
  "operator-validator": {
    cluster: [readNodes, rule("nvidia.opni.io", ["clusterpolicies/finalizers"], ["update"])],
    local: [managePods, rule("apps", ["deployments", "daemonsets"], READ_WRITE)],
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
  const account = { name: accountOf(component), namespace };
  await ctx.apply(ServiceAccount, { metadata: account });
  await applyRoles(ctx, account, account, RIGHTS[component] ?? {});
}
