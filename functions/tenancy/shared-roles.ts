import { ClusterRole, type Context, type ObjectOf } from "watchbill";
import { GROUP } from "./kinds.ts";
import { GENERATED } from "./labels.ts";

type Rules = NonNullable<ObjectOf<typeof ClusterRole>["rules"]>;

export const OWNER_ROLE = "edgenet:tenant-owner";
export const READ = ["get", "list", "watch"];
const ALL = ["*"];
/** On roles, `*` would include `escalate` and `bind`, and with them every right in the namespace. */
const READ_AND_WRITE = [...READ, "create", "update", "patch", "delete", "deletecollection"];

const COLLABORATOR: Rules = [
  { apiGroups: [""], resources: ["pods", "pods/attach", "pods/exec", "pods/log", "pods/portforward"], verbs: ALL },
  { apiGroups: [""], resources: ["configmaps", "persistentvolumeclaims", "secrets", "serviceaccounts"], verbs: ALL },
  { apiGroups: [""], resources: ["endpoints", "replicationcontrollers", "services"], verbs: ALL },
  { apiGroups: ["apps"], resources: ["daemonsets", "deployments", "replicasets", "statefulsets"], verbs: ALL },
  { apiGroups: ["autoscaling"], resources: ["horizontalpodautoscalers"], verbs: ALL },
  { apiGroups: ["batch"], resources: ["cronjobs", "jobs"], verbs: ALL },
  { apiGroups: ["apps.edgenet.io"], resources: ["selectivedeployments"], verbs: ALL },
  { apiGroups: ["", "events.k8s.io"], resources: ["events"], verbs: READ },
  { apiGroups: ["apps"], resources: ["controllerrevisions"], verbs: READ },
];

const OWNER: Rules = [
  ...COLLABORATOR,
  { apiGroups: [GROUP], resources: ["sliceclaims", "subnamespaces"], verbs: ALL },
  { apiGroups: [GROUP], resources: ["subnamespaces/status"], verbs: READ },
  { apiGroups: ["registration.edgenet.io"], resources: ["rolerequests"], verbs: ALL },
  { apiGroups: ["rbac.authorization.k8s.io"], resources: ["rolebindings", "roles"], verbs: READ_AND_WRITE },
  { apiGroups: ["networking.k8s.io"], resources: ["ingresses", "networkpolicies"], verbs: ALL },
  { apiGroups: [""], resources: ["limitranges", "resourcequotas"], verbs: READ },
];

export const SHARED_ROLES: Record<string, Rules> = {
  [OWNER_ROLE]: OWNER,
  "edgenet:tenant-admin": OWNER,
  "edgenet:tenant-collaborator": COLLABORATOR,
};

/** They have no owner, since they outlive every tenant. Those left by an EdgeNet installation are taken over. */
export async function applySharedRoles(ctx: Context): Promise<void> {
  for (const [name, rules] of Object.entries(SHARED_ROLES)) {
    await ctx.apply(ClusterRole, { metadata: { name, labels: GENERATED }, rules }, { adopt: "unowned" });
  }
}
