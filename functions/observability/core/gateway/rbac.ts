import { accountBinding, ClusterRoleBinding, type Context, type Permission } from "watchbill";
import { applyDistant, namespaceOf } from "../../children.ts";
import { applyRoles, READ, READ_WRITE } from "../../roles.ts";
import type { Gateway } from "./kind.ts";

export const ACCOUNT = "opni";
const ROLE = "opni-crd";
/** The installation provides these. */
const CLUSTER_ROLES = ["opni-ns", "opni-node-viewer"];
const OPNI_GROUPS = ["core.opni.io", "logging.opni.io", "monitoring.opni.io", "ai.opni.io", "opni.io"];

const rules = [
  { apiGroups: OPNI_GROUPS, resources: ["*"], verbs: READ_WRITE },
  { apiGroups: [""], resources: ["secrets"], verbs: READ_WRITE },
  { apiGroups: [""], resources: ["configmaps", "pods"], verbs: [...READ, "update", "patch"] },
  { apiGroups: [""], resources: ["endpoints", "nodes"], verbs: ["get", "list"] },
  { apiGroups: ["apps"], resources: ["statefulsets"], verbs: ["get", "list"] },
  { apiGroups: ["opensearch.opster.io"], resources: ["opensearchclusters"], verbs: READ },
];

/** The function grants rights that it does not hold itself. */
export const GRANTING: Permission[] = [
  {
    apiGroups: ["rbac.authorization.k8s.io"],
    resources: ["roles"],
    resourceNames: [ROLE],
    verbs: ["bind", "escalate"],
  },
  {
    apiGroups: ["rbac.authorization.k8s.io"],
    resources: ["clusterroles"],
    resourceNames: CLUSTER_ROLES,
    verbs: ["bind"],
  },
];

export async function applyRights(ctx: Context, gateway: Gateway): Promise<void> {
  const account = { name: ACCOUNT, namespace: namespaceOf(gateway) };
  await applyRoles(ctx, { name: ROLE }, account, { local: rules });
  for (const name of CLUSTER_ROLES) {
    // No namespace or name holds a colon, so no two Gateways get the same binding.
    const binding = accountBinding(
      { name: `${name}:${account.namespace}:${gateway.metadata.name}` },
      { kind: "ClusterRole", name },
      account,
    );
    await applyDistant(ctx, gateway, ClusterRoleBinding, binding);
  }
}
