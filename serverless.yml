# yaml-language-server: $schema=./serverless.schema.json
#
# `npm start` runs this service. It is also the catalogue of packs: a project that names a pack under `packs` gets
# the functions whose handlers lie in functions/<pack>/, with the timeout and scale given here.
service: watchbill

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

commands:
  queue:
    handler: functions/batch/command.ts
    description: list waiting batch work, with position, demand and the reason for each wait, from KUBECONFIG
  references:
    handler: functions/references/command/index.ts
    arguments: "[KIND/NAME]"
    description: list dangling references, or who uses one object, from KUBECONFIG

crds:
  - functions/batch/crds
  - functions/tenancy/crds
  - functions/references/crds
