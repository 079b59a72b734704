apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: quotasubtrees.ibm.com
spec:
  group: ibm.com
  scope: Namespaced
  names: { kind: QuotaSubtree, plural: quotasubtrees, singular: quotasubtree, shortNames: [qst] }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Tree, type: string, jsonPath: .metadata.labels.tree }
        - { name: Parent, type: string, jsonPath: .spec.parent }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          type: object
          description: Nodes of the quota tree that its label "tree" names.
          properties:
            spec:
              type: object
              properties:
                parent:
                  { type: string, description: "The node above the children. Without one, the child is the root." }
                parentNamespace: { type: string, description: Ignored. }
                children:
                  type: array
                  items:
                    type: object
                    properties:
                      name: { type: string }
                      namespace: { type: string, description: Ignored. }
                      path: { type: string, description: Ignored. }
                      quotas:
                        type: object
                        properties:
                          requests: { type: object, x-kubernetes-preserve-unknown-fields: true }
                          hardLimit: { type: boolean, description: Forbids borrowing from above. }
                          disabled: { type: boolean, description: Ignored. }
            status:
              type: object
              properties:
                totalAllocation: &allocation
                  type: object
                  properties:
                    name: { type: string }
                    namespace: { type: string }
                    path: { type: string }
                    allocated:
                      type: object
                      properties:
                        requests: { type: object, additionalProperties: { type: string } }
                children: { type: array, items: *allocation }
