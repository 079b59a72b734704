import { pluralOf, type Kind } from "../../../shared/index.ts";
import * as kinds from "../../../shared/kinds/built-in.ts";
import type { Resource } from "../../kube/resources.ts";

const CLUSTER_SCOPED: Kind[] = [
  ...[kinds.APIService, kinds.CertificateSigningRequest, kinds.ClusterRole, kinds.ClusterRoleBinding, kinds.CSIDriver],
  ...[kinds.ComponentStatus, kinds.CSINode, kinds.CustomResourceDefinition, kinds.DeviceClass, kinds.FlowSchema],
  ...[kinds.IngressClass, kinds.IPAddress, kinds.MutatingWebhookConfiguration, kinds.Namespace, kinds.Node],
  ...[kinds.PersistentVolume, kinds.PriorityClass, kinds.PriorityLevelConfiguration, kinds.ResourceSlice],
  ...[kinds.RuntimeClass, kinds.SelfSubjectAccessReview, kinds.SelfSubjectReview, kinds.SelfSubjectRulesReview],
  ...[kinds.ServiceCIDR, kinds.StorageClass, kinds.SubjectAccessReview, kinds.TokenReview, kinds.VolumeAttachment],
  ...[kinds.ValidatingAdmissionPolicy, kinds.ValidatingAdmissionPolicyBinding, kinds.ValidatingWebhookConfiguration],
  kinds.VolumeAttributesClass,
];

const WITH_STATUS: Kind[] = [
  ...[kinds.APIService, kinds.CertificateSigningRequest, kinds.CronJob, kinds.CustomResourceDefinition, kinds.Job],
  ...[kinds.DaemonSet, kinds.Deployment, kinds.FlowSchema, kinds.HorizontalPodAutoscaler, kinds.Ingress, kinds.Node],
  ...[kinds.HorizontalPodAutoscalerV1, kinds.Namespace, kinds.PersistentVolume, kinds.PersistentVolumeClaim, kinds.Pod],
  ...[kinds.PodDisruptionBudget, kinds.PriorityLevelConfiguration, kinds.ReplicaSet, kinds.ReplicationController],
  ...[kinds.ResourceClaim, kinds.ResourceQuota, kinds.Service, kinds.ServiceCIDR, kinds.StatefulSet],
  ...[kinds.ValidatingAdmissionPolicy, kinds.VolumeAttachment],
];

/** How the API server serves the kinds that Watchbill exports, and some that a cluster may switch on or add. */
export const BUILT_IN_KINDS: Resource[] = [
  ...Object.values<Kind>(kinds).map((each) => ({
    apiVersion: each.apiVersion,
    kind: each.kind,
    plural: each === kinds.Endpoints ? "endpoints" : pluralOf(each.kind),
    namespaced: !CLUSTER_SCOPED.includes(each),
    hasStatus: WITH_STATUS.includes(each),
  })),
  ...["MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"].map((kind) => ({
    apiVersion: "admissionregistration.k8s.io/v1beta1",
    kind,
    plural: pluralOf(kind),
    namespaced: false,
    hasStatus: false,
  })),
  { apiVersion: "metrics.k8s.io/v1beta1", kind: "NodeMetrics", plural: "nodes", namespaced: false, hasStatus: false },
  { apiVersion: "metrics.k8s.io/v1beta1", kind: "PodMetrics", plural: "pods", namespaced: true, hasStatus: false },
];
