import type { Permission } from "watchbill";
import type { Settings } from "./settings.ts";

/** By API group, the resources that a rule set points at, and those whose references guard against deletion. */
const READ_BY_SET: Record<Settings["ruleSets"][number], Record<string, string[]>> = {
  core: {
    "": ["configmaps", "persistentvolumeclaims", "pods", "secrets", "serviceaccounts", "services"],
    apps: ["daemonsets", "deployments", "replicasets", "statefulsets"],
    batch: ["cronjobs", "jobs"],
    "networking.k8s.io": ["ingressclasses", "ingresses"],
    "rbac.authorization.k8s.io": ["clusterrolebindings", "clusterroles", "rolebindings", "roles"],
    "storage.k8s.io": ["storageclasses"],
  },
  gardener: {
    "": ["configmaps", "secrets"],
    "core.gardener.cloud": [
      "backupbuckets",
      "backupentries",
      "cloudprofiles",
      "controllerdeployments",
      "exposureclasses",
      "quotas",
      "secretbindings",
      "seeds",
    ],
  },
};

/** What the chosen rule sets need. The kinds in a ReferenceRule are for whoever writes it to grant. */
export function permissionsFor({ ruleSets }: Settings): Permission[] {
  const read = [{ "": ["namespaces"] }, ...ruleSets.map((set) => READ_BY_SET[set])].flatMap((each) =>
    Object.entries(each),
  );
  return [
    ...read.map(([group, resources]) => ({ apiGroups: [group], resources, verbs: ["get", "list", "watch"] })),
    { apiGroups: ["authorization.k8s.io"], resources: ["subjectaccessreviews"], verbs: ["create"] },
  ];
}
