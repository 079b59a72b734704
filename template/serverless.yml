# yaml-language-server: $schema=./node_modules/watchbill/serverless.schema.json
service: shop
provider:
  name: kubernetes # or knative, or openfaas
  image: registry.example.com/shop:1
functions:
  greeting:
    handler: functions/greeting.ts
  greeting-check:
    handler: functions/greeting-check.ts
