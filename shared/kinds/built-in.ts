// Every kind that a default API server of Kubernetes 1.34 serves. Each name is both the kind and its objects' type.
/* eslint-disable @typescript-eslint/no-empty-object-type -- the compiler's messages keep the name of an interface */
import type * as k8s from "@kubernetes/client-node/dist/gen/models/all.js";
import { defineKind, type Kind } from "./kind.ts";
import type { KubeObject } from "./object.ts";
import type { Stored } from "./wire.ts";

function builtIn<T extends KubeObject>(apiVersion: string, kind: string): Kind<T> {
  return defineKind<T>({ apiVersion, kind });
}

export interface Binding extends Stored<k8s.V1Binding> {}
export const Binding: Kind<Binding> = builtIn("v1", "Binding");
export interface ComponentStatus extends Stored<k8s.V1ComponentStatus> {}
export const ComponentStatus: Kind<ComponentStatus> = builtIn("v1", "ComponentStatus");
export interface ConfigMap extends Stored<k8s.V1ConfigMap> {}
export const ConfigMap: Kind<ConfigMap> = builtIn("v1", "ConfigMap");
export interface Endpoints extends Stored<k8s.V1Endpoints> {}
export const Endpoints: Kind<Endpoints> = builtIn("v1", "Endpoints");
export interface Event extends Stored<k8s.CoreV1Event> {}
export const Event: Kind<Event> = builtIn("v1", "Event");
export interface LimitRange extends Stored<k8s.V1LimitRange> {}
export const LimitRange: Kind<LimitRange> = builtIn("v1", "LimitRange");
export interface Namespace extends Stored<k8s.V1Namespace> {}
export const Namespace: Kind<Namespace> = builtIn("v1", "Namespace");
export interface Node extends Stored<k8s.V1Node> {}
export const Node: Kind<Node> = builtIn("v1", "Node");
export interface PersistentVolume extends Stored<k8s.V1PersistentVolume> {}
export const PersistentVolume: Kind<PersistentVolume> = builtIn("v1", "PersistentVolume");
export interface PersistentVolumeClaim extends Stored<k8s.V1PersistentVolumeClaim> {}
export const PersistentVolumeClaim: Kind<PersistentVolumeClaim> = builtIn("v1", "PersistentVolumeClaim");
export interface Pod extends Stored<k8s.V1Pod> {}
export const Pod: Kind<Pod> = builtIn("v1", "Pod");
export interface PodTemplate extends Stored<k8s.V1PodTemplate> {}
export const PodTemplate: Kind<PodTemplate> = builtIn("v1", "PodTemplate");
export interface ReplicationController extends Stored<k8s.V1ReplicationController> {}
export const ReplicationController: Kind<ReplicationController> = builtIn("v1", "ReplicationController");
export interface ResourceQuota extends Stored<k8s.V1ResourceQuota> {}
export const ResourceQuota: Kind<ResourceQuota> = builtIn("v1", "ResourceQuota");
export interface Secret extends Stored<k8s.V1Secret> {}
export const Secret: Kind<Secret> = builtIn("v1", "Secret");
export interface Service extends Stored<k8s.V1Service> {}
export const Service: Kind<Service> = builtIn("v1", "Service");
export interface ServiceAccount extends Stored<k8s.V1ServiceAccount> {}
export const ServiceAccount: Kind<ServiceAccount> = builtIn("v1", "ServiceAccount");

export interface MutatingWebhookConfiguration extends Stored<k8s.V1MutatingWebhookConfiguration> {}
export const MutatingWebhookConfiguration: Kind<MutatingWebhookConfiguration> = builtIn(
  "admissionregistration.k8s.io/v1",
  "MutatingWebhookConfiguration",
);
export interface ValidatingAdmissionPolicy extends Stored<k8s.V1ValidatingAdmissionPolicy> {}
export const ValidatingAdmissionPolicy: Kind<ValidatingAdmissionPolicy> = builtIn(
  "admissionregistration.k8s.io/v1",
  "ValidatingAdmissionPolicy",
);
export interface ValidatingAdmissionPolicyBinding extends Stored<k8s.V1ValidatingAdmissionPolicyBinding> {}
export const ValidatingAdmissionPolicyBinding: Kind<ValidatingAdmissionPolicyBinding> = builtIn(
  "admissionregistration.k8s.io/v1",
  "ValidatingAdmissionPolicyBinding",
);
export interface ValidatingWebhookConfiguration extends Stored<k8s.V1ValidatingWebhookConfiguration> {}
export const ValidatingWebhookConfiguration: Kind<ValidatingWebhookConfiguration> = builtIn(
  "admissionregistration.k8s.io/v1",
  "ValidatingWebhookConfiguration",
);

