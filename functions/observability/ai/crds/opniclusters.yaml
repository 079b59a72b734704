apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: opniclusters.ai.opni.io
spec:
  group: ai.opni.io
  scope: Namespaced
  names: { kind: OpniCluster, plural: opniclusters }
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: State, type: string, jsonPath: .status.state }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Opni's log-anomaly services. A namespace has room for one.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [opensearch]
              properties:
                version: { type: string, default: latest }
                defaultRepo: { type: string, description: The default is docker.io/rancher. }
                opensearch: &reference
                  type: object
                  required: [name]
                  properties: { name: &name { type: string, minLength: 1 }, namespace: { type: string } }
                natsCluster: { type: object, properties: { name: { type: string } } }
                deployLogCollector: { type: boolean, description: It has no effect. }
                nulogHyperparameters: { type: object, additionalProperties: { x-kubernetes-int-or-string: true } }
                globalNodeSelector: &labels { type: object, additionalProperties: { type: string } }
                globalTolerations: &tolerations
                  type: array
                  items: &open { type: object, x-kubernetes-preserve-unknown-fields: true }
                s3:
                  type: object
                  properties:
                    drainS3Bucket: { type: string }
                    nulogS3Bucket: { type: string }
                    external:
                      description: It wins over internal. Its Secret has accessKey and secretKey.
                      type: object
                      required: [endpoint, credentials]
                      properties: { endpoint: { type: string }, credentials: *reference }
                    internal:
                      type: object
                      properties:
                        persistence:
                          type: object
                          properties:
                            enabled: &flag { type: boolean }
                            request: { x-kubernetes-int-or-string: true, description: The default is 10Gi. }
                            storageClass: { type: string }
                            accessModes: &texts { type: array, items: { type: string } }
                services:
                  type: object
                  properties:
                    payloadReceiver: &plain
                      type: object
                      properties: &service
                        enabled: *flag
                        image: { type: string }
                        imagePullPolicy: { type: string }
                        imagePullSecrets: &names
                          type: array
                          items: { type: object, required: [name], properties: { name: *name } }
                        nodeSelector: *labels
                        tolerations: *tolerations
                    opensearchUpdate: *plain
                    trainingController: *plain
                    preprocessing:
                      type: object
                      properties: { <<: *service, replicas: &count { type: integer, format: int32, minimum: 0 } }
                    drain:
                      type: object
                      properties:
                        <<: *service
                        replicas: *count
                        workload: { type: object, properties: { enabled: *flag, replicas: *count } }
                    inference: { type: object, properties: { <<: *service, pretrainedModels: *names } }
                    gpuController: { type: object, properties: { <<: *service, runtimeClass: { type: string } } }
                    metrics:
                      type: object
                      properties:
                        <<: *service
                        prometheusEndpoint: { type: string }
                        prometheus:
                          { type: object, properties: { name: { type: string }, namespace: { type: string } } }
                        extraVolumeMounts:
                          description: Each has a name, a mountPath, perhaps readOnly, and a volume's source.
                          type: array
                          items:
                            {
                              <<: *open,
                              required: [name, mountPath],
                              properties: { name: { type: string }, mountPath: { type: string } },
                            }
            status:
              type: object
              properties:
                state: { type: string }
                indexState: { type: string }
                conditions: *texts
                observedGeneration: { type: integer }
                unsupported: *texts
                prometheusRuleNamespace: { type: string }
                migrations: { <<: *open, description: Copies that OpenSearch is making. }
                auth:
                  type: object
                  properties:
                    opensearchAuthSecretKeyRef:
                      &secretKey { type: object, properties: { name: { type: string }, key: { type: string } } }
                    opensearchAdminSecret: *reference
                    s3Endpoint: { type: string }
                    s3AccessKey: *secretKey
                    s3SecretKey: *secretKey
