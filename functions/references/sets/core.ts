import {
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  CronJob,
  DaemonSet,
  Deployment,
  HorizontalPodAutoscaler,
  Ingress,
  IngressClass,
  Job,
  PersistentVolumeClaim,
  Pod,
  Role,
  RoleBinding,
  Secret,
  Service,
  ServiceAccount,
  StatefulSet,
  StorageClass,
} from "watchbill";
import type { EntrySpec, RuleSpec } from "../kinds.ts";

const REQUIRED = { ifMissing: "Deny", ifDeleted: "Deny" } as const;
const EXPECTED = { ifMissing: "Warn", ifDeleted: "Warn" } as const;
const REPLACEABLE = { ifMissing: "Deny", ifDeleted: "Warn" } as const;

const secret = { to: [Secret], nameField: "name", optionalField: "optional", ...REQUIRED };
// Controllers put kube-root-ca.crt and the account "default" into a namespace some time after it is made.
const configMap = { ...secret, to: [ConfigMap], ignoreNames: ["kube-root-ca.crt"] };

const POD_SPEC: EntrySpec[] = [
  { ...secret, path: "volumes[].secret", nameField: "secretName" },
  { ...secret, path: "volumes[].projected.sources[].secret" },
  { ...configMap, path: "volumes[].configMap" },
  { ...configMap, path: "volumes[].projected.sources[].configMap" },
  ...["containers[]", "initContainers[]"].flatMap((container) => [
    { ...secret, path: `${container}.env[].valueFrom.secretKeyRef` },
    { ...secret, path: `${container}.envFrom[].secretRef` },
    { ...configMap, path: `${container}.env[].valueFrom.configMapKeyRef` },
    { ...configMap, path: `${container}.envFrom[].configMapRef` },
  ]),
  { path: "serviceAccountName", to: [ServiceAccount], ignoreNames: ["default"], ...REQUIRED },
  { path: "imagePullSecrets[].name", to: [Secret], ...EXPECTED },
  { path: "volumes[].persistentVolumeClaim.claimName", to: [PersistentVolumeClaim], ...EXPECTED },
];

const RULES: Record<string, RuleSpec> = {
  // ReplicaSets are left out: old ones would pin what their Deployment no longer uses.
  pods: {
    from: [
      { ...Pod, base: "spec" },
      ...[Deployment, StatefulSet, DaemonSet, Job].map((kind) => ({ ...kind, base: "spec.template.spec" })),
      { ...CronJob, base: "spec.jobTemplate.spec.template.spec" },
    ],
    references: POD_SPEC,
    skipFinished: true,
  },
  ingresses: {
    from: [Ingress],
    references: [
      { path: "spec.defaultBackend.service.name", to: [Service], ...REPLACEABLE },
      { path: "spec.rules[].http.paths[].backend.service.name", to: [Service], ...REPLACEABLE },
      { path: "spec.tls[].secretName", to: [Secret], ...EXPECTED },
      { path: "spec.ingressClassName", to: [IngressClass], ...EXPECTED },
    ],
  },
  bindings: {
    from: [RoleBinding, ClusterRoleBinding],
    references: [
      { path: "roleRef", nameField: "name", kindField: "kind", to: [Role, ClusterRole], ...REPLACEABLE },
      {
        path: "subjects[]",
        nameField: "name",
        namespaceField: "namespace",
        kindField: "kind",
        to: [ServiceAccount],
        ifMissing: "Warn",
      },
    ],
  },
  autoscalers: {
    from: [HorizontalPodAutoscaler],
    references: [
      {
        path: "spec.scaleTargetRef",
        nameField: "name",
        kindField: "kind",
        apiVersionField: "apiVersion",
        ifMissing: "Warn",
      },
    ],
  },
  claims: {
    from: [PersistentVolumeClaim],
    references: [{ path: "spec.storageClassName", to: [StorageClass], ifMissing: "Warn" }],
  },
};

/** Kubernetes' own kinds, at their strictest. Refusing what a controller makes would stall healing, far from any user. */
export const CORE: Record<string, RuleSpec> = Object.fromEntries(
  Object.entries(RULES).map(([name, rule]) => [name, { ...rule, skipControlled: true }]),
);

export function onlyWarning(rule: RuleSpec): RuleSpec {
  const references = rule.references.map((entry): EntrySpec => ({
    ...entry,
    ifMissing: "Warn",
    ifDeleted: entry.ifDeleted && "Warn",
  }));
  return { ...rule, references };
}