export interface CustomResourceDefinition extends Stored<k8s.V1CustomResourceDefinition> {}
export const CustomResourceDefinition: Kind<CustomResourceDefinition> = builtIn(
  "apiextensions.k8s.io/v1",
  "CustomResourceDefinition",
);

export interface APIService extends Stored<k8s.V1APIService> {}
export const APIService: Kind<APIService> = builtIn("apiregistration.k8s.io/v1", "APIService");

export interface ControllerRevision extends Stored<k8s.V1ControllerRevision> {}
export const ControllerRevision: Kind<ControllerRevision> = builtIn("apps/v1", "ControllerRevision");
export interface DaemonSet extends Stored<k8s.V1DaemonSet> {}
export const DaemonSet: Kind<DaemonSet> = builtIn("apps/v1", "DaemonSet");
export interface Deployment extends Stored<k8s.V1Deployment> {}
export const Deployment: Kind<Deployment> = builtIn("apps/v1", "Deployment");
export interface ReplicaSet extends Stored<k8s.V1ReplicaSet> {}
export const ReplicaSet: Kind<ReplicaSet> = builtIn("apps/v1", "ReplicaSet");
export interface StatefulSet extends Stored<k8s.V1StatefulSet> {}
export const StatefulSet: Kind<StatefulSet> = builtIn("apps/v1", "StatefulSet");

export interface SelfSubjectReview extends Stored<k8s.V1SelfSubjectReview> {}
export const SelfSubjectReview: Kind<SelfSubjectReview> = builtIn("authentication.k8s.io/v1", "SelfSubjectReview");
export interface TokenReview extends Stored<k8s.V1TokenReview> {}
export const TokenReview: Kind<TokenReview> = builtIn("authentication.k8s.io/v1", "TokenReview");

export interface LocalSubjectAccessReview extends Stored<k8s.V1LocalSubjectAccessReview> {}
export const LocalSubjectAccessReview: Kind<LocalSubjectAccessReview> = builtIn(
  "authorization.k8s.io/v1",
  "LocalSubjectAccessReview",
);
export interface SelfSubjectAccessReview extends Stored<k8s.V1SelfSubjectAccessReview> {}
export const SelfSubjectAccessReview: Kind<SelfSubjectAccessReview> = builtIn(
  "authorization.k8s.io/v1",
  "SelfSubjectAccessReview",
);
export interface SelfSubjectRulesReview extends Stored<k8s.V1SelfSubjectRulesReview> {}
export const SelfSubjectRulesReview: Kind<SelfSubjectRulesReview> = builtIn(
  "authorization.k8s.io/v1",
  "SelfSubjectRulesReview",
);
export interface SubjectAccessReview extends Stored<k8s.V1SubjectAccessReview> {}
export const SubjectAccessReview: Kind<SubjectAccessReview> = builtIn("authorization.k8s.io/v1", "SubjectAccessReview");

export interface HorizontalPodAutoscalerV1 extends Stored<k8s.V1HorizontalPodAutoscaler> {}
export const HorizontalPodAutoscalerV1: Kind<HorizontalPodAutoscalerV1> = builtIn(
  "autoscaling/v1",
  "HorizontalPodAutoscaler",
);

export interface HorizontalPodAutoscaler extends Stored<k8s.V2HorizontalPodAutoscaler> {}
export const HorizontalPodAutoscaler: Kind<HorizontalPodAutoscaler> = builtIn(
  "autoscaling/v2",
  "HorizontalPodAutoscaler",
);

export interface CronJob extends Stored<k8s.V1CronJob> {}
export const CronJob: Kind<CronJob> = builtIn("batch/v1", "CronJob");
export interface Job extends Stored<k8s.V1Job> {}
export const Job: Kind<Job> = builtIn("batch/v1", "Job");

export interface CertificateSigningRequest extends Stored<k8s.V1CertificateSigningRequest> {}
export const CertificateSigningRequest: Kind<CertificateSigningRequest> = builtIn(
  "certificates.k8s.io/v1",
  "CertificateSigningRequest",
);

export interface Lease extends Stored<k8s.V1Lease> {}
export const Lease: Kind<Lease> = builtIn("coordination.k8s.io/v1", "Lease");

export interface EndpointSlice extends Stored<k8s.V1EndpointSlice> {}
export const EndpointSlice: Kind<EndpointSlice> = builtIn("discovery.k8s.io/v1", "EndpointSlice");

export interface EventsEvent extends Stored<k8s.EventsV1Event> {}
export const EventsEvent: Kind<EventsEvent> = builtIn("events.k8s.io/v1", "Event");

export interface FlowSchema extends Stored<k8s.V1FlowSchema> {}
export const FlowSchema: Kind<FlowSchema> = builtIn("flowcontrol.apiserver.k8s.io/v1", "FlowSchema");
export interface PriorityLevelConfiguration extends Stored<k8s.V1PriorityLevelConfiguration> {}
export const PriorityLevelConfiguration: Kind<PriorityLevelConfiguration> = builtIn(
  "flowcontrol.apiserver.k8s.io/v1",
  "PriorityLevelConfiguration",
);

