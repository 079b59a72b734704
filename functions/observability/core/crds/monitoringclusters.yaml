apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: monitoringclusters.core.opni.io
spec:
  group: core.opni.io
  scope: Namespaced
  names: { kind: MonitoringCluster, plural: monitoringclusters }
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: State, type: string, jsonPath: .status.state }
        - { name: Message, type: string, jsonPath: .status.message }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Cortex and Grafana behind a Gateway. One for each namespace.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                # It becomes the value of a label.
                name: { type: string, maxLength: 63 }
            spec:
              type: object
              required: [gateway]
              properties:
                gateway: { type: object, required: [name], properties: { name: { type: string, minLength: 1 } } }
                grafana:
                  description: Also any field of a Grafana's spec.
                  <<: &open { type: object, x-kubernetes-preserve-unknown-fields: true }
                  properties: { enabled: &flag { type: boolean }, hostname: &text { type: string } }
                cortex:
                  type: object
                  properties:
                    enabled: *flag
                    deploymentMode: { type: string, enum: [AllInOne, HighlyAvailable, ""] }
                    logLevel: { type: string, enum: [debug, info, warn, error, ""] }
                    extraEnvVars: &openList { type: array, items: *open }
                    image:
                      {
                        type: object,
                        properties: { image: *text, imagePullPolicy: *text, imagePullSecrets: *openList },
                      }
                    storage:
                      type: object
                      properties:
                        backend: { type: string, enum: [filesystem, s3, gcs, azure, swift] }
                        retentionPeriod: &duration
                          type: object
                          properties: { seconds: &count { type: integer, minimum: 0 }, nanos: *count }
                        filesystem: { type: object, properties: { directory: *text } }
                        gcs: { type: object, properties: { bucketName: *text, serviceAccount: *text } }
                        s3:
                          type: object
                          properties:
                            endpoint: *text
                            region: *text
                            bucketName: *text
                            accessKeyID: *text
                            secretAccessKey: *text
                            insecure: *flag
                            signatureVersion: *text
                            sse:
                              {
                                type: object,
                                properties: { type: *text, kmsKeyID: *text, kmsEncryptionContext: *text },
                              }
                            http: &http
                              type: object
                              properties:
                                idleConnTimeout: *duration
                                responseHeaderTimeout: *duration
                                tlsHandshakeTimeout: *duration
                                expectContinueTimeout: *duration
                                insecureSkipVerify: *flag
                                maxIdleConns: *count
                                maxIdleConnsPerHost: *count
                                maxConnsPerHost: *count
                        azure:
                          type: object
                          properties:
                            storageAccountName: *text
                            storageAccountKey: *text
                            containerName: *text
                            endpoint: *text
                            maxRetries: *count
                            msiResource: *text
                            userAssignedID: *text
                            http: *http
                        swift:
                          type: object
                          properties:
                            authVersion: *count
                            authURL: *text
                            username: *text
                            userID: *text
                            userDomainName: *text
                            userDomainID: *text
                            password: *text
                            domainID: *text
                            domainName: *text
                            projectID: *text
                            projectName: *text
                            projectDomainID: *text
                            projectDomainName: *text
                            regionName: *text
                            containerName: *text
                            maxRetries: *count
                            connectTimeout: *duration
                            requestTimeout: *duration
                    workloads:
                      type: object
                      properties:
                        allInOne: &overrides
                          type: object
                          properties:
                            replicas: *count
                            extraArgs: &texts { type: array, items: *text }
                            extraEnvVars: *openList
                            extraVolumes: *openList
                            extraVolumeMounts: *openList
                            sidecarContainers: *openList
                            initContainers: *openList
                            deploymentStrategy: *open
                            updateStrategy: *open
                            securityContext: *open
                            affinity: *open
                        compactor: *overrides
                        distributor: *overrides
                        ingester: *overrides
                        purger: *overrides
                        querier: *overrides
                        queryFrontend: *overrides
                        ruler: *overrides
                        storeGateway: *overrides
            status:
              type: object
              properties:
                state: *text
                message: *text
                observedGeneration: *count
                unsupported: *texts
                image: *text
                imagePullPolicy: *text
                cortex:
                  type: object
                  properties:
                    version: *text
                    workloadsReady: *flag
                    conditions: *texts
                    workloadStatus:
                      type: object
                      additionalProperties: { type: object, properties: { ready: *flag, conditions: *text } }
