apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodecontributions.core.edgenet.io
spec:
  group: core.edgenet.io
  scope: Cluster
  names: { kind: NodeContribution, singular: nodecontribution, plural: nodecontributions, shortNames: [nc] }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Address, type: string, jsonPath: .spec.host }
        - { name: Port, type: integer, jsonPath: .spec.port }
        - { name: Enabled, type: boolean, jsonPath: .spec.enabled }
        - { name: Status, type: string, jsonPath: .status.state }
        - { name: Message, type: string, jsonPath: .status.message, priority: 1 }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A machine that joins the cluster, and earns its tenant quota.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [host, port, enabled]
              properties:
                host: { type: string, description: An IPv4 or IPv6 address. }
                port: { type: integer, minimum: 1, maximum: 65535, description: The SSH port. }
                user: { type: string, default: edgenet, description: An SSH user who may use sudo without a password. }
                enabled: { type: boolean, description: False cordons the Node. }
                tenant:
                  description: The Tenant that is rewarded.
                  type: string
                  nullable: true
                  maxLength: 63
                  pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                limitations:
                  description: Accepted, and without effect.
                  type: array
                  nullable: true
                  items:
                    type: object
                    properties:
                      kind: { type: string, enum: [Tenant, Namespace] }
                      identifier: { type: string }
            status:
              type: object
              properties:
                state:
                  type: string
                  description: Pending, Node Accessed, Ready or Failure.
                message:
                  type: string
                  description: Why it is in that state.
                failed:
                  type: integer
                  description: Failures since the last success.
                observedGeneration:
                  type: integer
                  format: int64
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: { type: string }
                      status: { type: string, enum: ["True", "False", "Unknown"] }
                      reason: { type: string }
                      message: { type: string }
                      observedGeneration: { type: integer, format: int64 }
                      lastTransitionTime: { type: string, format: date-time }
                updateTimestamp: { type: string, format: date-time, description: When the last attempt failed. }
                attempt:
                  description: The last try at joining, until the Node has appeared.
                  type: object
                  properties:
                    number: { type: integer }
                    target: { type: string }
                    tokenID: { type: string }
                    startedAt: { type: string, format: date-time }
                    error: { type: string }
                node: { type: string }
                unreadySince: { type: string, format: date-time }
