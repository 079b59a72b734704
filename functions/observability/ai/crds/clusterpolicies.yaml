apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterpolicies.nvidia.opni.io
spec:
  group: nvidia.opni.io
  scope: Cluster
  names: { kind: ClusterPolicy, plural: clusterpolicies }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: State, type: string, jsonPath: .status.state }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: NVIDIA's software for the GPU nodes. Only the oldest policy acts.
          type: object
          properties:
            spec:
              # Unknown fields are kept, so that the status can list them.
              <<: &open { type: object, x-kubernetes-preserve-unknown-fields: true }
              properties:
                devicePlugin: &plain
                  <<: *open
                  properties: &block
                    repository: { type: string }
                    image: { type: string, description: Without repository and version it is a whole reference. }
                    version: { type: string }
                    imagePullPolicy: { type: string }
                    imagePullSecrets: { type: array, items: { type: string } }
                    args: { type: array, items: { type: string } }
                    resources: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    securityContext: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    env: &env
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: { type: string }
                          value: { type: string }
                          valueFrom: { type: object, x-kubernetes-preserve-unknown-fields: true }
                gfd: *plain
                toolkit: &optional { <<: *open, properties: { <<: *block, enabled: { type: boolean } } }
                nodeStatusExporter: *optional
                driver:
                  <<: *open
                  properties:
                    <<: *block
                    enabled: { type: boolean }
                    manager: *plain
                    licensingConfig:
                      { <<: *open, properties: { configMapName: { type: string }, nlsEnabled: { type: boolean } } }
                    virtualTopology: { <<: *open, properties: { config: { type: string } } }
                dcgm:
                  <<: *open
                  properties:
                    <<: *block
                    enabled: { type: boolean }
                    hostPort: { type: integer, minimum: 0, maximum: 65535 }
                dcgmExporter:
                  <<: *open
                  properties: { <<: *block, config: &config { <<: *open, properties: { name: { type: string } } } }
                migManager: { <<: *open, properties: { <<: *block, enabled: { type: boolean }, config: *config } }
                validator:
                  <<: *open
                  properties:
                    <<: *block
                    driver: &check { <<: *open, properties: { env: *env } }
                    toolkit: *check
                    cuda: *check
                    plugin: *check
                operator:
                  <<: *open
                  properties:
                    defaultRuntime:
                      { type: string, enum: [docker, containerd, crio], description: The default is docker. }
                    runtimeClass: { type: string, description: The default is nvidia. }
                    runtimeHandler: { type: string }
                    initContainer: *plain
                daemonsets:
                  <<: *open
                  properties: { priorityClassName: { type: string }, tolerations: { type: array, items: *open } }
                mig: { <<: *open, properties: { strategy: { type: string, enum: [none, single, mixed] } } }
            status:
              type: object
              properties:
                state: { type: string, enum: [ready, notReady, ignored] }
                message: { type: string }
                observedGeneration: { type: integer }
                unsupported: { type: array, items: { type: string } }
                survey: { <<: *open, description: What was found out about the nodes. }
