apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: logadapters.logging.opni.io
spec:
  group: logging.opni.io
  scope: Cluster
  names: { kind: LogAdapter, plural: logadapters }
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Phase, type: string, jsonPath: .status.phase }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Collects the logs of containers and nodes on one Kubernetes distribution.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties: { name: { type: string, maxLength: 33, pattern: "^[a-z][a-z0-9-]*$" } }
            spec:
              type: object
              required: [provider]
              properties:
                provider:
                  type: string
                  enum: [aks, eks, gke, k3s, rke, rke2, generic]
                  x-kubernetes-validations: [{ rule: self == oldSelf, message: provider is immutable }]
                opniCluster:
                  type: object
                  properties: { name: { type: string }, namespace: { type: string } }
                controlNamespace: { type: string }
                containerLogDir: { type: string }
                seLinuxEnabled: { type: boolean }
                aks: { type: object }
                eks: { type: object }
                gke: { type: object }
                k3s:
                  type: object
                  properties:
                    containerEngine: { type: string, enum: [systemd, openrc] }
                    logPath: { type: string }
                rke:
                  type: object
                  properties:
                    logLevel: { type: string, enum: [error, warn, info, debug, trace] }
                rke2: { type: object, properties: { logPath: { type: string } } }
                rootFluentConfig:
                  description: As in a Logging, for containers' logs.
                  type: object
                  properties:
                    fluentd: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    fluentbit: { type: object, x-kubernetes-preserve-unknown-fields: true }
                fluentConfig:
                  description: Likewise, for the logs of the nodes' services.
                  type: object
                  properties:
                    fluentd: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    fluentbit: { type: object, x-kubernetes-preserve-unknown-fields: true }
              x-kubernetes-validations:
                - rule: "!has(self.aks) || self.provider == 'aks'"
                  message: the block aks needs that provider
                - rule: "!has(self.eks) || self.provider == 'eks'"
                  message: the block eks needs that provider
                - rule: "!has(self.gke) || self.provider == 'gke'"
                  message: the block gke needs that provider
                - rule: "!has(self.k3s) || self.provider == 'k3s'"
                  message: the block k3s needs that provider
                - rule: "!has(self.rke) || self.provider == 'rke'"
                  message: the block rke needs that provider
                - rule: "!has(self.rke2) || self.provider == 'rke2'"
                  message: the block rke2 needs that provider
            status:
              type: object
              properties:
                phase: { type: string }
                message: { type: string }
                conditions: { type: array, items: { type: string } }
                observedGeneration: { type: integer }
                unsupported: { type: array, items: { type: string } }
