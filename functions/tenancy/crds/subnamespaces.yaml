apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: subnamespaces.core.edgenet.io
spec:
  group: core.edgenet.io
  scope: Namespaced
  names: { kind: SubNamespace, singular: subnamespace, plural: subnamespaces }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Child, type: string, jsonPath: .status.child }
        - { name: Status, type: string, jsonPath: .status.state }
        - { name: Message, type: string, jsonPath: .status.message, priority: 1 }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A workspace or a subtenant, carved out of the namespace that it lies in.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - rule: has(self.workspace) == has(oldSelf.workspace) && has(self.subtenant) == has(oldSelf.subtenant)
                  message: cannot change between workspace and subtenant
              properties:
                workspace:
                  description: A child namespace of the same tenant.
                  type: object
                  x-kubernetes-validations: &fixedClaim
                    - rule: >-
                        (has(self.sliceclaim) ? self.sliceclaim : '') == (has(oldSelf.sliceclaim) ? oldSelf.sliceclaim : '')
                      fieldPath: .sliceclaim
                      message: cannot be added, changed or removed
                  properties:
                    resourceallocation: &allocation
                      description: Quantities by resource name, taken from the parent's budget.
                      type: object
                      # int-or-string would refuse a bare 0.5.
                      additionalProperties: { x-kubernetes-preserve-unknown-fields: true }
                    inheritance:
                      description: Which of the parent's objects are copied.
                      type: object
                      default: {}
                      properties:
                        rbac: { type: boolean, default: true }
                        networkpolicy: { type: boolean, default: true }
                        limitrange: { type: boolean, default: true }
                        secret: { type: boolean, default: false }
                        configmap: { type: boolean, default: false }
                        serviceaccount: { type: boolean, default: false }
                    scope:
                      description: With federation, the child's name starts with the cluster's UID.
                      type: string
                      maxLength: 63
                      default: local
                      x-kubernetes-validations: [{ rule: self == oldSelf, message: cannot change }]
                    sync:
                      description: Whether the copies follow the parent, or are made once.
                      type: boolean
                      default: true
                    owner: &owner
                      type: object
                      nullable: true
                      required: [email]
                      properties:
                        firstname: { type: string }
                        lastname: { type: string }
                        email: { type: string, description: The owner's Kubernetes user name. }
                        phone: { type: string }
                    sliceclaim: &claim
                      description: A SliceClaim in the same namespace, on whose nodes the child runs.
                      type: string
                      nullable: true
                      maxLength: 253
                      pattern: ^([a-z0-9]([a-z0-9.-]*[a-z0-9])?)?$
                subtenant:
                  description: A Tenant of its own, closed to the parent's users.
                  type: object
                  x-kubernetes-validations: *fixedClaim
                  properties:
                    resourceallocation: *allocation
                    owner: *owner
                    sliceclaim: *claim
                expiry:
                  description: An RFC 3339 time at which it deletes itself.
                  type: string
                  nullable: true
                preventdeletion:
                  description: Refuses its deletion while the child has SubNamespaces of its own.
                  type: boolean
            status:
              type: object
              properties:
                state:
                  type: string
                  description: Established, Pending, Created, Reconciliation or Failure.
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
                child:
                  description: The name of the Namespace or Tenant that it has made.
                  type: string
                  nullable: true
                grant:
                  description: The parent's answer.
                  type: object
                  properties:
                    serial: { type: integer }
                    generation: { type: integer, format: int64 }
                    granted: { type: boolean }
                    budget: *amounts
                    blockedBy: { type: string, description: The resource that the parent has too little of. }
                capacity: *amounts
                inheritedBy:
                  description: The UID of the namespace that has had its copies.
                  type: string
                secretVersions:
                  description: For each inherited Secret, a digest of the versions in which source and copy agreed.
                  type: array
                  items: { type: string }
