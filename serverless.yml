# yaml-language-server: $schema=./serverless.schema.json
#
# `npm start` runs this service. It is also the catalogue of packs: a project that names a pack under `packs` gets
# the functions whose handlers lie in functions/<pack>/, with the timeout and scale given here.
service: watchbill

provider:
  name: kubernetes
  # Kinds that packs use and ship no CRD for. Rights are derived from these, also in projects that name a pack.
  kinds:
    - { apiVersion: core.gardener.cloud/v1beta1, kind: BackupBucket, plural: backupbuckets, scope: Cluster }
    - { apiVersion: core.gardener.cloud/v1beta1, kind: BackupEntry, plural: backupentries, scope: Namespaced }
    - { apiVersion: core.gardener.cloud/v1beta1, kind: CloudProfile, plural: cloudprofiles, scope: Cluster }
    - {
        apiVersion: core.gardener.cloud/v1beta1,
        kind: ControllerDeployment,
        plural: controllerdeployments,
        scope: Cluster,
      }
    - { apiVersion: core.gardener.cloud/v1beta1, kind: ExposureClass, plural: exposureclasses, scope: Cluster }
    - { apiVersion: core.gardener.cloud/v1beta1, kind: Project, plural: projects, scope: Cluster }
    - { apiVersion: core.gardener.cloud/v1beta1, kind: Quota, plural: quotas, scope: Namespaced }
    - { apiVersion: core.gardener.cloud/v1beta1, kind: SecretBinding, plural: secretbindings, scope: Namespaced }
    - { apiVersion: core.gardener.cloud/v1beta1, kind: Seed, plural: seeds, scope: Cluster }
    - { apiVersion: core.gardener.cloud/v1beta1, kind: Shoot, plural: shoots, scope: Namespaced }
    - { apiVersion: crd.antrea.io/v1alpha1, kind: ClusterNetworkPolicy, plural: clusternetworkpolicies, scope: Cluster }
    - { apiVersion: cert-manager.io/v1, kind: Certificate, plural: certificates, scope: Namespaced }
    - { apiVersion: cert-manager.io/v1, kind: ClusterIssuer, plural: clusterissuers, scope: Cluster }
    - { apiVersion: cert-manager.io/v1, kind: Issuer, plural: issuers, scope: Namespaced }
    - { apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, plural: servicemonitors, scope: Namespaced }
    - { apiVersion: monitoring.coreos.com/v1, kind: Prometheus, plural: prometheuses, scope: Namespaced }
    - { apiVersion: monitoring.coreos.com/v1, kind: PrometheusRule, plural: prometheusrules, scope: Namespaced }
    - { apiVersion: opensearch.opster.io/v1, kind: OpenSearchCluster, plural: opensearchclusters, scope: Namespaced }
    # Its CRD comes with observability's core part, and the other parts read it.
    - { apiVersion: core.opni.io/v1beta1, kind: NatsCluster, plural: natsclusters, scope: Namespaced }
    - { apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, plural: jobsets, scope: Namespaced }
    - { apiVersion: kubeflow.org/v1, kind: PyTorchJob, plural: pytorchjobs, scope: Namespaced }
    - { apiVersion: ray.io/v1, kind: RayCluster, plural: rayclusters, scope: Namespaced }
    - { apiVersion: ray.io/v1, kind: RayJob, plural: rayjobs, scope: Namespaced }
    - { apiVersion: externaldns.k8s.io/v1alpha1, kind: DNSEndpoint, plural: dnsendpoints, scope: Namespaced }

