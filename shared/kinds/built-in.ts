import type * as k8s from "@kubernetes/client-node";
import { defineKind, type Kind } from "./kind.ts";
import type { KubeObject } from "./object.ts";

/** The client's models as JSON has them: times are text, and `_from` is `from`. */
type Wire<T> = T extends Date
  ? string
  : T extends (infer Item)[]
    ? Wire<Item>[]
    : T extends object
      ? { [Field in keyof T as Field extends `_${infer Bare}` ? Bare : Field]: Wire<T[Field]> }
      : T;

type BuiltIn<Model> = Kind<KubeObject & Wire<Omit<Model, keyof KubeObject>>>;

export const ConfigMap: BuiltIn<k8s.V1ConfigMap> = defineKind({ apiVersion: "v1", kind: "ConfigMap" });
export const Secret: BuiltIn<k8s.V1Secret> = defineKind({ apiVersion: "v1", kind: "Secret" });
export const Namespace: BuiltIn<k8s.V1Namespace> = defineKind({ apiVersion: "v1", kind: "Namespace" });
export const Node: BuiltIn<k8s.V1Node> = defineKind({ apiVersion: "v1", kind: "Node" });
export const Pod: BuiltIn<k8s.V1Pod> = defineKind({ apiVersion: "v1", kind: "Pod" });
export const Service: BuiltIn<k8s.V1Service> = defineKind({ apiVersion: "v1", kind: "Service" });
export const ServiceAccount: BuiltIn<k8s.V1ServiceAccount> = defineKind({ apiVersion: "v1", kind: "ServiceAccount" });
export const ResourceQuota: BuiltIn<k8s.V1ResourceQuota> = defineKind({ apiVersion: "v1", kind: "ResourceQuota" });
export const LimitRange: BuiltIn<k8s.V1LimitRange> = defineKind({ apiVersion: "v1", kind: "LimitRange" });
export const PersistentVolumeClaim: BuiltIn<k8s.V1PersistentVolumeClaim> = defineKind({
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
});
export const Deployment: BuiltIn<k8s.V1Deployment> = defineKind({ apiVersion: "apps/v1", kind: "Deployment" });
export const StatefulSet: BuiltIn<k8s.V1StatefulSet> = defineKind({ apiVersion: "apps/v1", kind: "StatefulSet" });
export const DaemonSet: BuiltIn<k8s.V1DaemonSet> = defineKind({ apiVersion: "apps/v1", kind: "DaemonSet" });
export const ReplicaSet: BuiltIn<k8s.V1ReplicaSet> = defineKind({ apiVersion: "apps/v1", kind: "ReplicaSet" });
export const Job: BuiltIn<k8s.V1Job> = defineKind({ apiVersion: "batch/v1", kind: "Job" });
export const CronJob: BuiltIn<k8s.V1CronJob> = defineKind({ apiVersion: "batch/v1", kind: "CronJob" });
export const Ingress: BuiltIn<k8s.V1Ingress> = defineKind({ apiVersion: "networking.k8s.io/v1", kind: "Ingress" });
export const NetworkPolicy: BuiltIn<k8s.V1NetworkPolicy> = defineKind({
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
});
export const Role: BuiltIn<k8s.V1Role> = defineKind({ apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role" });
export const RoleBinding: BuiltIn<k8s.V1RoleBinding> = defineKind({
  apiVersion: "rbac.authorization.k8s.io/v1",
  kind: "RoleBinding",
});
export const ClusterRole: BuiltIn<k8s.V1ClusterRole> = defineKind({
  apiVersion: "rbac.authorization.k8s.io/v1",
  kind: "ClusterRole",
});
export const ClusterRoleBinding: BuiltIn<k8s.V1ClusterRoleBinding> = defineKind({
  apiVersion: "rbac.authorization.k8s.io/v1",
  kind: "ClusterRoleBinding",
});
