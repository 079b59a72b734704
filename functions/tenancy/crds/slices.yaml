apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: slices.core.edgenet.io
spec:
  group: core.edgenet.io
  scope: Cluster
  names: { kind: Slice, singular: slice, plural: slices }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Slice Class, type: string, jsonPath: .spec.sliceclassname }
        - { name: Expiry, type: string, jsonPath: .status.expiry }
        - { name: Status, type: string, jsonPath: .status.state }
        - { name: Message, type: string, jsonPath: .status.message, priority: 1 }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Nodes that are set aside for one claim.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [nodeselector]
              properties:
                sliceclassname:
                  description: The two are treated alike.
                  type: string
                  enum: [Node, Resource]
                  default: Node
                nodeselector:
                  type: object
                  required: [selector, nodecount, resources]
                  properties:
                    selector:
                      type: object
                      properties:
                        nodeSelectorTerms:
                          type: array
                          items:
                            type: object
                            properties:
                              matchExpressions: &requirements
                                type: array
                                items:
                                  type: object
                                  required: [key, operator]
                                  properties:
                                    key: { type: string }
                                    operator: { type: string, enum: [In, NotIn, Exists, DoesNotExist, Gt, Lt] }
                                    values: { type: array, items: { type: string } }
                              matchFields: *requirements
                    nodecount:
                      description: How many nodes each term gets.
                      type: integer
                      format: int32
                      minimum: 1
                    resources:
                      description: The least (requests) and the most (limits) capacity that a node may have.
                      type: object
                      properties:
                        requests: &quantities
                          type: object
                          additionalProperties: { x-kubernetes-preserve-unknown-fields: true }
                        limits: *quantities
                claimref:
                  description: The claim that it is bound to. Without a UID, the claim that it is kept for.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    apiVersion: { type: string }
                    kind: { type: string }
                    namespace: { type: string }
                    name: { type: string }
                    uid: { type: string }
            status:
              type: object
              properties:
                state:
                  type: string
                  description: Reserved, Bound, Provisioned or Failure.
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
                expiry:
                  description: An RFC 3339 time at which it deletes itself. A claim's expiry replaces it.
                  type: string
                  nullable: true
                reservation:
                  type: object
                  properties:
                    nodes: &names { type: array, items: { type: string } }
                    capacity: { type: object, additionalProperties: { type: string } }
                cleared: *names
