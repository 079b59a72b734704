apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tenantresourcequotas.core.edgenet.io
spec:
  group: core.edgenet.io
  scope: Cluster
  names:
    kind: TenantResourceQuota
    singular: tenantresourcequota
    plural: tenantresourcequotas
    shortNames: [trq]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Status, type: string, jsonPath: .status.state }
        - { name: Message, type: string, jsonPath: .status.message, priority: 1 }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: The budget of the Tenant of the same name, which is its claims less its drops.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [claim]
              properties:
                claim:
                  description: What adds to the budget, under names of your choice.
                  type: object
                  additionalProperties: &entry
                    type: object
                    properties:
                      resourcelist:
                        description: Quantities by resource name, as text or bare numbers.
                        type: object
                        # int-or-string would refuse a bare 0.5.
                        additionalProperties: { x-kubernetes-preserve-unknown-fields: true }
                      expiry:
                        description: An RFC 3339 time at which the entry stops counting and is removed.
                        type: string
                        nullable: true
                drop:
                  description: What is taken from the budget, under names of your choice.
                  type: object
                  additionalProperties: *entry
            status:
              type: object
              properties:
                state:
                  type: string
                  description: Applied, Pending or Failure.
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
                usage:
                  description: What has become of the budget. Without a budget, there are no limits.
                  type: object
                  properties:
                    budget: &amounts { type: object, additionalProperties: { type: string } }
                    granted: *amounts
                    free: *amounts
                    excess: *amounts
                    used: *amounts
                    namespaces: { type: integer }
                acknowledged:
                  description: The serial of the last grant that the whole subtree's limits keep within.
                  type: integer
