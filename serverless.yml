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
  tenant:
    handler: functions/tenancy/tenant/index.ts
    timeout: 30
    scale: { min: 0, max: 10, concurrency: 16 }
  tenant-resource-quota:
    handler: functions/tenancy/tenant-resource-quota/index.ts
    timeout: 30
    scale: { min: 0, max: 10, concurrency: 16 }

crds:
  - functions/tenancy/crds