export interface IPAddress extends Stored<k8s.V1IPAddress> {}
export const IPAddress: Kind<IPAddress> = builtIn("networking.k8s.io/v1", "IPAddress");
export interface Ingress extends Stored<k8s.V1Ingress> {}
export const Ingress: Kind<Ingress> = builtIn("networking.k8s.io/v1", "Ingress");
export interface IngressClass extends Stored<k8s.V1IngressClass> {}
export const IngressClass: Kind<IngressClass> = builtIn("networking.k8s.io/v1", "IngressClass");
export interface NetworkPolicy extends Stored<k8s.V1NetworkPolicy> {}
export const NetworkPolicy: Kind<NetworkPolicy> = builtIn("networking.k8s.io/v1", "NetworkPolicy");
export interface ServiceCIDR extends Stored<k8s.V1ServiceCIDR> {}
export const ServiceCIDR: Kind<ServiceCIDR> = builtIn("networking.k8s.io/v1", "ServiceCIDR");

export interface RuntimeClass extends Stored<k8s.V1RuntimeClass> {}
export const RuntimeClass: Kind<RuntimeClass> = builtIn("node.k8s.io/v1", "RuntimeClass");

export interface PodDisruptionBudget extends Stored<k8s.V1PodDisruptionBudget> {}
export const PodDisruptionBudget: Kind<PodDisruptionBudget> = builtIn("policy/v1", "PodDisruptionBudget");

export interface ClusterRole extends Stored<k8s.V1ClusterRole> {}
export const ClusterRole: Kind<ClusterRole> = builtIn("rbac.authorization.k8s.io/v1", "ClusterRole");
export interface ClusterRoleBinding extends Stored<k8s.V1ClusterRoleBinding> {}
export const ClusterRoleBinding: Kind<ClusterRoleBinding> = builtIn(
  "rbac.authorization.k8s.io/v1",
  "ClusterRoleBinding",
);
export interface Role extends Stored<k8s.V1Role> {}
export const Role: Kind<Role> = builtIn("rbac.authorization.k8s.io/v1", "Role");
export interface RoleBinding extends Stored<k8s.V1RoleBinding> {}
export const RoleBinding: Kind<RoleBinding> = builtIn("rbac.authorization.k8s.io/v1", "RoleBinding");

export interface DeviceClass extends Stored<k8s.V1DeviceClass> {}
export const DeviceClass: Kind<DeviceClass> = builtIn("resource.k8s.io/v1", "DeviceClass");
export interface ResourceClaim extends Stored<k8s.ResourceV1ResourceClaim> {}
export const ResourceClaim: Kind<ResourceClaim> = builtIn("resource.k8s.io/v1", "ResourceClaim");
export interface ResourceClaimTemplate extends Stored<k8s.V1ResourceClaimTemplate> {}
export const ResourceClaimTemplate: Kind<ResourceClaimTemplate> = builtIn(
  "resource.k8s.io/v1",
  "ResourceClaimTemplate",
);
export interface ResourceSlice extends Stored<k8s.V1ResourceSlice> {}
export const ResourceSlice: Kind<ResourceSlice> = builtIn("resource.k8s.io/v1", "ResourceSlice");

export interface PriorityClass extends Stored<k8s.V1PriorityClass> {}
export const PriorityClass: Kind<PriorityClass> = builtIn("scheduling.k8s.io/v1", "PriorityClass");

export interface CSIDriver extends Stored<k8s.V1CSIDriver> {}
export const CSIDriver: Kind<CSIDriver> = builtIn("storage.k8s.io/v1", "CSIDriver");
export interface CSINode extends Stored<k8s.V1CSINode> {}
export const CSINode: Kind<CSINode> = builtIn("storage.k8s.io/v1", "CSINode");
export interface CSIStorageCapacity extends Stored<k8s.V1CSIStorageCapacity> {}
export const CSIStorageCapacity: Kind<CSIStorageCapacity> = builtIn("storage.k8s.io/v1", "CSIStorageCapacity");
export interface StorageClass extends Stored<k8s.V1StorageClass> {}
export const StorageClass: Kind<StorageClass> = builtIn("storage.k8s.io/v1", "StorageClass");
export interface VolumeAttachment extends Stored<k8s.V1VolumeAttachment> {}
export const VolumeAttachment: Kind<VolumeAttachment> = builtIn("storage.k8s.io/v1", "VolumeAttachment");
export interface VolumeAttributesClass extends Stored<k8s.V1VolumeAttributesClass> {}
export const VolumeAttributesClass: Kind<VolumeAttributesClass> = builtIn("storage.k8s.io/v1", "VolumeAttributesClass");
