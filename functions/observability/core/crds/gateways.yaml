apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gateways.core.opni.io
spec:
  group: core.opni.io
  scope: Namespaced
  names: { kind: Gateway, plural: gateways }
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
          description: Opni's gateway, with its certificates, etcd and Alertmanager. One for each namespace.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                hostname: &text { type: string }
                natsCluster: &named { type: object, properties: { name: *text } }
                image:
                  type: object
                  properties: { image: *text, imagePullPolicy: *text, imagePullSecrets: { type: array, items: *named } }
                serviceType: { type: string, enum: [LoadBalancer, NodePort, ClusterIP], default: LoadBalancer }
                serviceAnnotations: &textMap { type: object, additionalProperties: *text }
                storageType: { type: string, enum: [etcd, customResources, jetstream], default: etcd }
                pluginSearchDirs: &texts { type: array, items: *text }
                management:
                  type: object
                  default: {}
                  properties:
                    grpcListenAddress: { type: string, default: "tcp://0.0.0.0:11090" }
                    httpListenAddress: { type: string, default: "0.0.0.0:11080" }
                    webListenAddress: { type: string, default: "0.0.0.0:12080" }
                profiling: { type: object, properties: { path: { type: string, default: /debug/pprof } } }
                affinity: &open { type: object, x-kubernetes-preserve-unknown-fields: true }
                nodeSelector: *textMap
                tolerations: &openList { type: array, items: *open }
                extraEnvVars: *openList
                extraVolumeMounts: &mounts
                  description: Each has a name, a mountPath, perhaps readOnly, and a volume's source.
                  type: array
                  items:
                    <<: *open
                    required: [name, mountPath]
                    properties: { name: *text, mountPath: *text, readOnly: &flag { type: boolean } }
                auth:
                  type: object
                  properties:
                    provider: { type: string, description: openid or noauth. }
                    noauth: { <<: *open, properties: { grafanaHostname: *text } }
                    openid:
                      type: object
                      properties:
                        discovery:
                          type: object
                          required: [issuer]
                          properties:
                            issuer: *text
                            path: { type: string, default: /.well-known/openid-configuration }
                            cacert: *text
                        wellKnownConfiguration: *open
                        identifyingClaim: { type: string, default: sub }
                        clientID: *text
                        clientSecret: *text
                        scopes: *texts
                        allowedDomains: *texts
                        roleAttributePath: *text
                        roleAttributeStrict: *flag
                        emailAttributePath: *text
                        allowSignUp: *flag
                        insecureSkipVerify: *flag
                        tlsClientCert: *text
                        tlsClientKey: *text
                        tlsClientCA: *text
                alerting:
                  type: object
                  default: {}
                  properties:
                    enabled: *flag
                    webPort: { type: integer, minimum: 1, maximum: 65535, default: 9093 }
                    clusterPort: { type: integer, minimum: 1, maximum: 65535, default: 9094 }
                    serviceType: { type: string, default: ClusterIP }
                    storage: { type: string, default: 500Mi }
                    cpu: { type: string, default: 500m }
                    memory: { type: string, default: 200Mi }
                    replicas: { type: integer, minimum: 1, default: 1 }
                    clusterSettleTimeout: { type: string, default: 1m0s }
                    clusterPushPullInterval: { type: string, default: 1m0s }
                    clusterGossipInterval: { type: string, default: 200ms }
                    configName:
                      type: string
                      maxLength: 253
                      x-kubernetes-validations:
                        - rule: "!(self in ['etcd', 'etcd-jwt-token', 'gateway-ingress-cert', 'opni-gateway', 'opni-gateway-env'])"
                          message: another of the Gateway's children has this name
                    rawConfigMap: { type: string, description: The text of alertmanager.yaml. It is kept in a Secret. }
                    rawInternalRouting: *text
                    alertVolumeMounts: *mounts
            status:
              type: object
              properties:
                state: *text
                message: *text
                observedGeneration: { type: integer }
                unsupported: *texts
                image: *text
                imagePullPolicy: *text
                serviceName: *text
                endpoints: *openList
                loadBalancer: *open
                ready: { type: boolean, description: Its certificates are issued and it can be reached. }