functions:
  batch:
    handler: functions/batch/workloads/index.ts
    timeout: 60
    scale: { min: 0, max: 10, concurrency: 32 }
  batch-queue:
    handler: functions/batch/queue/index.ts
    timeout: 120
    scale: { min: 1, max: 1, concurrency: 1 }
  batch-admission:
    handler: functions/batch/admission/index.ts
    timeout: 10
    scale: { min: 1, max: 10 }
  ownership:
    handler: functions/ownership/index.ts
    timeout: 10
    scale: { min: 0, max: 10, concurrency: 16 }
  references:
    handler: functions/references/admission/index.ts
    timeout: 10
    scale: { min: 1, max: 10 }
  references-gardener:
    handler: functions/references/gardener/index.ts
    timeout: 10
    scale: { min: 1, max: 10 }
  reference-rule:
    handler: functions/references/reference-rule.ts
    timeout: 30
    scale: { min: 0, max: 2, concurrency: 8 }
  tenant:
    handler: functions/tenancy/tenant/index.ts
    timeout: 30
    scale: { min: 0, max: 10, concurrency: 16 }
  tenant-resource-quota:
    handler: functions/tenancy/tenant-resource-quota/index.ts
    timeout: 30
    scale: { min: 0, max: 10, concurrency: 16 }
  tenant-workspaces:
    handler: functions/tenancy/tenant/workspaces.ts
    timeout: 30
    scale: { min: 0, max: 2, concurrency: 16 }
  subnamespace:
    handler: functions/tenancy/subnamespace/index.ts
    timeout: 30
    scale: { min: 0, max: 10, concurrency: 32 }
  slice:
    handler: functions/tenancy/slices/slice.ts
    timeout: 60
    scale: { min: 0, max: 2, concurrency: 8 }
  slice-claim:
    handler: functions/tenancy/slices/claim.ts
    timeout: 30
    scale: { min: 0, max: 2, concurrency: 8 }
  slice-allocator:
    handler: functions/tenancy/slices/allocator.ts
    timeout: 60
    scale: { min: 0, max: 1, concurrency: 1 }
  node-contribution:
    handler: functions/tenancy/node-contribution/index.ts
    timeout: 120
    scale: { min: 0, max: 2, concurrency: 8 }
  tenancy:
    handler: functions/tenancy/admission/index.ts
    timeout: 10
    scale: { min: 1, max: 10 }
  nats-cluster:
    handler: functions/observability/core/nats-cluster/index.ts
    timeout: 30
    scale: { min: 0, max: 4, concurrency: 32 }
  gateway:
    handler: functions/observability/core/gateway/index.ts
    timeout: 60
    scale: { min: 0, max: 2, concurrency: 4 }
  monitoring-cluster:
    handler: functions/observability/core/monitoring-cluster/index.ts
    timeout: 60
    scale: { min: 0, max: 2, concurrency: 4 }
  grafana:
    handler: functions/observability/core/grafana/index.ts
    timeout: 30
    scale: { min: 0, max: 2, concurrency: 8 }
  grafana-selection:
    handler: functions/observability/core/grafana-selection.ts
    timeout: 60
    scale: { min: 0, max: 1, concurrency: 1 }
  grafana-dashboard:
    handler: functions/observability/core/grafana-dashboard/index.ts
    timeout: 60
    scale: { min: 0, max: 4, concurrency: 8 }
  grafana-data-source:
    handler: functions/observability/core/grafana-data-source.ts
    timeout: 30
    scale: { min: 0, max: 2, concurrency: 8 }
  opni-cluster:
    handler: functions/observability/ai/opni-cluster/index.ts
    timeout: 60
    scale: { min: 0, max: 2, concurrency: 4 }
  pretrained-model:
    handler: functions/observability/ai/pretrained-model/index.ts
    timeout: 30
    scale: { min: 0, max: 2, concurrency: 8 }
  gpu-policy-adapter:
    handler: functions/observability/ai/gpu/adapter.ts
    timeout: 30
    scale: { min: 0, max: 1, concurrency: 2 }
  gpu-nodes:
    handler: functions/observability/ai/gpu/nodes.ts
    timeout: 60
    scale: { min: 0, max: 1, concurrency: 1 }
  cluster-policy:
    handler: functions/observability/ai/gpu/cluster-policy/index.ts
    timeout: 60
    scale: { min: 0, max: 1, concurrency: 2 }
  node-feature-discovery:
    handler: functions/observability/ai/node-feature-discovery/index.ts
    timeout: 30
    scale: { min: 0, max: 1, concurrency: 4 }
  opni-opensearch:
    handler: functions/observability/logging/opni-opensearch/index.ts
    timeout: 60
    scale: { min: 0, max: 2, concurrency: 2 }
  multicluster-role-binding:
    handler: functions/observability/logging/multicluster-role-binding/index.ts
    timeout: 120
    scale: { min: 0, max: 2, concurrency: 4 }
  logging-cluster:
    handler: functions/observability/logging/access/logging-cluster.ts
    timeout: 60
    scale: { min: 0, max: 2, concurrency: 8 }
  multicluster-user:
    handler: functions/observability/logging/access/multicluster-user.ts
    timeout: 30
    scale: { min: 0, max: 2, concurrency: 8 }
  logging-cluster-binding:
    handler: functions/observability/logging/access/logging-cluster-binding.ts
    timeout: 60
    scale: { min: 0, max: 2, concurrency: 8 }
  binding-candidates:
    handler: functions/observability/logging/access/binding-candidates.ts
    timeout: 30
    scale: { min: 0, max: 1, concurrency: 8 }
  data-prepper:
    handler: functions/observability/logging/data-prepper.ts
    timeout: 30
    scale: { min: 0, max: 2, concurrency: 8 }
  log-adapter:
    handler: functions/observability/logging/log-adapter/index.ts
    timeout: 30
    scale: { min: 0, max: 1, concurrency: 4 }
  logging:
    handler: functions/observability/logging/logging/index.ts
    timeout: 120
    scale: { min: 0, max: 2, concurrency: 4 }
  logging-routing:
    handler: functions/observability/logging/logging-routing.ts
    timeout: 120
    scale: { min: 0, max: 1, concurrency: 4 }

commands:
  queue:
    handler: functions/batch/command.ts
    description: list waiting batch work, with position, demand and the reason for each wait, from KUBECONFIG
  references:
    handler: functions/references/command/index.ts
    arguments: "[KIND/NAME]"
    description: list dangling references, or who uses one object, from KUBECONFIG
  tree:
    handler: functions/tenancy/tree.ts
    arguments: "<TENANT>"
    description: show a tenant's namespaces with their budget, grants and use, from KUBECONFIG

crds:
  - functions/batch/crds
  - functions/tenancy/crds
  - functions/references/crds
  - functions/observability/core/crds
  - functions/observability/ai/crds
  - functions/observability/logging/crds
