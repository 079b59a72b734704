# yaml-language-server: $schema=./serverless.schema.json
#
# `npm start` runs this service. It is also the catalogue of packs: a project that names a pack under `packs` gets
# the functions whose handlers lie in functions/<pack>/, with the timeout and scale given here.
service: watchbill

functions:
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
  references:
    handler: functions/references/command/index.ts
    arguments: "[KIND/NAME]"
    description: list dangling references, or who uses one object, from KUBECONFIG

crds:
  - functions/tenancy/crds
  - functions/references/crds
  - functions/observability/core/crds
  - functions/observability/logging/crds
