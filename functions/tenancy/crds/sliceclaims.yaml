apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sliceclaims.core.edgenet.io
spec:
  group: core.edgenet.io
  scope: Namespaced
  names: { kind: SliceClaim, singular: sliceclaim, plural: sliceclaims, shortNames: [sc] }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Slice Class, type: string, jsonPath: .spec.sliceclassname }
        - { name: Slice, type: string, jsonPath: .spec.slicename }
        - { name: Expiry, type: string, jsonPath: .spec.expiry }
        - { name: Status, type: string, jsonPath: .status.state }
        - { name: Message, type: string, jsonPath: .status.message, priority: 1 }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A request for dedicated nodes, on which a SubNamespace can then run.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [slicename, nodeselector]
              properties:
                slicename:
                  description: The Slice to bind, or to create.
                  type: string
                  maxLength: 63
                  x-kubernetes-validations: [{ rule: self == oldSelf, message: cannot change }]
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
                expiry:
                  description: An RFC 3339 time at which the slice ends.
                  type: string
                  nullable: true
            status:
              type: object
              properties:
                state:
                  type: string
                  description: Pending, Requested, Bound, Employed or Failure.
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
                sliceUID: { type: string }
                capacity: { type: object, additionalProperties: { type: string } }
                needs:
                  description: The capacity of the nodes that it could not afford. It asks again once that would fit.
                  type: object
                  additionalProperties: { type: string }
                released:
                  description: The binding that it has given up, as the Slice's UID and generation.
                  type: string
