/** By API group: `Kind:plural`, with `^` before a cluster-scoped kind and `+` after one that has a status subresource. */
export const BUILT_IN_KINDS: Record<string, string> = {
  "": `Binding:bindings ^ComponentStatus:componentstatuses ConfigMap:configmaps Endpoints:endpoints Event:events
    LimitRange:limitranges ^Namespace:namespaces+ ^Node:nodes+ ^PersistentVolume:persistentvolumes+
    PersistentVolumeClaim:persistentvolumeclaims+ Pod:pods+ PodTemplate:podtemplates
    ReplicationController:replicationcontrollers+ ResourceQuota:resourcequotas+ Secret:secrets Service:services+
    ServiceAccount:serviceaccounts`,
  "admissionregistration.k8s.io": `^MutatingAdmissionPolicy:mutatingadmissionpolicies
    ^MutatingAdmissionPolicyBinding:mutatingadmissionpolicybindings
    ^MutatingWebhookConfiguration:mutatingwebhookconfigurations ^ValidatingAdmissionPolicy:validatingadmissionpolicies+
    ^ValidatingAdmissionPolicyBinding:validatingadmissionpolicybindings
    ^ValidatingWebhookConfiguration:validatingwebhookconfigurations`,
  "apiextensions.k8s.io": "^CustomResourceDefinition:customresourcedefinitions+",
  "apiregistration.k8s.io": "^APIService:apiservices+",
  apps: `ControllerRevision:controllerrevisions DaemonSet:daemonsets+ Deployment:deployments+ ReplicaSet:replicasets+
    StatefulSet:statefulsets+`,
  "authentication.k8s.io": "^SelfSubjectReview:selfsubjectreviews ^TokenReview:tokenreviews",
  "authorization.k8s.io": `LocalSubjectAccessReview:localsubjectaccessreviews
    ^SelfSubjectAccessReview:selfsubjectaccessreviews ^SelfSubjectRulesReview:selfsubjectrulesreviews
    ^SubjectAccessReview:subjectaccessreviews`,
  autoscaling: "HorizontalPodAutoscaler:horizontalpodautoscalers+",
  batch: "CronJob:cronjobs+ Job:jobs+",
  "certificates.k8s.io": "^CertificateSigningRequest:certificatesigningrequests+",
  "coordination.k8s.io": "Lease:leases",
  "discovery.k8s.io": "EndpointSlice:endpointslices",
  "events.k8s.io": "Event:events",
  "flowcontrol.apiserver.k8s.io": "^FlowSchema:flowschemas+ ^PriorityLevelConfiguration:prioritylevelconfigurations+",
  "metrics.k8s.io": "^NodeMetrics:nodes PodMetrics:pods",
  "networking.k8s.io": `^IPAddress:ipaddresses Ingress:ingresses+ ^IngressClass:ingressclasses
    NetworkPolicy:networkpolicies ^ServiceCIDR:servicecidrs+`,
  "node.k8s.io": "^RuntimeClass:runtimeclasses",
  policy: "PodDisruptionBudget:poddisruptionbudgets+",
  "rbac.authorization.k8s.io": `^ClusterRole:clusterroles ^ClusterRoleBinding:clusterrolebindings Role:roles
    RoleBinding:rolebindings`,
  "resource.k8s.io": `^DeviceClass:deviceclasses ResourceClaim:resourceclaims+
    ResourceClaimTemplate:resourceclaimtemplates ^ResourceSlice:resourceslices`,
  "scheduling.k8s.io": "^PriorityClass:priorityclasses",
  "storage.k8s.io": `^CSIDriver:csidrivers ^CSINode:csinodes CSIStorageCapacity:csistoragecapacities
    ^StorageClass:storageclasses ^VolumeAttachment:volumeattachments+ ^VolumeAttributesClass:volumeattributesclasses`,
};
